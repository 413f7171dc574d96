//! A rollout in progress, as the steps that its controller takes.

use std::sync::Arc;

use cluster::PodId;

use super::deployment;
use crate::cause::Cause;
use crate::state::{PodRef, PodToSchedule, World};

pub(crate) enum RolloutStep {
    /// With the cluster's pod whose place it takes, where there is one in particular.
    Create(Arc<PodToSchedule>, Option<PodId>),
    Delete(PodRef),
    /// The controller waits for ever to create this pod.
    Stall(Arc<PodToSchedule>, Cause),
}

pub(crate) enum Rollout {
    Deployment(deployment::Update),
    /// Each batch starts once the pods of the one before are ready.
    Batches(std::vec::IntoIter<Vec<RolloutStep>>),
}

impl Rollout {
    pub(super) fn in_batches(batches: Vec<Vec<RolloutStep>>) -> Self {
        Self::Batches(batches.into_iter())
    }

    /// What the controller does before it next waits for the scheduler. Empty once it has finished or stalled.
    pub fn next_steps(&mut self, world: &World, new_pods_are_ready: bool, is_gradual: bool) -> Vec<RolloutStep> {
        match self {
            Self::Deployment(update) => update.next_steps(world, is_gradual),
            Self::Batches(batches) if new_pods_are_ready => batches.next().unwrap_or_default(),
            Self::Batches(_) => Vec::new(),
        }
    }
}
