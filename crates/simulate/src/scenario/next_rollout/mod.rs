//! A `NoSchedule` taint does its harm later: at a workload's next rollout or run. This searches for one that would
//! stall after a plan, and would not without it.

mod rounds;
mod screen;

use std::collections::{BTreeMap, BTreeSet};

use cluster::{Effect, PodId, WorkloadId, WorkloadType};
use rayon::prelude::*;

use self::screen::Exposure;
pub(super) use self::screen::is_sure_to_finish;
use super::interleaving::{orders_of_a_fix, orders_of_rollouts};
use super::isolation::{Fixes, Isolated, clearing, closing, patch};
use super::node_pool::NodePool;
use super::pending_pods::waiting_pods;
use super::run::run_unexplained;
use super::{Action, Interleaving, Stuck, restart_alone, run};
use crate::cause::Cause;
use crate::controllers::{daemon_set, job, operators};
use crate::scheduler::bounds::EvenLoad;
use crate::scheduler::filters::Doubt;
use crate::state::{State, TemplateFix, Waiting, World};

/// The state in which a rollout finds the cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Moment {
    /// The taint is on, and no pod has left yet.
    AtOnce,
    /// Every pod that does not tolerate it has left.
    Drained,
    /// Some or all of the other workloads have been restarted.
    Later,
}

#[derive(Clone, Debug)]
pub struct Stall {
    pub moment: Moment,
    /// Whether it stalls at that moment in every order.
    pub is_certain: bool,
    pub pod: Stuck,
}

/// What is wrong with one workload's next rollout or run.
#[derive(Clone, Debug, Default)]
pub struct NextRollout {
    /// Whether all the pods of a Job's run have to start, and not only the first.
    pub is_whole_run: bool,
    /// A stall that the plan brings about.
    pub stall: Option<Stall>,
    /// A stall that comes without the plan too.
    pub stall_today: Option<Stuck>,
    /// The workloads that it would preempt for good, and does not today.
    pub stranded: BTreeSet<WorkloadId>,
    /// It has no room to spare, and too many pods compete for every order to be tried.
    pub is_cut_short: bool,
    pub doubt: Option<Doubt>,
}

/// How one rollout ended.
#[derive(Clone, Default)]
struct Ending {
    stall: Option<Stuck>,
    stranded: Vec<WorkloadId>,
}

/// Worlds to experiment on: one for each order, and beside them the cluster of today.
#[derive(Clone)]
pub struct RolloutSearch<'s, 'm> {
    isolated: &'s Isolated<'m>,
    pool: std::sync::Arc<NodePool>,
    today: World<'m>,
    /// The same, with the plan's labels.
    before: World<'m>,
    at_once: Vec<World<'m>>,
    drained: Vec<World<'m>>,
}

impl<'s, 'm> RolloutSearch<'s, 'm> {
    pub fn new(today: &World<'m>, isolated: &'s Isolated<'m>) -> Self {
        let pool = NodePool::around(today, &isolated.nodes);
        let orders =
            (0..orders_of_rollouts(pool.pods)).map(|number| isolated.in_order(&Interleaving::nth(number)).into());
        let (at_once, drained) = orders.unzip();
        Self { isolated, pool: pool.into(), today: today.clone(), before: isolated.before.clone(), at_once, drained }
    }

    /// Those of `workloads` of which there is something to say.
    pub fn find(&mut self, workloads: &[WorkloadId]) -> BTreeMap<WorkloadId, NextRollout> {
        let mut schedulable = self.pool.nodes.clone();
        for unusable in [&self.isolated.nodes, self.today.down(), self.today.cordoned()] {
            schedulable.remove_all(unusable);
        }
        let (even_load, rivals) = (EvenLoad::of(&self.drained[0], schedulable), self.displaced_pods());
        let screened: Vec<_> = workloads.par_iter().filter_map(|&id| self.screen(id, &even_load, rivals)).collect();

        let (mut found, mut contested) = (BTreeMap::new(), Vec::new());
        for (id, exposure, mut next) in screened {
            if exposure > Exposure::None {
                next.is_whole_run = self.action(id).1;
                self.try_each_moment(id, &mut next);
            }
            if exposure == Exposure::Contested && next.stall.is_none() {
                contested.push(id);
            }
            found.insert(id, next);
        }
        if !contested.is_empty() {
            self.restart_everything(&contested, &mut found);
        }
        found
    }

    /// The workload's next rollout or run, and whether that is a whole run. A run whose pods take turns even today is
    /// judged by its first.
    fn action(&mut self, id: WorkloadId) -> (Action, bool) {
        let workload = &self.today.model.cluster[id];
        if !matches!(workload.r#type, WorkloadType::Job | WorkloadType::CronJob) {
            return (Action::Rollout(id), false);
        }
        let is_whole_run = workload.controller.as_deref().is_some_and(|own| job::pods_of_a_run(own) > 1)
            && try_rollout(&mut self.today, id, &[Action::Rollout(id)], 0).stall.is_none();
        (if is_whole_run { Action::Rollout(id) } else { Action::RunFirstPod(id) }, is_whole_run)
    }

    /// Tries the rollout before and after the pods have left, each time beside a twin on today's cluster.
    fn try_each_moment(&mut self, id: WorkloadId, next: &mut NextRollout) {
        let (script, taint) = ([self.action(id).0], &self.isolated.taint);
        let is_fixed = self.isolated.fixes.contains_key(&id);
        let mut twins = vec![None; self.drained.len()];
        // A workload that the plan patches must be able to roll, so nothing excuses it.
        let mut twin = |number: usize| -> Ending {
            let play = || if is_fixed { Ending::default() } else { try_rollout(&mut self.today, id, &script, number) };
            twins[number].get_or_insert_with(play).clone()
        };
        let pods_linger = taint.effect != Effect::NoExecute;
        let moments = [(Moment::Drained, &mut self.drained), (Moment::AtOnce, &mut self.at_once)];
        for (moment, worlds) in moments.into_iter().take(1 + usize::from(pods_linger)) {
            let (mut stalls, mut new_stall, mut old_stall) = (0, None, None);
            for (number, world) in worlds.iter_mut().enumerate() {
                if is_sure_to_finish(world, id) {
                    continue;
                }
                let ending = try_rollout(world, id, &script, number);
                if !ending.stranded.is_empty() {
                    let today = twin(number).stranded;
                    next.stranded.extend(ending.stranded.iter().filter(|victim| !today.contains(victim)));
                }
                if ending.stall.is_some() {
                    stalls += 1;
                    if new_stall.is_none() {
                        if twin(number).stall.is_none() { &mut new_stall } else { &mut old_stall }
                            .get_or_insert(number);
                    }
                }
                if new_stall.is_some() && stalls <= number {
                    break;
                }
            }
            // A soft taint reshuffles the ties, which alone would set some twins apart.
            if !taint.is_hard() && new_stall.is_some() && (0..worlds.len()).any(|it| twin(it).stall.is_some()) {
                old_stall = old_stall.or(new_stall.take());
            }
            let is_certain = stalls == worlds.len();
            let mut explain = |number: usize| {
                let order = Interleaving::nth(number);
                worlds[number].with_rollback(|world| run(world, &script, &order).stall_of(id).cloned())
            };
            if let Some(number) = new_stall.filter(|_| next.stall.is_none() || is_certain) {
                next.stall = explain(number).map(|pod| Stall { moment, is_certain, pod });
                if is_certain {
                    return;
                }
            } else if moment == Moment::Drained {
                next.stall_today = old_stall.and_then(explain);
            }
        }
    }

    /// A pod that could be restarted alone today, and in no order afterwards.
    pub fn failing_restart(&mut self, pods: impl Iterator<Item = PodId>) -> Option<Stuck> {
        /// Replicas differ only in where they are, so a few stand for all.
        const PODS_TRIED: usize = 24;
        let stays = |&pod: &PodId| self.isolated.world.state(pod.into()) == State::Ready;
        pods.filter(stays).take(PODS_TRIED).find_map(|pod| {
            let still_there = self.drained.iter_mut().filter(|world| world.state(pod.into()).is_running());
            let failures: Option<Vec<_>> =
                still_there.map(|world| restart_alone(world, pod.into()).err().map(|it| *it)).collect();
            failures?.into_iter().next().filter(|_| restart_alone(&mut self.today, pod.into()).is_ok())
        })
    }

    /// Whether the patch would roll out, and then leave the workload with all its pods and able to roll again, however
    /// the other pods have moved.
    pub fn confirms(&mut self, id: WorkloadId, fix: &TemplateFix) -> bool {
        let (isolated, workload) = (self.isolated, &self.today.model.cluster[id]);
        let next_rollout = Vec::from_iter(has_a_rollout(&self.today, id).then(|| self.action(id).0));
        let works = |world: &mut World, script: &[Action], number| {
            let trace = run_unexplained(world, script, &Interleaving::nth(number));
            let is_own = |it: &Waiting| it.template.workload == id && !it.is_unschedulable_today;
            trace.workloads.get(&id).is_none_or(|own| own.stall.is_none() && !own.causes.contains(&Cause::JobFails))
                && !waiting_pods(world).iter().any(is_own)
        };
        let can_roll = |world: &mut World, number| {
            let ending = try_rollout(world, id, &next_rollout, number);
            ending.stall.is_none() && ending.stranded.is_empty()
        };
        let mut script = patch(&self.today, id, fix);
        if workload.r#type == WorkloadType::DaemonSet {
            script.push(Action::StartDaemonPods(id, isolated.nodes.clone()));
        }
        script.push(Action::Settle);
        let works_late = |(number, world): (usize, &mut World)| {
            world.with_rollback(|world| works(world, &script, number) && can_roll(world, number))
        };
        if !isolated.effects.workloads.contains_key(&id) {
            return self.drained.iter_mut().enumerate().chain(self.at_once.iter_mut().enumerate()).all(works_late);
        }
        // The plan moves its pods, so the patch changes where the others go. Playing that again for each workload is
        // dear, and is left out where the patch works even after the others have taken all the room that they want.
        let closing = closing(&self.before, &isolated.nodes, &isolated.taint, &Fixes::from([(id, fix.clone())]));
        let clearing = clearing(&isolated.nodes, &isolated.taint);
        self.drained.iter_mut().enumerate().take(orders_of_a_fix(isolated.effects.workloads.len())).all(
            |(number, drained)| {
                self.before.with_rollback(|world| {
                    works(world, &closing, number)
                        && (works_late((number, drained))
                            || (works(world, &clearing, number) && can_roll(world, number)))
                })
            },
        )
    }
}

fn try_rollout(world: &mut World, id: WorkloadId, script: &[Action], number: usize) -> Ending {
    world.with_rollback(|world| {
        let trace = run_unexplained(world, script, &Interleaving::nth(number));
        Ending { stall: trace.stall_of(id).cloned(), stranded: trace.stranded(world) }
    })
}

/// Whether its next rollout or run needs a look. A DaemonSet's pod makes room for its successor, unless it surges.
pub fn has_a_rollout(world: &World, id: WorkloadId) -> bool {
    let workload = &world.model.cluster[id];
    match workload.r#type {
        WorkloadType::Static | WorkloadType::Bare => false,
        WorkloadType::DaemonSet => workload.controller.as_deref().is_some_and(daemon_set::surges),
        _ => operators::makes_scheduled_pods(world.model, id),
    }
}
