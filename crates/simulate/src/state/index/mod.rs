//! Indexes that spare the scheduler a look at every pod and node.

pub(crate) mod domains;
pub(crate) mod free_resources;
pub(crate) mod label_index;
pub(crate) mod pod_groups;
