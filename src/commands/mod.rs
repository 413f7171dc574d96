//! A file for each command: its flags, and the calls from source to answer.

pub mod apply;
pub mod check;
pub mod explain;
pub mod export;
pub mod outage;
pub mod plan;
pub mod quorum;
pub mod snapshot;
pub mod undo;
