//! The Deployment controller. Follows upstream's `pkg/controller/deployment/rolling.go` and `recreate.go`.

use std::sync::Arc;

use cluster::{Amount, Controller, WorkloadId};

use super::{Pace, RolloutStep};
use crate::cause::Cause;
use crate::state::{PodRef, PodToSchedule, Slot, State, World};

/// Ranking more old pods than this again at every step would take quadratic time.
const RANKED_AT_EACH_STEP: usize = 64;

/// How many pods a Deployment's rollout may add, and how many it may lack.
pub fn surge_and_unavailable(deployment: &Controller) -> (usize, usize) {
    let replicas = deployment.replicas();
    if deployment.updates_by("Recreate") {
        return (0, replicas as usize);
    }
    let (default, rolling) = (Amount::Percent("25%".into()), deployment.strategy().map(|it| &it.rolling_update));
    let surge = rolling.and_then(|it| it.max_surge.as_ref()).unwrap_or(&default).of_rounding_up(replicas);
    let unavailable = rolling.and_then(|it| it.max_unavailable.as_ref()).unwrap_or(&default).of_rounding_down(replicas);
    (surge as usize, unavailable.max(u32::from(surge == 0)).min(replicas) as usize)
}

pub(crate) struct Update {
    template: Arc<PodToSchedule>,
    replicas: usize,
    surge: usize,
    unavailable: usize,
    waits_for_a_dead_node: bool,
    /// The next to go is last. The number breaks ties, as the pods' ages and UIDs do upstream.
    old: Vec<(usize, PodRef)>,
    created: usize,
}

impl Update {
    pub(super) fn begin(world: &World, id: WorkloadId, deployment: &Controller, seed: u64) -> Option<Self> {
        let (surge, unavailable) = surge_and_unavailable(deployment);
        let mut old: Vec<_> = world.running_pods_of(id).collect();
        fastrand::Rng::with_seed(seed).shuffle(&mut old);
        Some(Self {
            template: PodToSchedule::of(world.model, id, Slot::Any, &world.revision(id))?,
            replicas: deployment.replicas() as usize,
            surge,
            unavailable,
            waits_for_a_dead_node: super::waits_for_a_dead_node(world, id),
            old: old.into_iter().enumerate().collect(),
            created: 0,
        })
    }

    pub(super) fn next_steps(&mut self, world: &World, pace: Pace) -> Vec<RolloutStep> {
        let (is_gradual, few) = (pace != Pace::Together, (self.replicas / RANKED_AT_EACH_STEP).max(1));
        // The controller scales the new ReplicaSet up before it scales the old one down.
        let may_surge = self.surge > 0 && self.old.len() < self.replicas + self.surge;
        let most_deleted = match self.created {
            0 if is_gradual && may_surge => 0,
            1.. if is_gradual => few,
            _ => usize::MAX,
        };
        if self.created == 0 || self.old.len() <= RANKED_AT_EACH_STEP {
            self.rank_old_pods(world);
        }
        let (mut steps, mut ready) = (Vec::new(), world.ready_pods(self.template.workload));
        let is_ready = |pod: PodRef| world.state(pod) == State::Ready;
        while steps.len() < most_deleted
            && let Some((_, pod)) =
                self.old.pop_if(|(_, pod)| !is_ready(*pod) || ready > self.replicas - self.unavailable)
        {
            ready -= usize::from(is_ready(pod));
            steps.push(RolloutStep::Delete(pod));
        }
        if self.waits_for_a_dead_node {
            steps.push(RolloutStep::Stall(self.template.clone(), Cause::StaysTerminating));
            return steps;
        }
        // A pod more than the nodes can hold stalls the rollout as surely as any number.
        let most = world.model.pod_capacity().saturating_add(1).min(self.replicas);
        let most = if pace == Pace::StartsAndStopsOneByOne { most.min(self.created + few) } else { most };
        while self.created < most.min((self.replicas + self.surge).saturating_sub(self.old.len())) {
            self.created += 1;
            steps.push(RolloutStep::Create(self.template.clone(), None));
        }
        steps
    }

    /// Like the ReplicaSet controller, removes unready pods first, then those that share a node with most others.
    fn rank_old_pods(&mut self, world: &World) {
        if self.old.len() > 1 {
            let mut hosts: Vec<_> = world.running_pods_of(self.template.workload).map(|it| world.node_of(it)).collect();
            hosts.sort_unstable();
            let sharing = |node| hosts.partition_point(|&it| it <= node) - hosts.partition_point(|&it| it < node);
            self.old
                .sort_by_cached_key(|&(tie, pod)| (world.state(pod) != State::Ready, sharing(world.node_of(pod)), tie));
        }
    }
}
