use serde::{Deserialize, Serialize};

use crate::{Condition, LabelSelector, Meta, Text};

/// A count, or a percentage such as `25%`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(untagged, expecting = "a count or a percentage")]
pub enum Amount {
    Count(u32),
    Percent(Text),
}

impl Amount {
    pub fn of_rounding_up(&self, total: u32) -> u32 {
        self.hundredths_of(total).div_ceil(100).try_into().unwrap_or(u32::MAX)
    }

    pub fn of_rounding_down(&self, total: u32) -> u32 {
        (self.hundredths_of(total) / 100).try_into().unwrap_or(u32::MAX)
    }

    fn hundredths_of(&self, total: u32) -> u64 {
        match self {
            Self::Count(count) => u64::from(*count) * 100,
            Self::Percent(text) => u64::from(text.trim_end_matches('%').parse().unwrap_or(0u32)) * u64::from(total),
        }
    }
}

api_structs! {
    pub struct DisruptionBudget {
        pub metadata: Meta,
        pub spec: BudgetSpec,
        /// What the disruption controller last worked out. `None` in a manifest or an older snapshot.
        pub status: Option<BudgetStatus>,
    }

    pub struct BudgetStatus {
        pub expected_pods: i32,
        pub current_healthy: i32,
        pub desired_healthy: i32,
        pub disruptions_allowed: i32,
        pub conditions: Box<[Condition]>,
    }

    pub struct BudgetSpec {
        pub selector: Option<LabelSelector>,
        pub min_available: Option<Amount>,
        pub max_unavailable: Option<Amount>,
        pub unhealthy_pod_eviction_policy: Text,
    }
}
