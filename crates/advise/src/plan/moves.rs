//! Decides which workloads `--move` may move, and how, by rehearsing the steps in order.

use cluster::{Cluster, Controller, PodId, Text, Workload, WorkloadId, WorkloadType, keys};
use itertools::Itertools;
use simulate::rollout::{self, Options};
use simulate::{World, budget};

use super::forecast::{Forecast, Stage};
use super::{Left, Move, Step};
use crate::{ObjectRef, roles};

pub(super) fn plan(
    stage: &Stage,
    forecast: &Forecast,
    is_accepted: impl Fn(WorkloadId) -> bool,
) -> (Vec<Step>, Vec<Left>) {
    let (survey, cluster) = (stage.survey, stage.survey.cluster);
    let mut world = stage.labelled.clone();
    world.taint(&stage.nodes, forecast.taint());
    for (&id, fix) in forecast.fixes() {
        rollout::play(&mut world, id, Options { fix: Some(fix), ..Options::default() });
    }
    let is_rolled_by_its_fix = |id| {
        forecast.fixes().get(id).and_then(|fix| super::fixes::describe(stage, *id, fix)).is_some_and(|fix| fix.restarts)
    };
    let leaving = forecast.isolated.leaving.iter().filter(|(id, _)| !is_rolled_by_its_fix(id));
    // What may stop the run goes last, and what others depend on goes late.
    let order = |&(&id, pods): &(&WorkloadId, &Vec<PodId>)| {
        let is_held =
            |&pod: &PodId| budget::covering(cluster, pod).any(|it| budget::disruptions_allowed(cluster, it) == 0);
        let may_block = cluster[id].r#type != WorkloadType::Deployment && pods.iter().any(is_held);
        (may_block, roles::is_dns(cluster, &cluster[id]), survey.is_add_on(&cluster[id]))
    };
    let (mut steps, mut left) = (Vec::new(), Vec::new());
    for (&id, pods) in leaving.sorted_by_cached_key(order) {
        let step = movable(stage, forecast, id, pods)
            .and_then(|controller| rehearse(&mut world, id, controller, pods, is_accepted(id)));
        match step {
            Ok(step) => steps.push(step),
            Err(reason) => left.push(Left { workload: (&cluster[id]).into(), reason }),
        }
    }
    (steps, left)
}

fn movable<'a>(
    stage: &Stage<'a>,
    forecast: &Forecast,
    id: WorkloadId,
    pods: &[PodId],
) -> Result<&'a Controller, String> {
    let cluster = stage.survey.cluster;
    let workload = &cluster[id];
    let is_add_on = stage.survey.is_add_on(workload);
    let data = pods.iter().find_map(|&pod| roles::data_on_the_node(cluster, &cluster[pod], is_add_on));
    let reason = match (workload.r#type, workload.controller.as_deref()) {
        (WorkloadType::Bare | WorkloadType::Static, _) => "nothing would recreate it",
        (WorkloadType::DaemonSet, _) => "a DaemonSet's pods do not move; they go at its next rollout",
        (WorkloadType::Job | WorkloadType::CronJob, _) => "a Job's pods are left to finish",
        (WorkloadType::Custom, _) => "only its operator knows how to move it",
        _ if data.is_some() => return Err(format!("its data is on the node, in {}", data.unwrap_or_default())),
        _ if forecast.judgements[&id].outcome.blocks() => "it might not come back",
        (_, None) => "its controller is not in the input",
        _ if rollout::waits_for_a_dead_node(&stage.today, id) => super::fixes::WAITS_FOR_A_DEAD_NODE,
        (_, Some(controller)) if controller.spec.paused => "it is paused",
        (_, Some(controller)) if is_mid_rollout(cluster, workload, controller) => "it is in the middle of a rollout",
        (WorkloadType::StatefulSet, Some(controller)) if awaits_an_update(cluster, controller, pods) => {
            "its pods would come back from a newer template"
        }
        (_, Some(controller)) if stage.today.ready_pods(id) < controller.replicas() as usize => {
            "not all its pods are ready"
        }
        (_, Some(controller)) => return Ok(controller),
    };
    Err(reason.to_owned())
}

fn is_mid_rollout(cluster: &Cluster, workload: &Workload, controller: &Controller) -> bool {
    let active = workload.pods.iter().map(|&pod| &cluster[pod]).filter(|pod| pod.is_active());
    let mut owners = active
        .filter_map(|pod| workload.owner_of(pod))
        .chain(workload.children.iter().map(|it| &**it).filter(|it| it.replicas() > 0));
    let is_outdated = |owner: &Controller| owner.template().spec != controller.template().spec;
    workload.r#type == WorkloadType::Deployment
        && (!owners.clone().map(|owner| &owner.metadata.name).all_equal() || owners.any(is_outdated))
}

/// As under `OnDelete`, where the operator chooses when each pod is updated. Below a partition, none is.
fn awaits_an_update(cluster: &Cluster, stateful_set: &Controller, pods: &[PodId]) -> bool {
    let latest = &stateful_set.status.update_revision;
    let is_outdated = |&pod: &PodId| !cluster[pod].metadata.labels.is(keys::REVISION_HASH, latest);
    stateful_set.partition() == 0 && !latest.is_empty() && pods.iter().any(is_outdated)
}

/// Plays the move with several tie-breaks, and keeps one of them in `world` if all of them work.
fn rehearse(
    world: &mut World,
    id: WorkloadId,
    controller: &Controller,
    pods: &[PodId],
    is_accepted: bool,
) -> Result<Step, String> {
    let cluster = world.model.cluster;
    let is_deployment = cluster[id].r#type == WorkloadType::Deployment;
    let claims =
        cluster[pods[0]].spec.claim_names().filter_map(|name| cluster.claims.get(&cluster[id].namespace, name));
    let shared_disk =
        claims.filter(|_| cluster[id].r#type != WorkloadType::StatefulSet).find(|claim| claim.spec.is_single_node());
    // A surge pod would wait for ever for a volume that the old pod holds.
    let restarts = is_deployment && (shared_disk.is_none() || controller.updates_by("Recreate"));
    let play = |world: &mut World, seed| {
        let options = Options { seed, ..Options::default() };
        match restarts {
            true => rollout::play(world, id, options),
            false => rollout::evict_in_turn(world, id, pods.iter().map(|&pod| pod.into()).collect(), options),
        }
    };
    let plays: Vec<_> = (0..8).map(|seed| world.and_back(|world| play(world, seed))).collect();
    if plays.iter().any(|played| played.stuck.is_some()) {
        return Err("a new pod might find no node without pushing another out".to_owned());
    }
    let gap = match shared_disk {
        Some(claim) => Some(format!("only one node can mount claim {}", claim.metadata.name)),
        None if plays.iter().all(|played| played.lowest_ready > 0) => None,
        None if controller.updates_by("Recreate") => Some("its strategy is Recreate".to_owned()),
        None if restarts => Some("its maxUnavailable covers every replica".to_owned()),
        None => Some("it has one replica, which must stop before it starts elsewhere".to_owned()),
    };
    if let Some(cause) = gap.as_ref().filter(|_| !is_accepted) {
        return Err(format!("moving it would leave no pod ready for a while: {cause}; --accept allows that"));
    }
    play(world, 0);
    let action = Move {
        workload: (&cluster[id]).into(),
        target: ObjectRef::new(controller.kind, &controller.metadata),
        pods: pods.iter().map(|&pod| cluster[pod].metadata.name.clone()).sorted().collect(),
        ready_after: world.ready_pods(id),
        has_gap: gap.is_some(),
        loses_empty_dirs: empty_dirs(cluster, pods),
    };
    Ok(if restarts { Step::Restart(action) } else { Step::Evict(action) })
}

pub(super) fn empty_dirs(cluster: &Cluster, pods: &[PodId]) -> Vec<Text> {
    pods.iter().flat_map(|&pod| cluster[pod].spec.empty_dirs()).map(|volume| volume.name.clone()).unique().collect()
}
