//! What every what-if of one cluster shares.

use std::sync::{Arc, Mutex, OnceLock};

use cluster::{
    Cluster, Labels, NodeId, NodeSelector, NodeSelectorTerm, NodeSet, Operator, PodAffinityTerm, PodId, PodSpec,
    Requirement, Text, Version, WorkloadId,
};
use itertools::Itertools;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::index::domains::Domains;
use super::index::label_index::LabelIndex;
use super::index::pod_groups::{IndexedTerm, PodGroup, PodGroups};
use super::terms::scoring_terms;
use super::{DeclaredOperator, PodToSchedule, Revision, Slot, WaitingPods};
use crate::api::admission::Quotas;
use crate::api::admission::webhooks::{self, FailClosedWebhook};
use crate::draw::key_of;
use crate::resources::Resources;

/// The most that Kubernetes supports in one cluster.
const MOST_PODS: usize = 150_000;

type Templates = FxHashMap<(Slot, Revision), Arc<PodToSchedule>>;

/// What every simulation of one cluster shares: nothing here changes, and threads may read it together.
pub struct Model<'a> {
    pub cluster: &'a Cluster,
    pub version: Version,
    pub all_nodes: NodeSet,
    pub(crate) declared_operators: Vec<DeclaredOperator>,
    /// The nodes whose labels differ from those of today.
    relabelled: NodeSet,
    lowest_priority: i32,
    /// A ready node of which the input does not say how much it holds.
    pub(crate) node_of_unknown_size: Option<Text>,
    /// The features that some nodes declare, and others do not.
    pub(crate) uneven_features: Vec<Text>,
    node_keys: Vec<u64>,
    workload_keys: Vec<u64>,
    pod_capacity: usize,
    allocatable: Vec<Resources>,
    domains: FxHashMap<Text, OnceLock<Domains>>,
    no_domains: Domains,
    /// One for each run of replicas.
    pub(crate) requests: Vec<Resources>,
    requests_of_pod: Vec<u32>,
    /// The required anti-affinity of bound pods, filed under a label of the pods that it repels. Groups are left out.
    pub(crate) repellers: LabelIndex<PodsWithTerm<'a>>,
    /// The terms by which bound pods score other pods' nodes, with their weights. Groups are left out.
    pub(crate) scorers: LabelIndex<(PodsWithTerm<'a>, i64)>,
    pub(crate) groups: PodGroups<'a>,
    pub(crate) quotas: Quotas,
    pub(crate) webhooks: Vec<FailClosedWebhook<'a>>,
    pub(crate) eviction_webhooks: Vec<FailClosedWebhook<'a>>,
    /// By workload, the pods that its controller has been asked for.
    pub(crate) templates: Vec<Mutex<Templates>>,
    pub(crate) waiting_today: OnceLock<WaitingPods>,
}

/// Replicas, and one of their terms.
pub(crate) struct PodsWithTerm<'a> {
    pub term: &'a PodAffinityTerm,
    pub namespace: &'a Text,
    pub pods: Vec<PodId>,
}

/// From this release the scheduler counts what a container holds during a resize.
const IN_PLACE_RESIZE: Version = Version(33);

impl<'a> Model<'a> {
    pub fn new(cluster: &'a Cluster) -> Self {
        let allocatable: Vec<_> = cluster.nodes.iter().map(|node| Resources::of(node.allocatable())).collect();
        let pod_capacity = allocatable.iter().fold(0i64, |pods, node| pods.saturating_add(node.pods));
        let label_keys = cluster.nodes.iter().flat_map(|node| node.metadata.labels.iter()).map(|(key, _)| key);
        let has_no_size = |node: &&cluster::Node| node.is_ready() && node.allocatable().is_empty();
        let features = cluster.nodes.iter().flat_map(|node| node.status.declared_features.iter()).counts();
        let uneven_features = features.into_iter().filter(|&(_, nodes)| nodes < cluster.nodes.len());
        let mut model = Self {
            cluster,
            version: cluster.version(),
            all_nodes: NodeSet::first(cluster.nodes.len()),
            declared_operators: Vec::new(),
            relabelled: NodeSet::default(),
            lowest_priority: 0,
            node_of_unknown_size: cluster.nodes.iter().find(has_no_size).map(|node| node.name().clone()),
            uneven_features: uneven_features.map(|(feature, _)| feature.clone()).sorted().collect(),
            node_keys: cluster.nodes.iter().map(|node| key_of(node.name())).collect(),
            workload_keys: cluster.workloads.iter().map(|it| key_of((&it.namespace, &it.name, &it.kind))).collect(),
            pod_capacity: usize::try_from(pod_capacity).unwrap_or(0).min(MOST_PODS),
            allocatable,
            domains: label_keys.map(|key| (key.clone(), OnceLock::new())).collect(),
            no_domains: Domains::new("", cluster),
            requests: Vec::new(),
            requests_of_pod: Vec::new(),
            repellers: LabelIndex::default(),
            scorers: LabelIndex::default(),
            groups: PodGroups::default(),
            quotas: Quotas::new(cluster),
            webhooks: webhooks::fail_closed(cluster),
            eviction_webhooks: webhooks::fail_closed_on_evictions(cluster),
            templates: cluster.workload_ids().map(|_| Mutex::default()).collect(),
            waiting_today: OnceLock::new(),
        };
        model.index_pods();
        model
    }

    /// The model of a cluster that is `today` but for the labels of some nodes, to which DaemonSets have yet to react.
    pub fn relabelled(cluster: &'a Cluster, today: &Cluster) -> Self {
        let has_changed = |&node: &NodeId| cluster[node].metadata.labels != today[node].metadata.labels;
        Self { relabelled: cluster.node_ids().filter(has_changed).collect(), ..Self::new(cluster) }
    }

    pub fn with_operators(self, declared: &[DeclaredOperator]) -> Self {
        Self { declared_operators: declared.to_vec(), ..self }
    }

    pub fn is_relabelled(&self, node: NodeId) -> bool {
        self.relabelled.contains(node)
    }

    pub(crate) fn node_key(&self, node: NodeId) -> u64 {
        self.node_keys[node.index()]
    }

    pub(crate) fn workload_key(&self, workload: WorkloadId) -> u64 {
        self.workload_keys[workload.index()]
    }

    /// How many pods all the nodes together can hold.
    pub(crate) fn pod_capacity(&self) -> usize {
        self.pod_capacity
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
                && a.pod_level_resize == b.pod_level_resize
        };
        let runs: Vec<_> = ids.chunk_by(alike).collect();
        let counts_resizes = self.version >= IN_PLACE_RESIZE;
        let requests = runs.par_iter().map(|run| &cluster[run[0]]);
        let requests = requests
            .map(|pod| if counts_resizes { Resources::held_by(pod) } else { Resources::requested_by(&pod.spec) });
        (self.requests, self.groups) = rayon::join(|| requests.collect(), || PodGroups::find(cluster, &runs));
        for (index, run) in runs.iter().enumerate() {
            let pod = &cluster[run[0]];
            self.requests_of_pod.extend(run.iter().map(|_| index as u32));
            self.lowest_priority = self.lowest_priority.min(pod.spec.priority.unwrap_or(0));
            let indexed = |term| IndexedTerm::new(term, &pod.metadata.namespace);
            let carriers = |term| PodsWithTerm { term, namespace: &pod.metadata.namespace, pods: run.to_vec() };
            for (term, weight) in scoring_terms(&pod.spec) {
                let is_counted = self.groups.position(PodGroup::Scoring(indexed(term), weight)).is_some();
                if let Some(selector) = term.label_selector.as_ref().filter(|_| !is_counted) {
                    self.scorers.shelf_for(selector).push((carriers(term), weight));
                }
            }
            for term in pod.spec.required_anti_affinity() {
                let is_counted = self.groups.position(PodGroup::Repelling(indexed(term))).is_some();
                if let Some(selector) = term.label_selector.as_ref().filter(|_| !is_counted) {
                    self.repellers.shelf_for(selector).push(carriers(term));
                }
            }
        }
    }

    pub fn labels(&self, node: NodeId) -> &Labels {
        &self.cluster[node].metadata.labels
    }

    pub fn allocatable(&self, node: NodeId) -> &Resources {
        &self.allocatable[node.index()]
    }

    pub fn requests(&self, pod: PodId) -> &Resources {
        &self.requests[self.requests_of_pod[pod.index()] as usize]
    }

    pub fn has_pods_below(&self, priority: i32) -> bool {
        self.lowest_priority < priority
    }

    pub fn ready_pods(&self, workload: WorkloadId) -> usize {
        self.cluster[workload].pods.iter().filter(|&&pod| self.cluster[pod].is_ready()).count()
    }

    pub(crate) fn domains(&self, key: &str) -> &Domains {
        self.domains.get(key).map_or(&self.no_domains, |cell| cell.get_or_init(|| Domains::new(key, self.cluster)))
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
