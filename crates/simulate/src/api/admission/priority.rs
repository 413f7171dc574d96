//! Follows `plugin/pkg/admission/priority/admission.go`.

use cluster::{Cluster, Kind, PodSpec, PriorityClass};

use super::Refusal;

/// The class that the pod names, or else the lowest of the global defaults.
fn class_of<'a>(cluster: &'a Cluster, spec: &PodSpec) -> Option<&'a PriorityClass> {
    match spec.priority_class_name.as_str() {
        "" => cluster.priority_classes.iter().filter(|class| class.global_default).min_by_key(|class| class.value),
        name => cluster.priority_classes.named(name),
    }
}

/// The API server creates these two classes itself.
fn built_in_value(name: &str) -> Option<i32> {
    match name {
        "system-node-critical" => Some(2_000_001_000),
        "system-cluster-critical" => Some(2_000_000_000),
        _ => None,
    }
}

pub(super) fn resolve(cluster: &Cluster, spec: &mut PodSpec) {
    let class = class_of(cluster, spec);
    spec.priority = class.map(|class| class.value).or(built_in_value(&spec.priority_class_name)).or(spec.priority);
    if let Some(class) = class {
        spec.priority_class_name = class.metadata.name.clone();
        spec.preemption_policy = class.preemption_policy.clone();
    }
}

pub(super) fn refusal(cluster: &Cluster, spec: &PodSpec) -> Option<Refusal> {
    if !cluster.has_read(Kind::PriorityClass) {
        return None;
    }
    let (name, class) = (&spec.priority_class_name, class_of(cluster, spec));
    let value = class.map(|class| class.value).or(built_in_value(name));
    if value.is_none() && !name.is_empty() {
        return Some(Refusal::NoPriorityClass(name.clone()));
    }
    if spec.priority.is_some_and(|own| own != value.unwrap_or(0)) {
        return Some(Refusal::PriorityConflict { field: "priority" });
    }
    let class_never_preempts = class.is_some_and(|class| class.preemption_policy == "Never");
    if !spec.preemption_policy.is_empty() && (spec.preemption_policy == "Never") != class_never_preempts {
        return Some(Refusal::PriorityConflict { field: "preemptionPolicy" });
    }
    None
}
