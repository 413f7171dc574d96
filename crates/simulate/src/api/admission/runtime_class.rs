//! Follows `plugin/pkg/admission/runtimeclass/admission.go`.

use cluster::{Cluster, Kind, PodSpec};

use super::Refusal;
use super::defaults::add_tolerations;

pub(super) fn apply(cluster: &Cluster, spec: &mut PodSpec) {
    let Some(class) = cluster.runtime_classes.named(&spec.runtime_class_name) else { return };
    spec.overhead = class.overhead.pod_fixed.clone();
    spec.node_selector = spec.node_selector.merged(&class.scheduling.node_selector);
    add_tolerations(spec, class.scheduling.tolerations.iter().cloned());
}

pub(super) fn refusals(cluster: &Cluster, spec: &PodSpec) -> Vec<Refusal> {
    let name = &spec.runtime_class_name;
    let class = cluster.runtime_classes.named(name);
    if class.is_none() && !name.is_empty() {
        return Vec::from_iter(cluster.has_read(Kind::RuntimeClass).then(|| Refusal::NoRuntimeClass(name.clone())));
    }
    let mut refusals = Vec::new();
    for (key, wanted) in class.iter().flat_map(|class| class.scheduling.node_selector.iter()) {
        if spec.node_selector.get(key).is_some_and(|own| own != wanted) {
            refusals.push(Refusal::RuntimeSelectorConflict { class: name.clone(), key: key.clone() });
        }
    }
    match class.map(|class| &class.overhead.pod_fixed).filter(|given| !given.is_empty()) {
        _ if spec.overhead.is_empty() => {}
        None => refusals.push(Refusal::OverheadWithoutAClass),
        Some(given) => refusals.extend((*given != spec.overhead).then_some(Refusal::OverheadConflict)),
    }
    refusals
}
