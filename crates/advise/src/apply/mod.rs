//! The decisions that `apply` makes beyond the plan itself.

mod no_execute;
mod saved;
mod verification;

pub use no_execute::{evicts, no_execute_refusal};
pub use saved::{Inputs, SavedPlan, Stamp, cluster_uid, new_steps};
pub use verification::{Later, PendingPod, Remaining, Verification, pending_counts};

use cluster::Taint;

use crate::plan::Plan;

impl Plan {
    /// `None` where there is no control-plane node.
    pub fn chosen_taint(&self) -> Option<Taint> {
        self.taint.as_ref()?.parse().ok()
    }
}
