//! The pods that a controller wants, and that have no node.

use std::sync::Arc;

use cluster::PodId;

use super::PodToSchedule;

#[derive(Clone, Debug, Default)]
pub(crate) struct WaitingPods {
    /// Their controller has yet to create them, or admission refuses them.
    pub wanted: Vec<Waiting>,
    /// The scheduler's active queue.
    pub active: Vec<Waiting>,
    /// The scheduler found no node, and tries again only after a change that could help.
    pub unschedulable: Vec<Waiting>,
}

#[derive(Clone, Debug)]
pub(crate) struct Waiting {
    pub template: Arc<PodToSchedule>,
    /// The cluster's pod whose place it takes, directly or after other replacements.
    pub replaces: Option<PodId>,
    /// A pod that was not ready is not expected to be cured by moving.
    pub turns_ready: bool,
    /// An OrderedReady StatefulSet creates it only once every lower ordinal is ready.
    pub waits_for_lower_ordinals: bool,
    /// Whether the webhooks have let it through already.
    pub has_passed_webhooks: bool,
    /// Whether the rollout in progress made it.
    pub is_of_the_rollout: bool,
    /// It has no node in the cluster of today either.
    pub is_unschedulable_today: bool,
    /// At its last attempt no open node had room, so only freed room or a changed node can help it.
    pub lacks_room: bool,
    /// A pod of a dead node that it is about to replace, unless a script gets to that pod first.
    pub takes_over_from: Option<PodId>,
    /// Made from names, so that what chance does to this pod does not depend on which others there are.
    pub key: u64,
}

impl Waiting {
    pub fn new(template: Arc<PodToSchedule>, replaces: Option<PodId>) -> Self {
        Self {
            template,
            replaces,
            turns_ready: true,
            waits_for_lower_ordinals: false,
            has_passed_webhooks: false,
            is_of_the_rollout: false,
            is_unschedulable_today: false,
            lacks_room: false,
            takes_over_from: None,
            key: 0,
        }
    }
}

impl WaitingPods {
    pub fn iter(&self) -> impl Iterator<Item = &Waiting> {
        self.wanted.iter().chain(self.pending())
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut Waiting> {
        self.wanted.iter_mut().chain(&mut self.active).chain(&mut self.unschedulable)
    }

    /// Those that exist.
    pub fn pending(&self) -> impl Iterator<Item = &Waiting> {
        self.active.iter().chain(&self.unschedulable)
    }
}
