//! The binary, run as a user would, with no cluster.

#[path = "../support/mod.rs"]
pub mod support;
