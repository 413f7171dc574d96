//! Places waiting pods one after another against shrinking room, in one order of arrival.

use std::cmp::Reverse;
use std::sync::Arc;

use cluster::{PodId, WorkloadId, WorkloadType};
use fastrand::Rng;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::filters::Prepared;
use crate::scheduler::SAMPLE;
use crate::{PodRef, State, Template, World, patches};

/// A pod that needs a node.
#[derive(Clone)]
pub(crate) struct Waiting {
    pub template: Arc<Template>,
    /// `None` for a pod that was pending already.
    pub replaces: Option<PodId>,
    /// A pod that was not ready is not expected to be cured by moving.
    pub turns_ready: bool,
}

impl Waiting {
    /// `None` for a pod that nothing recreates.
    pub fn for_victim(world: &World, victim: PodRef, was: State) -> Option<Self> {
        let (model, replaces) = (world.model, world.id_of(victim));
        let r#type = model.cluster[world.pod(victim).workload].r#type;
        (r#type != WorkloadType::Bare).then_some(())?;
        let template = world.template_of(victim).cloned().or_else(|| Some(world.replacement(replaces?)))?;
        Some(Self { template, replaces, turns_ready: was == State::Ready })
    }
}

/// A pod that found no node.
#[derive(Clone, Debug)]
pub struct Stuck {
    pub template: Arc<Template>,
    pub replaces: Option<PodId>,
    /// The pod of a lower ordinal for which an OrderedReady StatefulSet waits before it creates this one.
    pub behind: Option<PodId>,
}

/// How one order of arrival ended.
#[derive(Default)]
pub(crate) struct Settled {
    pub stuck: Vec<Stuck>,
    /// Each pod that was pushed out, with the workload that did it.
    pub victims: Vec<(PodRef, WorkloadId)>,
    /// Whether another order, or another tie-break, might end differently.
    pub is_contested: bool,
}

struct Run<'w, 'm> {
    world: &'w mut World<'m>,
    rng: &'w mut Rng,
    settled: Settled,
    /// More choices than this cannot all be taken by the other pods.
    ample: usize,
    /// Replicas are alike, so those that are placed first count as the ready ones.
    ready_owed: FxHashMap<*const Template, usize>,
    replaced: FxHashSet<PodId>,
}

/// `queue` is in order of arrival. Higher priorities overtake, and refused pods are tried again while anything changes.
/// A Job backs off before it replaces a pod, so with `jobs_are_late` its pods come last, whatever their priority.
pub(crate) fn settle(world: &mut World, mut queue: Vec<Waiting>, jobs_are_late: bool, rng: &mut Rng) -> Settled {
    let (cluster, competitors) = (world.model.cluster, queue.len() + patches::restarted(world, &queue).len());
    let mut run = Run {
        world,
        rng,
        settled: Settled::default(),
        ample: competitors.clamp(2, SAMPLE),
        ready_owed: FxHashMap::default(),
        replaced: FxHashSet::default(),
    };
    queue.iter().for_each(|waiting| run.owe(waiting));
    let is_alone = competitors == 1;
    let is_late = |waiting: &Waiting| {
        let is_job = matches!(cluster[waiting.template.workload].r#type, WorkloadType::Job | WorkloadType::CronJob);
        jobs_are_late && is_job && waiting.replaces.is_some()
    };
    loop {
        // A nominated pod holds its room against pods of its own priority.
        queue.sort_by_cached_key(|it| {
            (is_late(it), Reverse((it.template.priority(), it.template.is_nominated(cluster))))
        });
        let (mut refused, mut later, mut has_changed) = (FxHashSet::default(), Vec::new(), false);
        for waiting in queue {
            let key = Arc::as_ptr(&waiting.template);
            if refused.contains(&key) || run.waits_behind(&waiting).is_some() {
                later.push(waiting);
            } else if run.place(&waiting, &mut later) {
                has_changed = true;
            } else {
                refused.insert(key);
                later.push(waiting);
            }
        }
        queue = later;
        if !has_changed || queue.is_empty() {
            break;
        }
    }
    let has_hope =
        |waiting: &Waiting| !Prepared::ignoring_other_pods(run.world, &waiting.template, None).gate.open.is_empty();
    run.settled.is_contested =
        !run.settled.victims.is_empty() || (!is_alone && (run.settled.is_contested || queue.iter().any(has_hope)));
    let stuck = |waiting: Waiting| Stuck {
        behind: run.waits_behind(&waiting),
        template: waiting.template,
        replaces: waiting.replaces,
    };
    let stuck = queue.into_iter().map(stuck).collect();
    Settled { stuck, ..run.settled }
}

impl Run<'_, '_> {
    fn owe(&mut self, waiting: &Waiting) {
        *self.ready_owed.entry(Arc::as_ptr(&waiting.template)).or_default() += usize::from(waiting.turns_ready);
    }

    /// The replacements of any pods that it pushes out join `later`.
    fn place(&mut self, waiting: &Waiting, later: &mut Vec<Waiting>) -> bool {
        let (template, key) = (&waiting.template, Arc::as_ptr(&waiting.template));
        let state = if self.ready_owed[&key] > 0 { State::Ready } else { State::Unready };
        let pod = if let Some(placed) = self.world.place(template, state, self.rng) {
            self.settled.is_contested |= placed.choices < self.ample
                || self.world.nodes_shunned_by(template).is_none() && !self.world.down().is_empty();
            placed.pod
        } else if let Some(preempted) = self.world.preempt(template, state, self.rng) {
            for (victim, was) in preempted.victims.into_iter().filter(|&(_, was)| was != State::Terminating) {
                self.settled.victims.push((victim, template.workload));
                let replacement = Waiting::for_victim(self.world, victim, was);
                later.extend(replacement.inspect(|replacement| self.owe(replacement)));
            }
            preempted.pod
        } else {
            return false;
        };
        self.ready_owed.entry(key).and_modify(|owed| *owed = owed.saturating_sub(1));
        if self.world.state(pod) == State::Ready && self.is_ordered(template.workload) {
            self.replaced.extend(waiting.replaces);
        }
        true
    }

    fn is_ordered(&self, workload: WorkloadId) -> bool {
        let workload = &self.world.model.cluster[workload];
        workload.r#type == WorkloadType::StatefulSet
            && workload.controller.as_ref().is_none_or(|own| own.spec.pod_management_policy != "Parallel")
    }

    fn waits_behind(&self, waiting: &Waiting) -> Option<PodId> {
        let cluster = self.world.model.cluster;
        let own =
            waiting.replaces.filter(|_| self.is_ordered(waiting.template.workload)).map(|pod| ordinal(cluster, pod))?;
        let is_missing = |&pod: &PodId| self.world.state(pod.into()) != State::Ready && !self.replaced.contains(&pod);
        let pods = cluster[waiting.template.workload].pods.iter().copied().filter(is_missing);
        pods.filter(|&pod| ordinal(cluster, pod) < own).min_by_key(|&pod| ordinal(cluster, pod))
    }
}

/// The number that ends the name of a StatefulSet's pod.
pub(crate) fn ordinal(cluster: &cluster::Cluster, pod: PodId) -> u32 {
    cluster[pod].ordinal()
}
