//! What isolating the control plane would do, and the steps that do it.

mod answer;
mod blockers;
pub(crate) mod disruption;
mod fixes;
mod forecast;
mod future_workers;
mod more_workers;
mod moves;
mod planner;
mod recheck;
mod remarks;
mod step;
mod taint_choice;
mod ties;
mod unfinished;
mod verdict;

use cluster::{Cluster, Edit, Effect, NodeId, NodeSet, Record, Taint, Text};
use simulate::Model;
use simulate::scenario::isolation::Fixes;

pub use answer::*;
pub(crate) use forecast::PlanContext;
pub use more_workers::advise_workers;
pub(crate) use moves::{awaits_an_update, choose, rehearse};
pub use recheck::{DELETED, Recheck};
pub use step::*;
pub use unfinished::Unfinished;
pub(crate) use unfinished::holdup;

use self::blockers::Accepted;
use self::planner::Planner;
use crate::journal::{Journal, JournalError};
use crate::traffic::Backends;
use crate::{NameError, Survey, WorkloadName, autoscalers, usage};

/// What to plan, beyond the policy.
#[derive(Clone, Debug, Default)]
pub struct Request {
    pub move_pods: bool,
    /// Changes only these nodes, which count as control plane whatever their labels. They must exist.
    pub only_nodes: Vec<Text>,
    /// Waives the need for a worker, and the breaks that a worker would cure.
    pub expect_workers: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum PlanError {
    #[error(transparent)]
    Name(#[from] NameError),
    #[error(transparent)]
    Journal(#[from] JournalError),
    #[error("{workload} has no confirmed fix: {why}")]
    NoFix { workload: WorkloadName, why: String },
    #[error("there is no node called {0}")]
    NoSuchNode(Text),
}

pub fn plan(survey: &Survey, request: &Request) -> Result<Plan, PlanError> {
    plan_and(survey, request, false, |_| ()).map(|(plan, _)| plan)
}

/// The plan with its advice on room, which takes several more simulations.
pub fn plan_with_advice(survey: &Survey, request: &Request) -> Result<Plan, PlanError> {
    plan_and(survey, request, true, |_| ()).map(|(plan, _)| plan)
}

/// The plan, and the cluster once every pod has left that must. There is no such cluster where no taint is advised.
pub fn plan_with_result(survey: &Survey, request: &Request) -> Result<(Plan, Option<Cluster>), PlanError> {
    plan_and(survey, request, false, |planner| planner.planned.isolated.to_cluster())
}

fn plan_and<T>(
    survey: &Survey,
    request: &Request,
    advises_on_room: bool,
    also: impl FnOnce(&Planner) -> T,
) -> Result<(Plan, Option<T>), PlanError> {
    let Journal { decided, unfinished, .. } = Journal::of(survey.cluster)?;
    let mut notes = Vec::new();
    let accepted = Accepted::gather(survey, &decided.accepted, &mut notes)?;
    check_skips(survey, &mut notes)?;
    let nodes = nodes_to_isolate(survey, request)?;
    if nodes.is_empty() {
        let blocker =
            Blocker { code: BlockerCode::NoControlPlane, object: None, message: remarks::no_control_plane(survey) };
        return Ok((Plan { blockers: vec![blocker], ..Plan::default() }, None));
    }
    let relabelled = relabelled(survey, &nodes);
    let labelled = relabelled
        .as_ref()
        .map(|cluster| Model::relabelled(cluster, survey.cluster).with_operators(&survey.policy.operators));
    let context = PlanContext::new(survey, nodes, labelled.as_ref());
    let choice = taint_choice::choose(&context, decided.taint.as_ref());
    let plain = &choice.forecast;
    let offered = fixes::offered(&context, plain);
    let chosen = fixes::chosen(&context, plain, &offered, &unfinished)?;
    let fixed = (!chosen.is_empty()).then(|| context.forecast(plain.taint(), &chosen));
    let planner =
        Planner { context: &context, request, plain, planned: fixed.as_ref().unwrap_or(plain), offered, accepted };

    let (blockers, waiting_for_workers) = planner.blockers(planner.planned);
    let has_nowhere_to_go = blockers.iter().any(|blocker| blocker.code == BlockerCode::NoWorker);
    let mut unfinished = unfinished::awaited(survey, request, &unfinished);
    let (steps, left) = if has_nowhere_to_go { Default::default() } else { planner.steps(&unfinished) };
    // A patch starts the rollout afresh, and may be the cure for a stuck one.
    unfinished
        .retain(|it| !steps.iter().any(|step| matches!(step, Step::Patch { fix, .. } if fix.target == it.target)));
    notes.extend(remarks::notes(&context, planner.planned));
    let assumptions = remarks::assumptions(&context, planner.planned);
    notes.extend(assumptions.clone());
    let after = &planner.planned.isolated.world;
    let mut warnings = [usage::overload(survey, after), autoscalers::ceilings(&context.today, after)].concat();
    let restarts = || steps.iter().filter_map(Step::restart);
    if restarts().next().is_some() {
        let backends = Backends::of(survey.cluster);
        warnings.extend(backends.warnings(restarts()));
        notes.extend(backends.doubt(restarts()));
    }
    let mut plan = Plan {
        taint: Some(plain.taint().to_string()),
        nodes: survey.cluster.node_names(&context.nodes),
        safe: blockers.is_empty(),
        safe_with: None,
        blockers,
        steps,
        unfinished,
        workloads: planner.outlooks(),
        traffic: planner.planned.traffic.clone(),
        left,
        waiting_for_workers: waiting_for_workers.into_iter().map(|id| (&survey.cluster[id]).into()).collect(),
        load: remarks::load(&context, planner.planned),
        notes,
        assumptions,
        is_in_place: context.nodes.iter().all(|node| survey.cluster[node].spec.taints.contains(plain.taint())),
        warnings,
        more_workers: None,
        taint_reason: choice.reason,
        alternatives: choice.alternatives,
    };
    plan.order_the_waits(decided.taint.as_ref());
    if advises_on_room {
        advise_workers(survey, request, &mut plan);
        if plan.more_workers.is_none() && !has_nowhere_to_go && plain.taint().is_hard() {
            plan.warnings.extend(remarks::no_spare_worker(&context, planner.planned));
        }
    }
    if plan.more_workers.is_none() {
        plan.safe_with = planner.flags_that_make_it_safe(&plan.blockers);
    }
    Ok((plan, (!has_nowhere_to_go).then(|| also(&planner))))
}

/// The taint that a plan would choose, as one that keeps pods out, and the fixes that the policy asks for.
pub(crate) fn taint_and_fixes(survey: &Survey) -> Result<(Taint, Fixes), PlanError> {
    let Journal { decided, unfinished, .. } = Journal::of(survey.cluster)?;
    with_context(survey, survey.control_plane.nodes.clone(), |context| {
        let (mut taint, mut chosen) = (taint_choice::without_comparing(context, decided.taint.as_ref()), Fixes::new());
        if !survey.choices.fixes.is_empty() {
            let plain = context.forecast(&taint, &chosen);
            chosen = fixes::chosen(context, &plain, &fixes::offered(context, &plain), &unfinished)?;
        }
        if !taint.is_hard() {
            taint.effect = Effect::NoSchedule;
        }
        Ok((taint, chosen))
    })
}

/// The `--fix` pairs of [`Plan::safe_with`]. To accept a loss is never our advice.
pub fn fixes_among(flags: &[String]) -> Vec<String> {
    flags.chunks(2).filter(|pair| pair[0] == "--fix").flatten().cloned().collect()
}

/// Asks a question about isolating these nodes.
pub(crate) fn with_context<T>(survey: &Survey, nodes: NodeSet, ask: impl FnOnce(&PlanContext) -> T) -> T {
    let relabelled = relabelled(survey, &nodes);
    let labelled = relabelled.as_ref().map(|cluster| Model::relabelled(cluster, survey.cluster));
    ask(&PlanContext::new(survey, nodes, labelled.as_ref()))
}

/// As for an accepted loss, a flag must match a workload, and a name in a file may have outlived it.
fn check_skips(survey: &Survey, notes: &mut Vec<String>) -> Result<(), NameError> {
    for choice in &survey.choices.skips {
        match choice.workload.find(survey.cluster) {
            Err(NameError::NotFound { name, .. }) if choice.reason.is_some() => {
                notes.push(format!("The policy skips {name}, which is not in the cluster."));
            }
            Err(error) => return Err(error),
            Ok(_) => {}
        }
    }
    Ok(())
}

fn nodes_to_isolate(survey: &Survey, request: &Request) -> Result<NodeSet, PlanError> {
    let named = |name: &Text| survey.cluster.node_named(name).ok_or_else(|| PlanError::NoSuchNode(name.clone()));
    if request.only_nodes.is_empty() {
        Ok(survey.control_plane.nodes.clone())
    } else {
        request.only_nodes.iter().map(named).collect()
    }
}

/// The cluster with the labels that the plan leaves on `nodes`. `None` where it changes none.
fn relabelled(survey: &Survey, nodes: &NodeSet) -> Option<Cluster> {
    let edit = |id: NodeId| {
        let mut node = survey.cluster[id].clone();
        node.metadata.labels = survey.labels_when_isolated(&node.metadata.labels);
        (node != survey.cluster[id]).then(|| Edit::Upsert(Record::Node(node.into())))
    };
    let edits: Vec<_> = nodes.iter().filter_map(edit).collect();
    (!edits.is_empty()).then(|| survey.cluster.edited(&edits))
}
