//! The decisions that `apply` makes beyond the plan itself.

mod no_execute;
mod saved;
mod verification;

pub use no_execute::{evicts, no_execute_refusal};
pub use saved::{Inputs, SavedPlan, Stamp, cluster_uid, new_steps};
pub use verification::{Later, PendingPod, Remaining, Verification, pending_counts};

use cluster::{Cluster, Taint, Text};

use crate::journal::Decided;
use crate::plan::{Plan, Step};
use crate::{ObjectRef, Survey};

impl Plan {
    /// `None` where there is no control-plane node.
    pub fn chosen_taint(&self) -> Option<Taint> {
        self.taint.as_ref()?.parse().ok()
    }
}

/// What the journal is to keep. The controller spreads the journal's taint with no plan of its own, so that is left out
/// while there is a control-plane node that neither has it nor is covered by this plan.
pub fn decided_by(survey: &Survey, plan: &Plan) -> Decided {
    let covers_all = |taint: &Taint| {
        let mut nodes = survey.control_plane.nodes.iter().map(|id| &survey.cluster[id]);
        nodes.all(|node| plan.nodes.contains(node.name()) || node.spec.taints.contains(taint))
    };
    let accepted = survey.policy.accepts.iter().map(|choice| choice.workload.clone()).collect();
    Decided { taint: plan.chosen_taint().filter(covers_all), accepted }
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

#[cfg(test)]
mod tests {
    use sketch::Sketch;

    use super::*;
    use crate::Policy;
    use crate::plan::{Request, plan};

    #[test]
    fn a_plan_for_one_node_decides_nothing_for_the_others() {
        let decides = |sketch: Sketch, only_nodes: &[&str]| {
            let (cluster, policy) =
                (sketch.cluster(), Policy { taint: "a:NoSchedule".parse().ok(), ..Policy::default() });
            let survey = Survey::new(&cluster, &policy);
            let request =
                Request { only_nodes: only_nodes.iter().map(|&name| name.into()).collect(), ..Request::default() };
            decided_by(&survey, &plan(&survey, &request).unwrap()).taint.is_some()
        };
        assert!(!decides(Sketch::with_nodes(2, 1), &["cp-1"]));
        assert!(decides(Sketch::with_nodes(2, 1).tainted("cp-2", &["a:NoSchedule"]), &["cp-1"]));
        assert!(decides(Sketch::with_nodes(2, 1), &[]));
    }
}
