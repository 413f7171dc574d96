//! The changes that a plan asks for.

use cluster::Text;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::ObjectRef;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "action", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Step {
    /// Applies a fix to a workload's template.
    Patch {
        workload: ObjectRef,
        fix: Fix,
    },
    /// `replaces` is a taint with the same key and effect but another value.
    Taint {
        node: Text,
        taint: String,
        replaces: Option<String>,
    },
    Label {
        node: Text,
        key: Text,
        value: Text,
        replaces: Option<Text>,
    },
    /// Moves a Deployment by a rolling restart.
    Restart(Move),
    /// Moves pods one by one through the Eviction API.
    Evict(Move),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Move {
    pub workload: ObjectRef,
    /// The built-in controller, which is the workload itself unless an operator owns it.
    pub target: ObjectRef,
    /// The pods that must leave the control plane.
    pub pods: Vec<Text>,
    /// How many pods are ready once it has moved.
    pub ready_after: usize,
    /// Whether it falls to 0 ready on the way, which only an accepted workload may.
    pub has_gap: bool,
    pub loses_empty_dirs: Vec<Text>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Fix {
    pub r#type: FixType,
    /// The built-in controller to patch.
    pub target: ObjectRef,
    pub description: String,
    /// A JSON patch. A toleration is appended; spread constraints are named by position.
    pub patch: serde_json::Value,
    /// The same patch as a kubectl command.
    pub command: String,
    /// Whether changing the template replaces running pods.
    pub restarts: bool,
    /// Who may revert the patch, and where it belongs instead.
    pub warning: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum FixType {
    /// Sets `nodeTaintsPolicy: Honor` on each hard spread constraint.
    HonorTaints,
    /// Adds a toleration of exactly the plan's taint.
    Tolerate,
}
