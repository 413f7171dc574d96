//! What the operator should do: plans, findings and native settings. Nothing here does I/O.
//!
//! Every answer starts from a [`Survey`] of one cluster.

pub mod apply;
mod autoscalers;
pub mod capacity;
mod causes;
pub mod change;
pub mod check;
pub mod control_plane;
pub mod controller;
pub mod distribution;
pub mod drain;
mod eviction;
pub mod explain;
pub mod export;
pub mod fit;
mod fix;
mod harm;
pub mod instructions;
pub mod journal;
mod lasting;
mod names;
mod operators;
pub mod outage;
pub mod plan;
pub mod policy;
pub mod policy_file;
mod policy_text;
pub mod quorum;
pub mod refusals;
pub mod roles;
mod severity;
mod spare_worker;
mod survey;
pub mod traffic;
pub mod undo;
pub mod upgrade_agents;
mod usage;
mod versioned;
mod warning;
mod when;
pub mod words;
pub mod workers;

pub use harm::Harm;
pub use names::{NameError, ObjectRef, WorkloadName, is_a_kind, node_name};
pub use policy::Policy;
pub use survey::{ClusterSummary, Survey};
pub use warning::{Warning, WarningCode};
