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

/// Pods start and stop at their own pace, and the scheduler gets a turn in between.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Pace {
    /// As many at a time as the strategy allows.
    Together,
    StopsOneByOne,
    /// Each new pod is also ready before the next arrives, which then finds the room of an old one and preempts nothing.
    StartsAndStopsOneByOne,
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
    pub fn next_steps(&mut self, world: &World, new_pods_are_ready: bool, pace: Pace) -> Vec<RolloutStep> {
        match self {
            Self::Deployment(update) => update.next_steps(world, pace),
            Self::Batches(batches) if new_pods_are_ready => batches.next().unwrap_or_default(),
            Self::Batches(_) => Vec::new(),
        }
    }
}
