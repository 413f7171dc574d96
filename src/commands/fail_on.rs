//! The stricter gate that `outage` and `drain` share.

use advise::Harm;
use clap::ValueEnum;

/// Each level includes those before it.
#[derive(Clone, Copy, ValueEnum)]
pub enum FailOn {
    /// What --exit-code fails on
    Down,
    /// Also a workload that may not get its pods back
    Unknown,
    /// Also a pod that is left Pending
    Pending,
    /// Also a workload that is left with fewer pods
    Reduced,
    /// Also a workload with no ready pod for a while
    Gap,
}

impl From<FailOn> for Harm {
    fn from(level: FailOn) -> Self {
        match level {
            FailOn::Down => Self::Down,
            FailOn::Unknown => Self::Unknown,
            FailOn::Pending => Self::Pending,
            FailOn::Reduced => Self::Reduced,
            FailOn::Gap => Self::Gap,
        }
    }
}
