//! The decisions that `apply` makes beyond the plan itself.

mod no_execute;
mod progress;
mod saved;
mod status;
mod verification;

pub use no_execute::{evicts, no_execute_refusal};
pub use progress::{MoveResult, Standing};
pub use saved::{Inputs, SavedPlan, Stamp, cluster_uid, new_steps};
pub use status::{WorkloadStatus, decode_pod};
pub use verification::{Later, PendingPod, Remaining, Verification, pending_counts};

use cluster::{Cluster, Kind, Taint, Text};
use itertools::Itertools;

use crate::journal::{Cause, Decided, Journal, Rollout};
use crate::plan::{Fix, Plan, Step};
use crate::policy::Choice;
use crate::{ObjectRef, Policy, Survey, WorkloadName};

impl Plan {
    /// `None` where there is no control-plane node.
    pub fn chosen_taint(&self) -> Option<Taint> {
        self.taint.as_ref()?.parse().ok()
    }
}

impl Survey<'_> {
    /// The fixes to ask for when planning again. Of those that a pattern stood for, only some have a fix.
    fn fixes_made_by(&self, plan: &Plan) -> Vec<Choice> {
        let is_made = |name: &WorkloadName| plan.workloads.iter().any(|it| it.fixed && name.covers(&it.workload, None));
        self.choices.fixes.iter().filter(|it| !it.is_from_a_pattern || is_made(&it.workload)).cloned().collect()
    }

    /// The policy that makes this plan again, with its taint and its workloads spelled out.
    pub fn policy_of(&self, plan: &Plan) -> Policy {
        let once = |choices: Vec<Choice>| choices.into_iter().unique_by(|it| it.workload.clone()).collect();
        // A file's patterns are its author's, and stay.
        let merged = |own: &[Choice], exact: &[Choice]| {
            let of_the_file = own.iter().filter(|it| it.reason.is_some());
            once(of_the_file.chain(exact.iter().filter(|it| it.reason.is_none())).cloned().collect())
        };
        Policy {
            taint: plan.chosen_taint().or(self.policy.taint.clone()),
            fixes: merged(&self.policy.fixes, &self.fixes_made_by(plan)),
            accepts: merged(&self.policy.accepts, &self.choices.accepts),
            skips: merged(&self.policy.skips, &self.choices.skips),
            ..self.policy.clone()
        }
    }
}

/// What the journal is to keep. The controller spreads the journal's taint with no plan of its own, so that is left out
/// while there is a control-plane node that neither has it nor is covered by this plan.
pub fn decided_by(survey: &Survey, plan: &Plan) -> Decided {
    let covers_all = |taint: &Taint| {
        let mut nodes = survey.control_plane.nodes.iter().map(|id| &survey.cluster[id]);
        nodes.all(|node| plan.nodes.contains(node.name()) || node.spec.taints.contains(taint))
    };
    let accepted = survey.choices.accepted();
    Decided { taint: plan.chosen_taint().filter(covers_all), accepted }
}

/// Why a plan may not be carried out.
pub fn refusals(cluster: &Cluster, journal: &Journal, plan: &Plan, saved: Option<&SavedPlan>) -> Vec<String> {
    let differences = saved.iter().flat_map(|saved| saved.differences(plan, journal));
    let mut refusals: Vec<_> = differences.map(|what| format!("changed since the plan was saved: {what}")).collect();
    if refusals.is_empty() {
        refusals.extend(plan.blockers.iter().map(|blocker| blocker.message.clone()));
        refusals.extend(plan.steps.iter().filter_map(|step| match step {
            Step::Commit { workload, fix } => {
                Some(format!("apply changes no custom resource: {}", fix.to_commit(workload)))
            }
            _ => None,
        }));
        refusals.extend(plan.chosen_taint().and_then(|taint| no_execute_refusal(cluster, &taint, &plan.steps)));
    }
    refusals
}

/// What to wait for after a fix. `ready` is 0 where it is not waited for: no pod is replaced, or none could turn ready.
pub fn rollout_of_fix(cluster: &Cluster, policy: &Policy, plan: &Plan, workload: &ObjectRef, fix: &Fix) -> Rollout {
    let kind = Kind::of("", &fix.target.kind);
    let is_named =
        |name: &WorkloadName| [workload, &fix.target].iter().any(|it| name.matches(&it.kind, &it.namespace, &it.name));
    let is_awaited = matches!(kind, Some(Kind::Deployment | Kind::StatefulSet | Kind::DaemonSet))
        && !plan.waiting_for_workers.contains(workload)
        && !policy.choices_in(cluster).skips.iter().any(|choice| is_named(&choice.workload));
    let mut ready = 0;
    if is_awaited && let Some(outlook) = plan.workloads.iter().find(|outlook| outlook.workload == *workload) {
        ready = outlook.ready_after_plan;
        // The plan's count leaves out a StatefulSet's Pending pods, which `apply` replaces itself.
        if kind == Some(Kind::StatefulSet) {
            ready += pending_counts(cluster).get(workload).copied().unwrap_or(0);
        }
    }
    Rollout { cause: Cause::Fix, workload: workload.clone(), target: fix.target.clone(), ready }
}

/// The policy to plan by once the steps are done. The fixes are made, and any workload may have been deleted meanwhile.
pub fn policy_afterwards(policy: &Policy) -> Policy {
    let lenient = |choices: &[Choice]| {
        choices.iter().map(|choice| Choice { reason: Some("given for this run".into()), ..choice.clone() }).collect()
    };
    Policy { fixes: Vec::new(), accepts: lenient(&policy.accepts), skips: lenient(&policy.skips), ..policy.clone() }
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
