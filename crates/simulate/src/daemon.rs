//! The DaemonSet controller.

use cluster::{Effect, NodeSet, PodSpec, Toleration, keys};

use crate::{Template, World};

/// The nodes on which the controller wants a pod. Unlike the scheduler it heeds taints even with `nodeName`.
pub fn wanted_nodes(world: &World, template: &Template) -> NodeSet {
    let mut nodes = world.model.nodes_selected_by(&template.spec);
    nodes.remove_all(&world.nodes_closed_to(&template.spec));
    if template.skips_the_scheduler() {
        nodes.keep_only(&world.model.cluster.node_named(&template.spec.node_name).into_iter().collect());
    }
    nodes
}

/// A toleration of the template that is the same but for its seconds is overwritten; any other stays in front.
pub(crate) fn add_tolerations(spec: &mut PodSpec) {
    let pressures = ["disk", "memory", "pid"].map(|resource| format!("node.kubernetes.io/{resource}-pressure"));
    let network = spec.host_network.then_some("node.kubernetes.io/network-unavailable");
    let closing = pressures.iter().map(String::as_str).chain([keys::UNSCHEDULABLE]).chain(network);
    let evicting = [keys::NOT_READY, keys::UNREACHABLE].map(|key| Toleration::exists(key, Effect::NoExecute));

    let mut tolerations = std::mem::take(&mut spec.tolerations).into_vec();
    for added in evicting.into_iter().chain(closing.map(|key| Toleration::exists(key, Effect::NoSchedule))) {
        tolerations
            .iter_mut()
            .filter(|own| Toleration { toleration_seconds: None, ..(*own).clone() } == added)
            .for_each(|own| {
                own.toleration_seconds = None;
            });
        if !tolerations.contains(&added) {
            tolerations.push(added);
        }
    }
    spec.tolerations = tolerations.into();
}
