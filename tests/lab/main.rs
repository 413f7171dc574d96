//! The binary against a real control plane on loopback.

#[path = "../support/mod.rs"]
pub mod support;

mod apply;
mod etcd_quorum;
mod export;
mod input;
