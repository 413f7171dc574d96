//! The plan, as it is printed and saved.

use cluster::Text;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::step::{Fix, Step};
use super::unfinished::Unfinished;
use crate::traffic::Loss;
pub use crate::when::When;
use crate::workers::MoreWorkers;
use crate::{ObjectRef, Warning};

#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Plan {
    /// As kubectl spells it; null where there is no control-plane node.
    pub taint: Option<String>,
    pub taint_reason: String,
    /// How the usual taints compare.
    pub alternatives: Vec<Alternative>,
    /// The nodes that the plan isolates, those that already carry the taint included.
    pub nodes: Vec<Text>,
    pub safe: bool,
    pub blockers: Vec<Blocker>,
    /// In the order in which they must run. Empty when there is nothing left to do.
    pub steps: Vec<Step>,
    /// The rollouts that an earlier run started, and that `apply` waits for.
    pub unfinished: Vec<Unfinished>,
    pub workloads: Vec<Outlook>,
    pub traffic: Vec<Loss>,
    /// With `--move`: what could leave the control plane but is not moved.
    pub left: Vec<Left>,
    /// With `--expect-workers`: what has no node until a worker joins.
    pub waiting_for_workers: Vec<ObjectRef>,
    /// The busiest workers once everything has moved.
    pub load: Vec<Load>,
    pub notes: Vec<String>,
    /// Those of the notes that only say what was assumed.
    #[serde(skip)]
    pub assumptions: Vec<String>,
    /// Whether every one of the nodes has the taint already.
    #[serde(skip)]
    pub is_in_place: bool,
    pub warnings: Vec<Warning>,
    /// Where room is the cause of a blocker: how many workers to add.
    pub more_workers: Option<MoreWorkers>,
    /// The flags that, added to those given, make the plan safe; null where it is safe, where no flag would, or where
    /// it takes `moreWorkers`.
    pub safe_with: Option<Vec<String>>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Alternative {
    pub taint: String,
    pub breaks: Vec<ObjectRef>,
    pub shrinks: usize,
    pub moves: usize,
    pub unknown: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Blocker {
    pub code: BlockerCode,
    pub object: Option<ObjectRef>,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum BlockerCode {
    NoControlPlane,
    NoWorker,
    NoPods,
    KindRefused,
    WorkloadBreaks,
    WorkloadUnknown,
    TrafficLost,
}

/// What becomes of one workload.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Outlook {
    #[serde(flatten)]
    pub workload: ObjectRef,
    pub ready_before: usize,
    /// Under the taint alone, once every pod that does not tolerate it has left.
    pub ready_after: usize,
    /// The same, with the chosen fixes.
    pub ready_after_plan: usize,
    /// Where that count depends on the order of scheduling, it is the lowest found, and this is the highest.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ready_at_best: Option<usize>,
    /// With the chosen fixes.
    pub outcome: Outcome,
    pub outcome_without_fix: Outcome,
    /// When it first shows; null where nothing changes.
    pub when: Option<When>,
    pub reasons: Vec<String>,
    /// The first of its reasons, in words that other workloads with that cause share.
    #[serde(skip)]
    pub gist: Option<String>,
    /// Where its data on the control plane is what breaks it: how to move that, which is better than any fix.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub move_data: Option<String>,
    /// Whether it breaks for a cause that more room on the workers would not cure.
    #[serde(skip)]
    pub(crate) cannot_leave: bool,
    /// A patch that the model has confirmed.
    pub fix: Option<Fix>,
    /// Whether `moreWorkers` cures it. A toleration would only leave it on the control plane, and is not advised.
    pub needs_workers: bool,
    /// Whether the plan applies that patch.
    pub fixed: bool,
    pub accepted: bool,
    /// The emptyDir volumes whose contents go when its pods leave.
    pub loses_empty_dirs: Vec<Text>,
    pub stays_by_blanket_toleration: bool,
    /// Whether it is the cluster's DNS, on which nearly everything else depends.
    pub is_dns: bool,
}

/// Worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Outcome {
    Breaks,
    Unknown,
    Shrinks,
    Moves,
    Stays,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Left {
    #[serde(flatten)]
    pub workload: ObjectRef,
    pub reason: String,
}

/// Requests, in percent of what the node can allocate.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Load {
    pub node: Text,
    pub cpu_percent: u32,
    pub memory_percent: u32,
    pub pods: usize,
    /// What its pods would really use, where there are metrics.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cpu_used_percent: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub memory_used_percent: Option<u32>,
}

impl Outlook {
    /// Its fix, unless workers are the better cure.
    pub fn advised_fix(&self) -> Option<&Fix> {
        self.fix.as_ref().filter(|_| self.fixed || !self.needs_workers)
    }
}

impl Outcome {
    /// Whether it makes a plan unsafe unless it is accepted.
    pub fn blocks(self) -> bool {
        self <= Self::Unknown
    }
}
