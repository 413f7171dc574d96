//! What isolating the control plane would do, and the steps that do it.

mod answer;
mod step;

use cluster::Text;

pub use answer::*;
pub use step::*;

use crate::journal::JournalError;
use crate::{NameError, Survey, WorkloadName};

/// What to plan, beyond the policy.
#[derive(Clone, Debug, Default)]
pub struct Request {
    pub move_pods: bool,
    /// Changes only these nodes, which count as control plane whatever their labels. They must exist.
    pub only_nodes: Vec<Text>,
    /// Waives the need for a worker, and the breaks that a worker would cure.
    pub expect_workers: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum PlanError {
    #[error(transparent)]
    Name(#[from] NameError),
    #[error(transparent)]
    Journal(#[from] JournalError),
    #[error("{workload} has no confirmed fix: {why}")]
    NoFix { workload: WorkloadName, why: String },
    #[error("there is no node called {0}")]
    NoSuchNode(Text),
}

pub fn plan(_survey: &Survey, _request: &Request) -> Result<Plan, PlanError> {
    Ok(Plan::default())
}
