//! A file for each command: its flags, and the calls from source to answer.

pub mod apply;
pub mod capacity;
pub mod check;
pub mod completions;
pub mod controller;
pub mod drain;
pub mod explain;
pub mod export;
mod fail_on;
pub mod fit;
pub mod link;
pub mod man;
pub mod outage;
pub mod plan;
pub mod quorum;
pub mod report;
pub mod schema;
pub mod snapshot;
pub mod undo;
