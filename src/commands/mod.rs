//! A file for each command: its flags, and the calls from source to answer.

pub mod plan;
pub mod quorum;
