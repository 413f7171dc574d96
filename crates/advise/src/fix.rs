//! A patch that lets a workload live with the taint.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::ObjectRef;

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
    /// Whether that leaves no pod ready for a while.
    #[serde(default = "any_restart_was_agreed_to")]
    pub has_gap: bool,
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

/// A saved plan that says nothing of a fix's gap was agreed to with whatever its restart costs.
fn any_restart_was_agreed_to() -> bool {
    true
}
