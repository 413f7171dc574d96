use cluster::Text;
use schemars::JsonSchema;
use serde::Serialize;

use super::{Gate, MovePlan, Request, Rolling};
use crate::quorum::AfterLoss;
use crate::traffic::{Loss, Restart};
use crate::{Harm, ObjectRef, Warning};

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Drain {
    /// In a sweep, worst first. In a rolling upgrade, one for each batch, in order, up to the first that is stuck.
    pub scenarios: Vec<Scenario>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rolling: Option<Rolling>,
    /// Whether the named nodes may go now. Only under `--exit-code`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gate: Option<Gate>,
    /// What `--apply` would do with the named nodes, if they have at most 1,000 pods to evict.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub apply: Option<MovePlan>,
    /// Where pods stay Pending for lack of room: how many workers to add.
    pub more_workers: Option<crate::workers::MoreWorkers>,
    /// Why it cannot be told whether any drain completes.
    pub unknown: Vec<String>,
    pub assumptions: Vec<String>,
    /// Those of the assumptions that could overturn the answer.
    #[serde(skip)]
    pub caveats: Vec<String>,
}

/// A patient `kubectl drain --ignore-daemonsets --delete-emptydir-data --force`, with the nodes cordoned at its end.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Scenario {
    pub nodes: Vec<Text>,
    /// Null where it cannot be told.
    pub completes: Option<bool>,
    /// Once the nodes are switched off.
    #[serde(flatten)]
    pub control_plane: AfterLoss,
    /// Whether switching the nodes off stops a control plane that could have been kept running.
    pub costs_the_quorum: bool,
    /// Each that has a pod to evict, or whose count changes. Worst first.
    pub workloads: Vec<Impact>,
    /// What answers today, and not once the nodes are drained.
    pub traffic: Vec<Loss>,
    /// Where requests can fail while pods are replaced, one for each cause.
    pub warnings: Vec<Warning>,
    /// What else answers nowhere once the nodes are switched off.
    pub silent_once_off: Vec<ObjectRef>,
    /// Those without which kubectl refuses to start.
    pub kubectl_flags: Vec<&'static str>,
}

/// What becomes of one workload.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Impact {
    #[serde(flatten)]
    pub workload: ObjectRef,
    pub outcome: Outcome,
    /// How many of its pods are on the nodes.
    pub pods: usize,
    /// Those that are never evicted.
    pub pods_left: usize,
    pub ready_before: usize,
    /// The fewest ready pods at any moment.
    pub ready_lowest: usize,
    /// With the nodes still cordoned. Where the outcome is unknown, this is the least.
    pub ready_after: usize,
    /// Where that count depends on the order of scheduling, the highest found.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ready_at_best: Option<usize>,
    /// Whether it keeps the drain from completing, or may.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub holds_up: bool,
    /// The disruption budgets that refuse its pods.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub budgets: Vec<Text>,
    /// Where its new pods go in one order of scheduling. The scheduler may choose other nodes that are as good.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub moves_to: Vec<Text>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub loses_empty_dirs: Vec<Text>,
    /// Data on the node's own disk, without which its new pod starts elsewhere.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub leaves_data: Option<String>,
    pub reasons: Vec<String>,
    /// The first of its reasons, in words that other workloads with that cause share.
    #[serde(skip)]
    pub gist: Option<String>,
    /// The smallest change that unblocks it, or that gets its pods running.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub actions: Vec<String>,
    /// Whether its pod serves only its own node, and so is not missed while that is away.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_per_node: bool,
    #[serde(skip)]
    pub(crate) unplaced: crate::causes::Unplaced,
    /// Whether a pod stays Pending after the uncordon too, since its volume is on a node that it may not return to.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub never_returns: bool,
    /// Whether all its pods can end on the drained nodes again.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub stops_with_the_node: bool,
}

/// Worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Outcome {
    Blocks,
    Down,
    Unknown,
    Reduced,
    /// It has no ready pod for a while.
    Gap,
    Moves,
}

impl Impact {
    /// Whether it ends, or may end, with no pod, or loses one for good.
    pub fn may_stay_down(&self) -> bool {
        !self.is_per_node
            && match self.outcome {
                _ if self.never_returns => true,
                Outcome::Down => true,
                Outcome::Unknown => self.ready_after == 0 && self.ready_before > 0,
                _ => false,
            }
    }

    pub(super) fn harm(&self) -> Option<Harm> {
        match self.outcome {
            _ if self.is_per_node => None,
            Outcome::Down => Some(Harm::Down),
            Outcome::Unknown => Some(Harm::Unknown),
            _ if self.unplaced.pods > 0 => Some(Harm::Pending),
            Outcome::Reduced => Some(Harm::Reduced),
            _ => self.has_a_gap().then_some(Harm::Gap),
        }
    }

    /// False for a pod that serves only its own node, unless it keeps the drain from completing.
    pub fn is_missed(&self) -> bool {
        !self.is_per_node || self.holds_up
    }

    pub fn has_a_gap(&self) -> bool {
        !self.is_per_node && self.ready_before > 0 && self.ready_lowest == 0
    }

    /// `None` where no pod of it is evicted, or none is left to serve anyway.
    pub(super) fn restart(&self) -> Option<Restart<'_>> {
        let is_replaced = self.pods > self.pods_left && !self.is_per_node && self.outcome != Outcome::Down;
        is_replaced.then(|| Restart { workload: &self.workload, has_gap: self.has_a_gap() })
    }

    /// Whether it costs anything that `other`, another way to move the same workload, does not.
    pub fn is_worse_than(&self, other: Option<&Self>) -> bool {
        self.harms().iter().zip(other.map(Self::harms).unwrap_or_default()).any(|(&own, other)| own && !other)
    }

    pub(super) fn harms(&self) -> [bool; 3] {
        [self.may_stay_down(), self.outcome <= Outcome::Reduced && !self.is_per_node, self.has_a_gap()]
    }
}

impl Scenario {
    pub fn with_outcome(&self, outcome: Outcome) -> impl Iterator<Item = &Impact> + Clone {
        self.workloads.iter().filter(move |it| it.outcome == outcome && it.is_missed())
    }

    /// Whether it may not complete, leaves a workload or an address down, or costs a quorum that could be kept.
    pub fn is_serious(&self) -> bool {
        self.is_serious_to(&Request::default())
    }

    pub(super) fn is_serious_to(&self, request: &Request) -> bool {
        let is_down = |it: &Impact| it.may_stay_down() && !request.accepts(&it.workload);
        self.completes != Some(true)
            || self.costs_the_quorum
            || self.workloads.iter().any(is_down)
            || self.outages(request).next().is_some()
    }

    /// What the drain leaves answering nowhere. Accepting every workload behind it accepts that too.
    pub(super) fn outages<'s>(&'s self, request: &'s Request) -> impl Iterator<Item = &'s Loss> {
        let is_accepted = |loss: &Loss| loss.caused_by.iter().all(|it| request.accepts(it));
        self.traffic.iter().filter(move |loss| loss.is_total && loss.is_public() && !is_accepted(loss))
    }

    /// Larger is worse.
    pub fn severity(&self) -> impl Ord + use<> {
        let outcomes = [Outcome::Blocks, Outcome::Down, Outcome::Unknown, Outcome::Reduced, Outcome::Gap];
        (
            self.costs_the_quorum,
            self.completes == Some(false),
            self.completes.is_none(),
            outcomes.map(|outcome| self.with_outcome(outcome).count()),
        )
    }
}
