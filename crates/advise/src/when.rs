//! When an effect first shows.

use schemars::JsonSchema;
use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum When {
    Now,
    NextRestart,
    NextRun,
    NextRollout,
}

impl std::fmt::Display for When {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::Now => "now",
            Self::NextRestart => "at the next restart",
            Self::NextRun => "at the next run",
            Self::NextRollout => "at the next rollout",
        })
    }
}
