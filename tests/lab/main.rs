//! The binary against a real control plane on loopback.

#[path = "../support/mod.rs"]
pub mod support;

mod add_ons;
mod admission;
mod apply;
mod connect;
mod controller;
mod differential;
mod drain;
mod etcd_quorum;
mod export;
mod input;
mod refusals;
mod room;
