//! One what-if, laid over the shared model: taints, cordons, lost nodes, changed templates and moved pods.

use std::sync::Arc;

use cluster::{NodeId, NodeSet, PodId, PodSpec, Taint, Text, WorkloadId, keys};
use rustc_hash::FxHashMap;

use super::index::free_resources::FreeResources;
use super::index::pod_groups::PodsPerNode;
use super::pods::{CreatedPods, Origin};
use super::{Model, PodRef, PodToSchedule, Revision, State, WaitingPods};
use crate::resources::Resources;

/// Every change is logged, so that [`World::with_rollback`] can undo it.
#[derive(Clone)]
pub struct World<'m> {
    pub model: &'m Model<'m>,
    pub(crate) free_resources: FreeResources,
    /// Claims that got a node in this what-if, with the existing volume that each took.
    pub(crate) bindings: Vec<Binding>,
    pub(super) created: CreatedPods,
    pub(super) group_counts: Vec<PodsPerNode>,
    conditions: NodeConditions,
    taints: Vec<(Taint, NodeSet)>,
    states: Vec<State>,
    ready: Vec<u32>,
    revisions: FxHashMap<WorkloadId, Revision>,
    /// `None` until a script has run: then they are the pods that wait today.
    waiting: Option<Arc<WaitingPods>>,
    quota_used: Vec<i64>,
    /// The part of `quota_used` that Terminating pods hold.
    quota_terminating: Vec<i64>,
    log: Vec<Change>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Failure {
    /// The node falls silent.
    #[default]
    Unreachable,
    /// The kubelet lives, and reports Ready=False.
    NotReady,
}

impl Failure {
    pub fn taint_key(self) -> &'static str {
        if self == Self::NotReady { keys::NOT_READY } else { keys::UNREACHABLE }
    }
}

#[derive(Clone, Debug, PartialEq)]
struct NodeConditions {
    cordoned: NodeSet,
    down: NodeSet,
    /// Those of `down` whose kubelet cannot confirm that a pod has stopped.
    unreachable: NodeSet,
    /// The nodes that a script has tainted, cordoned or failed.
    closed: NodeSet,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Binding {
    pub claim: Option<(Text, Text)>,
    pub volume: Option<Text>,
    pub node: NodeId,
}

/// Each holds what undoes it.
#[derive(Clone)]
enum Change {
    State(PodRef, State),
    Created,
    Bound,
    TaintAdded,
    TaintedNodes(usize, Box<NodeSet>),
    Conditions(Box<NodeConditions>),
    Revision(WorkloadId, Option<Revision>),
    Waiting(Option<Arc<WaitingPods>>),
    Charged(Arc<PodToSchedule>, bool),
}

impl<'m> World<'m> {
    pub fn new(model: &'m Model<'m>) -> Self {
        let cluster = model.cluster;
        let mut free: Vec<_> = cluster.node_ids().map(|node| model.allocatable(node).clone()).collect();
        let mut ready = vec![0; cluster.workloads.len()];
        let mut group_counts = vec![PodsPerNode::new(cluster.nodes.len()); model.groups.all.len()];
        let mut states = vec![State::Gone; cluster.pods.len()];
        for id in cluster.pod_ids() {
            let pod = &cluster[id];
            ready[cluster.workload_of(id).index()] += u32::from(pod.is_ready());
            let Some(node) = cluster.node_of(id).filter(|_| !pod.is_finished()) else { continue };
            let state = match pod.is_ready() {
                true => State::Ready,
                false if pod.metadata.is_deleting() => State::Terminating,
                false => State::Unready,
            };
            states[id.index()] = state;
            free[node.index()].subtract(model.requests(id));
            for group in model.groups.of_pod(id).filter(|&group| counts_in(model, group, state)) {
                group_counts[group].change(node, true);
            }
        }
        let mut taints = FxHashMap::<&Taint, NodeSet>::default();
        for id in cluster.node_ids().rev() {
            for taint in &cluster[id].spec.taints {
                taints.entry(taint).or_default().insert(id);
            }
        }
        let mut taints: Vec<_> = taints.into_iter().map(|(taint, nodes)| (taint.clone(), nodes)).collect();
        taints.sort_by_cached_key(|(taint, _)| taint.to_string());
        let (cordoned, down) =
            (cluster.nodes_where(|node| node.spec.unschedulable), cluster.nodes_where(|node| !node.is_ready()));
        Self {
            model,
            free_resources: FreeResources::new(free, &model.requests),
            bindings: Vec::new(),
            created: CreatedPods::new(cluster.nodes.len()),
            group_counts,
            conditions: NodeConditions { cordoned, unreachable: down.clone(), down, closed: NodeSet::default() },
            taints,
            states,
            ready,
            revisions: FxHashMap::default(),
            waiting: None,
            quota_used: model.quotas.used(),
            quota_terminating: model.quotas.held_by_terminating_pods(),
            log: Vec::new(),
        }
    }

    /// Runs `experiment`, then undoes its changes. The cost follows the changes, not the size of the cluster.
    pub fn with_rollback<T>(&mut self, experiment: impl FnOnce(&mut Self) -> T) -> T {
        let mark = self.mark();
        let result = experiment(self);
        self.roll_back(mark);
        result
    }

    pub(crate) fn mark(&self) -> usize {
        self.log.len()
    }

    /// Frees the log. Nothing that has happened so far can be rolled back.
    pub(crate) fn forget_history(&mut self) {
        self.log.clear();
    }

    pub(crate) fn roll_back(&mut self, mark: usize) {
        while self.log.len() > mark {
            match self.log.pop().expect("the log is longer than the mark") {
                Change::State(pod, state) => self.account(pod, state),
                Change::Created => {
                    self.states.pop();
                    self.created.pop(self.model);
                }
                Change::Bound => _ = self.bindings.pop(),
                Change::TaintAdded => _ = self.taints.pop(),
                Change::TaintedNodes(index, nodes) => self.taints[index].1 = *nodes,
                Change::Conditions(conditions) => self.conditions = *conditions,
                Change::Revision(id, Some(revision)) => _ = self.revisions.insert(id, revision),
                Change::Revision(id, None) => _ = self.revisions.remove(&id),
                Change::Waiting(waiting) => self.waiting = waiting,
                Change::Charged(pod, arrives) => {
                    charge(self.model, &mut self.quota_used, &pod.namespace, &pod.spec, !arrives)
                }
            }
        }
    }

    /// Replaces any taint with the same key and effect.
    pub fn taint(&mut self, nodes: &NodeSet, taint: &Taint) {
        if !self.taints.iter().any(|(other, _)| other == taint) {
            self.taints.push((taint.clone(), NodeSet::default()));
            self.log.push(Change::TaintAdded);
        }
        for (index, (other, holders)) in self.taints.iter_mut().enumerate() {
            if other == taint || taint.takes_the_place_of(other) {
                self.log.push(Change::TaintedNodes(index, Box::new(holders.clone())));
                if other == taint { holders.add_all(nodes) } else { holders.remove_all(nodes) }
            }
        }
    }

    pub fn untaint(&mut self, nodes: &NodeSet, taint: &Taint) {
        if let Some(index) = self.taints.iter().position(|(other, _)| other == taint) {
            self.log.push(Change::TaintedNodes(index, Box::new(self.taints[index].1.clone())));
            self.taints[index].1.remove_all(nodes);
        }
    }

    pub(crate) fn set_cordoned(&mut self, nodes: &NodeSet, is_cordoned: bool) {
        self.log.push(Change::Conditions(Box::new(self.conditions.clone())));
        include(&mut self.conditions.cordoned, nodes, is_cordoned);
    }

    pub(crate) fn set_closed(&mut self, nodes: &NodeSet, is_closed: bool) {
        self.log.push(Change::Conditions(Box::new(self.conditions.clone())));
        include(&mut self.conditions.closed, nodes, is_closed);
    }

    /// `None` makes the nodes ready.
    pub(crate) fn set_failure(&mut self, nodes: &NodeSet, failure: Option<Failure>) {
        self.log.push(Change::Conditions(Box::new(self.conditions.clone())));
        include(&mut self.conditions.down, nodes, failure.is_some());
        include(&mut self.conditions.unreachable, nodes, failure == Some(Failure::Unreachable));
    }

    pub fn set_state(&mut self, pod: PodRef, state: State) {
        self.log.push(Change::State(pod, self.state(pod)));
        self.account(pod, state);
    }

    /// `replaces` is the cluster's pod whose place the new one takes.
    pub(crate) fn add_pod(
        &mut self,
        pod: &Arc<PodToSchedule>,
        node: NodeId,
        replaces: Option<PodId>,
        state: State,
    ) -> PodRef {
        let pod = self.created.push(self.model, pod, node, replaces);
        self.states.push(State::Gone);
        self.log.push(Change::Created);
        self.set_state(pod, state);
        pod
    }

    pub(crate) fn bind_claim(&mut self, binding: Binding) {
        self.bindings.push(binding);
        self.log.push(Change::Bound);
    }

    pub(crate) fn set_revision(&mut self, id: WorkloadId, revision: Revision) {
        self.log.push(Change::Revision(id, self.revisions.insert(id, revision)));
    }

    pub(crate) fn set_waiting(&mut self, waiting: WaitingPods) {
        self.log.push(Change::Waiting(self.waiting.replace(Arc::new(waiting))));
    }

    /// Counts a Pending pod against its quotas, or releases it. Bound pods count by themselves.
    pub(crate) fn charge_pending(&mut self, pod: &Arc<PodToSchedule>, arrives: bool) {
        if !self.quota_used.is_empty() {
            charge(self.model, &mut self.quota_used, &pod.namespace, &pod.spec, arrives);
            self.log.push(Change::Charged(pod.clone(), arrives));
        }
    }

    fn account(&mut self, pod: PodRef, new: State) {
        let (model, Some(node)) = (self.model, self.node_of(pod)) else { return };
        let old = std::mem::replace(&mut self.states[pod.index()], new);
        let (origin, cluster) = (self.origin(pod), model.cluster);
        let mut recount = |group: usize| {
            if counts_in(model, group, old) != counts_in(model, group, new) {
                self.group_counts[group].change(node, counts_in(model, group, new));
            }
        };
        let (workload, spec, requests) = match origin {
            Origin::Existing(id) => {
                model.groups.of_pod(id).for_each(recount);
                (cluster.workload_of(id), &cluster[id].spec, model.requests(id))
            }
            Origin::Created(created) => {
                let batch = &self.created.batches[created.batch];
                batch.groups.iter().for_each(|&group| recount(group));
                (batch.template.workload, &batch.template.spec, &batch.template.requests)
            }
        };
        let ready = &mut self.ready[workload.index()];
        *ready = *ready + u32::from(new == State::Ready) - u32::from(old == State::Ready);
        let arrives = old == State::Gone;
        if arrives != (new == State::Gone) {
            self.free_resources.change(node, requests, arrives);
            charge(model, &mut self.quota_used, &cluster[workload].namespace, spec, arrives);
        }
        let terminates = new == State::Terminating;
        if terminates != (old == State::Terminating) {
            charge(model, &mut self.quota_terminating, &cluster[workload].namespace, spec, terminates);
        }
    }
}

/// Queries. Those about pods are in `pods.rs`.
impl World<'_> {
    pub fn state(&self, pod: PodRef) -> State {
        self.states[pod.index()]
    }

    pub fn free(&self, node: NodeId) -> &Resources {
        self.free_resources.of(node)
    }

    /// The nodes that are not ready.
    pub fn down(&self) -> &NodeSet {
        &self.conditions.down
    }

    /// The nodes on which a deleted pod stays Terminating.
    pub fn unreachable(&self) -> &NodeSet {
        &self.conditions.unreachable
    }

    pub fn cordoned(&self) -> &NodeSet {
        &self.conditions.cordoned
    }

    pub(crate) fn closed(&self) -> &NodeSet {
        &self.conditions.closed
    }

    /// Every pod that is created from now on is greater than or equal to this one.
    pub(crate) fn next_pod(&self) -> PodRef {
        PodRef::new(self.states.len())
    }

    /// By workload.
    pub(crate) fn ready_counts(&self) -> &[u32] {
        &self.ready
    }

    pub fn ready_pods(&self, workload: WorkloadId) -> usize {
        self.ready[workload.index()] as usize
    }

    /// Each taint with the nodes that carry it.
    pub fn taints(&self) -> impl Iterator<Item = (&Taint, &NodeSet)> {
        self.taints.iter().map(|(taint, nodes)| (taint, nodes))
    }

    pub fn taints_of(&self, node: NodeId) -> impl Iterator<Item = &Taint> {
        self.taints().filter(move |(_, nodes)| nodes.contains(node)).map(|(taint, _)| taint)
    }

    /// The nodes with a hard taint that the pod does not tolerate.
    pub fn nodes_closed_to(&self, spec: &PodSpec) -> NodeSet {
        let mut closed = NodeSet::default();
        for (_, nodes) in self.taints().filter(|(taint, _)| taint.is_hard() && !spec.tolerates(taint)) {
            closed.add_all(nodes);
        }
        closed
    }

    pub fn revision(&self, id: WorkloadId) -> Revision {
        self.revisions.get(&id).cloned().unwrap_or_default()
    }

    pub(crate) fn waiting(&self) -> Option<&WaitingPods> {
        self.waiting.as_deref()
    }

    pub(crate) fn quota_used(&self) -> &[i64] {
        &self.quota_used
    }

    /// At its next resync, the quota controller stops counting every pod that is Terminating beyond its grace period.
    pub(crate) fn quota_used_after_a_resync(&self) -> Vec<i64> {
        self.quota_used.iter().zip(&self.quota_terminating).map(|(used, held)| used.saturating_sub(*held)).collect()
    }
}

fn counts_in(model: &Model, group: usize, state: State) -> bool {
    state.is_running() || (state == State::Terminating && model.groups.all[group].counts_terminating_pods())
}

fn include(set: &mut NodeSet, nodes: &NodeSet, is_included: bool) {
    if is_included { set.add_all(nodes) } else { set.remove_all(nodes) }
}

fn charge(model: &Model, used: &mut [i64], namespace: &str, spec: &PodSpec, arrives: bool) {
    if !used.is_empty() {
        let charge = model.quotas.charge(namespace, spec);
        if arrives { charge.add_to(used) } else { charge.subtract_from(used) }
    }
}
