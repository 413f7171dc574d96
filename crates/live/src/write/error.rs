use std::time::Duration;

use advise::drain::DrainError;
use advise::journal::{JournalError, StaleFix};
use advise::plan::PlanError;

use crate::RequestError;

#[derive(Debug, thiserror::Error)]
pub enum WriteError {
    #[error(transparent)]
    Request(#[from] RequestError),
    #[error(transparent)]
    Journal(#[from] JournalError),
    #[error(transparent)]
    Plan(#[from] PlanError),
    #[error(transparent)]
    Drain(#[from] DrainError),
    #[error(transparent)]
    StaleFix(#[from] StaleFix),
    #[error("the server sent an object that cannot be read")]
    Malformed(#[from] serde_json::Error),
    #[error("{0} does not exist")]
    Missing(String),
    #[error("{0} keeps being changed by something else")]
    Contended(String),
    #[error("this user may not:\n{}", .0.iter().map(|need| format!("  {need}")).collect::<Vec<_>>().join("\n"))]
    Forbidden(Vec<String>),
    #[error("{0}")]
    NoControlPlane(String),
    #[error("timed out after {after:?} waiting for {what}")]
    TimedOut { what: String, after: Duration },
    #[error("{0} was lost: it could not be renewed in time, or was taken")]
    LeaseLost(String),
    #[error("there is no terminal to ask on: add --yes")]
    CannotAsk,
    #[error("interrupted")]
    Interrupted,
    /// The cluster says no, as a disruption budget may. That is an answer, where the others are failures.
    #[error("{0}")]
    Blocked(String),
}
