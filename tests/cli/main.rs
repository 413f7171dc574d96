//! The binary, run as a user would, with no cluster.

#[path = "../support/mod.rs"]
pub mod support;

mod add_ons;
mod apply;
mod check;
mod connect;
mod controller;
mod drain;
mod explain;
mod export;
mod export_warnings;
mod glance;
mod input;
mod install;
mod layout;
mod manual;
mod outage;
mod plan;
mod policy_file;
mod properties;
mod quorum;
mod quorum_kops;
mod quorum_replace;
mod quorum_steps;
mod refusals;
mod regressions;
mod report;
mod requests;
mod room;
mod schemas;
mod situations;
mod snapshot;
mod traffic;
