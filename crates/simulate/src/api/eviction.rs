//! What a disruption budget allows, and what the Eviction API makes of that. Budgets restrain neither taints nor node loss.
//!
//! Follows upstream's `pkg/controller/disruption/disruption.go` and `pkg/registry/core/pod/storage/eviction.go`.

use cluster::{Amount, DisruptionBudget, Kind, Text};

/// The summed replicas of the controllers of a budget's pods.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Scale {
    Known(u32),
    /// An owner is a custom resource, which may have no `/scale`.
    Assumed(u32),
    /// An owner has no `/scale`.
    Missing,
}

/// A budget's status, as the disruption controller would write it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct BudgetStatus {
    pub expected: u32,
    pub healthy: u32,
    pub desired: u32,
    /// The controller cannot count the expected pods, and so allows nothing.
    pub is_sync_failed: bool,
    /// False where a custom resource is taken to have a `/scale`.
    pub is_certain: bool,
}

/// Why the Eviction API refuses a pod.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum EvictionRefusal {
    /// Admission comes before any budget.
    Webhook(super::admission::Refusal),
    /// An error that no retry cures, whatever the budgets allow.
    SeveralBudgets(Vec<Text>),
    Budget {
        name: Text,
        status: BudgetStatus,
    },
    /// The pod's operator keeps it, by a webhook or by this budget, which it would otherwise clear.
    Operator {
        budget: Option<Text>,
        hold: Hold,
    },
}

/// Why an operator does not let a pod go.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Hold {
    /// A database's only instance.
    NoReplica,
    /// No switchover starts until every replica is ready on another node, and one of those nodes is open.
    SwitchoverWaits,
    /// Whether a cordon starts a switchover depends on the operator's settings.
    SwitchoverUnknown,
    /// This pod, given as `namespace/name`, keeps a volume attached to the node.
    VolumeInUse(Text),
    /// The node has the last healthy replica of this volume.
    LastReplica(Text),
    NotMigratable,
    NoNodeToMigrateTo,
    /// Something other than the operator is meant to move it.
    LeftToAnother,
    /// The object that says what an eviction does is not in the input.
    NotRead(Kind),
}

impl Hold {
    pub fn is_certain(&self) -> bool {
        !matches!(self, Self::SwitchoverUnknown | Self::LeftToAnother | Self::NotRead(_))
    }
}

impl BudgetStatus {
    /// `selected` counts every pod that the budget selects, and `healthy` the ready ones.
    pub(crate) fn new(budget: &DisruptionBudget, selected: u32, healthy: u32, scale: impl FnOnce() -> Scale) -> Self {
        let status = |expected, desired| Self { expected, healthy, desired, is_sync_failed: false, is_certain: true };
        let by_scale = |desired: &dyn Fn(u32) -> u32| match scale() {
            Scale::Known(total) => status(total, desired(total)),
            Scale::Assumed(total) => Self { is_certain: false, ..status(total, desired(total)) },
            Scale::Missing => Self { is_sync_failed: true, ..status(0, 0) },
        };
        match (&budget.spec.max_unavailable, &budget.spec.min_available) {
            (Some(spare), _) => by_scale(&|total| total.saturating_sub(spare.of_rounding_up(total))),
            (None, Some(Amount::Count(count))) => status(selected, *count),
            (None, Some(share)) => by_scale(&|total| share.of_rounding_up(total)),
            (None, None) => status(0, 0),
        }
    }

    pub fn disruptions_allowed(&self) -> u32 {
        if self.expected == 0 { 0 } else { self.healthy.saturating_sub(self.desired) }
    }

    /// Whether a running pod that is under this budget alone may go.
    pub(crate) fn lets_go(&self, budget: &DisruptionBudget, is_ready: bool) -> bool {
        let spares_unready_pods = budget.spec.unhealthy_pod_eviction_policy == "AlwaysAllow"
            || (self.healthy >= self.desired && self.desired > 0);
        self.disruptions_allowed() > 0 || (!is_ready && spares_unready_pods)
    }
}
