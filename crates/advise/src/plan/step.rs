//! The changes that a plan asks for.

use cluster::Text;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::ObjectRef;
pub use crate::fix::{Fix, FixType};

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
