//! What the operator should do: plans, findings and native settings. Nothing here does I/O.
//!
//! Every answer starts from a [`Survey`] of one cluster.

pub mod apply;
mod causes;
pub mod check;
pub mod control_plane;
pub mod controller;
pub mod distribution;
pub mod drain;
pub mod explain;
pub mod export;
mod fix;
pub mod instructions;
pub mod journal;
mod lasting;
mod names;
mod operators;
pub mod outage;
pub mod plan;
pub mod policy;
pub mod policy_file;
pub mod quorum;
pub mod refusals;
pub mod roles;
mod survey;
pub mod traffic;
pub mod undo;
pub mod upgrade_agents;
mod versioned;
mod when;
pub mod words;

pub use names::{NameError, ObjectRef, WorkloadName};
pub use policy::Policy;
pub use survey::{ClusterSummary, Survey};
