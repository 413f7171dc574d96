//! A plan saved to a file, and whether it still holds.

use cluster::{Cluster, ConfigMap, LabelSelector, Labels, Taint, Text};
use serde::{Deserialize, Serialize};

use crate::distribution::Distribution;
use crate::journal::{Alteration, Journal};
use crate::plan::{Blocker, Plan, Request, Step};
use crate::policy::Choice;
use crate::versioned::{self, FormatError};
use crate::words::some_of;
use crate::{ObjectRef, Policy, Survey, WorkloadName};

const FORMAT_VERSION: u64 = 1;

/// What a saved plan has beside the fields of `plan -o json`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Stamp {
    format_version: u64,
    /// Null where the plan was made from a dump that lacks the namespace.
    cluster_uid: Option<Text>,
    pub inputs: Inputs,
}

/// All that is needed to make the same plan again.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Inputs {
    /// The one that the plan chose, so that a default cannot shift.
    taint: Option<Taint>,
    control_plane_selector: Option<LabelSelector>,
    distribution: Option<Distribution>,
    labels: Labels,
    fixes: Vec<WorkloadName>,
    accepts: Vec<WorkloadName>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    skips: Vec<WorkloadName>,
    /// The group and kind of each, and whether its pods belong to their nodes.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    operators: Vec<(Text, Text, bool)>,
    r#move: bool,
    expect_workers: bool,
}

/// The fields of a saved plan that `apply` reads.
#[derive(Clone, Debug, Deserialize)]
pub struct SavedPlan {
    #[serde(flatten)]
    pub stamp: Stamp,
    nodes: Vec<Text>,
    blockers: Vec<Blocker>,
    steps: Vec<Step>,
}

/// Kubernetes has no cluster ID, but kube-system cannot be deleted, so its UID serves.
pub fn cluster_uid(cluster: &Cluster) -> Option<Text> {
    let namespace = cluster.namespaces.named(ConfigMap::JOURNAL_NAMESPACE)?;
    Some(namespace.metadata.uid.clone()).filter(|uid| !uid.is_empty())
}

impl Stamp {
    pub fn new(survey: &Survey, request: &Request, plan: &Plan) -> Self {
        let policy = survey.policy;
        let names = |choices: &[Choice]| choices.iter().map(|choice| choice.workload.clone()).collect();
        let inputs = Inputs {
            taint: plan.chosen_taint().or(policy.taint.clone()),
            control_plane_selector: policy.control_plane_selector.clone(),
            distribution: policy.distribution,
            labels: policy.labels.clone(),
            fixes: names(&survey.fixes_made_by(plan)),
            accepts: names(&survey.choices.accepts),
            skips: names(&survey.choices.skips),
            operators: policy.operators.iter().map(|it| (it.group.clone(), it.kind.clone(), it.is_per_node)).collect(),
            r#move: request.move_pods,
            expect_workers: request.expect_workers,
        };
        Self { format_version: FORMAT_VERSION, cluster_uid: cluster_uid(survey.cluster), inputs }
    }
}

impl Inputs {
    pub fn to_plan_again(&self) -> (Policy, Request) {
        // With a reason, as in a policy file, a name may outlive its workload.
        let choice = |name: &WorkloadName| Choice { reason: Some("in the saved plan".into()), ..name.clone().into() };
        let choices = |names: &[WorkloadName]| names.iter().map(choice).collect();
        let operator = |(group, kind, is_per_node)| simulate::DeclaredOperator { group, kind, is_per_node };
        let policy = Policy {
            operators: self.operators.iter().cloned().map(operator).collect(),
            taint: self.taint.clone(),
            control_plane_selector: self.control_plane_selector.clone(),
            distribution: self.distribution,
            labels: self.labels.clone(),
            fixes: choices(&self.fixes),
            accepts: choices(&self.accepts),
            skips: choices(&self.skips),
            ..Policy::default()
        };
        (policy, Request { move_pods: self.r#move, expect_workers: self.expect_workers, ..Request::default() })
    }
}

impl SavedPlan {
    pub fn parse(text: &str) -> Result<Self, FormatError> {
        versioned::parse(text, FORMAT_VERSION)
    }

    /// Leaves out the move of a workload. That only takes a step away, so the plan still holds.
    pub fn skip(&mut self, name: &WorkloadName, within: Option<&str>) {
        let is_named = |it: &ObjectRef| name.covers(it, within);
        self.steps.retain(|step| !step.as_move().is_some_and(|it| is_named(&it.workload) || is_named(&it.target)));
    }

    /// Says so if the plan is known to be for another cluster.
    pub fn other_cluster(&self, cluster: &Cluster) -> Option<String> {
        let (then, now) = (self.stamp.cluster_uid.as_ref()?, cluster_uid(cluster)?);
        (*then != now)
            .then(|| format!("the plan is for another cluster: kube-system had UID {then}, and has {now} here"))
    }

    /// What matters of the differences from a fresh plan. Pods may have new names, and steps that the journal
    /// accounts for may be gone.
    pub fn differences(&self, fresh: &Plan, journal: &Journal) -> Vec<String> {
        let mut found = Vec::new();
        if self.nodes != fresh.nodes {
            found.push(format!("the control plane was {}, and is now {}", some_of(&self.nodes), some_of(&fresh.nodes)));
        }
        found.extend(unmatched(&fresh.blockers, &self.blockers).map(|new| format!("a new blocker: {}", new.message)));
        found.extend(
            unmatched(&self.blockers, &fresh.blockers).map(|old| format!("a blocker is gone: {}", old.message)),
        );
        found.extend(new_steps(&self.steps, &fresh.steps));

        let is_begun = self.steps.iter().any(|step| is_recorded(step, journal));
        // Once the taint is there, pods may leave by themselves.
        let has_left = |step: &Step| {
            is_begun && step.as_move().is_some_and(|it| fresh.left.iter().all(|left| left.workload != it.workload))
        };
        let gone = self.steps.iter().filter(|old| !fresh.steps.iter().any(|new| title(new) == title(old)));
        let unexplained = gone.filter(|step| !is_recorded(step, journal) && !has_left(step));
        found.extend(unexplained.map(|step| format!("a step is gone: {}", title(step))));
        found
    }
}

/// The steps of `fresh` that someone who agreed to `agreed` has not agreed to.
pub fn new_steps(agreed: &[Step], fresh: &[Step]) -> Vec<String> {
    let differs = |new: &Step| match agreed.iter().find(|old| title(old) == title(new)) {
        None => Some(format!("a new step: {}", title(new))),
        Some(old) => new.cost_beyond(old).map(|cost| format!("{} now {cost}", title(new))),
    };
    fresh.iter().filter_map(differs).collect()
}

/// What a step does, without what changes by itself, such as the names of pods.
fn title(step: &Step) -> String {
    match step {
        Step::Patch { fix, .. } => format!("patch {} ({:?})", fix.target, fix.r#type),
        Step::Commit { fix, .. } => format!("commit a change of {} ({:?})", fix.target, fix.r#type),
        Step::Taint { node, taint, .. } => format!("taint {node} with {taint}"),
        Step::Label { node, key, value, .. } => format!("label {node} with {key}={value}"),
        Step::Restart(moving) => format!("restart {}", moving.target),
        Step::Evict(moving) => format!("evict the pods of {}", moving.target),
    }
}

fn unmatched<'a>(these: &'a [Blocker], those: &'a [Blocker]) -> impl Iterator<Item = &'a Blocker> {
    these.iter().filter(|this| !those.iter().any(|that| (this.code, &this.object) == (that.code, &that.object)))
}

fn is_recorded(step: &Step, journal: &Journal) -> bool {
    if let Step::Restart(moving) | Step::Evict(moving) = step {
        return journal.moved.contains(&moving.workload);
    }
    journal.changes.iter().any(|change| match (step, &change.alteration) {
        (Step::Patch { fix, .. }, _) => change.object == fix.target,
        (Step::Taint { node, taint, .. }, Alteration::Taint { taint: set, .. }) => {
            change.object.name == *node && set.to_string() == *taint
        }
        (Step::Label { node, key, value, .. }, Alteration::Label { key: set_key, value: set_value, .. }) => {
            change.object.name == *node && (key, value) == (set_key, set_value)
        }
        _ => false,
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use sketch::Sketch;

    use super::*;
    use crate::plan::{BlockerCode, Left, Move};

    const VERSION_1: &str = include_str!("../../samples/plan-v1.json");

    fn saved() -> SavedPlan {
        SavedPlan::parse(VERSION_1).unwrap()
    }

    fn differences(journal: &Journal, change: impl FnOnce(&mut Plan)) -> Vec<String> {
        let saved = saved();
        let mut fresh = Plan { nodes: saved.nodes.clone(), steps: saved.steps.clone(), ..Plan::default() };
        change(&mut fresh);
        saved.differences(&fresh, journal)
    }

    fn last_move(plan: &mut Plan) -> &mut Move {
        let Some(Step::Restart(moving)) = plan.steps.last_mut() else { panic!("the sample ends with a restart") };
        moving
    }

    #[test]
    fn a_version_1_plan_opens_and_a_newer_one_is_refused() {
        let (policy, request) = saved().stamp.inputs.to_plan_again();
        assert_eq!(policy.taint.unwrap().to_string(), "dedicated=cp:NoSchedule");
        assert_eq!(policy.fixes[0].workload.to_string(), "data/postgres");
        assert!(policy.labels.is("tier", "control") && request.move_pods);
        let newer = SavedPlan::parse(&VERSION_1.replace(r#""formatVersion": 1"#, r#""formatVersion": 2"#));
        assert!(matches!(newer, Err(FormatError::Newer { found: 2, .. })));
    }

    #[test]
    fn another_cluster_is_told_by_its_kube_system() {
        let with_uid = |uid| {
            let namespace =
                json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "kube-system", "uid": uid}});
            saved().other_cluster(&Sketch::with_nodes(1, 1).with(namespace).cluster())
        };
        assert_eq!(with_uid("kube-system-uid"), None);
        assert!(with_uid("other").is_some());
    }

    #[test]
    fn new_pod_names_do_not_matter_but_new_costs_nodes_and_blockers_do() {
        let only = |change: fn(&mut Plan)| differences(&Journal::default(), change).join("; ");
        assert_eq!(only(|plan| last_move(plan).pods = vec!["renamed".into()]), "");
        assert_eq!(
            only(|plan| last_move(plan).has_gap = true),
            "restart Deployment library/loans now falls to 0 ready"
        );
        assert!(only(|plan| last_move(plan).loses_empty_dirs = vec!["tmp".into()]).ends_with("loses emptyDir tmp"));
        assert!(only(|plan| last_move(plan).target.name = "other".into()).starts_with("a new step: restart"));
        assert_eq!(only(|plan| plan.nodes.push("cp-2".into())), "the control plane was cp-1, and is now cp-1, cp-2");
        let block = |plan: &mut Plan| {
            plan.blockers.push(Blocker { code: BlockerCode::NoWorker, object: None, message: "no worker".into() });
        };
        assert_eq!(only(block), "a new blocker: no worker");
    }

    #[test]
    fn steps_may_be_gone_only_where_the_journal_explains_it() {
        let mut journal: Journal = serde_json::from_str(include_str!("../../samples/journal-v1.json")).unwrap();
        assert_eq!(differences(&Journal::default(), |plan| plan.steps.clear()).len(), 4);
        assert_eq!(differences(&journal, |plan| plan.steps.clear()), [""; 0]);
        journal.moved.clear();
        let now_left = |plan: &mut Plan| {
            let workload = last_move(plan).workload.clone();
            plan.left.push(Left { workload, reason: "paused".into() });
            plan.steps.clear();
        };
        assert_eq!(differences(&journal, now_left), ["a step is gone: restart Deployment library/loans"]);
    }
}
