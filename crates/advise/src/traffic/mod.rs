//! Which addresses and ports stop answering.

use cluster::Text;
use schemars::JsonSchema;
use serde::Serialize;

use crate::ObjectRef;

/// A Service, or a workload on host ports, that loses entry points.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Loss {
    #[serde(flatten)]
    pub object: ObjectRef,
    pub ports: Vec<i32>,
    pub lost_addresses: Vec<Text>,
    pub remaining_addresses: usize,
    pub reason: String,
    /// The workloads whose pods take those addresses with them.
    pub caused_by: Vec<ObjectRef>,
}
