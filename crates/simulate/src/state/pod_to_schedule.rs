//! A pod as the scheduler would see it, and the changes that a what-if can make to a pod template.

use std::sync::Arc;

use cluster::{InclusionPolicy, Labels, NodeId, PodId, PodSpec, Taint, Text, WorkloadId};

use crate::api::admission::Refusal;
use crate::api::admission::defaults::add_tolerations;
use crate::resources::Resources;

/// A pod as the scheduler would see it. Replicas share one.
#[derive(Clone, Debug)]
pub struct PodToSchedule {
    pub workload: WorkloadId,
    pub namespace: Text,
    pub labels: Labels,
    pub spec: Arc<PodSpec>,
    pub requests: Resources,
    /// The pod itself, where it exists already.
    pub existing: Option<PodId>,
    /// A DaemonSet's pod is made for one node.
    pub only_node: Option<NodeId>,
    pub slot: Slot,
    /// What admission says against it, whatever else runs. Empty for a pod that exists.
    pub refusals: Vec<Refusal>,
}

/// Which of a workload's pods this is, however often it is replaced.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Slot {
    /// Any replica.
    Any,
    /// One like this pod of the cluster, with its claims, its ordinal and, in a DaemonSet, its node.
    Like(PodId),
    /// A StatefulSet's pod that the cluster lacks.
    Ordinal(u32),
    /// A DaemonSet's pod that the cluster lacks.
    Node(NodeId),
}

/// A workload's pod template in a what-if. The default is the one of today.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Revision {
    pub fix: Option<Arc<TemplateFix>>,
    /// How many rollouts have begun.
    pub rollouts: u32,
}

/// A change to a workload's pod template.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum TemplateFix {
    HonorTaints,
    Tolerate(Taint),
}

impl TemplateFix {
    pub fn apply(&self, spec: &mut PodSpec) {
        match self {
            Self::Tolerate(taint) => add_tolerations(spec, [taint.toleration()]),
            Self::HonorTaints => {
                for constraint in spec.topology_spread_constraints.iter_mut().filter(|it| it.is_hard()) {
                    constraint.node_taints_policy = Some(InclusionPolicy::Honor);
                }
            }
        }
    }
}

impl PodToSchedule {
    pub fn with_fix(&self, fix: &TemplateFix) -> Self {
        let mut fixed = self.clone();
        fix.apply(Arc::make_mut(&mut fixed.spec));
        fixed
    }

    pub fn priority(&self) -> i32 {
        self.spec.priority.unwrap_or(0)
    }

    /// Whether it is a pending pod for which the scheduler is making room by preemption.
    pub(crate) fn is_nominated(&self, cluster: &cluster::Cluster) -> bool {
        self.existing.is_some_and(|pod| !cluster[pod].nominated_node_name.is_empty())
    }

    /// Whether it names its node, and so never meets the scheduler.
    pub fn skips_the_scheduler(&self) -> bool {
        !self.spec.node_name.is_empty()
    }
}
