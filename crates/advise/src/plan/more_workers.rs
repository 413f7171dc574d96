//! Where the workers are too small, the cure is more of them. A toleration would leave the control plane as full as it is.

use cluster::{Effect, Taint, WorkloadId};
use rustc_hash::FxHashSet;
use simulate::TemplateFix;
use simulate::scenario::Effects;
use simulate::scenario::isolation::{Fixes, isolate_until};

use super::{BlockerCode, FixType, Outlook, Plan, Request, plan, verdict, with_context};
use crate::workers::{Search, Trouble, Troubles};
use crate::{ObjectRef, Policy, Survey, causes};

/// Fills in [`Plan::more_workers`]. That plans several more times, so it is left to those who show a plan to a person.
pub fn advise_workers(survey: &Survey, request: &Request, plan: &mut Plan) {
    let Some(taint) = plan.chosen_taint().filter(|it| it.effect != Effect::PreferNoSchedule) else { return };
    let lacks_input = plan.blockers.iter().any(|it| matches!(it.code, BlockerCode::NoPods | BlockerCode::KindRefused));
    if plan.safe || lacks_input || request.expect_workers || !request.only_nodes.is_empty() {
        return;
    }
    let id = |it: &Outlook| survey.cluster.workload_named(&it.workload.kind, &it.workload.namespace, &it.workload.name);
    let outlooks = || plan.workloads.iter().filter_map(|it| Some((id(it)?, it)));
    let accepted: FxHashSet<_> = outlooks().filter(|(_, it)| it.accepted).map(|(id, _)| id).collect();
    let fixes: Fixes = outlooks().filter_map(|(id, it)| Some((id, fix_to_count_on(it, &taint)?))).collect();

    // A DaemonSet that leaves the control plane, or a bare pod, has the same fate with any number of workers.
    let may_be_short = |it: &Outlook| it.outcome.blocks() && !it.accepted && it.workload.kind != "DaemonSet";
    let short = outlooks().filter(|(id, it)| may_be_short(it) && (it.fixed || !fixes.contains_key(id)));
    let mut troubles: Troubles = short.map(|(id, it)| (id, trouble(it.ready_before, it.ready_after_plan))).collect();
    let search = Search::new(survey);
    if !search.could_help(&troubles) {
        return;
    } else if outlooks().any(|(id, it)| !it.fixed && fixes.contains_key(&id)) {
        troubles = blocked(survey, &taint, &fixes, &accepted, |_| false);
    }
    let trial = |grown: &Survey, lasting: Option<&Troubles>| {
        let is_curable = |id| troubles.contains_key(&id) && lasting.is_some_and(|it| !it.contains_key(&id));
        blocked(grown, &taint, &fixes, &accepted, is_curable)
    };
    let Some((mut advice, addition)) = search.advice(troubles.clone(), trial) else { return };
    // The rest is for a plan of the grown cluster to say.
    let is_all_cured = plan.blockers.iter().all(|it| it.object.as_ref().is_none_or(|it| advice.cures.contains(it)));
    let has_the_first_taint = plan.alternatives.first().is_some_and(|it| Some(&it.taint) == plan.taint.as_ref());
    if !(is_all_cured && has_the_first_taint && plan.workloads.iter().filter(|it| it.fixed).count() == fixes.len()) {
        let policy = Policy { taint: Some(taint.clone()), ..survey.policy.clone() };
        let rest =
            search.with(&addition, |grown| self::plan(&Survey::new(grown.cluster, &policy), request).ok()?.safe_with);
        advice
            .flags
            .extend((!has_the_first_taint).then(|| ["--taint".to_owned(), taint.to_string()]).into_iter().flatten());
        advice.flags.extend(rest.iter().flat_map(|flags| super::fixes_among(flags)));
    }
    let cured: FxHashSet<&ObjectRef> = advice.cures.iter().collect();
    for outlook in plan.workloads.iter_mut().filter(|it| cured.contains(&it.workload)) {
        outlook.needs_workers = true;
    }
    (plan.safe_with, plan.more_workers) = (None, Some(advice));
}

/// A fix that was chosen, or one that costs no worker and still lets the workload leave.
fn fix_to_count_on(outlook: &Outlook, taint: &Taint) -> Option<TemplateFix> {
    match outlook.fix.as_ref()?.r#type {
        FixType::HonorTaints => {
            (outlook.fixed || (outlook.outcome.blocks() && !outlook.accepted)).then_some(TemplateFix::HonorTaints)
        }
        FixType::Tolerate => outlook.fixed.then(|| TemplateFix::Tolerate(taint.clone())),
    }
}

fn trouble(ready_before: usize, ready_after: usize) -> Trouble {
    Trouble { pods: ready_before.saturating_sub(ready_after).max(1), ..Trouble::default() }
}

/// The workloads that block. It looks no further where one of those that `must_fit` has a pod with no node.
fn blocked(
    survey: &Survey,
    taint: &Taint,
    fixes: &Fixes,
    accepted: &FxHashSet<WorkloadId>,
    must_fit: impl Fn(WorkloadId) -> bool,
) -> Troubles {
    with_context(survey, survey.control_plane.nodes.clone(), |context| {
        let short = |effects: &Effects| {
            let mut effects = effects.workloads.iter();
            let (&id, _) = effects.find(|&(&id, effect)| must_fit(id) && causes::without_a_node(effect).pods > 0)?;
            Some(Troubles::from([(id, trouble(1, 0))]))
        };
        let isolated = isolate_until(&context.labelled, &context.nodes, taint, fixes, |it| short(it).is_some());
        if let Some(troubles) = short(&isolated.effects) {
            return troubles;
        }
        let verdicts = verdict::of_all(context, &isolated).into_iter();
        let blocking = verdicts.filter(|(id, verdict)| verdict.outcome.blocks() && !accepted.contains(id));
        blocking.map(|(id, verdict)| (id, trouble(context.today.ready_pods(id), verdict.ready_after))).collect()
    })
}
