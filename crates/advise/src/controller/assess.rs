//! Looks at the whole cluster: whether what has not been decided yet is safe, and the figures for the metrics.

use std::collections::BTreeMap;

use cluster::{Cluster, Labels, Node, Taint, Text};

use super::repair::records_label;
use super::{Hold, Reason, trust};
use crate::apply::no_execute_refusal;
use crate::check::{self, Severity};
use crate::journal::{Decided, Journal};
use crate::plan::{self, BlockerCode, Plan, PlanError, Request};
use crate::quorum::Datastore;
use crate::words::some_of;
use crate::{ObjectRef, Policy, Survey};

const APPLICATIONS: &str = "applications-on-control-plane";

#[derive(Debug)]
pub struct Assessment {
    pub approval: Option<Approval>,
    pub hold: Option<Hold>,
    pub figures: Figures,
}

/// What a safe plan allows.
#[derive(Clone, Debug)]
pub struct Approval {
    /// The journal's taint when the plan was made. If another writer has changed it since, the approval is void.
    pub follows: Option<Taint>,
    pub decided: Decided,
    pub labels: Labels,
    /// The nodes that it changes.
    pub nodes: Vec<Text>,
}

#[derive(Debug, Default)]
pub struct Figures {
    pub control_plane_nodes: usize,
    /// Those that carry the taint.
    pub isolated_nodes: usize,
    /// Workloads, without those that the policy ignores.
    pub applications: usize,
    /// The size of the weakest group of voters, and how many more of them may fail: -1 once the quorum is lost.
    pub quorum: Option<(usize, i64)>,
    pub findings: BTreeMap<(&'static str, Severity), usize>,
}

#[derive(Default)]
struct Verdict {
    taint: Option<Taint>,
    approval: Option<Approval>,
    hold: Option<Hold>,
}

pub fn assess(cluster: &Cluster, policy: &Policy) -> Assessment {
    // The controller patches no workload, so the plan may not count on a fix.
    let unfixed = Policy { fixes: Vec::new(), ..policy.clone() };
    let survey = Survey::new(cluster, &unfixed);
    let journal = Journal::of(cluster);
    let journalled = journal.as_ref().ok().and_then(|journal| journal.decided.taint.clone());
    let verdict = journal.map_err(PlanError::from).and_then(|journal| judge(&survey, policy, &journal));
    let Verdict { taint, approval, hold } =
        verdict.unwrap_or_else(|error| Verdict { hold: Some(Hold::cannot_plan(error)), ..Verdict::default() });
    let taints: Vec<_> = [taint, journalled, policy.taint.clone()].into_iter().flatten().collect();
    Assessment { approval, hold, figures: figures(&survey, &taints) }
}

fn control_plane<'a>(survey: &'a Survey) -> impl Iterator<Item = &'a Node> {
    survey.control_plane.nodes.iter().map(|id| &survey.cluster[id])
}

fn judge(survey: &Survey, policy: &Policy, journal: &Journal) -> Result<Verdict, PlanError> {
    let lacks_a_new_label = |node: &Node| {
        trust::missing(node, policy)
            .any(|(key, value)| trust::may_have(node, key, policy) && !records_label(journal, key, value))
    };
    let follows = journal.decided.taint.clone();
    let is_taint_decided = follows.is_some() && (policy.taint.is_none() || policy.taint == follows);
    if is_taint_decided && !control_plane(survey).any(lacks_a_new_label) {
        return Ok(Verdict::default());
    }
    let plan = plan::plan(survey, &Request::default())?;
    let Some(taint) = plan.chosen_taint() else {
        let hold = Hold { reason: Reason::NoControlPlane, nodes: Vec::new(), message: blockers(&plan) };
        return Ok(Verdict { hold: Some(hold), ..Verdict::default() });
    };
    let to_change = control_plane(survey).filter(|node| !node.spec.taints.contains(&taint) || lacks_a_new_label(node));
    let nodes: Vec<_> = to_change.map(|node| node.name().clone()).collect();
    let objection = match objection(survey, policy, &plan, &taint) {
        None => objection_without_withheld_labels(survey, policy, &taint)?,
        found => found,
    };
    let mut verdict = Verdict { taint: Some(taint.clone()), ..Verdict::default() };
    match objection {
        Some(_) if nodes.is_empty() => {}
        Some((reason, why)) => {
            let what = if is_taint_decided { "the policy's labels".to_owned() } else { taint.to_string() };
            let message = format!("waiting to set {what} on {}: {why}", some_of(&nodes));
            verdict.hold = Some(Hold { reason, nodes, message });
        }
        None => {
            let accepted = survey.choices.accepted();
            let decided = Decided { taint: Some(taint), accepted };
            verdict.approval = Some(Approval { follows, decided, labels: policy.labels.clone(), nodes });
        }
    }
    Ok(verdict)
}

fn objection(survey: &Survey, policy: &Policy, plan: &Plan, taint: &Taint) -> Option<(Reason, String)> {
    let cluster = survey.cluster;
    if let Some(blocker) = plan.blockers.iter().find(|blocker| blocker.code == BlockerCode::NoWorker) {
        return Some((Reason::NoWorker, blocker.message.clone()));
    }
    let is_on_offer = |it: &ObjectRef| plan.workloads.iter().any(|each| each.fix.is_some() && each.workload == *it);
    let named = policy.choices_in(cluster).fixes.into_iter().filter_map(|choice| choice.workload.find(cluster).ok());
    let unmade: Vec<_> = named.map(|id| ObjectRef::from(&cluster[id])).filter(is_on_offer).collect();
    if !unmade.is_empty() {
        let why = format!(
            "the policy's fix for {} is not in place, and the controller patches no workload: run `quarterdeck apply` \
             with this policy",
            some_of(unmade.iter().map(ObjectRef::path))
        );
        return Some((Reason::FixNotInPlace, why));
    }
    if !plan.safe {
        return Some((Reason::UnsafePlan, blockers(plan)));
    }
    no_execute_refusal(cluster, taint, &plan.steps).map(|why| (Reason::WouldEvict, why))
}

/// The plan takes every label as set. Where one is withheld, it must be safe without that one too.
fn objection_without_withheld_labels(
    survey: &Survey,
    policy: &Policy,
    taint: &Taint,
) -> Result<Option<(Reason, String)>, PlanError> {
    let goes_without = |node| trust::missing(node, policy).any(|(key, _)| !trust::may_have(node, key, policy));
    if !control_plane(survey).any(goes_without) {
        return Ok(None);
    }
    let harmless = policy.labels.iter().filter(|(key, _)| !trust::is_privileged(key));
    let labels = harmless.fold(Labels::default(), |labels, (key, value)| labels.with(key, value));
    let reduced = Policy { taint: Some(taint.clone()), labels, ..survey.policy.clone() };
    let survey = Survey::new(survey.cluster, &reduced);
    Ok(objection(&survey, policy, &plan::plan(&survey, &Request::default())?, taint))
}

fn blockers(plan: &Plan) -> String {
    let (first, more) = plan.blockers.split_first().map_or(("", 0), |(first, rest)| (&first.message, rest.len()));
    if more == 0 { first.to_owned() } else { format!("{first} (`quarterdeck plan` shows {more} more)") }
}

fn figures(survey: &Survey, taints: &[Taint]) -> Figures {
    let is_isolated = |node: &&Node| taints.iter().any(|taint| node.spec.taints.contains(taint));
    let groups = Datastore::detect(survey).groups;
    let margins = groups.iter().map(|group| (group.voters, group.spare().map_or(-1, |spare| spare as i64)));
    let mut figures = Figures {
        control_plane_nodes: survey.control_plane.nodes.len(),
        isolated_nodes: control_plane(survey).filter(is_isolated).count(),
        quorum: margins.min_by_key(|&(_, margin)| margin),
        ..Figures::default()
    };
    // Only a damaged journal makes the check fail, and the hold tells of that.
    for finding in check::check(survey).map(|report| report.findings).unwrap_or_default() {
        *figures.findings.entry((finding.code, finding.severity)).or_default() += 1;
        figures.applications += if finding.code == APPLICATIONS { finding.objects.len() } else { 0 };
    }
    figures
}

#[cfg(test)]
mod tests {
    use cluster::keys;
    use sketch::{Sketch, WorkloadSketch, daemon_set, deployment, node};

    use super::*;
    use crate::controller::testing::{TAINT, journal, journal_with, policy};

    fn with_workers(workers: usize) -> Sketch {
        Sketch::with_nodes(3, workers).with(deployment("shop/web").on(&["cp-1", "cp-2"]))
    }

    fn pinned() -> WorkloadSketch {
        deployment("shop/db").on(&["cp-1"]).selects(keys::HOSTNAME, "cp-1")
    }

    #[track_caller]
    fn held(sketch: &Sketch, yaml: &str, reason: Reason, words: &str) {
        let Assessment { approval, hold, .. } = assess(&sketch.cluster(), &policy(yaml));
        let hold = hold.expect("it should wait");
        assert!(approval.is_none() && hold.reason == reason && hold.message.contains(words), "{hold:?}");
    }

    #[track_caller]
    fn approved(sketch: &Sketch, yaml: &str) -> Approval {
        let Assessment { approval, hold, .. } = assess(&sketch.cluster(), &policy(yaml));
        approval.unwrap_or_else(|| panic!("{hold:?}"))
    }

    #[test]
    fn the_first_isolation_waits_for_a_safe_plan() {
        held(&Sketch::default().with(node("a")), "", Reason::NoControlPlane, "control");
        held(&with_workers(0), "", Reason::NoWorker, "until a worker joins");
        held(&with_workers(1).with(pinned()), "", Reason::UnsafePlan, "shop/db breaks");
        held(&with_workers(1), "taint: a:NoExecute", Reason::WouldEvict, "2 running pods");
        let approval = approved(&with_workers(1), "");
        assert_eq!((approval.decided.taint, approval.nodes.len()), (TAINT.parse().ok(), 3));
    }

    #[test]
    fn losses_accepted_in_the_journal_or_the_policy_do_not_block() {
        let sketch = with_workers(1).with(pinned());
        assert_eq!(approved(&sketch, "accept: [{workload: shop/db, reason: Spare.}]").decided.accepted.len(), 1);
        approved(&sketch.with(journal(|it| it.decided.accepted = vec!["shop/db".parse().unwrap()])), "");
    }

    #[test]
    fn a_fix_counts_only_once_it_is_in_place() {
        let fix = "fix: [{workload: shop/db, reason: It stays.}]";
        held(&with_workers(1).with(pinned()), fix, Reason::FixNotInPlace, "shop/db");
        approved(&with_workers(1).with(pinned().tolerates(TAINT)), fix);
        // A DaemonSet that only shrinks does not make the plan unsafe, but the policy wants it whole.
        let agent = daemon_set("shop/db").on(&["cp-1", "cp-2", "cp-3", "worker-1"]);
        held(&with_workers(1).with(agent), fix, Reason::FixNotInPlace, "shop/db");
    }

    #[test]
    fn only_what_the_journal_does_not_record_is_planned() {
        let sketch = with_workers(1).with(pinned()).with(journal_with(TAINT));
        let settled = assess(&sketch.cluster(), &policy(""));
        assert!(settled.approval.is_none() && settled.hold.is_none());
        held(&sketch, "taint: other:NoSchedule", Reason::UnsafePlan, "other:NoSchedule");
        held(&sketch, "labels: {a: b}", Reason::UnsafePlan, "the policy's labels");
    }

    #[test]
    fn a_taint_that_is_already_there_is_adopted_only_if_it_is_safe() {
        assert!(approved(&with_workers(1).tainted("cp", &[TAINT]), "").nodes.is_empty());
        let alone = assess(&with_workers(0).tainted("cp", &[TAINT]).cluster(), &policy(""));
        assert!(alone.approval.is_none() && alone.hold.is_none());
    }

    #[test]
    fn the_figures_count_nodes_applications_voters_and_findings() {
        let sketch = with_workers(1).tainted("cp-1", &[TAINT]).with(node("cp-4").control_plane().unreachable());
        let figures = assess(&sketch.cluster(), &policy("")).figures;
        assert_eq!((figures.control_plane_nodes, figures.isolated_nodes, figures.applications), (4, 1, 1));
        assert_eq!(figures.quorum, Some((4, 0)));
        assert_eq!(figures.findings[&("no-quorum-margin", Severity::Error)], 1);
    }
}
