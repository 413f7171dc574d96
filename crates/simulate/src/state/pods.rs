//! The bound pods of a world: those of the cluster, and those that the what-if created.

use std::sync::Arc;

use cluster::{LabelSelector, Labels, NodeId, PodAffinityTerm, PodId, PodSpec, Text, WorkloadId};
use itertools::Either;
use rustc_hash::FxHashMap;

use super::index::label_index::LabelIndex;
use super::index::pod_groups::{IndexedTerm, PodGroup, PodsPerNode};
use super::terms::{covers, scoring_terms, sole_namespace};
use super::{Model, PodToSchedule, PodsWithTerm, Slot, World};
use crate::resources::Resources;

/// A pod of the cluster, or one that the what-if created.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PodRef(u32);

impl From<PodId> for PodRef {
    fn from(pod: PodId) -> Self {
        Self(pod.index() as u32)
    }
}

impl PodRef {
    pub(super) fn new(index: usize) -> Self {
        Self(index as u32)
    }

    pub(super) fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Ready,
    Unready,
    /// Still holds its resources and its ports, and still repels.
    Terminating,
    /// Deleted, finished, or never bound.
    Gone,
}

impl State {
    /// Bound, and not being deleted.
    pub fn is_running(self) -> bool {
        matches!(self, Self::Ready | Self::Unready)
    }
}

#[derive(Clone, Copy)]
pub struct BoundPod<'w> {
    pub workload: WorkloadId,
    pub namespace: &'w Text,
    pub labels: &'w Labels,
    pub spec: &'w PodSpec,
    pub requests: &'w Resources,
}

#[derive(Clone, Copy)]
pub(super) enum Origin {
    Existing(PodId),
    Created(Created),
}

#[derive(Clone, Copy)]
pub(super) struct Created {
    pub batch: usize,
    pub node: NodeId,
    pub replaces: Option<PodId>,
}

/// The created pods of one template.
#[derive(Clone)]
pub(super) struct Batch {
    pub template: Arc<PodToSchedule>,
    pub groups: Vec<usize>,
    pods: Vec<PodRef>,
}

/// The pods that a what-if created, indexed as the cluster's own are. They are forgotten newest first.
#[derive(Clone)]
pub(super) struct CreatedPods {
    pub all: Vec<Created>,
    pub batches: Vec<Batch>,
    on_node: Vec<Vec<PodRef>>,
    batches_of_workload: FxHashMap<WorkloadId, Vec<usize>>,
    batches_by_label: LabelIndex<usize>,
    /// Each with the place of the term among its template's. Terms that a group counts are left out.
    repelling: LabelIndex<(usize, usize)>,
    scoring: LabelIndex<(usize, usize)>,
}

impl CreatedPods {
    pub fn new(nodes: usize) -> Self {
        Self {
            all: Vec::new(),
            batches: Vec::new(),
            on_node: vec![Vec::new(); nodes],
            batches_of_workload: FxHashMap::default(),
            batches_by_label: LabelIndex::default(),
            repelling: LabelIndex::default(),
            scoring: LabelIndex::default(),
        }
    }

    pub fn push(
        &mut self,
        model: &Model,
        template: &Arc<PodToSchedule>,
        node: NodeId,
        replaces: Option<PodId>,
    ) -> PodRef {
        let own = self.batches_of_workload.entry(template.workload).or_default();
        let is_same = |&batch: &usize| Arc::ptr_eq(&self.batches[batch].template, template);
        let batch = own.last().copied().filter(is_same).unwrap_or(self.batches.len());
        if batch == self.batches.len() {
            own.push(batch);
            let groups = model.groups.of_new_pod(model.cluster, template.workload, &template.labels, &template.spec);
            self.batches.push(Batch { template: template.clone(), pods: Vec::new(), groups });
            for label in template.labels.iter() {
                self.batches_by_label.shelf(Some(label)).push(batch);
            }
            for (term, selector) in ungrouped_repelling_terms(model, template) {
                self.repelling.shelf_for(selector).push((batch, term));
            }
            for (term, selector) in ungrouped_scoring_terms(model, template) {
                self.scoring.shelf_for(selector).push((batch, term));
            }
        }
        let pod = PodRef::new(model.cluster.pods.len() + self.all.len());
        self.all.push(Created { batch, node, replaces });
        self.on_node[node.index()].push(pod);
        self.batches[batch].pods.push(pod);
        pod
    }

    pub fn pop(&mut self, model: &Model) {
        let Some(Created { batch, node, .. }) = self.all.pop() else { return };
        self.on_node[node.index()].pop();
        self.batches[batch].pods.pop();
        let Some(Batch { template, .. }) = self.batches.pop_if(|last| last.pods.is_empty()) else { return };
        self.batches_of_workload.entry(template.workload).or_default().pop();
        for label in template.labels.iter() {
            self.batches_by_label.shelf(Some(label)).pop();
        }
        for (_, selector) in ungrouped_repelling_terms(model, &template) {
            self.repelling.shelf_for(selector).pop();
        }
        for (_, selector) in ungrouped_scoring_terms(model, &template) {
            self.scoring.shelf_for(selector).pop();
        }
    }
}

fn ungrouped_repelling_terms<'t>(
    model: &Model,
    pod: &'t PodToSchedule,
) -> impl Iterator<Item = (usize, &'t LabelSelector)> {
    let terms = pod.spec.required_anti_affinity().iter().enumerate();
    let is_grouped =
        |term| model.groups.position(PodGroup::Repelling(IndexedTerm::new(term, &pod.namespace))).is_some();
    let terms = terms.filter(move |(_, term)| !is_grouped(term));
    terms.filter_map(|(index, term)| Some((index, term.label_selector.as_ref()?)))
}

fn ungrouped_scoring_terms<'t>(
    model: &Model,
    pod: &'t PodToSchedule,
) -> impl Iterator<Item = (usize, &'t LabelSelector)> {
    let group = |term, weight| PodGroup::Scoring(IndexedTerm::new(term, &pod.namespace), weight);
    let terms = scoring_terms(&pod.spec).enumerate();
    let terms = terms.filter(move |&(_, (term, weight))| model.groups.position(group(term, weight)).is_none());
    terms.filter_map(|(index, (term, _))| Some((index, term.label_selector.as_ref()?)))
}

impl World<'_> {
    pub(super) fn origin(&self, pod: PodRef) -> Origin {
        match pod.index().checked_sub(self.model.cluster.pods.len()) {
            None => Origin::Existing(PodId::new(pod.index())),
            Some(index) => Origin::Created(self.created.all[index]),
        }
    }

    /// `None` for a pod that the what-if created.
    pub fn id_of(&self, pod: PodRef) -> Option<PodId> {
        match self.origin(pod) {
            Origin::Existing(id) => Some(id),
            Origin::Created(_) => None,
        }
    }

    /// The cluster's pod that this one is, or whose place it has taken.
    pub fn original_of(&self, pod: PodRef) -> Option<PodId> {
        match self.origin(pod) {
            Origin::Existing(id) => Some(id),
            Origin::Created(created) => created.replaces,
        }
    }

    /// `None` for one of the cluster's own pods.
    pub fn template_of(&self, pod: PodRef) -> Option<&Arc<PodToSchedule>> {
        match self.origin(pod) {
            Origin::Existing(_) => None,
            Origin::Created(created) => Some(&self.created.batches[created.batch].template),
        }
    }

    pub fn slot_of(&self, pod: PodRef) -> Slot {
        match self.origin(pod) {
            Origin::Existing(id) => Slot::Like(id),
            Origin::Created(created) => self.created.batches[created.batch].template.slot,
        }
    }

    pub fn node_of(&self, pod: PodRef) -> Option<NodeId> {
        match self.origin(pod) {
            Origin::Existing(id) => self.model.cluster.node_of(id),
            Origin::Created(created) => Some(created.node),
        }
    }

    pub fn pod(&self, pod: PodRef) -> BoundPod<'_> {
        match self.origin(pod) {
            Origin::Existing(id) => {
                let (cluster, requests) = (self.model.cluster, self.model.requests(id));
                let cluster::Pod { metadata: cluster::Meta { namespace, labels, .. }, spec, .. } = &cluster[id];
                BoundPod { workload: cluster.workload_of(id), namespace, labels, spec, requests }
            }
            Origin::Created(Created { batch, .. }) => {
                let PodToSchedule { workload, namespace, labels, spec, requests, .. } =
                    &*self.created.batches[batch].template;
                BoundPod { workload: *workload, namespace, labels, spec, requests }
            }
        }
    }

    /// `namespace/name` of a pod, or of its workload where the what-if created it.
    pub fn name_of(&self, pod: PodRef) -> Text {
        let cluster = self.model.cluster;
        self.id_of(pod).map_or_else(|| cluster[self.pod(pod).workload].path(), |id| cluster[id].metadata.path()).into()
    }

    pub fn pods_on(&self, node: NodeId) -> impl Iterator<Item = PodRef> {
        let own = self.model.cluster.pods_on(node).iter().map(|&pod| PodRef::from(pod));
        self.bound(own.chain(self.created.on_node[node.index()].iter().copied()))
    }

    pub fn pods_of(&self, workload: WorkloadId) -> impl Iterator<Item = PodRef> {
        let own = self.model.cluster[workload].pods.iter().map(|&pod| PodRef::from(pod));
        self.bound(own).chain(self.created_pods_of(workload))
    }

    pub(crate) fn created_pods_of(&self, workload: WorkloadId) -> impl Iterator<Item = PodRef> {
        let batches = self.created.batches_of_workload.get(&workload).into_iter().flatten();
        self.bound(batches.flat_map(|&batch| &self.created.batches[batch].pods).copied())
    }

    /// The workload's bound pods that are not being deleted.
    pub fn running_pods_of(&self, workload: WorkloadId) -> impl Iterator<Item = PodRef> {
        self.pods_of(workload).filter(|&pod| self.state(pod).is_running())
    }

    /// The bound pods that match. With no namespace, those of every namespace.
    pub fn select<'w>(
        &'w self,
        namespace: Option<&'w str>,
        selector: &'w LabelSelector,
    ) -> impl Iterator<Item = PodRef> + 'w {
        let CreatedPods { batches, batches_by_label, .. } = &self.created;
        let narrowest = selector.required_labels().map(|label| batches_by_label.under(label)).min_by_key(|it| it.len());
        let everything = narrowest.is_none().then_some(0..batches.len()).into_iter().flatten();
        let batches = narrowest.unwrap_or_default().iter().copied().chain(everything).map(|batch| &batches[batch]);
        let matches = move |Batch { template, .. }: &&Batch| {
            namespace.is_none_or(|namespace| template.namespace == namespace) && selector.matches(&template.labels)
        };
        let created = batches.filter(matches).flat_map(|batch| &batch.pods).copied();
        self.bound(self.model.cluster.select_pods(namespace, selector).map(PodRef::from).chain(created))
    }

    /// The bound pods that a term selects. `home` is the namespace of the pod that carries it.
    pub(crate) fn pods_matching<'w>(
        &'w self,
        term: &'w PodAffinityTerm,
        home: &'w str,
    ) -> impl Iterator<Item = PodRef> + 'w {
        let only = sole_namespace(term, home);
        let pods = term.label_selector.iter().flat_map(move |selector| self.select(only, selector));
        pods.filter(move |&pod| only.is_some() || covers(self.model.cluster, term, home, self.pod(pod).namespace))
    }

    /// Where the pods are that a spread constraint counts, as nodes with a count. A node may come more than once.
    pub(crate) fn spread_counts<'w>(
        &'w self,
        namespace: &'w str,
        selector: &'w LabelSelector,
    ) -> impl Iterator<Item = (NodeId, u32)> + 'w {
        match self.group(PodGroup::Spread(selector, namespace)) {
            Some(group) => Either::Left(group.iter()),
            None => {
                let running = self.select(Some(namespace), selector).filter(|&pod| self.state(pod).is_running());
                Either::Right(self.hosts(running))
            }
        }
    }

    /// The node of each pod, with a count of one.
    pub(crate) fn hosts(&self, pods: impl Iterator<Item = PodRef>) -> impl Iterator<Item = (NodeId, u32)> {
        pods.filter_map(|pod| Some((self.node_of(pod)?, 1)))
    }

    /// Calls `visit` with each required anti-affinity term that may concern a pod with these labels, its namespace,
    /// and the pods that carry it. The terms of [`World::groups`] are left out.
    pub(crate) fn each_repeller(
        &self,
        labels: &Labels,
        mut visit: impl FnMut(&PodAffinityTerm, &Text, &mut dyn Iterator<Item = PodRef>),
    ) {
        for PodsWithTerm { term, namespace, pods } in self.model.repellers.concerning(labels) {
            visit(term, namespace, &mut self.bound(pods.iter().map(|&pod| pod.into())));
        }
        for &(batch, term) in self.created.repelling.concerning(labels) {
            let Batch { template, pods, .. } = &self.created.batches[batch];
            let term = &template.spec.required_anti_affinity()[term];
            visit(term, &template.namespace, &mut self.bound(pods.iter().copied()));
        }
    }

    /// The same for the terms by which bound pods score a new pod's nodes, each with its weight.
    pub(crate) fn each_scorer(
        &self,
        labels: &Labels,
        mut visit: impl FnMut(&PodAffinityTerm, i64, &Text, &mut dyn Iterator<Item = PodRef>),
    ) {
        for (PodsWithTerm { term, namespace, pods }, weight) in self.model.scorers.concerning(labels) {
            visit(term, *weight, namespace, &mut self.bound(pods.iter().map(|&pod| pod.into())));
        }
        for &(batch, term) in self.created.scoring.concerning(labels) {
            let Batch { template, pods, .. } = &self.created.batches[batch];
            if let Some((term, weight)) = scoring_terms(&template.spec).nth(term) {
                visit(term, weight, &template.namespace, &mut self.bound(pods.iter().copied()));
            }
        }
    }

    /// `None` for a group that is too small to be counted.
    pub(crate) fn group(&self, group: PodGroup) -> Option<&PodsPerNode> {
        self.model.groups.position(group).map(|index| &self.group_counts[index])
    }

    pub(crate) fn groups(&self) -> impl Iterator<Item = (&PodGroup<'_>, &PodsPerNode)> {
        self.model.groups.all.iter().zip(&self.group_counts)
    }

    fn bound(&self, pods: impl Iterator<Item = PodRef>) -> impl Iterator<Item = PodRef> {
        pods.filter(|&pod| self.state(pod) != State::Gone)
    }
}
