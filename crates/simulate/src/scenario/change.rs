//! The script of a `kubectl apply`: the objects have been written, and their controllers now act on them.

use std::collections::BTreeMap;

use cluster::{Cluster, NodeSet, Workload, WorkloadId, WorkloadType};
use itertools::Itertools;

use super::interleaving::orders_of_a_change;
use super::pending_pods::waiting_pods;
use super::trace::stuck_pods_of;
use super::{Action, Interleaving, Pods, Stuck, Trace, run};
use crate::cause::Cause;
use crate::controllers::{daemon_set, job, rolls};
use crate::scheduler::filters::{Doubt, doubts};
use crate::state::{Model, PodToSchedule, World};

/// A workload whose controller has been created or written.
#[derive(Clone, Copy, Debug)]
pub struct Change {
    pub id: WorkloadId,
    /// Whether the pods that exist come from another template.
    pub has_a_new_template: bool,
    pub turn: Turn,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Turn {
    /// It runs to its end before the others start, as an early hook does.
    Before,
    Together,
    /// It runs alone once the others have settled, as a late hook or a CronJob does.
    After,
}

/// What becomes of one workload, over all the orders that were tried.
#[derive(Clone, Debug, Default)]
pub struct Fate {
    pub wanted: usize,
    /// In the worst order.
    pub ready: usize,
    /// A pod that is never created, or finds no node.
    pub stuck: Option<Stuck>,
    /// Whether that is the new pod of a rollout.
    pub is_stuck_rolling: bool,
    pub orders_stuck: usize,
    pub doubts: Vec<Doubt>,
    /// The nodes that its new pods got, in any order.
    pub nodes: NodeSet,
    pub preempted_by: Option<WorkloadId>,
}

pub struct Played {
    /// The changed workloads, and those that they preempt.
    pub fates: BTreeMap<WorkloadId, Fate>,
    pub orders: usize,
}

/// Leaves `world` as the first order does.
pub fn play(world: &mut World, changes: &[Change]) -> Played {
    let pods = changes.iter().map(|it| wanted_pods(world, it.id)).fold(0, usize::saturating_add);
    let (orders, mut fates) = (orders_of_a_change(pods, changes.len()), BTreeMap::new());
    for number in 1..orders {
        world.with_rollback(|world| Pass::play(world, changes, number, &mut fates));
    }
    Pass::play(world, changes, 0, &mut fates);
    Played { fates, orders }
}

/// Plays only the first order.
pub fn settle(world: &mut World, changes: &[Change]) -> Played {
    let mut fates = BTreeMap::new();
    Pass::play(world, changes, 0, &mut fates);
    Played { fates, orders: 1 }
}

/// The cluster once each DaemonSet has its pod on these nodes. Pods that are Pending stay so, for a question to place.
pub fn with_daemon_pods(cluster: &Cluster, nodes: &NodeSet) -> Cluster {
    let model = Model::new(cluster);
    let mut world = World::new(&model);
    world.set_waiting(Default::default());
    let daemon_sets = cluster.workload_ids().filter(|&id| cluster[id].r#type == WorkloadType::DaemonSet);
    let script = daemon_sets.map(|id| Action::StartDaemonPods(id, nodes.clone())).chain([Action::Settle]).collect_vec();
    run(&mut world, &script, &Interleaving::nth(0));
    world.to_cluster()
}

/// How many pods its controller wants at a time.
pub fn wanted_pods(world: &World, id: WorkloadId) -> usize {
    let workload = &world.model.cluster[id];
    let Some(own) = workload.controller.as_deref() else {
        return workload.pods.iter().filter(|&&pod| world.model.cluster[pod].is_active()).count();
    };
    match workload.r#type {
        WorkloadType::DaemonSet => daemon_nodes(world, id).len(),
        WorkloadType::Job | WorkloadType::CronJob if own.spec.suspend || own.is_finished_job() => 0,
        WorkloadType::Job | WorkloadType::CronJob if own.run_spec().parallelism == Some(0) => 0,
        WorkloadType::Job | WorkloadType::CronJob => job::pods_of_a_run(own),
        _ => own.replicas() as usize,
    }
}

/// Whether a new template replaces its pods at once.
pub fn starts_a_rollout(workload: &Workload) -> bool {
    rolls(workload) && workload.controller.as_ref().is_some_and(|own| !own.spec.paused)
}

fn daemon_nodes(world: &World, id: WorkloadId) -> NodeSet {
    let template = PodToSchedule::next(world.model, id, None);
    let mut nodes = template.map(|it| daemon_set::wanted_nodes(world, &it)).unwrap_or_default();
    nodes.remove_all(world.down());
    nodes
}

/// The change in one order.
struct Pass<'p, 'm> {
    world: &'p mut World<'m>,
    order: Interleaving,
    fates: &'p mut BTreeMap<WorkloadId, Fate>,
    /// The rollouts that have not finished.
    stalls: BTreeMap<WorkloadId, Stuck>,
    /// Each workload that lost a pod to preemption, with why that is not replaced.
    victims: BTreeMap<WorkloadId, Option<Cause>>,
}

impl<'p, 'm> Pass<'p, 'm> {
    fn play(world: &'p mut World<'m>, changes: &[Change], number: usize, fates: &'p mut BTreeMap<WorkloadId, Fate>) {
        let order = Interleaving::nth(number);
        let mut pass = Self { world, order, fates, stalls: BTreeMap::new(), victims: BTreeMap::new() };
        let of = |turn| changes.iter().filter(move |it| it.turn == turn);
        for change in of(Turn::Before) {
            pass.run_alone(change);
            pass.run(&[Action::Scale(change.id, 0), Action::Settle]);
        }

        let by_id: BTreeMap<_, _> = of(Turn::Together).map(|it| (it.id, it)).collect();
        let mut ids = by_id.keys().copied().collect_vec();
        order.sort_restarts(pass.world.model, &mut ids);
        let together = ids.iter().map(|id| by_id[id]).collect_vec();
        // The objects are written within a moment, so the first pods of all may reach the scheduler together.
        let at_once = if number % 4 < 2 { together.len().max(1) } else { 1 };
        let mut unfinished = Vec::<&Change>::new();
        for group in together.chunks(at_once) {
            pass.run(&group.iter().flat_map(|it| pass.scaling(it)).chain([Action::Settle]).collect_vec());
            unfinished.extend(group.iter().copied().filter(|change| !pass.roll_out(change)));
        }
        // A rollout goes on once another has made room for its pod.
        for _ in 0..unfinished.len() {
            let before = unfinished.len();
            unfinished.retain(|change| pass.is_waiting(change.id) || !pass.resume(change));
            if unfinished.len() == before {
                break;
            }
        }
        together.iter().for_each(|change| pass.conclude(change.id, None));
        pass.conclude_victims(&by_id);

        for change in of(Turn::After) {
            let start = pass.world.mark();
            pass.run_alone(change);
            // What a run pushes out has its room back when that ends, but a bare pod is gone.
            pass.run(&[Action::Scale(change.id, 0), Action::Settle]);
            pass.conclude_victims(&by_id);
            pass.world.roll_back(start);
        }
    }

    fn run(&mut self, script: &[Action]) -> Trace {
        let trace = run(self.world, script, &self.order);
        for (&id, own) in trace.workloads.iter().filter(|(_, own)| own.preempted_by.is_some()) {
            let loss = own.causes.iter().find(|it| it.is_certain()).cloned();
            let known = self.victims.entry(id).or_default();
            *known = known.take().or(loss);
            self.fate(id).preempted_by = own.preempted_by;
        }
        trace
    }

    fn fate(&mut self, id: WorkloadId) -> &mut Fate {
        let world = &*self.world;
        self.fates.entry(id).or_insert_with(|| Fate {
            wanted: wanted_pods(world, id),
            ready: usize::MAX,
            ..Fate::default()
        })
    }

    fn is_waiting(&self, id: WorkloadId) -> bool {
        waiting_pods(self.world).iter().any(|it| it.template.workload == id)
    }

    fn run_alone(&mut self, change: &Change) {
        if wanted_pods(self.world, change.id) > 0 {
            self.run(&[Action::Rollout(change.id)]);
        }
        self.conclude(change.id, None);
    }

    /// What its controller does before any rollout. A Deployment first scales the ReplicaSet that it has.
    fn scaling(&self, &Change { id, has_a_new_template, .. }: &Change) -> Vec<Action> {
        let (world, workload) = (&*self.world, &self.world.model.cluster[id]);
        let is_ordered = crate::controllers::stateful_set::is_ordered(workload);
        // An OrderedReady StatefulSet waits even for a Pending pod of an old template.
        let renews = has_a_new_template && starts_a_rollout(workload) && !is_ordered;
        let mut script = Vec::from_iter(renews.then_some(Action::DeletePending(id)));
        if workload.r#type != WorkloadType::DaemonSet {
            script.push(Action::Scale(id, wanted_pods(world, id)));
            return script;
        }
        let (wanted, mut others) = (daemon_nodes(world, id), world.model.all_nodes.clone());
        others.remove_all(&wanted);
        others.remove_all(world.down());
        script.extend(has_a_new_template.then(|| Action::Restart(Pods::Of(id, others))));
        script.extend((!renews).then_some(Action::StartDaemonPods(id, wanted)));
        script
    }

    /// Whether it has nothing left to do.
    fn roll_out(&mut self, change: &Change) -> bool {
        let (id, workload) = (change.id, &self.world.model.cluster[change.id]);
        if workload.r#type == WorkloadType::StatefulSet && self.is_waiting(id) {
            return false;
        }
        if !change.has_a_new_template || !starts_a_rollout(workload) || wanted_pods(self.world, id) == 0 {
            return true;
        }
        let mut script = vec![Action::Rollout(id)];
        if workload.r#type == WorkloadType::DaemonSet {
            script.extend([Action::StartDaemonPods(id, daemon_nodes(self.world, id)), Action::Settle]);
        }
        let stall = self.run(&script).stall_of(id).cloned();
        self.stalls.remove(&id);
        self.stalls.extend(stall.map(|stall| (id, stall)));
        !self.stalls.contains_key(&id)
    }

    fn resume(&mut self, change: &Change) -> bool {
        if self.world.model.cluster[change.id].r#type == WorkloadType::StatefulSet {
            self.run(&[Action::Scale(change.id, wanted_pods(self.world, change.id)), Action::Settle]);
        }
        self.roll_out(change)
    }

    fn conclude_victims(&mut self, changed: &BTreeMap<WorkloadId, &Change>) {
        for (id, loss) in std::mem::take(&mut self.victims) {
            if !changed.contains_key(&id) {
                self.conclude(id, Some(loss));
            }
        }
    }

    /// `loss` is set for a workload that is only a victim.
    fn conclude(&mut self, id: WorkloadId, loss: Option<Option<Cause>>) {
        let (world, stall) = (&*self.world, self.stalls.remove(&id));
        let template = PodToSchedule::next(world.model, id, None);
        let lost = loss.clone().flatten().zip(template.clone());
        let lost = lost.map(|(cause, template)| Stuck { template: template.into(), replaces: None, cause });
        let waiting = stuck_pods_of(world, id, loss.is_none()).min_by_key(Stuck::is_secondary);
        let is_stuck_rolling = stall.is_some();
        let stuck = lost.or(waiting.map(|it| it.explained(world))).or(stall);
        let new = world.running_pods_of(id).filter(|&pod| world.id_of(pod).is_none());
        let nodes: NodeSet = new.filter_map(|pod| world.node_of(pod)).collect();
        let has_new_pods = stuck.is_some() || !nodes.is_empty();
        let doubts = template.filter(|_| has_new_pods).map(|it| doubts(world, &it)).unwrap_or_default();
        let ready = world.ready_pods(id);

        let fate = self.fate(id);
        fate.ready = fate.ready.min(ready);
        fate.nodes.add_all(&nodes);
        if fate.doubts.is_empty() {
            fate.doubts = doubts;
        }
        if stuck.is_some() {
            (fate.stuck, fate.is_stuck_rolling, fate.orders_stuck) = (stuck, is_stuck_rolling, fate.orders_stuck + 1);
        }
    }
}
