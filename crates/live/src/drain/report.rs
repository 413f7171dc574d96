//! What a run of `drain --apply` did.

use advise::drain::MovePlan;
use cluster::Text;
use schemars::JsonSchema;
use serde::Serialize;

use crate::apply::{Done, Ending};

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    pub result: Ending,
    /// Why it was refused or stopped.
    pub reasons: Vec<String>,
    /// The plan that was carried out or refused.
    pub plan: MovePlan,
    #[serde(flatten)]
    pub reached: Reached,
    /// The pods that were on the nodes at the last look, other than static pods and those of DaemonSets.
    pub remaining_pods: Vec<String>,
}

/// How far a run has come, however it ends.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct Reached {
    /// Those of the nodes that are cordoned now, by this run or before it.
    pub cordoned: Vec<Text>,
    /// In a server dry run, what the server would have accepted.
    pub done: Vec<Done>,
}
