use cluster::Text;
use schemars::JsonSchema;
use serde::Serialize;

use crate::quorum::AfterLoss;
use crate::traffic::Loss;
use crate::words::duration;
use crate::{Harm, ObjectRef};

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Outage {
    /// Worst first.
    pub scenarios: Vec<Scenario>,
    /// Why it cannot be told what becomes of workloads and traffic.
    pub unknown: Vec<String>,
    pub assumptions: Vec<String>,
    /// Those of the assumptions that could overturn the answer.
    #[serde(skip)]
    pub caveats: Vec<String>,
    /// In a sweep: the change that buys most for least.
    pub cheapest_gain: Option<String>,
    /// Where pods stay Pending for lack of room: how many workers to add.
    pub more_workers: Option<crate::workers::MoreWorkers>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Scenario {
    /// A node's name, `zone a`, `rack=1`.
    pub name: String,
    pub lost: Vec<Text>,
    #[serde(flatten)]
    pub control_plane: AfterLoss,
    pub timeline: Vec<Event>,
    pub workloads: Vec<Impact>,
    pub traffic: Vec<Loss>,
    /// Left out of a sweep.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pods: Option<Vec<PodEviction>>,
    pub notes: Vec<String>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Event {
    pub after_seconds: u64,
    /// Only where a lost node holds, or may hold, a leader's Lease.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub range: Option<TimeRange>,
    pub event: String,
}

/// Counted from the loss, with the failover of a leader.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TimeRange {
    pub earliest_seconds: u64,
    pub latest_seconds: u64,
}

/// What becomes of one workload.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Impact {
    #[serde(flatten)]
    pub workload: ObjectRef,
    pub ready_before: usize,
    /// Before any replacement.
    pub ready_during: usize,
    /// Once all has settled, with the nodes still gone and nobody stepping in.
    pub ready_after: usize,
    /// Where that count depends on the order of scheduling, it is the lowest found, and this is the highest.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ready_at_best: Option<usize>,
    pub outcome: Outcome,
    /// When its first replacement is created; null where none turns ready.
    pub back_after_seconds: Option<u64>,
    /// Only where a lost node leads the controller manager, or may.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub back_after_range: Option<TimeRange>,
    pub reasons: Vec<String>,
    /// The first of its reasons, in words that other workloads with that cause share.
    #[serde(skip)]
    pub gist: Option<String>,
    /// What somebody must do, short of bringing the nodes back.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub actions: Vec<String>,
    /// Whether it is the cluster's DNS.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_dns: bool,
    /// Whether its pods belong to their nodes, as those of a DaemonSet and static pods do.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_per_node: bool,
    /// Whether an operator makes it so.
    #[serde(skip)]
    pub is_per_node_by_operator: bool,
    #[serde(skip)]
    pub(crate) unplaced: crate::causes::Unplaced,
}

/// Worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Outcome {
    Down,
    Unknown,
    Reduced,
    Recovers,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PodEviction {
    pub namespace: Text,
    pub name: Text,
    /// Counted from the loss; null when it is never evicted.
    pub evicted_after_seconds: Option<u64>,
    /// Only where a lost node leads the controller manager, or may.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub evicted_after_range: Option<TimeRange>,
}

impl Outage {
    /// What `--exit-code` says, or `--fail-on` with a lesser harm.
    pub fn is_no(&self, fails_on: Option<Harm>) -> bool {
        let is_harmed = |it: &Impact| it.harm().is_some_and(|harm| Some(harm) <= fails_on);
        !self.unknown.is_empty()
            || self.scenarios.iter().any(|it| it.is_serious() || it.workloads.iter().any(is_harmed))
    }
}

impl Event {
    /// `50 s`, or `50 to 89 s`.
    pub fn when(&self) -> String {
        match self.range {
            Some(TimeRange { earliest_seconds, latest_seconds }) if latest_seconds < 1000 => {
                format!("{earliest_seconds} to {latest_seconds} s")
            }
            Some(range) => format!("{} to {}", duration(range.earliest_seconds), duration(range.latest_seconds)),
            None => duration(self.after_seconds),
        }
    }
}

impl Impact {
    /// Whether it has no ready pod for a while, and then comes back by itself, wholly or in part.
    pub fn is_interrupted(&self) -> bool {
        self.ready_before > 0 && self.ready_during == 0 && self.ready_after > 0
    }

    fn harm(&self) -> Option<Harm> {
        match self.outcome {
            _ if self.is_per_node => None,
            Outcome::Down => Some(Harm::Down),
            Outcome::Unknown => Some(Harm::Unknown),
            _ if self.unplaced.pods > 0 => Some(Harm::Pending),
            Outcome::Reduced => Some(Harm::Reduced),
            Outcome::Recovers => self.is_interrupted().then_some(Harm::Gap),
        }
    }

    /// Whether it stays short of pods that could have run elsewhere.
    pub fn is_not_back(&self) -> bool {
        self.outcome != Outcome::Recovers && !self.is_per_node
    }
}

impl Scenario {
    pub fn stops_dns(&self) -> bool {
        let mut dns = self.workloads.iter().filter(|it| it.is_dns && it.ready_before > 0).peekable();
        dns.peek().is_some() && dns.all(|it| it.ready_during == 0)
    }

    /// Whether the quorum is lost, or a workload stays down. A static pod, or an operator's pod for one node, is only
    /// as lost as its node.
    pub fn is_serious(&self) -> bool {
        let is_down = |it: &Impact| {
            it.outcome == Outcome::Down && !it.is_per_node_by_operator && !(it.is_per_node && it.workload.kind == "Pod")
        };
        !self.control_plane.control_plane_works() || self.workloads.iter().any(is_down)
    }

    /// Larger is worse.
    pub(super) fn severity(&self) -> impl Ord + use<> {
        let count = |test: fn(&Impact) -> bool| self.workloads.iter().filter(|it| test(it)).count();
        (
            !self.control_plane.control_plane_works(),
            self.stops_dns(),
            count(|it| it.is_not_back() && it.ready_after == 0),
            count(Impact::is_interrupted),
            count(Impact::is_not_back),
            self.traffic.iter().filter(|loss| loss.is_public()).count(),
            self.lost.len(),
        )
    }
}
