//! A generated cluster, and what is done to it.

use serde_json::Value;

use crate::lab::text;

#[derive(Clone, Debug)]
pub struct Case {
    pub seed: u64,
    /// One of [`crate::programs::VERSIONS`].
    pub version: String,
    /// In the order in which they are created.
    pub objects: Vec<Value>,
    pub trial: Trial,
}

impl Case {
    pub fn loses_nodes(&self) -> bool {
        match &self.trial {
            Trial::Verdicts => false,
            Trial::Scenario(scenario) => scenario.earlier_loss.is_some() || matches!(scenario.event, Event::Outage(_)),
        }
    }
}

#[derive(Clone, Debug)]
pub enum Trial {
    /// Each pending pod is offered to every node.
    Verdicts,
    Scenario(Scenario),
}

/// The real controllers create the pods, and then something happens.
#[derive(Clone, Debug)]
pub struct Scenario {
    pub has_ample_capacity: bool,
    /// What fails before the dump is taken.
    pub earlier_loss: Option<Loss>,
    pub event: Event,
}

#[derive(Clone, Debug)]
pub enum Event {
    /// The control plane gets this taint, after every fix that `plan` offers if `uses_fixes`.
    Taint {
        taint: Value,
        uses_fixes: bool,
    },
    Outage(Loss),
    Drain(Vec<String>),
    /// Every node is drained and uncordoned, in the order that `drain --rolling` gives.
    RollingUpgrade {
        max_unavailable: usize,
    },
}

#[derive(Clone, Debug)]
pub struct Loss {
    pub nodes: Vec<String>,
    /// Set where the nodes are a whole zone.
    pub zone: Option<String>,
    pub failure: Failure,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Failure {
    PowerOff,
    /// The node reports that it is not ready, and its pods stay Terminating.
    DeadRuntime,
    /// The node reports that it is not ready, and stops evicted pods. This is what `outage --not-ready` assumes.
    NoNetwork,
}

pub const CONTROL_PLANE: &str = "node-role.kubernetes.io/control-plane";

pub fn name_of(object: &Value) -> &str {
    text(&object["metadata"]["name"])
}

pub fn namespace_of(object: &Value) -> &str {
    text(&object["metadata"]["namespace"])
}

/// `namespace/name`.
pub fn short_name(metadata: &Value) -> String {
    format!("{}/{}", text(&metadata["namespace"]), text(&metadata["name"]))
}

/// `Kind/namespace/name`, as `--fix` takes it.
pub fn full_name(kind: &Value, metadata: &Value) -> String {
    format!("{}/{}", text(kind), short_name(metadata))
}

/// A list, empty where it is absent.
pub fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// Whether a scenario's object stands for pods.
pub fn is_workload(object: &Value) -> bool {
    matches!(text(&object["kind"]), "Deployment" | "StatefulSet" | "DaemonSet" | "Job" | "CronJob" | "Pod")
}
