//! What several rules need to know, worked out once.

use std::sync::OnceLock;

use cluster::{Cluster, Kind, Node, NodeId, NodeSet, PodId, PodSpec, Taint, Workload, WorkloadId, WorkloadType};
use itertools::Itertools;
use simulate::World;

use super::leftovers::{self, Leftovers};
use super::notes::Case;
use super::stranded::{self, Stranded};
use crate::distribution::is_lifted_at_start_up;
use crate::quorum::Datastore;
use crate::traffic::Traffic;
use crate::words::some_of;
use crate::{ObjectRef, Survey};

/// Autoscalers and upgrade tools put these on a node that is about to go.
const PASSING_TAINTS: [&str; 5] = [
    "ToBeDeletedByClusterAutoscaler",
    "karpenter.sh/",
    "cloud.google.com/impending",
    "aws-node-termination",
    "weave.works/",
];

pub(super) struct CheckContext<'a> {
    pub survey: &'a Survey<'a>,
    pub cluster: &'a Cluster,
    pub world: World<'a>,
    pub control_plane: &'a NodeSet,
    pub workers: NodeSet,
    /// The nodes, workers included, with a taint that [`closes`] them.
    pub closed: NodeSet,
    /// The taint that the policy asks for, or else the one that `apply` set.
    pub chosen_taint: Option<Taint>,
    pub datastore: Datastore,
    /// In the order of the workloads.
    stranded: Vec<Stranded>,
    leftovers: Vec<Leftovers<'a>>,
    traffic: OnceLock<Traffic>,
}

impl<'a> CheckContext<'a> {
    pub fn new(survey: &'a Survey<'a>, applied_taint: Option<Taint>) -> Self {
        let (cluster, control_plane) = (survey.cluster, &survey.control_plane.nodes);
        let context = Self {
            survey,
            cluster,
            world: World::new(survey.model()),
            control_plane,
            workers: cluster.node_ids().filter(|&node| !control_plane.contains(node)).collect(),
            closed: cluster.nodes_where(|node| closing_taints(node).next().is_some()),
            chosen_taint: survey.policy.taint.clone().or(applied_taint),
            datastore: Datastore::detect(survey),
            stranded: Vec::new(),
            leftovers: Vec::new(),
            traffic: OnceLock::new(),
        };
        let (stranded, leftovers) = rayon::join(|| stranded::find(&context), || leftovers::find(&context));
        Self { stranded, leftovers, ..context }
    }

    pub fn stranded(&self) -> &[Stranded] {
        &self.stranded
    }

    pub fn stranding_of(&self, workload: WorkloadId) -> Option<&Stranded> {
        self.stranded.binary_search_by_key(&workload, |each| each.workload).ok().map(|index| &self.stranded[index])
    }

    /// Whether a rule about taints already says that its pod has no node, or would have none.
    pub fn is_reported_as_stranded(&self, id: WorkloadId) -> bool {
        let is_stuck = |it: &Leftovers| {
            let effect = it.once_replaced.effects.workloads.get(&id);
            it.once_replaced.leaving.contains_key(&id) && effect.is_some_and(|effect| effect.stuck_at_best > 0)
        };
        self.stranding_of(id).is_some() || self.leftovers.iter().any(is_stuck)
    }

    pub fn leftovers(&self) -> &[Leftovers<'a>] {
        &self.leftovers
    }

    pub fn traffic(&self) -> &Traffic {
        self.traffic.get_or_init(|| Traffic::of(&self.world))
    }

    /// The nodes on which a workload has an active pod.
    pub fn nodes_of(&self, workload: &Workload) -> NodeSet {
        let active = workload.pods.iter().filter(|&&pod| self.cluster[pod].is_active());
        active.filter_map(|&pod| self.cluster.node_of(pod)).collect()
    }

    /// Without a worker, a taint would leave applications nowhere to run.
    pub fn can_isolate(&self) -> bool {
        !self.control_plane.is_empty() && !self.workers.is_empty()
    }

    /// The control-plane nodes that take any pod.
    pub fn open_control_plane(&self) -> NodeSet {
        self.control_plane.iter().filter(|&node| !self.closed.contains(node)).collect()
    }

    /// The pods on these nodes that are neither finished nor being deleted.
    pub fn active_pods_on(&self, nodes: &NodeSet) -> impl Iterator<Item = (NodeId, PodId)> {
        let pods = nodes.iter().flat_map(|node| self.cluster.pods_on(node).iter().map(move |&pod| (node, pod)));
        pods.filter(|&(_, pod)| self.cluster[pod].is_active())
    }

    /// A DaemonSet is an agent of each node, and no taint is meant to keep agents off.
    pub fn is_application(&self, workload: &Workload) -> bool {
        workload.r#type != WorkloadType::DaemonSet && !self.survey.is_add_on(workload)
    }

    /// Whether it runs now, or will without anybody changing it.
    pub fn is_in_use(&self, workload: &Workload) -> bool {
        let will_run = workload.controller.as_deref().is_some_and(|controller| {
            !controller.spec.suspend && !controller.is_finished_job() && controller.replicas() > 0
        });
        will_run || workload.pods.iter().any(|&pod| self.cluster[pod].is_active())
    }

    pub fn daemon_sets(&self) -> impl Iterator<Item = WorkloadId> {
        self.cluster.workload_ids().filter(|&id| self.cluster[id].r#type == WorkloadType::DaemonSet)
    }

    /// The taints of these nodes that keep a pod off, each once.
    pub fn taints_against(&self, spec: &PodSpec, nodes: &NodeSet) -> Vec<&Taint> {
        let taints = self.world.taints().filter(|(taint, on)| closes(taint) && on.overlaps(nodes));
        taints.map(|(taint, _)| taint).filter(|taint| !spec.tolerates(taint)).collect()
    }

    /// The nodes that somebody closed to a pod on purpose.
    pub fn closed_to(&self, spec: &PodSpec) -> NodeSet {
        let mut closed = NodeSet::default();
        let taints = self.world.taints().filter(|(taint, _)| closes(taint) && !spec.tolerates(taint));
        taints.for_each(|(_, on)| closed.add_all(on));
        closed
    }

    pub fn node_ref(&self, node: NodeId) -> ObjectRef {
        ObjectRef::new(Kind::Node, &self.cluster[node].metadata)
    }

    pub fn node_refs(&self, nodes: &NodeSet) -> Vec<ObjectRef> {
        nodes.iter().map(|node| self.node_ref(node)).collect()
    }

    pub fn node_cases(&self, nodes: &NodeSet) -> Vec<Case> {
        nodes.iter().map(|node| Case::new(self.node_ref(node), String::new())).collect()
    }

    /// The first few names.
    pub fn names(&self, nodes: &NodeSet) -> String {
        some_of(nodes.iter().map(|node| self.cluster[node].name()))
    }

    /// The taints that close the control plane, each once.
    pub fn control_plane_taints(&self) -> Vec<&'a Taint> {
        self.control_plane.iter().flat_map(|node| closing_taints(&self.cluster[node])).unique().collect()
    }
}

/// Whether a taint is hard, and was set to stay rather than to reflect the state of its node.
pub(super) fn closes(taint: &Taint) -> bool {
    taint.is_hard() && is_lasting(taint)
}

pub(super) fn is_lasting(taint: &Taint) -> bool {
    !is_lifted_at_start_up(taint)
        && taint.key != "DeletionCandidateOfClusterAutoscaler"
        && !PASSING_TAINTS.iter().any(|start| taint.key.starts_with(start))
}

pub(super) fn closing_taints(node: &Node) -> impl Iterator<Item = &Taint> {
    node.spec.taints.iter().filter(|taint| closes(taint))
}
