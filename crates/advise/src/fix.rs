//! A patch that lets a workload live with the taint.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::ObjectRef;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Fix {
    pub r#type: FixType,
    /// The built-in controller to patch, or the custom resource of an operator that makes its pods itself.
    pub target: ObjectRef,
    pub description: String,
    /// A JSON patch. A toleration is appended; spread constraints are named by position. For a custom resource,
    /// a merge patch.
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
    /// Where its owner keeps the setting; null where `export` has no file of its own for it.
    #[serde(default)]
    pub lasting: Option<Lasting>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Lasting {
    /// The name of the file that `export` writes.
    pub file: String,
    /// Such as "server.tolerations in the values of Helm release vault".
    pub place: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum FixType {
    /// Sets `nodeTaintsPolicy: Honor` on each hard spread constraint.
    HonorTaints,
    /// Adds a toleration of exactly the plan's taint.
    Tolerate,
}

impl FixType {
    /// The list of a pod's spec that it changes.
    pub fn field(self) -> &'static str {
        match self {
            Self::HonorTaints => "topologySpreadConstraints",
            Self::Tolerate => "tolerations",
        }
    }
}

/// A saved plan that says nothing of a fix's gap was agreed to with whatever its restart costs.
fn any_restart_was_agreed_to() -> bool {
    true
}
