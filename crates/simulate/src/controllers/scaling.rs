//! What a controller does when its number of replicas changes. Follows `manageReplicas` in upstream's
//! `pkg/controller/replicaset/replica_set.go`, and `pkg/controller/statefulset/stateful_set_control.go`.

use std::ops::Range;

use cluster::WorkloadId;
use rustc_hash::FxHashSet;

use super::RolloutStep;
use super::stateful_set::ordinal_of;
use crate::state::{PodToSchedule, Slot, State, World};

/// A pod more than the nodes can hold finds no room as surely as any number.
fn at_most_what_fits(world: &World, replicas: usize) -> usize {
    replicas.min(world.model.pod_capacity().saturating_add(1))
}

/// `waiting` pods have no node yet, and are not too many. New pods are like those that run.
pub(crate) fn of_replicas(world: &World, id: WorkloadId, replicas: usize, waiting: usize) -> Vec<RolloutStep> {
    let mut running: Vec<_> = world.running_pods_of(id).collect();
    let slot = running.first().map_or(Slot::Any, |&pod| world.slot_of(pod));
    let missing = at_most_what_fits(world, replicas).saturating_sub(running.len() + waiting);
    let template = PodToSchedule::of(world.model, id, slot, &world.revision(id));
    let creations =
        template.into_iter().flat_map(|it| (0..missing).map(move |_| RolloutStep::Create(it.clone(), None)));

    let mut steps: Vec<_> = creations.collect();
    let mut hosts: Vec<_> = running.iter().map(|&pod| world.node_of(pod)).collect();
    hosts.sort_unstable();
    let sharing = |node| hosts.partition_point(|&it| it <= node) - hosts.partition_point(|&it| it < node);
    // Unready pods go first, then those that share a node with most others.
    running.sort_by_key(|&pod| (world.state(pod) != State::Ready, sharing(world.node_of(pod))));
    steps.extend(running.into_iter().skip(replicas).map(RolloutStep::Delete));
    steps
}

pub(crate) fn ordinals(world: &World, id: WorkloadId, replicas: usize) -> Range<u32> {
    let start = world.model.cluster[id].controller.as_ref().map_or(0, |own| own.spec.ordinals.start);
    start..start.saturating_add(at_most_what_fits(world, replicas) as u32)
}

/// The creations in the order of their ordinals, and then the deletions. `waiting` are the pods that have no node yet.
pub(crate) fn of_ordinals(world: &World, id: WorkloadId, wanted: Range<u32>, waiting: &[Slot]) -> Vec<RolloutStep> {
    let ordinal = |slot| ordinal_of(world.model.cluster, slot);
    let running = || world.running_pods_of(id);
    let present: FxHashSet<_> =
        running().map(|pod| world.slot_of(pod)).chain(waiting.iter().copied()).map(ordinal).collect();
    let missing = wanted.clone().filter(|it| !present.contains(it));
    let templates = missing.filter_map(|it| PodToSchedule::of(world.model, id, Slot::Ordinal(it), &world.revision(id)));
    let surplus = running().filter(|&pod| !wanted.contains(&ordinal(world.slot_of(pod))));
    templates.map(|it| RolloutStep::Create(it, None)).chain(surplus.map(RolloutStep::Delete)).collect()
}
