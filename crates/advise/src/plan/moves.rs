//! Decides which workloads `--move` may move, and how.
//!
//! The plan and each live step ask the same two questions: [`choose`], which needs only the workload's own objects,
//! and [`rehearse`], which needs the whole cluster.

use cluster::{Cluster, Controller, Pod, PodId, Text, Workload, WorkloadId, WorkloadType, keys};
use itertools::Itertools;
use simulate::controllers::{is_tied_to_nodes, waits_for_a_dead_node};
use simulate::scenario::isolation::closing;
use simulate::{Action, Interleaving, Pods, World, explore_briefly, run};

use super::disruption::rollout_gap;
use super::forecast::{Forecast, PlanContext};
use super::{Left, Move, Step, Unfinished};
use crate::journal::Cause;
use crate::{ObjectRef, causes, roles};

pub(super) const NO_ROOM: &str = "a new pod might find no node without pushing another out";

pub(super) fn plan(
    context: &PlanContext,
    forecast: &Forecast,
    unfinished: &[Unfinished],
    is_accepted: impl Fn(WorkloadId) -> bool,
) -> (Vec<Step>, Vec<Left>) {
    let (survey, cluster) = (context.survey, context.survey.cluster);
    let mut world = world_before_the_moves(context, forecast);
    let is_rolled_by_its_fix = |id| {
        forecast
            .fixes()
            .get(id)
            .and_then(|fix| super::fixes::describe(context, *id, fix))
            .is_some_and(|fix| fix.restarts)
    };
    let mut decide = |id: WorkloadId, pods: &[PodId]| {
        if survey.choices.skips.iter().any(|choice| choice.workload.matches_workload(&cluster[id])) {
            return Err("it is skipped".to_owned());
        }
        let controller = movable(context, id, pods)?;
        if forecast.verdicts[&id].outcome.blocks() {
            return Err("it might not come back".to_owned());
        }
        let workload = ObjectRef::from(&cluster[id]);
        // The run waits for the pod that an earlier run evicted, and asks again before it evicts the next.
        if unfinished.iter().any(|it| it.cause == Cause::Eviction && it.workload == workload) {
            return step(context, id, controller, pods, is_accepted(id));
        }
        let step = choose(context, id, pods, is_accepted(id))?;
        if let Step::Evict(_) = step
            && let Some(refusal) = pods.iter().find_map(|&pod| world.may_evict(pod.into()).err())
        {
            return Err(causes::eviction_refusal(&refusal));
        }
        rehearse(&mut world, id, &step, pods).map(|()| step)
    };
    let leaving = forecast.isolated.leaving.iter().filter(|(id, _)| !is_rolled_by_its_fix(id));
    // What others depend on goes last.
    let order = |id: WorkloadId| (roles::is_dns(cluster, &cluster[id]), survey.is_add_on(&cluster[id]));
    let (mut steps, mut left) = (Vec::new(), Vec::new());
    for (&id, pods) in leaving.sorted_by_cached_key(|&(&id, _)| order(id)) {
        match decide(id, pods) {
            Ok(step) => steps.push(step),
            Err(reason) => left.push(Left { workload: (&cluster[id]).into(), reason }),
        }
    }
    (steps, left)
}

/// The step that moves these pods of a workload, or why there is none.
pub(crate) fn choose(
    context: &PlanContext,
    id: WorkloadId,
    pods: &[PodId],
    allows_a_gap: bool,
) -> Result<Step, String> {
    let controller = movable(context, id, pods)?;
    match unrest(context, id, controller) {
        Some(reason) => Err(reason.to_owned()),
        None => step(context, id, controller, pods, allows_a_gap),
    }
}

/// The workload's controller, unless there is a lasting reason to leave the pods where they are.
fn movable<'a>(context: &PlanContext<'a>, id: WorkloadId, pods: &[PodId]) -> Result<&'a Controller, String> {
    let cluster = context.survey.cluster;
    let workload = &cluster[id];
    let is_add_on = context.survey.is_add_on(workload);
    let data = pods.iter().find_map(|&pod| roles::data_on_the_node(cluster, &cluster[pod], is_add_on));
    let reason = match (workload.r#type, workload.controller.as_deref()) {
        (WorkloadType::Bare | WorkloadType::Static, _) => "nothing would recreate it",
        (WorkloadType::DaemonSet, _) => "a DaemonSet's pods do not move; they go at its next rollout",
        (WorkloadType::Job | WorkloadType::CronJob, _) => "a Job's pods are left to finish",
        _ if is_tied_to_nodes(context.today.model, id) => "it belongs to its node, and does not move",
        (WorkloadType::Custom, _) => "only its operator knows how to move it",
        _ if let Some(data) = data => return Err(format!("its data is on the node, in {data}")),
        (_, None) => "its controller is not in the input",
        _ if waits_for_a_dead_node(&context.today, id) => super::fixes::WAITS_FOR_A_DEAD_NODE,
        (_, Some(controller)) if controller.spec.paused => "it is paused",
        (_, Some(controller)) if pods.iter().any(|&pod| awaits_an_update(controller, &cluster[pod])) => {
            "its pods would come back from a newer template"
        }
        (_, Some(controller)) => return Ok(controller),
    };
    Err(reason.to_owned())
}

/// Why the workload is not at rest. Its controller may then stop a pod at the same time as we do.
fn unrest(context: &PlanContext, id: WorkloadId, controller: &Controller) -> Option<&'static str> {
    let (cluster, replicas) = (context.survey.cluster, controller.replicas() as usize);
    if is_mid_rollout(cluster, &cluster[id], controller) {
        Some("it is in the middle of a rollout")
    } else if active_pods(cluster, &cluster[id]).count() > replicas {
        Some("it is being scaled down")
    } else if context.today.ready_pods(id) < replicas {
        Some("not all its pods are ready")
    } else {
        None
    }
}

fn active_pods<'a>(cluster: &'a Cluster, workload: &'a Workload) -> impl Iterator<Item = &'a Pod> + Clone {
    workload.pods.iter().map(|&pod| &cluster[pod]).filter(|pod| pod.is_active())
}

fn is_mid_rollout(cluster: &Cluster, workload: &Workload, controller: &Controller) -> bool {
    let mut active = active_pods(cluster, workload);
    if workload.r#type != WorkloadType::Deployment {
        return !controller.updates_by("OnDelete") && active.any(|pod| awaits_an_update(controller, pod));
    }
    let mut owners = active
        .filter_map(|pod| workload.owner_of(pod))
        .chain(workload.children.iter().map(|it| &**it).filter(|it| it.replicas() > 0));
    let is_outdated = |owner: &Controller| owner.template().spec != controller.template().spec;
    !owners.clone().map(|owner| &owner.metadata.name).all_equal() || owners.any(is_outdated)
}

/// Whether a StatefulSet would recreate this pod from a newer template. Below a partition it keeps the old one.
pub(crate) fn awaits_an_update(stateful_set: &Controller, pod: &Pod) -> bool {
    let latest = &stateful_set.status.update_revision;
    !latest.is_empty()
        && !pod.metadata.labels.is(keys::REVISION_HASH, latest)
        && pod.ordinal() >= stateful_set.spec.ordinals.start.saturating_add(stateful_set.partition())
}

/// A restart or evictions, with what that costs a workload whose pods are all ready.
fn step(
    context: &PlanContext,
    id: WorkloadId,
    controller: &Controller,
    pods: &[PodId],
    allows_a_gap: bool,
) -> Result<Step, String> {
    let (cluster, replicas) = (context.survey.cluster, controller.replicas() as usize);
    let workload = &cluster[id];
    let claims = cluster[pods[0]].spec.claim_names().filter_map(|name| cluster.claims.get(&workload.namespace, name));
    let shared_disk =
        claims.filter(|_| workload.r#type != WorkloadType::StatefulSet).find(|claim| claim.spec.is_single_node());
    // A surge pod would wait for ever for a volume that the old pod holds.
    let restarts =
        workload.r#type == WorkloadType::Deployment && (shared_disk.is_none() || controller.updates_by("Recreate"));
    let gap = match shared_disk {
        Some(claim) => Some(format!("only one node can mount claim {}", claim.metadata.name)),
        None if restarts => rollout_gap(controller, replicas, replicas).map(str::to_owned),
        None if replicas <= 1 => Some("it has one replica, which must stop before it starts elsewhere".to_owned()),
        None => None,
    };
    if !allows_a_gap && let Some(cause) = &gap {
        return Err(format!("moving it would leave no pod ready for a while: {cause}; --accept allows that"));
    }
    let action = Move {
        workload: workload.into(),
        target: ObjectRef::new(controller.kind, &controller.metadata),
        pods: pods.iter().map(|&pod| cluster[pod].metadata.name.clone()).sorted().collect(),
        ready_after: replicas,
        has_gap: gap.is_some(),
        loses_empty_dirs: empty_dirs(cluster, pods),
    };
    Ok(if restarts { Step::Restart(action) } else { Step::Evict(action) })
}

pub(super) fn empty_dirs(cluster: &Cluster, pods: &[PodId]) -> Vec<Text> {
    pods.iter().flat_map(|&pod| cluster[pod].spec.empty_dirs()).map(|volume| volume.name.clone()).unique().collect()
}

fn world_before_the_moves<'a>(context: &PlanContext<'a>, forecast: &Forecast) -> World<'a> {
    let mut world = context.labelled.clone();
    let script = closing(&world, &context.nodes, forecast.taint(), forecast.fixes());
    run(&mut world, &script, &Interleaving::nth(0));
    world
}

/// Why some new pod of the step might not run. Where all do, `world` is left as one order leaves it.
///
/// Budgets are not asked here. The plan asks them first, and a live step hears from the server and tries again.
pub(crate) fn rehearse(world: &mut World, id: WorkloadId, step: &Step, pods: &[PodId]) -> Result<(), String> {
    let in_turn = |&pod: &PodId| [Action::Delete(Pods::These(vec![pod.into()])), Action::Settle];
    let script = match step {
        Step::Restart(_) => vec![Action::Rollout(id)],
        _ => pods.iter().flat_map(in_turn).collect(),
    };
    let effects = world.with_rollback(|world| explore_briefly(world, &script));
    match effects.workloads.get(&id).and_then(|own| own.stall.as_ref().or(own.first_stuck())) {
        Some(stuck) if stuck.cause.is_a_refusal() => {
            Err(format!("its new pod would not be created: {}", causes::why_stuck(world, stuck)))
        }
        None if effects.workloads.values().all(|it| it.preempted_by.is_none()) => {
            run(world, &script, &Interleaving::nth(0));
            Ok(())
        }
        _ => Err(NO_ROOM.to_owned()),
    }
}
