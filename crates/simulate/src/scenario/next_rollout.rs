//! A `NoSchedule` taint does its harm later: at a workload's next rollout or run. This searches for one that would
//! stall after a plan, and would not without it.

use std::collections::{BTreeMap, BTreeSet};

use cluster::{Effect, PodId, WorkloadId, WorkloadType};
use itertools::Itertools;
use rayon::prelude::*;

use super::interleaving::{ENOUGH_ORDERS, MOST_COMPETING_PODS, orders_of_rollouts};
use super::isolation::{Fixes, Isolated, clearing, closing, patch};
use super::node_pool::NodePool;
use super::pending_pods::waiting_pods;
use super::run::run_unexplained;
use super::{Action, Interleaving, Stuck, restart_alone, run};
use crate::cause::Cause;
use crate::controllers::creation::may_create;
use crate::controllers::{daemon_set, deployment, job};
use crate::scheduler::bounds::{EvenLoad, allowed_nodes, attracting_keys, has_spare_nodes};
use crate::scheduler::filters::{Doubt, doubts};
use crate::state::{PodToSchedule, Revision, Slot, State, TemplateFix, Waiting, World};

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

/// How much of the search one workload needs.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Exposure {
    /// The plan takes nothing that it needs.
    None,
    /// Its own pods or rules are concerned, but it has room wherever the other pods go.
    OwnRollout,
    /// Where other workloads' pods land can decide it.
    Contested,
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
        let (even_load, rivals) = (EvenLoad::of(&self.drained[0], &schedulable), self.displaced_pods());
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

    /// How many pods may come to the other nodes because of the plan, or wait for room already.
    fn displaced_pods(&self) -> usize {
        let (world, cluster) = (&self.today, self.today.model.cluster);
        let mut closed = world.cordoned().clone();
        closed.keep_only(&self.pool.nodes);
        closed.add_all(&self.isolated.nodes);
        let can_move = |id: WorkloadId| !matches!(cluster[id].r#type, WorkloadType::DaemonSet | WorkloadType::Static);
        let bound = closed.iter().flat_map(|node| world.pods_on(node)).filter(|&pod| can_move(world.pod(pod).workload));
        bound.count() + waiting_pods(world).iter().filter(|it| self.pool.has(it.template.workload)).count()
    }

    /// Finds by bounds on the room left how much of the search a workload needs.
    fn screen(
        &self,
        id: WorkloadId,
        even_load: &EvenLoad,
        rivals: usize,
    ) -> Option<(WorkloadId, Exposure, NextRollout)> {
        let (world, isolated) = (&self.drained[0], self.isolated);
        if !has_a_rollout(world, id) {
            return None;
        }
        let template = PodToSchedule::next(world.model, id, isolated.fixes.get(&id))?;
        let doubts = doubts(world, &template);
        let mut next = NextRollout { doubt: doubts.first().cloned(), ..NextRollout::default() };
        if doubts.iter().any(Doubt::voids_refusals) {
            return Some((id, Exposure::None, next));
        }
        let is_in_the_pool = self.pool.has(id);
        let has_spare_nodes =
            is_in_the_pool && has_spare_nodes(world, &template, rivals + pods_at_once(world, id), &isolated.nodes);
        let fits_an_even_load = is_in_the_pool && even_load.leaves_room_for(world, &template);
        let has_own_concerns = isolated.effects.workloads.contains_key(&id)
            || template.spec.claim_names().next().is_some()
            || (!has_spare_nodes
                && (attracting_keys(&template).next().is_some() || !template.spec.required_anti_affinity().is_empty()));
        next.is_cut_short = self.pool.pods > MOST_COMPETING_PODS
            && is_in_the_pool
            && !has_spare_nodes
            && !fits_an_even_load
            && needs_spare_room(world, id)
            && isolated.taint.is_hard()
            && rivals > 0;
        let exposure = if is_in_the_pool && !(has_spare_nodes && fits_an_even_load) {
            Exposure::Contested
        } else if has_own_concerns || may_create(world, &Waiting::new(template.into(), None)).is_err() {
            Exposure::OwnRollout
        } else {
            Exposure::None
        };
        (exposure > Exposure::None || next.doubt.is_some()).then_some((id, exposure, next))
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

    /// Restarts the pool's workloads one after another, as the coming weeks will, and looks at each contested rollout
    /// as its turn comes.
    fn restart_everything(&mut self, contested: &[WorkloadId], found: &mut BTreeMap<WorkloadId, NextRollout>) {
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
        // Where the plan moves its pods, the patch changes where the others go, and the plan is played again.
        if isolated.effects.workloads.contains_key(&id) {
            let closing = closing(&self.before, &isolated.nodes, &isolated.taint, &Fixes::from([(id, fix.clone())]));
            let clearing = clearing(&isolated.nodes, &isolated.taint);
            return (0..self.drained.len().min(ENOUGH_ORDERS)).all(|number| {
                self.before.with_rollback(|world| {
                    works(world, &closing, number) && works(world, &clearing, number) && can_roll(world, number)
                })
            });
        }
        let mut script = patch(&self.today, id, fix);
        if workload.r#type == WorkloadType::DaemonSet {
            script.push(Action::StartDaemonPods(id, isolated.nodes.clone()));
        }
        script.push(Action::Settle);
        let mut worlds = self.drained.iter_mut().enumerate().chain(self.at_once.iter_mut().enumerate());
        worlds.all(|(number, world)| {
            world.with_rollback(|world| works(world, &script, number) && can_roll(world, number))
        })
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
        _ => crate::controllers::operators::makes_scheduled_pods(world.model, id),
    }
}

/// How many of its new pods must find room together.
fn pods_at_once(world: &World, id: WorkloadId) -> usize {
    let workload = &world.model.cluster[id];
    let is_a_run = matches!(workload.r#type, WorkloadType::Job | WorkloadType::CronJob);
    workload.controller.as_deref().filter(|_| is_a_run).map_or(1, job::pods_of_a_run)
}

/// Whether a new pod starts before an old one has made room for it.
fn needs_spare_room(world: &World, id: WorkloadId) -> bool {
    let workload = &world.model.cluster[id];
    match (workload.r#type, workload.controller.as_deref()) {
        (WorkloadType::Deployment, Some(own)) => own.replicas() > 0 && deployment::surge_and_unavailable(own).1 == 0,
        (WorkloadType::CronJob | WorkloadType::DaemonSet, _) => true,
        _ => false,
    }
}

/// Whether room for one new pod is enough for a whole rollout, as each old pod then makes room for the next new one.
/// This costs far less than a run.
pub(super) fn is_sure_to_finish(world: &World, id: WorkloadId) -> bool {
    let (model, revision) = (world.model, world.revision(id));
    let is_replicated = matches!(model.cluster[id].r#type, WorkloadType::Deployment | WorkloadType::ReplicaSet);
    if !is_replicated || waiting_pods(world).iter().next().is_some() {
        return false;
    }
    let next = Revision { rollouts: revision.rollouts + 1, ..revision };
    let Some(template) = PodToSchedule::of(model, id, Slot::Any, &next) else { return false };
    let spec = &template.spec;
    let replicas = model.cluster[id].controller.as_deref().map_or(0, |own| own.replicas() as usize);
    let is_plain = attracting_keys(&template).next().is_none()
        && spec.required_anti_affinity().iter().all(|term| term.match_label_keys.is_empty())
        && spec.claim_names().next().is_none()
        && world.ready_pods(id) >= replicas
        && (world.down().is_empty() || world.nodes_shunned_by(&template).is_some());
    let every_pod_makes_room = || {
        let allowed = allowed_nodes(world, &template);
        world.pods_of(id).all(|pod| {
            let old = world.pod(pod);
            world.node_of(pod).is_some_and(|node| allowed.contains(node) && !world.down().contains(node))
                && template.requests.fits_in(old.requests)
                && old.spec.host_ports().eq(spec.host_ports())
                && old.spec.required_anti_affinity() == spec.required_anti_affinity()
        })
    };
    // A surge pod that finds no room preempts, and one of several may find none.
    let may_preempt = replicas > 1 && model.has_pods_below(template.priority());
    is_plain
        && !may_preempt
        && every_pod_makes_room()
        && world.has_room_for(&template)
        && may_create(world, &Waiting::new(template, None)).is_ok()
}
