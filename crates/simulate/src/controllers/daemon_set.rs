//! The DaemonSet controller. Follows upstream's `pkg/controller/daemon/daemon_controller.go` and `update.go`.

use std::sync::Arc;

use cluster::{Controller, Effect, NodeSet, PodSpec, Toleration, WorkloadId, keys};

use super::{Rollout, RolloutStep, replacement_template};
use crate::api::tolerations::seconds_tolerated;
use crate::state::{PodRef, PodToSchedule, Slot, World};

/// The nodes on which the controller wants a pod. Unlike the scheduler it heeds taints even with `nodeName`.
pub fn wanted_nodes(world: &World, template: &PodToSchedule) -> NodeSet {
    let mut nodes = world.model.nodes_selected_by(&template.spec);
    nodes.remove_all(&world.nodes_closed_to(&template.spec));
    if template.skips_the_scheduler() {
        nodes.keep_only(&world.model.cluster.node_named(&template.spec.node_name).into_iter().collect());
    }
    nodes
}

/// Whether an update needs room for a second pod on each node. Otherwise the old pod makes the room.
pub fn surges(daemon_set: &Controller) -> bool {
    let surge = daemon_set.strategy().and_then(|strategy| strategy.rolling_update.max_surge.as_ref());
    !daemon_set.updates_by("OnDelete") && surge.is_some_and(|surge| surge.of_rounding_up(1) > 0)
}

/// Whether a deleted pod comes back to its node, to stay.
pub(super) fn recreates(world: &World, pod: PodRef) -> bool {
    let Some(node) = world.node_of(pod).filter(|&node| !world.down().contains(node)) else { return false };
    let template = replacement_template(world, pod);
    wanted_nodes(world, &template).contains(node) && seconds_tolerated(&template.spec, world.taints_of(node)).is_none()
}

/// A pod for each of `among` on which the controller wants one, and has no bound one.
pub(crate) fn missing_pods(world: &World, id: WorkloadId, among: &NodeSet) -> Vec<Arc<PodToSchedule>> {
    let template = |slot| PodToSchedule::of(world.model, id, slot, &world.revision(id));
    let mut nodes = template(Slot::Any).map(|any| wanted_nodes(world, &any)).unwrap_or_default();
    nodes.keep_only(among);
    let is_missing = |&node: &_| !world.pods_on(node).any(|pod| world.pod(pod).workload == id);
    nodes.iter().filter(is_missing).filter_map(|node| template(Slot::Node(node))).collect()
}

/// Replaces the pod of each working node in turn.
pub(super) fn rollout(world: &World, id: WorkloadId) -> Rollout {
    let surges = world.model.cluster[id].controller.as_deref().is_some_and(surges);
    let template = PodToSchedule::of(world.model, id, Slot::Any, &world.revision(id));
    let mut wanted = template.map(|any| wanted_nodes(world, &any)).unwrap_or_default();
    wanted.remove_all(world.down());
    let mut batches = Vec::new();
    for pod in world.running_pods_of(id).filter(|&pod| world.node_of(pod).is_some_and(|node| wanted.contains(node))) {
        let create = RolloutStep::Create(replacement_template(world, pod), world.original_of(pod));
        if surges {
            batches.extend([vec![create], vec![RolloutStep::Delete(pod)]]);
        } else {
            batches.push(vec![RolloutStep::Delete(pod), create]);
        }
    }
    Rollout::in_batches(batches)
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
