//! What isolating the control plane would do, and the steps that do it.

mod answer;
mod blockers;
pub(crate) mod disruption;
mod fixes;
mod forecast;
mod future_workers;
mod moves;
mod planner;
mod recheck;
mod remarks;
mod step;
mod taint_choice;
mod ties;
mod unfinished;
mod verdict;

use cluster::{Cluster, Edit, NodeId, NodeSet, Record, Text};
use simulate::Model;

pub use answer::*;
pub(crate) use forecast::PlanContext;
pub(crate) use moves::{awaits_an_update, choose, rehearse};
pub use recheck::{DELETED, Recheck};
pub use step::*;
pub use unfinished::Unfinished;
pub(crate) use unfinished::holdup;

use self::blockers::Accepted;
use self::planner::Planner;
use crate::journal::{Journal, JournalError};
use crate::{NameError, Survey, WorkloadName};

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
    plan_and(survey, request, |_| ()).map(|(plan, _)| plan)
}

/// The plan, and the cluster once every pod has left that must. There is no such cluster where no taint is advised.
pub fn plan_with_result(survey: &Survey, request: &Request) -> Result<(Plan, Option<Cluster>), PlanError> {
    plan_and(survey, request, |planner| planner.planned.isolated.to_cluster())
}

fn plan_and<T>(
    survey: &Survey,
    request: &Request,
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
    let mut plan = Plan {
        taint: Some(plain.taint().to_string()),
        nodes: survey.cluster.node_names(&context.nodes),
        safe: blockers.is_empty(),
        safe_with: planner.flags_that_make_it_safe(&blockers),
        blockers,
        steps,
        unfinished,
        workloads: planner.outlooks(),
        traffic: planner.planned.traffic.clone(),
        left,
        waiting_for_workers: waiting_for_workers.into_iter().map(|id| (&survey.cluster[id]).into()).collect(),
        load: remarks::load(&context, planner.planned),
        notes,
        taint_reason: choice.reason,
        alternatives: choice.alternatives,
    };
    plan.order_the_waits(decided.taint.as_ref());
    Ok((plan, (!has_nowhere_to_go).then(|| also(&planner))))
}

/// As for an accepted loss, a flag must match a workload, and a name in a file may have outlived it.
fn check_skips(survey: &Survey, notes: &mut Vec<String>) -> Result<(), NameError> {
    for choice in &survey.policy.skips {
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
