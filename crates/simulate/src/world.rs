//! One what-if: taints, patched templates, lost nodes and moved pods, laid over the shared model.

use std::sync::Arc;

use cluster::{LabelSelector, Labels, NodeId, NodeSet, PodAffinityTerm, PodId, PodSpec, Taint, Text, WorkloadId};
use rustc_hash::FxHashMap;

use crate::crowds::{Headcount, Relation};
use crate::isolation::Fixes;
use crate::label_index::LabelIndex;
use crate::model::Carriers;
use crate::room::Room;
use crate::{Amounts, Model, Template, score};

/// A pod of the cluster, or one that the what-if created.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PodRef(u32);

impl From<PodId> for PodRef {
    fn from(pod: PodId) -> Self {
        Self(pod.index() as u32)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Ready,
    Unready,
    /// Still holds its room and its ports, and still repels.
    Terminating,
    /// Deleted, finished, or never bound.
    Gone,
}

/// A bound pod.
#[derive(Clone, Copy)]
pub struct Resident<'w> {
    pub workload: WorkloadId,
    pub namespace: &'w Text,
    pub labels: &'w Labels,
    pub spec: &'w PodSpec,
    pub requests: &'w Amounts,
}

/// Every change is logged, so that [`World::and_back`] can undo it in no more time than it took.
#[derive(Clone)]
pub struct World<'m> {
    pub model: &'m Model<'m>,
    pub(crate) room: Room,
    /// The patches to pod templates. They are set at the start, and not logged.
    pub fixes: Arc<Fixes>,
    down: NodeSet,
    taints: Vec<(Taint, NodeSet)>,
    states: Vec<State>,
    ready: Vec<u32>,
    headcounts: Vec<Headcount>,
    created: Vec<(usize, NodeId)>,
    created_on: Vec<Vec<PodRef>>,
    batches: Vec<Batch>,
    batch_of_template: FxHashMap<usize, usize>,
    batches_of_workload: FxHashMap<WorkloadId, Vec<usize>>,
    batches_by_label: LabelIndex<usize>,
    repelling_batches: LabelIndex<(usize, usize)>,
    /// Claims that got a node in this what-if, with the existing volume that each took.
    pub(crate) bindings: Vec<Binding>,
    log: Vec<Change>,
}

#[derive(Clone)]
pub(crate) struct Binding {
    pub claim: Option<(Text, Text)>,
    pub volume: Option<Text>,
    pub node: NodeId,
}

/// The created pods of one template.
#[derive(Clone)]
struct Batch {
    template: Arc<Template>,
    pods: Vec<PodRef>,
    crowds: Vec<usize>,
}

#[derive(Clone)]
enum Change {
    State(PodRef, State),
    Created,
    Bound,
    Nodes { taints: Vec<(Taint, NodeSet)>, down: NodeSet },
}

impl<'m> World<'m> {
    pub fn new(model: &'m Model<'m>) -> Self {
        let cluster = model.cluster;
        let mut free: Vec<_> = cluster.node_ids().map(|node| model.allocatable(node).clone()).collect();
        let mut ready = vec![0; cluster.workloads.len()];
        let mut headcounts = vec![Headcount::new(cluster.nodes.len()); model.crowds.all.len()];
        let state = |id| {
            let pod: &cluster::Pod = &cluster[id];
            ready[cluster.workload_of(id).index()] += u32::from(pod.is_ready());
            let Some(node) = cluster.node_of(id).filter(|_| !pod.is_finished()) else { return State::Gone };
            free[node.index()].subtract(model.requests(id));
            model.crowds.of_pod(id).for_each(|crowd| headcounts[crowd].change(node, true));
            match pod.is_ready() {
                true => State::Ready,
                false if pod.metadata.is_deleting() => State::Terminating,
                false => State::Unready,
            }
        };
        let states = cluster.pod_ids().map(state).collect();
        let mut taints = FxHashMap::<&Taint, NodeSet>::default();
        for id in cluster.node_ids().rev() {
            cluster[id].spec.taints.iter().for_each(|taint| taints.entry(taint).or_default().insert(id));
        }
        let mut taints: Vec<_> = taints.into_iter().map(|(taint, nodes)| (taint.clone(), nodes)).collect();
        taints.sort_by_cached_key(|(taint, _)| taint.to_string());
        Self {
            model,
            room: Room::new(free, if model.scores_every_node() { &[] } else { &model.requests }),
            fixes: Arc::default(),
            down: cluster.nodes_where(|node| !node.is_ready()),
            taints,
            states,
            ready,
            headcounts,
            created: Vec::new(),
            created_on: vec![Vec::new(); cluster.nodes.len()],
            batches: Vec::new(),
            batch_of_template: FxHashMap::default(),
            batches_of_workload: FxHashMap::default(),
            batches_by_label: LabelIndex::default(),
            repelling_batches: LabelIndex::default(),
            bindings: Vec::new(),
            log: Vec::new(),
        }
    }

    /// Tries something, and then puts everything back.
    pub fn and_back<T>(&mut self, experiment: impl FnOnce(&mut Self) -> T) -> T {
        let mark = self.mark();
        let result = experiment(self);
        self.roll_back(mark);
        result
    }

    pub(crate) fn mark(&self) -> usize {
        self.log.len()
    }

    pub(crate) fn roll_back(&mut self, mark: usize) {
        while let Some(change) = (self.log.len() > mark).then(|| self.log.pop()).flatten() {
            match change {
                Change::State(pod, state) => self.account(pod, state),
                Change::Created => self.forget_newest_pod(),
                Change::Bound => drop(self.bindings.pop()),
                Change::Nodes { taints, down } => (self.taints, self.down) = (taints, down),
            }
        }
    }

    /// Replaces any taint with the same key and effect.
    pub fn taint(&mut self, nodes: &NodeSet, taint: &Taint) {
        self.log.push(Change::Nodes { taints: self.taints.clone(), down: self.down.clone() });
        let rivals = self.taints.iter_mut().filter(|(other, _)| taint.takes_the_place_of(other));
        rivals.for_each(|(_, holders)| holders.remove_all(nodes));
        match self.taints.iter_mut().find(|(other, _)| other == taint) {
            Some((_, holders)) => holders.add_all(nodes),
            None => self.taints.push((taint.clone(), nodes.clone())),
        }
    }

    pub fn lift(&mut self, nodes: &NodeSet, taint: &Taint) {
        self.log.push(Change::Nodes { taints: self.taints.clone(), down: self.down.clone() });
        self.taints.iter_mut().filter(|(other, _)| other == taint).for_each(|(_, holders)| holders.remove_all(nodes));
    }

    /// The nodes stop running anything, and their pods turn unready.
    pub fn lose(&mut self, nodes: &NodeSet) {
        self.log.push(Change::Nodes { taints: self.taints.clone(), down: self.down.clone() });
        self.down.add_all(nodes);
        let pods = nodes.iter().flat_map(|node| self.pods_on(node));
        for pod in pods.filter(|&pod| self.state(pod) == State::Ready).collect::<Vec<_>>() {
            self.set_state(pod, State::Unready);
        }
    }

    pub fn set_state(&mut self, pod: PodRef, state: State) {
        self.log.push(Change::State(pod, self.state(pod)));
        self.account(pod, state);
    }

    pub(crate) fn create(&mut self, template: &Arc<Template>, node: NodeId, state: State) -> PodRef {
        let batch = *self.batch_of_template.entry(Arc::as_ptr(template).addr()).or_insert(self.batches.len());
        if batch == self.batches.len() {
            let crowds = self.model.crowds.of_template(self.model.cluster, template);
            self.batches.push(Batch { template: template.clone(), pods: Vec::new(), crowds });
            self.batches_of_workload.entry(template.workload).or_default().push(batch);
            template.labels.iter().for_each(|label| self.batches_by_label.shelf(Some(label)).push(batch));
            repelled_by(self.model, template)
                .for_each(|(term, each)| self.repelling_batches.shelf_for(each).push((batch, term)));
        }
        let pod = PodRef(self.states.len() as u32);
        self.states.push(State::Gone);
        self.created.push((batch, node));
        self.created_on[node.index()].push(pod);
        self.batches[batch].pods.push(pod);
        self.log.push(Change::Created);
        self.set_state(pod, state);
        pod
    }

    pub(crate) fn bind(&mut self, binding: Binding) {
        self.bindings.push(binding);
        self.log.push(Change::Bound);
    }

    fn forget_newest_pod(&mut self) {
        let Some((batch, node)) = self.created.pop() else { return };
        self.states.pop();
        self.created_on[node.index()].pop();
        self.batches[batch].pods.pop();
        if let Some(Batch { template, .. }) = self.batches.pop_if(|last| last.pods.is_empty()) {
            self.batch_of_template.remove(&Arc::as_ptr(&template).addr());
            self.batches_of_workload.entry(template.workload).or_default().pop();
            template.labels.iter().for_each(|label| _ = self.batches_by_label.shelf(Some(label)).pop());
            repelled_by(self.model, &template)
                .for_each(|(_, selector)| _ = self.repelling_batches.shelf_for(selector).pop());
        }
    }

    fn account(&mut self, pod: PodRef, new: State) {
        let Some(node) = self.node_of(pod) else { return };
        let old = std::mem::replace(&mut self.states[pod.0 as usize], new);
        let (workload, requests) = match self.origin(pod) {
            Ok(id) => (self.model.cluster.workload_of(id), self.model.requests(id)),
            Err((batch, _)) => (self.batches[batch].template.workload, &self.batches[batch].template.requests),
        };
        let ready = &mut self.ready[workload.index()];
        *ready = *ready + u32::from(new == State::Ready) - u32::from(old == State::Ready);
        let arrives = old == State::Gone;
        if arrives == (new == State::Gone) {
            return;
        }
        self.room.change(node, requests, arrives);
        let origin = self.origin(pod);
        let count = |crowd: usize| self.headcounts[crowd].change(node, arrives);
        match origin {
            Ok(id) => self.model.crowds.of_pod(id).for_each(count),
            Err((batch, _)) => self.batches[batch].crowds.iter().copied().for_each(count),
        }
    }

    /// The cluster's own pod, or else the batch and node of a created one.
    fn origin(&self, pod: PodRef) -> Result<PodId, (usize, NodeId)> {
        match (pod.0 as usize).checked_sub(self.model.cluster.pods.len()) {
            None => Ok(PodId::new(pod.0 as usize)),
            Some(index) => Err(self.created[index]),
        }
    }
}

/// Queries.
impl World<'_> {
    pub fn state(&self, pod: PodRef) -> State {
        self.states[pod.0 as usize]
    }

    /// `None` for a pod that the what-if created.
    pub fn id_of(&self, pod: PodRef) -> Option<PodId> {
        self.origin(pod).ok()
    }

    pub(crate) fn has_created(&self, template: &Arc<Template>) -> bool {
        self.batch_of_template.contains_key(&Arc::as_ptr(template).addr())
    }

    /// `None` for one of the cluster's own pods.
    pub fn template_of(&self, pod: PodRef) -> Option<&Arc<Template>> {
        self.origin(pod).err().map(|(batch, _)| &self.batches[batch].template)
    }

    pub fn node_of(&self, pod: PodRef) -> Option<NodeId> {
        self.origin(pod).map_or_else(|(_, node)| Some(node), |id| self.model.cluster.node_of(id))
    }

    pub fn pod(&self, pod: PodRef) -> Resident<'_> {
        match self.origin(pod) {
            Ok(id) => {
                let (cluster, requests) = (self.model.cluster, self.model.requests(id));
                let cluster::Pod { metadata: cluster::Meta { namespace, labels, .. }, spec, .. } = &cluster[id];
                Resident { workload: cluster.workload_of(id), namespace, labels, spec, requests }
            }
            Err((batch, _)) => {
                let Template { workload, namespace, labels, spec, requests, .. } = &*self.batches[batch].template;
                Resident { workload: *workload, namespace, labels, spec, requests }
            }
        }
    }

    /// `namespace/name` of a pod, or of its workload where the what-if created it.
    pub fn name_of(&self, pod: PodRef) -> Text {
        let cluster = self.model.cluster;
        self.id_of(pod).map_or_else(|| cluster[self.pod(pod).workload].path(), |id| cluster[id].metadata.path()).into()
    }

    pub fn free(&self, node: NodeId) -> &Amounts {
        self.room.free(node)
    }

    /// The nodes that are not ready.
    pub fn down(&self) -> &NodeSet {
        &self.down
    }

    pub fn ready_pods(&self, workload: WorkloadId) -> usize {
        self.ready[workload.index()] as usize
    }

    /// Each taint with the nodes that carry it.
    pub fn taints(&self) -> impl Iterator<Item = (&Taint, &NodeSet)> {
        self.taints.iter().map(|(taint, nodes)| (taint, nodes))
    }

    /// The nodes with a hard taint that the pod does not tolerate.
    pub fn nodes_closed_to(&self, spec: &PodSpec) -> NodeSet {
        let mut closed = NodeSet::default();
        self.taints()
            .filter(|(taint, _)| taint.is_hard() && !spec.tolerates(taint))
            .for_each(|(_, on)| closed.add_all(on));
        closed
    }

    pub fn pods_on(&self, node: NodeId) -> impl Iterator<Item = PodRef> {
        let own = self.model.cluster.pods_on(node).iter().map(|&pod| PodRef::from(pod));
        self.present(own.chain(self.created_on[node.index()].iter().copied()))
    }

    pub fn pods_of(&self, workload: WorkloadId) -> impl Iterator<Item = PodRef> {
        let own = &self.model.cluster[workload].pods;
        let batches = self.batches_of_workload.get(&workload).into_iter().flatten();
        let created = batches.flat_map(|&batch| &self.batches[batch].pods).copied();
        self.present(own.iter().map(|&pod| PodRef::from(pod)).chain(created))
    }

    /// The bound pods that match. With no namespace, those of every namespace.
    pub fn select<'w>(
        &'w self,
        namespace: Option<&'w str>,
        selector: &'w LabelSelector,
    ) -> impl Iterator<Item = PodRef> + 'w {
        let narrowest =
            selector.required_labels().map(|label| self.batches_by_label.under(label)).min_by_key(|each| each.len());
        let everything = narrowest.is_none().then_some(0..self.batches.len()).into_iter().flatten();
        let batches = narrowest.unwrap_or_default().iter().copied().chain(everything).map(|batch| &self.batches[batch]);
        let matches = move |Batch { template, .. }: &&Batch| {
            namespace.is_none_or(|namespace| template.namespace == namespace) && selector.matches(&template.labels)
        };
        let created = batches.filter(matches).flat_map(|batch| &batch.pods).copied();
        self.present(self.model.cluster.select_pods(namespace, selector).map(PodRef::from).chain(created))
    }

    /// Calls `visit` with each required anti-affinity term that may concern a pod with these labels, its namespace,
    /// and the pods that carry it.
    pub(crate) fn each_repeller(
        &self,
        labels: &Labels,
        mut visit: impl FnMut(&PodAffinityTerm, &Text, &mut dyn Iterator<Item = PodRef>),
    ) {
        for repeller in self.model.repellers.concerning(labels) {
            visit(repeller.term, repeller.namespace, &mut self.present(repeller.pods.iter().map(|&pod| pod.into())));
        }
        for &(batch, term) in self.repelling_batches.concerning(labels) {
            let Batch { template, pods, .. } = &self.batches[batch];
            let term = &template.spec.required_anti_affinity()[term];
            visit(term, &template.namespace, &mut self.present(pods.iter().copied()));
        }
    }

    /// The same for the terms by which bound pods score a new pod's nodes, each with its weight.
    pub(crate) fn each_scorer(
        &self,
        labels: &Labels,
        mut visit: impl FnMut(&PodAffinityTerm, i64, &Text, &mut dyn Iterator<Item = PodRef>),
    ) {
        for (Carriers { term, namespace, pods }, weight) in self.model.scorers.concerning(labels) {
            visit(term, *weight, namespace, &mut self.present(pods.iter().map(|&pod| pod.into())));
        }
        for Batch { template, pods, .. } in &self.batches {
            for (term, weight) in score::terms_of_a_bound_pod(&template.spec) {
                visit(term, weight, &template.namespace, &mut self.present(pods.iter().copied()));
            }
        }
    }

    /// Where the pods that a term selects are, if they are a crowd.
    pub(crate) fn crowd_matching(&self, term: &PodAffinityTerm, home: &str) -> Option<&Headcount> {
        self.model.crowds.position(Relation::Matched, term, home).map(|crowd| &self.headcounts[crowd])
    }

    /// Each anti-affinity term that a crowd carries, with its namespace and the nodes of those pods.
    pub(crate) fn repelling_crowds(&self) -> impl Iterator<Item = (&PodAffinityTerm, &Text, &NodeSet)> {
        let crowds = self.model.crowds.all.iter().zip(&self.headcounts);
        let repelling = crowds.filter(|(crowd, _)| crowd.relation == Relation::Carrying);
        repelling.map(|(crowd, headcount)| (crowd.term, crowd.home, &headcount.hosts))
    }

    fn present(&self, pods: impl Iterator<Item = PodRef>) -> impl Iterator<Item = PodRef> {
        pods.filter(|&pod| self.state(pod) != State::Gone)
    }
}

/// The selector of each required anti-affinity term that no crowd counts, with the term's place in the list.
fn repelled_by<'t>(model: &Model, template: &'t Template) -> impl Iterator<Item = (usize, &'t LabelSelector)> {
    let terms = template.spec.required_anti_affinity().iter().enumerate();
    let terms =
        terms.filter(|(_, term)| model.crowds.position(Relation::Carrying, term, &template.namespace).is_none());
    terms.filter_map(|(index, term)| Some((index, term.label_selector.as_ref()?)))
}
