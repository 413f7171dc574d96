//! The binary, run as a user would, with no cluster.

#[path = "../support/mod.rs"]
pub mod support;

mod apply;
mod connect;
mod export;
mod input;
mod policy_file;
mod quorum;
mod quorum_kops;
mod snapshot;
