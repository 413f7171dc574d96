//! The record of what `apply` changed, kept in the cluster.

use cluster::{Cluster, Taint};

use crate::WorkloadName;

/// What earlier runs decided, which later plans keep to.
#[derive(Clone, Debug, Default)]
pub struct Decided {
    pub taint: Option<Taint>,
    pub accepted: Vec<WorkloadName>,
}

#[derive(Debug, thiserror::Error)]
#[error("the journal in ConfigMap kube-system/quarterdeck cannot be read: {0}")]
pub struct JournalError(String);

pub fn decided(_cluster: &Cluster) -> Result<Decided, JournalError> {
    Ok(Decided::default())
}
