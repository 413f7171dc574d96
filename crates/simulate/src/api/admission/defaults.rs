//! What the API server adds to a template as it becomes a pod. Follows `pkg/apis/core/v1/defaults.go`, and
//! `plugin/pkg/admission/defaulttolerationseconds/admission.go`.

use cluster::{
    Cluster, Effect, LabelSelector, Labels, Operator, PodAffinityTerm, PodSpec, Requirement, Text, Toleration, keys,
};

use super::{limit_ranger, priority, runtime_class};
use crate::resources::containers_total;

pub(crate) const DEFAULT_TOLERATION_SECONDS: i64 = 300;

pub(crate) fn admit(cluster: &Cluster, namespace: &str, labels: &Labels, spec: &mut PodSpec) {
    default_requests(spec);
    limit_ranger::apply_defaults(cluster, namespace, spec);
    runtime_class::apply(cluster, spec);
    priority::resolve(cluster, spec);
    add_default_tolerations(spec);
    if let Some(affinity) = &mut spec.affinity {
        for rules in [&mut affinity.pod_affinity, &mut affinity.pod_anti_affinity] {
            let preferred = rules.preferred.iter_mut().map(|each| &mut each.pod_affinity_term);
            rules.required.iter_mut().chain(preferred).for_each(|term| merge_label_keys(term, labels));
        }
    }
}

/// Decoding a pod turns its limits into requests, before any plugin sees it.
fn default_requests(spec: &mut PodSpec) {
    for container in spec.containers.iter_mut().chain(&mut spec.init_containers) {
        container.resources.requests = container.resources.requests.or(&container.resources.limits);
    }
    if !spec.resources.limits.is_empty() {
        let of_containers = containers_total(spec, |container| container.resources.requests.clone());
        spec.resources.requests = spec.resources.requests.or(&of_containers).or(&spec.resources.limits);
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
