//! What the API server adds to a template as it becomes a pod.

use cluster::{
    Cluster, Effect, LabelSelector, Labels, Operator, PodAffinityTerm, PodSpec, Requirement, Text, Toleration, keys,
};

use crate::amounts::containers_total;

pub(crate) const DEFAULT_TOLERATION_SECONDS: i64 = 300;

pub(crate) fn admit(cluster: &Cluster, namespace: &str, labels: &Labels, spec: &mut PodSpec) {
    default_requests(cluster, namespace, spec);
    apply_runtime_class(cluster, spec);
    resolve_priority(cluster, spec);
    add_default_tolerations(spec);
    if let Some(affinity) = &mut spec.affinity {
        for rules in [&mut affinity.pod_affinity, &mut affinity.pod_anti_affinity] {
            let preferred = rules.preferred.iter_mut().map(|each| &mut each.pod_affinity_term);
            rules.required.iter_mut().chain(preferred).for_each(|term| merge_label_keys(term, labels));
        }
    }
}

/// A container's own limits come before the namespace's defaults.
fn default_requests(cluster: &Cluster, namespace: &str, spec: &mut PodSpec) {
    for container in spec.containers.iter_mut().chain(&mut spec.init_containers) {
        let resources = &mut container.resources;
        resources.requests = resources.requests.or(&resources.limits);
        let limits = cluster.limit_ranges.in_namespace(namespace).flat_map(|range| &range.spec.limits);
        for limit in limits.filter(|limit| limit.r#type == "Container") {
            resources.requests = resources.requests.or(&limit.default_request).or(&limit.default);
        }
    }
    if !spec.resources.limits.is_empty() {
        let of_containers = containers_total(spec, |container| container.resources.requests.clone());
        spec.resources.requests = spec.resources.requests.or(&of_containers).or(&spec.resources.limits);
    }
}

fn apply_runtime_class(cluster: &Cluster, spec: &mut PodSpec) {
    let Some(class) = cluster.runtime_classes.named(&spec.runtime_class_name) else { return };
    spec.overhead = class.overhead.pod_fixed.clone();
    spec.node_selector = spec.node_selector.merged(&class.scheduling.node_selector);
    add_tolerations(spec, class.scheduling.tolerations.iter().cloned());
}

fn resolve_priority(cluster: &Cluster, spec: &mut PodSpec) {
    let class = match spec.priority_class_name.as_str() {
        "" => cluster.priority_classes.iter().filter(|class| class.global_default).min_by_key(|class| class.value),
        name => cluster.priority_classes.named(name),
    };
    let built_in = match spec.priority_class_name.as_str() {
        "system-node-critical" => Some(2_000_001_000),
        "system-cluster-critical" => Some(2_000_000_000),
        _ => None,
    };
    spec.priority = class.map(|class| class.value).or(built_in).or(spec.priority);
    if let Some(class) = class {
        spec.preemption_policy = class.preemption_policy.clone();
    }
}

/// The test for an existing toleration ignores its operator and value, as upstream's does.
pub(crate) fn add_default_tolerations(spec: &mut PodSpec) {
    for key in [keys::NOT_READY, keys::UNREACHABLE] {
        let covers = |own: &Toleration| {
            (own.key == key || own.key.is_empty()) && matches!(own.effect, Effect::NoExecute | Effect::Any)
        };
        if !spec.tolerations.iter().any(covers) {
            let toleration_seconds = Some(DEFAULT_TOLERATION_SECONDS);
            add_tolerations(spec, [Toleration { toleration_seconds, ..Toleration::exists(key, Effect::NoExecute) }]);
        }
    }
}

pub(crate) fn add_tolerations(spec: &mut PodSpec, more: impl IntoIterator<Item = Toleration>) {
    spec.tolerations = std::mem::take(&mut spec.tolerations).into_iter().chain(more).collect();
}

fn merge_label_keys(term: &mut PodAffinityTerm, labels: &Labels) {
    if let Some(selector) = &mut term.label_selector {
        narrow(selector, &term.match_label_keys, Operator::In, labels);
        narrow(selector, &term.mismatch_label_keys, Operator::NotIn, labels);
    }
}

/// Narrows a selector by the pod's own values for `keys`.
pub(crate) fn narrow(selector: &mut LabelSelector, keys: &[Text], operator: Operator, labels: &Labels) {
    let own = keys.iter().filter_map(|key| Some(Requirement::new(key, operator, &[labels.get(key)?])));
    selector.match_expressions = std::mem::take(&mut selector.match_expressions).into_iter().chain(own).collect();
}
