//! Restarts scatter the free room, as the rollouts of the coming weeks will.

use std::sync::Arc;

use cluster::{WorkloadId, WorkloadType};
use fastrand::Rng;

use crate::{PodRef, State, Template, World, pending};

/// The world once each pod that `is_chosen` has been restarted, in some order.
pub fn drift<'m>(world: &World<'m>, seed: u64, is_chosen: impl Fn(PodRef) -> bool) -> World<'m> {
    let (cluster, mut world, mut rng) = (world.model.cluster, world.clone(), Rng::with_seed(seed));
    let rolls = |&id: &WorkloadId| matches!(cluster[id].r#type, WorkloadType::Deployment | WorkloadType::StatefulSet);
    let pods = cluster.workload_ids().filter(rolls).flat_map(|id| world.pods_of(id));
    let mut pods: Vec<_> = pods.filter(|&pod| world.state(pod) == State::Ready && is_chosen(pod)).collect();
    rng.shuffle(&mut pods);
    for pod in pods {
        let stored = world.id_of(pod).map(|id| world.replacement(id));
        let Some(template) = stored.or_else(|| world.template_of(pod).cloned()) else { continue };
        let is_surge = cluster[template.workload].r#type == WorkloadType::Deployment && rng.bool();
        restart(&mut world, pod, &template, is_surge, &mut rng);
        // In the other plays they are still waiting when the next rollout starts.
        if !seed.is_multiple_of(2) {
            pending::admit_rivals(&mut world, template.workload, &mut rng);
        }
    }
    world
}

/// Picks a quarter, a half, three quarters or all of the workloads, as the seed says.
pub fn is_among_the_first(workload: WorkloadId, seed: u64) -> bool {
    Rng::with_seed(seed << 32 | workload.index() as u64).u64(..4) <= seed / 2 % 4
}

/// A pod stays as it is if its successor would not start, or would push out a pod for good. With `is_surge`, it goes
/// only after that has started.
pub(crate) fn restart(world: &mut World, pod: PodRef, successor: &Arc<Template>, is_surge: bool, rng: &mut Rng) {
    let (start, state, mut victims) = (world.mark(), world.state(pod), Vec::new());
    if !is_surge {
        world.set_state(pod, State::Gone);
    }
    let placed = world.place_or_preempt(successor, state, &mut victims, rng);
    world.set_state(pod, State::Gone);
    if placed.is_none_or(|new| world.state(new) != state) || !world.replace_victims(victims, rng).is_empty() {
        world.roll_back(start);
    }
}
