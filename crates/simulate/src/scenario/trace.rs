//! What one run of a script did: counts and causes for the workloads that it touched.

use std::collections::BTreeMap;
use std::sync::Arc;

use cluster::{PodId, WorkloadId};

use super::pending_pods::waiting_pods;
use crate::cause::Cause;
use crate::controllers::creation::may_create;
use crate::controllers::operators::Reaction;
use crate::scheduler::filters::obstacles;
use crate::state::{PodRef, PodToSchedule, Waiting, World};

#[derive(Debug, Default)]
pub struct Trace {
    pub workloads: BTreeMap<WorkloadId, WorkloadTrace>,
    /// Each pod that came before the scheduler for the first time.
    pub(super) arrivals: Vec<Arc<PodToSchedule>>,
    /// Whether a pod was preempted, or had to wait for a budget. The order then matters even where room is ample.
    pub(super) has_conflicts: bool,
    /// Whether a pod that is Pending today was tried again. Another order may give it a node, or deny it one.
    pub(super) has_retried: bool,
}

#[derive(Debug)]
pub struct WorkloadTrace {
    /// The fewest pods that were ready at any moment.
    pub lowest_ready: usize,
    pub preempted_by: Option<WorkloadId>,
    /// Why some of its deleted pods are not replaced, or may not run again.
    pub causes: Vec<Cause>,
    /// The new pod on which its rollout or run stalled.
    pub stall: Option<Stuck>,
    /// How many of its pods were deleted, other than by a rollout.
    pub pods_removed: usize,
    /// The pods that the Eviction API never let go, each with the last refusal.
    pub not_evicted: Vec<(PodRef, Cause)>,
    /// What its operator did to let a pod be evicted.
    pub reaction: Option<Reaction>,
    /// Whether the Eviction API refused one of its pods, if only at first.
    pub has_waited_for_a_budget: bool,
    pub(super) pods_wanted: u64,
    /// The fewest nodes among which one of its pods could choose.
    pub(super) fewest_choices: usize,
}

/// A pod that is never created, or that finds no node.
#[derive(Clone, Debug)]
pub struct Stuck {
    pub template: Arc<PodToSchedule>,
    /// `None` for a pod that was pending already, or that is one more.
    pub replaces: Option<PodId>,
    pub cause: Cause,
}

impl Stuck {
    /// Whether it only waits for another pod of its workload, whose cause says more.
    pub fn is_secondary(&self) -> bool {
        matches!(self.cause, Cause::WaitsForOrdinal(_))
    }

    /// Asks the filters why, if the scheduler refused it. That is dear, so a run leaves it to those who keep the answer.
    pub(super) fn explained(mut self, world: &World) -> Self {
        if self.cause == Cause::Unschedulable(Vec::new()) {
            self.cause = why_unschedulable(world, &self.template);
        }
        self
    }
}

/// That the script closed some nodes goes without saying, so this tells what is wrong with the others.
pub(super) fn why_unschedulable(world: &World, template: &PodToSchedule) -> Cause {
    let mut shut = world.nodes_closed_to(&template.spec);
    shut.add_all(world.down());
    shut.keep_only(world.closed());
    let mut among = world.model.all_nodes.clone();
    among.remove_all(&shut);
    Cause::Unschedulable(obstacles(world, template, &among))
}

pub(super) fn stuck(world: &World, waiting: &Waiting, exists: bool) -> Stuck {
    let refusal = if exists { None } else { may_create(world, waiting).err() };
    let cause = refusal.unwrap_or(Cause::Unschedulable(Vec::new()));
    Stuck { template: waiting.template.clone(), replaces: waiting.replaces, cause }
}

impl Trace {
    pub(super) fn touch(&mut self, world: &World, id: WorkloadId) -> &mut WorkloadTrace {
        self.workloads.entry(id).or_insert_with(|| WorkloadTrace {
            lowest_ready: world.ready_pods(id),
            preempted_by: None,
            causes: Vec::new(),
            stall: None,
            pods_removed: 0,
            not_evicted: Vec::new(),
            reaction: None,
            has_waited_for_a_budget: false,
            pods_wanted: 0,
            fewest_choices: usize::MAX,
        })
    }

    pub fn stall_of(&self, id: WorkloadId) -> Option<&Stuck> {
        self.workloads.get(&id)?.stall.as_ref()
    }

    pub fn preempted(&self) -> impl Iterator<Item = WorkloadId> {
        self.workloads.iter().filter(|(_, own)| own.preempted_by.is_some()).map(|(&id, _)| id)
    }

    /// The workloads that lost a pod to preemption, and did not get it back. `world` is as the run left it.
    pub fn stranded(&self, world: &World) -> Vec<WorkloadId> {
        let is_stranded = |id: &WorkloadId| {
            self.workloads[id].causes.iter().any(Cause::is_certain)
                || waiting_pods(world).iter().any(|it| it.template.workload == *id && !it.is_unschedulable_today)
        };
        self.preempted().filter(is_stranded).collect()
    }
}

/// The pods that wait in `world`, but for those that have no node today either. Their causes are not explained yet.
pub(super) fn stuck_pods<'w>(world: &'w World) -> impl Iterator<Item = Stuck> + 'w {
    let waiting = waiting_pods(world);
    let pending = waiting.pending().filter(|it| !it.is_unschedulable_today).map(|it| stuck(world, it, true));
    pending.chain(waiting.wanted.iter().map(|it| stuck(world, it, false)))
}

/// The same for one workload, with or without those that have no node today.
pub(super) fn stuck_pods_of<'w>(
    world: &'w World,
    id: WorkloadId,
    with_todays: bool,
) -> impl Iterator<Item = Stuck> + 'w {
    let (waiting, is_own) = (waiting_pods(world), move |it: &&Waiting| it.template.workload == id);
    let pending = waiting.pending().filter(is_own).filter(move |it| with_todays || !it.is_unschedulable_today);
    let wanted = waiting.wanted.iter().filter(is_own).map(|it| stuck(world, it, false));
    pending.map(|it| stuck(world, it, true)).chain(wanted)
}
