//! The decisions that `apply` makes beyond the plan itself.

mod no_execute;
mod saved;
mod verification;

pub use no_execute::{evicts, no_execute_refusal};
pub use saved::{Inputs, SavedPlan, Stamp, cluster_uid, new_steps};
pub use verification::{Later, PendingPod, Remaining, Verification, pending_counts};

use cluster::{Cluster, Taint, Text};

use crate::ObjectRef;
use crate::plan::{Plan, Step};

impl Plan {
    /// `None` where there is no control-plane node.
    pub fn chosen_taint(&self) -> Option<Taint> {
        self.taint.as_ref()?.parse().ok()
    }
}

/// The emptyDir volumes of each workload that a fix restarts. A move's step names its own.
pub fn lost_by_fixes<'a>(cluster: &'a Cluster, plan: &'a Plan) -> impl Iterator<Item = (&'a ObjectRef, Vec<&'a Text>)> {
    plan.steps.iter().filter_map(|step| {
        let Step::Patch { workload, fix } = step else { return None };
        let id = cluster.workload_named(&workload.kind, &workload.namespace, &workload.name)?;
        let volumes = cluster[id].controller.as_ref()?.template().spec.empty_dirs();
        let names: Vec<_> = volumes.map(|volume| &volume.name).collect();
        (fix.restarts && !names.is_empty()).then_some((workload, names))
    })
}
