use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::hash::BuildHasher;
use std::ops::Index;
use std::sync::{Arc, OnceLock};

use rayon::slice::ParallelSliceMut;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::index::PodIndex;
use crate::objects::*;
use crate::{Kind, Labels, NodeId, NodeSet, PodId, Record, Table, Text, Version, Workload, WorkloadId, keys, workload};

/// What the source says about its own completeness. Plain files say nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Coverage {
    /// Kinds known to be complete, even where they have no item.
    pub read: BTreeSet<Kind>,
    /// Kinds that the server would not list.
    pub refused: BTreeSet<Kind>,
    pub server_version: Option<Text>,
    /// Whether it is a snapshot that kept no security contexts, accounts or deadlines, so that unset means unknown.
    pub lacks_admission_fields: bool,
    /// Whether it is a snapshot that kept no readiness probes or preStop hooks.
    pub lacks_probes: bool,
    /// What has been laid over the source, and is not so in the real cluster, in words.
    pub supposed: Vec<Text>,
}

/// One cluster at one moment. The same objects give the same `Cluster`, in whatever order they came.
#[derive(Default)]
pub struct Cluster {
    pub nodes: Table<Node>,
    pub namespaces: Table<Namespace>,
    pub pods: Table<Pod>,
    pub workloads: Vec<Workload>,
    pub services: Table<Service>,
    pub budgets: Table<DisruptionBudget>,
    pub volumes: Table<PersistentVolume>,
    pub claims: Table<Claim>,
    pub storage_classes: Table<StorageClass>,
    pub csi_nodes: Table<CsiNode>,
    pub csi_drivers: Table<CsiDriver>,
    pub limit_ranges: Table<LimitRange>,
    pub autoscalers: Table<Autoscaler>,
    pub node_metrics: Table<NodeMetrics>,
    pub pod_metrics: Table<PodMetrics>,
    pub quotas: Table<ResourceQuota>,
    pub service_accounts: Table<ServiceAccount>,
    pub priority_classes: Table<PriorityClass>,
    pub runtime_classes: Table<RuntimeClass>,
    pub mutating_webhooks: Table<WebhookConfiguration>,
    pub validating_webhooks: Table<WebhookConfiguration>,
    pub journal: Option<Arc<ConfigMap>>,
    pub kops_clusters: Table<KopsSpec>,
    pub kops_instance_groups: Table<KopsSpec>,
    pub add_ons: AddOns,
    /// Here `read` also has each kind of which an item was found.
    pub coverage: Coverage,
    records: Vec<Record>,
    workload_of_pod: Vec<WorkloadId>,
    node_of_pod: Vec<Option<NodeId>>,
    pods_on_node: Vec<Vec<PodId>>,
    pub(crate) pod_index: OnceLock<PodIndex>,
}

impl Cluster {
    /// Of an object that is repeated, the newest copy counts.
    pub fn new(mut records: Vec<Record>, coverage: Coverage) -> Self {
        // A server lists each kind in order, and this sort merges such runs.
        records.par_sort_by(|a, b| identity(a).cmp(&identity(b)).then_with(|| newest_first(a).cmp(&newest_first(b))));
        records.dedup_by(|a, b| identity(a) == identity(b));

        let mut cluster = Self { coverage, ..Self::default() };
        let mut controllers = Vec::new();
        for same_kind in records.chunk_by(|a, b| a.kind() == b.kind()) {
            cluster.coverage.read.insert(same_kind[0].kind());
            same_kind.iter().for_each(|record| cluster.file(record.clone(), &mut controllers));
        }
        cluster.records = records;
        (cluster.workloads, cluster.workload_of_pod) = workload::group(&controllers, &cluster.pods);
        cluster.link_pods_to_nodes();
        cluster
    }

    fn file(&mut self, record: Record, controllers: &mut Vec<Arc<Controller>>) {
        match record {
            Record::Controller(object) => controllers.push(object),
            Record::Pod(object) => self.pods.push(object),
            Record::Node(object) => self.nodes.push(object),
            Record::Namespace(object) => self.namespaces.push(object),
            Record::Service(object) => self.services.push(object),
            Record::PodDisruptionBudget(object) => self.budgets.push(object),
            Record::PersistentVolume(object) => self.volumes.push(object),
            Record::PersistentVolumeClaim(object) => self.claims.push(object),
            Record::StorageClass(object) => self.storage_classes.push(object),
            Record::CsiNode(object) => self.csi_nodes.push(object),
            Record::CsiDriver(object) => self.csi_drivers.push(object),
            Record::LimitRange(object) => self.limit_ranges.push(object),
            Record::Autoscaler(object) => self.autoscalers.push(object),
            Record::NodeMetrics(object) => self.node_metrics.push(object),
            Record::PodMetrics(object) => self.pod_metrics.push(object),
            Record::ResourceQuota(object) => self.quotas.push(object),
            Record::ServiceAccount(object) => self.service_accounts.push(object),
            Record::PriorityClass(object) => self.priority_classes.push(object),
            Record::RuntimeClass(object) => self.runtime_classes.push(object),
            Record::MutatingWebhooks(object) => self.mutating_webhooks.push(object),
            Record::ValidatingWebhooks(object) => self.validating_webhooks.push(object),
            Record::ConfigMap(object) => self.journal = Some(object),
            Record::KopsCluster(object) => self.kops_clusters.push(object),
            Record::KopsInstanceGroup(object) => self.kops_instance_groups.push(object),
            Record::MetalLbPool(object) => self.add_ons.metal_lb_pools.push(object),
            Record::MetalLbL2(object) => self.add_ons.metal_lb_l2.push(object),
            Record::MetalLbBgp(object) => self.add_ons.metal_lb_bgp.push(object),
            Record::CiliumL2(object) => self.add_ons.cilium_l2.push(object),
            Record::CiliumBgpPolicy(object) => self.add_ons.cilium_bgp_policies.push(object),
            Record::CiliumBgpConfig(object) => self.add_ons.cilium_bgp_configs.push(object),
            Record::CiliumBgpAdvertisement(object) => self.add_ons.cilium_bgp_advertisements.push(object),
            Record::LonghornReplica(object) => self.add_ons.longhorn_replicas.push(object),
            Record::LonghornSetting(object) => self.add_ons.longhorn_settings.push(object),
            Record::VirtualMachine(object) => self.add_ons.virtual_machines.push(object),
            Record::VirtualMachineInstance(object) => self.add_ons.virtual_machine_instances.push(object),
            Record::UpgradePlan(object) => self.add_ons.upgrade_plans.push(object),
            Record::Lease(object) => self.add_ons.leases.push(object),
        }
    }

    fn link_pods_to_nodes(&mut self) {
        let by_name: FxHashMap<_, _> = self.nodes.iter().map(Node::name).zip(self.node_ids()).collect();
        self.node_of_pod = self.pods.iter().map(|pod| by_name.get(&pod.node_name).copied()).collect();
        self.pods_on_node = vec![Vec::new(); self.nodes.len()];
        for (index, node) in self.node_of_pod.iter().enumerate() {
            if let Some(node) = node {
                self.pods_on_node[node.index()].push(PodId::new(index));
            }
        }
    }

    /// Every object, by kind, namespace and name.
    pub fn records(&self) -> &[Record] {
        &self.records
    }

    /// Whether a missing object of this kind is really missing.
    pub fn has_read(&self, kind: Kind) -> bool {
        self.coverage.read.contains(&kind)
    }

    /// Whether it is live, or a snapshot of a live one. Only a server gives its version with the patch number.
    pub fn was_read_from_a_server(&self) -> bool {
        self.coverage.server_version.as_ref().is_some_and(|version| version.matches('.').count() > 1)
    }

    /// Whether the input leaves out a namespace's pods: the server refused them, or only controllers show any.
    pub fn lacks_pods_of(&self, namespace: &str) -> bool {
        if self.coverage.refused.contains(&Kind::Pod) {
            return true;
        }
        let first = self.workloads.partition_point(|workload| workload.namespace.as_str() < namespace);
        let workloads = self.workloads[first..].iter().take_while(|workload| workload.namespace == namespace);
        self.pods.in_namespace(namespace).next().is_none()
            && workloads.flat_map(|workload| &workload.controller).any(|controller| controller.status.replicas > 0)
    }

    /// The release whose behaviour the control plane has. Without the server's word, that of the newest kubelet.
    pub fn version(&self) -> Version {
        let kubelets = self.nodes.iter().filter_map(|node| Version::parse(&node.status.node_info.kubelet_version));
        let server = self.coverage.server_version.as_deref().and_then(Version::parse);
        server.or_else(|| kubelets.max()).unwrap_or(Version::NEWEST)
    }

    pub fn node_ids(&self) -> impl DoubleEndedIterator<Item = NodeId> + Clone + use<> {
        (0..self.nodes.len()).map(NodeId::new)
    }

    pub fn pod_ids(&self) -> impl Iterator<Item = PodId> + Clone + use<> {
        (0..self.pods.len()).map(PodId::new)
    }

    pub fn workload_ids(&self) -> impl Iterator<Item = WorkloadId> + Clone + use<> {
        (0..self.workloads.len()).map(WorkloadId::new)
    }

    pub fn node_named(&self, name: &str) -> Option<NodeId> {
        self.nodes.position("", name).map(NodeId::new)
    }

    pub fn pod_named(&self, namespace: &str, name: &str) -> Option<PodId> {
        self.pods.position(namespace, name).map(PodId::new)
    }

    pub fn workload_named(&self, kind: &str, namespace: &str, name: &str) -> Option<WorkloadId> {
        let order = |it: &Workload| (&*it.namespace, &*it.name, &*it.kind).cmp(&(namespace, name, kind));
        self.workloads.binary_search_by(order).ok().map(WorkloadId::new)
    }

    pub fn nodes_where(&self, test: impl Fn(&Node) -> bool) -> NodeSet {
        self.node_ids().filter(|&id| test(&self[id])).collect()
    }

    pub fn node_names(&self, nodes: &NodeSet) -> Vec<Text> {
        nodes.iter().map(|id| self[id].name().clone()).collect()
    }

    /// `None` for a pod that is not bound, or whose node is not in the input.
    pub fn node_of(&self, pod: PodId) -> Option<NodeId> {
        self.node_of_pod[pod.index()]
    }

    /// The pods bound to a node, finished ones included.
    pub fn pods_on(&self, node: NodeId) -> &[PodId] {
        &self.pods_on_node[node.index()]
    }

    pub fn workload_of(&self, pod: PodId) -> WorkloadId {
        self.workload_of_pod[pod.index()]
    }

    /// The labels and spec in a workload's template, or else those of a pod, where the input lacks the controller.
    pub fn sample_of<'a>(&'a self, workload: &'a Workload) -> Option<(&'a Labels, &'a PodSpec)> {
        let template = workload.controller.as_ref().map(|own| (&own.template().metadata.labels, &*own.template().spec));
        template.or_else(|| workload.pods.first().map(|&pod| (&self[pod].metadata.labels, &*self[pod].spec)))
    }

    pub fn spec_of<'a>(&'a self, workload: &'a Workload) -> Option<&'a PodSpec> {
        self.sample_of(workload).map(|(_, spec)| spec)
    }

    /// Of a namespace that was not read, only the label with its name.
    pub fn namespace_labels(&self, name: &str) -> Labels {
        let labels = self.namespaces.named(name).map(|it| it.metadata.labels.clone()).unwrap_or_default();
        if labels.has(keys::NAMESPACE_NAME) { labels } else { labels.with(keys::NAMESPACE_NAME, name) }
    }

    /// The volume that a claim is bound to.
    pub fn volume_of(&self, namespace: &str, claim: &str) -> Option<&PersistentVolume> {
        self.volumes.named(&self.claims.get(namespace, claim)?.spec.volume_name)
    }
}

pub(crate) fn identity(record: &Record) -> (Kind, &Text, &Text) {
    (record.kind(), &record.metadata().namespace, &record.metadata().name)
}

/// A manifest has neither version nor UID. The hash only makes the choice between copies independent of their order.
fn newest_first(record: &Record) -> impl Ord {
    let Meta { resource_version, uid, .. } = record.metadata();
    (Reverse(resource_version.parse::<u128>().ok()), uid.is_empty(), FxBuildHasher.hash_one(record))
}

impl Index<NodeId> for Cluster {
    type Output = Node;

    fn index(&self, id: NodeId) -> &Node {
        self.nodes.at(id.index())
    }
}

impl Index<PodId> for Cluster {
    type Output = Pod;

    fn index(&self, id: PodId) -> &Pod {
        self.pods.at(id.index())
    }
}

impl Index<WorkloadId> for Cluster {
    type Output = Workload;

    fn index(&self, id: WorkloadId) -> &Workload {
        &self.workloads[id.index()]
    }
}
