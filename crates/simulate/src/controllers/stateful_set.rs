//! The StatefulSet controller. Follows upstream's `pkg/controller/statefulset/stateful_set_control.go`.

use std::cmp::Reverse;

use cluster::{Cluster, PodId, Workload, WorkloadId, WorkloadType};
use rustc_hash::FxHashSet;

use super::{Rollout, RolloutStep, replacement_template};
use crate::cause::Cause;
use crate::state::{PodToSchedule, Slot, State, World};

pub(crate) fn ordinal_of(cluster: &Cluster, slot: Slot) -> u32 {
    match slot {
        Slot::Like(pod) => cluster[pod].ordinal(),
        Slot::Ordinal(ordinal) => ordinal,
        Slot::Any | Slot::Node(_) => 0,
    }
}

pub(crate) fn is_ordered(workload: &Workload) -> bool {
    workload.r#type == WorkloadType::StatefulSet
        && workload.controller.as_ref().is_none_or(|own| own.spec.pod_management_policy != "Parallel")
}

/// The pod of the lowest ordinal below this one's that is not ready.
pub(crate) fn unready_predecessor(world: &World, template: &PodToSchedule) -> Option<PodId> {
    let (cluster, id) = (world.model.cluster, template.workload);
    let own = ordinal_of(cluster, template.slot);
    let ready = world.pods_of(id).filter(|&pod| world.state(pod) == State::Ready);
    let ready: FxHashSet<_> = ready.map(|pod| ordinal_of(cluster, world.slot_of(pod))).collect();
    let ordinals = cluster[id].pods.iter().map(|&pod| (cluster[pod].ordinal(), pod));
    ordinals.filter(|(ordinal, _)| *ordinal < own && !ready.contains(ordinal)).min().map(|(_, pod)| pod)
}

/// Deletes the pods, the highest ordinal first, and waits for their replacements. That also stands for the restarts of
/// a workload that has no rollout.
pub(super) fn rollout(world: &World, id: WorkloadId) -> Rollout {
    let (cluster, workload) = (world.model.cluster, &world.model.cluster[id]);
    // A pod that scaling has just added comes from the newest template.
    let is_old = |&pod: &_| !matches!(world.slot_of(pod), Slot::Ordinal(_));
    let mut pods: Vec<_> = world.running_pods_of(id).filter(is_old).collect();
    pods.sort_by_cached_key(|&pod| Reverse(ordinal_of(cluster, world.slot_of(pod))));
    // The API server drops `maxUnavailable` where its feature gate is off.
    let at_a_time = match workload.controller.as_deref().filter(|_| workload.r#type == WorkloadType::StatefulSet) {
        Some(own) if own.updates_by("Recreate") => pods.len(),
        Some(own) => {
            let most = own.strategy().and_then(|it| it.rolling_update.max_unavailable.as_ref());
            most.map_or(1, |most| most.of_rounding_down(own.replicas()) as usize)
        }
        None => 1,
    };
    let replace = |&pod| {
        let template = replacement_template(world, pod);
        let keeps_its_name = workload.r#type == WorkloadType::StatefulSet
            && world.node_of(pod).is_some_and(|node| world.unreachable().contains(node));
        let create = match keeps_its_name {
            true => RolloutStep::Stall(template, Cause::StaysTerminating),
            false => RolloutStep::Create(template, world.original_of(pod)),
        };
        [RolloutStep::Delete(pod), create]
    };
    Rollout::in_batches(pods.chunks(at_a_time.max(1)).map(|batch| batch.iter().flat_map(replace).collect()).collect())
}
