//! Where other workloads' next pods land can take the room that a rollout needs. A round restarts them all to see.

use std::collections::{BTreeMap, BTreeSet};

use cluster::{Effect, WorkloadId, WorkloadType};
use itertools::Itertools;

use super::{Ending, Moment, NextRollout, RolloutSearch, Stall, try_rollout};
use crate::scenario::interleaving::{ENOUGH_ORDERS, MOST_COMPETING_PODS};
use crate::scenario::run::run_unexplained;
use crate::scenario::{Action, Interleaving};
use crate::scheduler::filters::{Doubt, doubts};
use crate::state::{PodToSchedule, Revision, Slot, World};

impl RolloutSearch<'_, '_> {
    /// Restarts the pool's workloads one after another, as the coming weeks will, and looks at each contested rollout
    /// as its turn comes.
    pub(super) fn restart_everything(
        &mut self,
        contested: &[WorkloadId],
        found: &mut BTreeMap<WorkloadId, NextRollout>,
    ) {
        let is_stuck_today =
            |id: &WorkloadId| found.get(id).is_some_and(|it| it.stall_today.is_some() && it.stall.is_none());
        let stuck_today: BTreeSet<_> = self.pool.workloads.iter().copied().filter(is_stuck_today).collect();
        let turns: BTreeMap<_, _> = self.restartable(contested).into_iter().map(|id| (id, self.action(id).0)).collect();
        let round = Round { turns: &turns, stuck_today: &stuck_today };
        let pods_linger = self.isolated.taint.effect != Effect::NoExecute;

        let (mut stalls, mut stalls_anyway) = (BTreeMap::new(), BTreeSet::new());
        for number in 0..self.drained.len().max(ENOUGH_ORDERS) {
            let index = number % self.drained.len();
            let starts =
                [&mut self.drained[index], &mut self.at_once[index]].into_iter().take(1 + usize::from(pods_linger));
            let is_watched = |id: &WorkloadId| contested.binary_search(id).is_ok() && !stalls.contains_key(id);
            let endings = starts.flat_map(|world| round.play(world, number, is_watched)).collect_vec();
            if endings.is_empty() && self.isolated.taint.is_hard() {
                continue;
            }
            let twins: BTreeMap<_, _> =
                round.play(&mut self.today, number, |id| contested.binary_search(id).is_ok()).into_iter().collect();
            stalls_anyway.extend(twins.iter().filter(|(_, twin)| twin.stall.is_some()).map(|(&id, _)| id));
            for (id, ending) in endings {
                let twin =
                    twins.get(&id).filter(|_| !self.isolated.fixes.contains_key(&id)).cloned().unwrap_or_default();
                let next = found.entry(id).or_default();
                next.stranded.extend(ending.stranded.iter().filter(|victim| !twin.stranded.contains(victim)));
                if let (Some(pod), None) = (ending.stall, twin.stall) {
                    stalls.entry(id).or_insert(pod);
                }
            }
        }
        for (id, pod) in stalls {
            // A rollout that is stuck as things stand is not made worse by what else may move.
            let is_excused = (!self.isolated.taint.is_hard() && stalls_anyway.contains(&id))
                || (stuck_today.contains(&id) && self.always_stalls_today(id));
            if !is_excused {
                found.entry(id).or_default().stall = Some(Stall { moment: Moment::Later, is_certain: false, pod });
            }
        }
    }

    fn always_stalls_today(&mut self, id: WorkloadId) -> bool {
        let script = [self.action(id).0];
        (0..self.drained.len()).all(|number| try_rollout(&mut self.today, id, &script, number).stall.is_some())
    }

    /// The workloads that a round restarts. In a very large pool they are the contested ones, and a sample of the rest.
    fn restartable(&self, contested: &[WorkloadId]) -> Vec<WorkloadId> {
        let (world, cluster) = (&self.today, self.today.model.cluster);
        let is_contested = |id: &WorkloadId| contested.binary_search(id).is_ok();
        let moves_pods =
            |id: WorkloadId| matches!(cluster[id].r#type, WorkloadType::Deployment | WorkloadType::StatefulSet);
        let mut workloads =
            self.pool.workloads.iter().copied().filter(|id| is_contested(id) || moves_pods(*id)).collect_vec();
        if self.pool.pods > MOST_COMPETING_PODS {
            workloads.sort_by_key(|id| (!is_contested(id), world.model.workload_key(*id)));
            let mut pods = 0;
            workloads.retain(|&id| {
                pods += cluster[id].pods.len().max(1);
                pods <= MOST_COMPETING_PODS
            });
        }
        let is_placed_by_us = |&id: &WorkloadId| {
            let template = PodToSchedule::of(world.model, id, Slot::Any, &Revision::default());
            template.is_some_and(|it| !doubts(world, &it).iter().any(Doubt::voids_refusals))
        };
        workloads.into_iter().filter(is_placed_by_us).collect()
    }
}

/// One restart of each of some workloads.
struct Round<'r> {
    turns: &'r BTreeMap<WorkloadId, Action>,
    /// Their rollouts are left stalled, since that is no news. Any other that goes wrong is taken back.
    stuck_today: &'r BTreeSet<WorkloadId>,
}

impl Round<'_> {
    /// The watched rollouts that go wrong.
    fn play(
        &self,
        world: &mut World,
        number: usize,
        is_watched: impl Fn(&WorkloadId) -> bool,
    ) -> Vec<(WorkloadId, Ending)> {
        let (order, mut workloads) = (Interleaving::nth(number), self.turns.keys().copied().collect_vec());
        order.sort_restarts(world.model, &mut workloads);
        world.with_rollback(|world| {
            let mut endings = Vec::new();
            for id in workloads {
                let start = world.mark();
                let trace = run_unexplained(world, std::slice::from_ref(&self.turns[&id]), &order);
                let (stall, stranded) = (trace.stall_of(id), trace.stranded(world));
                let has_failed = stall.is_some() || !stranded.is_empty();
                if has_failed && is_watched(&id) {
                    endings.push((id, Ending { stall: stall.map(|it| it.clone().explained(world)), stranded }));
                }
                let is_a_run = matches!(world.model.cluster[id].r#type, WorkloadType::Job | WorkloadType::CronJob);
                if is_a_run || (has_failed && !self.stuck_today.contains(&id)) {
                    world.roll_back(start);
                }
            }
            endings
        })
    }
}
