use std::sync::{Arc, OnceLock};

use cluster::{
    Cluster, Labels, NodeId, NodeSelector, NodeSelectorTerm, NodeSet, Operator, PodAffinityTerm, PodId, PodSpec,
    Requirement, Text, Version, WorkloadId,
};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use crate::crowds::{Crowds, Relation};
use crate::domains::Domains;
use crate::label_index::LabelIndex;
use crate::pending::PendingPods;
use crate::{Amounts, Template, score};

/// What every simulation of one cluster shares: nothing here changes, and threads may read it together.
pub struct Model<'a> {
    pub cluster: &'a Cluster,
    pub version: Version,
    pub all_nodes: NodeSet,
    pub cordoned: NodeSet,
    lowest_priority: i32,
    /// A ready node of which the input does not say how much it holds.
    pub(crate) node_of_unknown_size: Option<Text>,
    labels: Vec<Labels>,
    allocatable: Vec<Amounts>,
    domains: FxHashMap<Text, OnceLock<Domains>>,
    no_domains: Domains,
    /// One for each run of replicas.
    pub(crate) requests: Vec<Amounts>,
    requests_of_pod: Vec<u32>,
    /// The required anti-affinity of bound pods, filed under a label of the pods that it repels. Crowds are left out.
    pub(crate) repellers: LabelIndex<Carriers<'a>>,
    /// The terms by which bound pods score other pods' nodes, with their weights. Empty where nodes are sampled.
    pub(crate) scorers: LabelIndex<(Carriers<'a>, i64)>,
    pub(crate) crowds: Crowds<'a>,
    pub(crate) usual_replacements: Vec<OnceLock<Arc<Template>>>,
    pub(crate) pending_pods: OnceLock<PendingPods>,
}

/// Replicas, and one of their terms.
pub(crate) struct Carriers<'a> {
    pub term: &'a PodAffinityTerm,
    pub namespace: &'a Text,
    pub pods: Vec<PodId>,
}

/// From this release the scheduler counts what a container holds during a resize.
const IN_PLACE_RESIZE: Version = Version(33);

impl<'a> Model<'a> {
    pub fn new(cluster: &'a Cluster) -> Self {
        Self::with_labels(cluster, &NodeSet::default(), Labels::clone)
    }

    /// The cluster as it would be with other labels on `nodes`.
    pub fn with_labels(cluster: &'a Cluster, nodes: &NodeSet, relabel: impl Fn(&Labels) -> Labels) -> Self {
        let label = |id: NodeId| match &cluster[id].metadata.labels {
            own if nodes.contains(id) => relabel(own),
            own => own.clone(),
        };
        let labels: Vec<Labels> = cluster.node_ids().map(label).collect();
        let mut model = Self {
            cluster,
            version: cluster.version(),
            all_nodes: NodeSet::first(cluster.nodes.len()),
            cordoned: cluster.nodes_where(|node| node.spec.unschedulable),
            lowest_priority: 0,
            node_of_unknown_size: cluster
                .nodes
                .iter()
                .find(|it| it.is_ready() && it.allocatable().is_empty())
                .map(|it| it.name().clone()),
            allocatable: cluster.nodes.iter().map(|node| Amounts::of(node.allocatable())).collect(),
            domains: labels.iter().flat_map(Labels::iter).map(|(key, _)| (key.clone(), OnceLock::new())).collect(),
            no_domains: Domains::new("", &labels),
            labels,
            requests: Vec::new(),
            requests_of_pod: Vec::new(),
            repellers: LabelIndex::default(),
            scorers: LabelIndex::default(),
            crowds: Crowds::default(),
            usual_replacements: cluster.workload_ids().map(|_| OnceLock::new()).collect(),
            pending_pods: OnceLock::new(),
        };
        model.index_pods();
        model
    }

    /// Works once for each run of replicas, which share their spec and sort next to one another.
    fn index_pods(&mut self) {
        let cluster = self.cluster;
        let ids: Vec<_> = cluster.pod_ids().collect();
        let alike = |&a: &PodId, &b: &PodId| {
            let (a, b) = (&cluster[a], &cluster[b]);
            Arc::ptr_eq(&a.spec, &b.spec)
                && a.metadata.namespace == b.metadata.namespace
                && (&a.resizing, a.is_resize_refused) == (&b.resizing, b.is_resize_refused)
        };
        let runs: Vec<_> = ids.chunk_by(alike).collect();
        let counts_resizes = self.version >= IN_PLACE_RESIZE;
        let requests = runs.par_iter().map(|run| &cluster[run[0]]);
        let requests =
            requests.map(|pod| if counts_resizes { Amounts::held_by(pod) } else { Amounts::requested_by(&pod.spec) });
        (self.requests, self.crowds) = rayon::join(|| requests.collect(), || Crowds::find(cluster, &runs));
        let scores_every_node = self.scores_every_node();
        for (index, run) in runs.iter().enumerate() {
            let pod = &cluster[run[0]];
            self.requests_of_pod.extend(run.iter().map(|_| index as u32));
            self.lowest_priority = self.lowest_priority.min(pod.spec.priority.unwrap_or(0));
            let carriers = |term| Carriers { term, namespace: &pod.metadata.namespace, pods: run.to_vec() };
            for (term, weight) in score::terms_of_a_bound_pod(&pod.spec).filter(|_| scores_every_node) {
                if let Some(selector) = &term.label_selector {
                    self.scorers.shelf_for(selector).push((carriers(term), weight));
                }
            }
            for term in pod.spec.required_anti_affinity() {
                let is_counted = self.crowds.position(Relation::Carrying, term, &pod.metadata.namespace).is_some();
                if let Some(selector) = term.label_selector.as_ref().filter(|_| !is_counted) {
                    self.repellers.shelf_for(selector).push(carriers(term));
                }
            }
        }
    }

    pub fn labels(&self, node: NodeId) -> &Labels {
        &self.labels[node.index()]
    }

    pub fn allocatable(&self, node: NodeId) -> &Amounts {
        &self.allocatable[node.index()]
    }

    pub fn requests(&self, pod: PodId) -> &Amounts {
        &self.requests[self.requests_of_pod[pod.index()] as usize]
    }

    /// Like upstream, we look at every node of a small cluster, and at a sample of a larger one.
    pub(crate) fn scores_every_node(&self) -> bool {
        self.cluster.nodes.len() <= 100
    }

    pub fn has_pods_below(&self, priority: i32) -> bool {
        self.lowest_priority < priority
    }

    pub fn ready_pods(&self, workload: WorkloadId) -> usize {
        self.cluster[workload].pods.iter().filter(|&&pod| self.cluster[pod].is_ready()).count()
    }

    pub(crate) fn domains(&self, key: &str) -> &Domains {
        self.domains.get(key).map_or(&self.no_domains, |cell| cell.get_or_init(|| Domains::new(key, &self.labels)))
    }

    pub fn nodes_labelled(&self, key: &str, value: &str) -> NodeSet {
        self.domains(key).with_values([value])
    }

    /// The nodes that a pod's `nodeSelector` and required node affinity allow.
    pub fn nodes_selected_by(&self, spec: &PodSpec) -> NodeSet {
        let mut nodes = spec.required_nodes().map_or_else(|| self.all_nodes.clone(), |each| self.nodes_matching(each));
        spec.node_selector.iter().for_each(|(key, value)| nodes.keep_only(&self.nodes_labelled(key, value)));
        nodes
    }

    pub(crate) fn nodes_matching(&self, selector: &NodeSelector) -> NodeSet {
        self.nodes_in_any(selector, |term| {
            let mut nodes = self.nodes_meeting(&term.match_expressions);
            for field in &term.match_fields {
                let named = match &*field.values {
                    [name] if field.key == "metadata.name" => self.cluster.node_named(name).into_iter().collect(),
                    _ => NodeSet::default(),
                };
                match (field.operator, field.values.len()) {
                    (Operator::NotIn, 1) => nodes.remove_all(&named),
                    (Operator::In, 1) => nodes.keep_only(&named),
                    _ => nodes = NodeSet::default(),
                }
            }
            nodes
        })
    }

    /// A volume's affinity is matched against labels alone, so its `matchFields` have no effect.
    pub fn nodes_reaching(&self, volume: &cluster::PersistentVolume) -> NodeSet {
        match &volume.spec.node_affinity.required {
            Some(selector) => self.nodes_in_any(selector, |term| self.nodes_meeting(&term.match_expressions)),
            None => self.all_nodes.clone(),
        }
    }

    fn nodes_in_any(&self, selector: &NodeSelector, of_term: impl Fn(&NodeSelectorTerm) -> NodeSet) -> NodeSet {
        let mut nodes = NodeSet::default();
        let terms = selector.node_selector_terms.iter().filter(|term| **term != NodeSelectorTerm::default());
        terms.for_each(|term| nodes.add_all(&of_term(term)));
        nodes
    }

    pub(crate) fn nodes_meeting(&self, requirements: &[Requirement]) -> NodeSet {
        let mut nodes = self.all_nodes.clone();
        requirements.iter().for_each(|each| nodes.keep_only(&self.domains(&each.key).meeting(each)));
        nodes
    }
}
