//! What a run of `apply` did.

use advise::ObjectRef;
use advise::apply::Verification;
use advise::plan::Plan;
use cluster::Text;
use schemars::JsonSchema;
use serde::Serialize;

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    pub result: Ending,
    /// Why it was refused or stopped.
    pub reasons: Vec<String>,
    /// The plan that was carried out or refused.
    pub plan: Plan,
    /// In a server dry run, what the server would have accepted.
    pub done: Vec<Done>,
    /// Null unless the result is `applied` or `unchanged`.
    pub verification: Option<Verification>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Ending {
    Applied,
    /// There was nothing to do.
    Unchanged,
    DryRun,
    /// Before any change.
    Refused,
    /// By the operator.
    Declined,
    /// Part of the way through.
    Stopped,
}

impl Ending {
    pub fn is_no(self) -> bool {
        matches!(self, Self::Refused | Self::Declined | Self::Stopped)
    }
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Done {
    #[serde(flatten)]
    pub object: ObjectRef,
    #[serde(flatten)]
    pub action: Action,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(tag = "action", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Action {
    Tainted {
        taint: String,
    },
    Labelled {
        label: String,
    },
    Patched {
        fix: String,
    },
    /// Its pods were replaced, after a fix or by an earlier run.
    Settled {
        ready: usize,
        desired: usize,
        /// Why some pods were not replaced.
        #[serde(skip_serializing_if = "Option::is_none")]
        note: Option<&'static str>,
    },
    /// `to` is empty in a dry run.
    Moved {
        ready: usize,
        desired: usize,
        from: Vec<Text>,
        to: Vec<Text>,
    },
    /// The workload had changed by the time its turn came, or changed while it moved.
    Skipped {
        reason: String,
    },
    /// By `drain --apply`, as is the next.
    Cordoned,
    Evicted {
        pod: Text,
    },
    /// By `undo`.
    Reverted {
        change: String,
    },
}
