use cluster::Text;
use cluster::read::manifests::Manifest;
use schemars::JsonSchema;
use serde::Serialize;

use crate::ObjectRef;
use crate::check::Severity;

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Fit {
    /// Null where it cannot be told.
    pub fits: Option<bool>,
    /// Those of the manifests, and those that they would push out. Worst first.
    pub workloads: Vec<Prospect>,
    /// Worst first.
    pub findings: Vec<Finding>,
    /// The objects of kinds that the model does not have.
    pub not_judged: Vec<NotJudged>,
    pub assumptions: Vec<String>,
}

/// What becomes of one workload.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Prospect {
    #[serde(flatten)]
    pub workload: ObjectRef,
    /// How many pods its controller wants; for a Job or CronJob, how many must start together.
    pub wanted: usize,
    pub ready_before: usize,
    /// In the worst order of scheduling. A stalled rollout keeps some of its old pods.
    pub ready_after: usize,
    pub outcome: Outcome,
    pub reasons: Vec<String>,
    pub is_hook: bool,
    /// For a workload that is pushed out, that of the one which preempts it.
    #[serde(flatten)]
    pub place: Place,
}

/// Worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Outcome {
    Stalls,
    Unknown,
    Runs,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Place {
    pub file: String,
    /// Where the object starts.
    pub line: usize,
    /// The chart's file from which Helm rendered it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub template: Option<String>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Finding {
    pub code: Code,
    pub severity: Severity,
    pub object: ObjectRef,
    pub message: String,
    /// What would cure it.
    pub fix: Option<String>,
    #[serde(flatten)]
    pub place: Place,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Code {
    ObjectRejected,
    WorkloadStalls,
    WorkloadUnknown,
    Preempts,
    LandsOnControlPlane,
    NodeMarginLost,
    MatchesNoNode,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct NotJudged {
    pub api_version: Text,
    #[serde(flatten)]
    pub object: ObjectRef,
    #[serde(flatten)]
    pub place: Place,
}

impl Code {
    pub const ALL: [Self; 7] = [
        Self::ObjectRejected,
        Self::WorkloadStalls,
        Self::WorkloadUnknown,
        Self::Preempts,
        Self::LandsOnControlPlane,
        Self::NodeMarginLost,
        Self::MatchesNoNode,
    ];

    pub fn severity(self) -> Severity {
        if self <= Self::WorkloadStalls { Severity::Error } else { Severity::Warning }
    }

    pub fn title(self) -> &'static str {
        match self {
            Self::ObjectRejected => "The API server would refuse the object",
            Self::WorkloadStalls => "A pod would never be created, or find no node",
            Self::WorkloadUnknown => "It cannot be told whether the pods would run",
            Self::Preempts => "Its pods would push out others",
            Self::LandsOnControlPlane => "An application may run on the control plane",
            Self::NodeMarginLost => "The loss of one node would leave pods Pending, which it does not today",
            Self::MatchesNoNode => "A DaemonSet would have no pod",
        }
    }
}

impl From<&Manifest> for Place {
    fn from(manifest: &Manifest) -> Self {
        Self { file: manifest.file.clone(), line: manifest.line, template: manifest.template.clone() }
    }
}
