//! What a plan says beyond its verdicts: the load afterwards, and the caveats.

use cluster::{Effect, NodeId, WorkloadType};
use itertools::Itertools;

use super::Load;
use super::forecast::{Forecast, PlanContext};
use crate::spare_worker::worker_that_is_missed;
use crate::traffic::SERVICE_LB_NAME;
use crate::upgrade_agents::{Agent, shut_out, unread_plans};
use crate::usage::{Usage, pods_without_requests};
use crate::words::{count, some_of};
use crate::{Survey, Warning, WarningCode, roles};

const BUSIEST_SHOWN: usize = 20;

pub(super) fn load(context: &PlanContext, forecast: &Forecast) -> Vec<Load> {
    let world = &forecast.isolated.world;
    let usage = Usage::of(context.survey.cluster).filter(Usage::knows_pods);
    let of_node = |node: NodeId| {
        let (all, free) = (world.model.allocatable(node), world.free(node));
        let percent =
            |all: i64, free: i64| (all.saturating_sub(free) as f64 * 100.0 / all.max(1) as f64).round() as u32;
        let used = usage.as_ref().map(|usage| usage.on(world, node));
        Load {
            cpu_used_percent: used.as_ref().map(|used| percent(all.cpu, all.cpu.saturating_sub(used.cpu))),
            memory_used_percent: used.map(|used| percent(all.memory, all.memory.saturating_sub(used.memory))),
            node: context.survey.cluster[node].name().clone(),
            cpu_percent: percent(all.cpu, free.cpu),
            memory_percent: percent(all.memory, free.memory),
            pods: all.pods.saturating_sub(free.pods).max(0) as usize,
        }
    };
    let loads = context.workers.iter().filter(|&node| !world.down().contains(node)).map(of_node);
    loads
        .sorted_by_key(|load| std::cmp::Reverse(load.cpu_percent.max(load.memory_percent)))
        .take(BUSIEST_SHOWN)
        .collect()
}

pub(super) fn notes(context: &PlanContext, forecast: &Forecast) -> Vec<String> {
    let cluster = context.survey.cluster;
    let mut notes = Vec::new();
    match forecast.taint().effect {
        Effect::PreferNoSchedule => notes.push(
            "PreferNoSchedule is only a preference. It moves no pod, does not affect DaemonSets, and gives way when the \
             workers are full or when anti-affinity or spreading favours the control plane."
                .to_owned(),
        ),
        Effect::NoExecute => notes.push(
            "NoExecute deletes at once every pod that does not tolerate it, whatever its disruption budget. apply refuses \
             it while such a pod runs there: use NoSchedule with --move first."
                .to_owned(),
        ),
        _ => {}
    }
    notes.extend(context.survey.distribution().side_effect(cluster, &context.nodes));
    let is_service_lb = |&id: &cluster::WorkloadId| {
        cluster.sample_of(&cluster[id]).is_some_and(|(labels, _)| labels.has(SERVICE_LB_NAME))
    };
    let mut balancers = forecast.verdicts.keys().copied().filter(is_service_lb).peekable();
    if balancers.peek().is_some() && balancers.all(|id| forecast.verdicts[&id].outcome == super::Outcome::Stays) {
        notes.push(
            "ServiceLB (klipper) tolerates this taint, so it keeps working with a closed control plane.".to_owned(),
        );
    }
    notes.extend(upgrade_agents(context, forecast));
    let has_trouble = forecast.verdicts.values().any(|verdict| verdict.outcome.blocks());
    if let Some(autoscaler) = roles::autoscaler(cluster).filter(|_| has_trouble) {
        notes
            .push(format!("{} may add nodes, which is not modelled and could cure a lack of room.", autoscaler.path()));
    }
    if cluster.coverage.refused.contains(&cluster::Kind::ConfigMap) {
        notes.push("The server refused the journal, so what earlier runs chose and accepted is not known.".to_owned());
    }
    notes
}

pub(super) fn assumptions(context: &PlanContext, forecast: &Forecast) -> Vec<String> {
    let (cluster, mut notes) = (context.survey.cluster, context.traffic.assumptions(&context.nodes));
    notes.extend(unread_plans(cluster).filter(|_| forecast.taint().is_hard()));
    let uncounted = pods_without_requests(context.survey, moving_pods(forecast));
    if uncounted > 0 && cluster.pod_metrics.is_empty() {
        let pods = count(uncounted, "moving pod");
        notes.push(format!("There are no metrics, so nothing is counted for {pods} with no CPU or memory request."));
    }
    notes
}

/// Where every pod has a place afterwards, but would not with one worker less.
pub(super) fn no_spare_worker(context: &PlanContext, forecast: &Forecast) -> Option<Warning> {
    let cluster = context.survey.cluster;
    let (node, short) = worker_that_is_missed(&forecast.isolated.world, &context.workers)?;
    Some(Warning {
        code: WarningCode::NoSpareWorker,
        objects: short.into_iter().map(|id| (&cluster[id]).into()).collect(),
        message: format!(
            "afterwards, losing {} would leave pods Pending: see quarterdeck capacity",
            cluster[node].name()
        ),
    })
}

fn upgrade_agents(context: &PlanContext, forecast: &Forecast) -> Vec<String> {
    let (cluster, taint) = (context.survey.cluster, forecast.taint());
    let agents = shut_out(context.labelled.model, taint, &context.nodes).into_iter();
    let unfixed = agents.filter(|it| !matches!(it.agent, Agent::Kured(id) if forecast.fixes().contains_key(&id)));
    let warnings = unfixed.map(|it| {
        let (names, consequence) = (some_of(cluster.node_names(&it.nodes)), it.agent.consequence());
        format!("Warning: the taint shuts {} out of {names}: {consequence}. `export` writes its toleration.", it.object)
    });
    warnings.collect()
}

fn moving_pods<'f>(forecast: &'f Forecast) -> impl Iterator<Item = cluster::PodId> + 'f {
    let cluster = forecast.isolated.world.model.cluster;
    let moves = |id: cluster::WorkloadId| !matches!(cluster[id].r#type, WorkloadType::DaemonSet | WorkloadType::Bare);
    forecast.isolated.leaving.iter().filter(move |(id, _)| moves(**id)).flat_map(|(_, pods)| pods).copied()
}

pub(super) fn no_control_plane(survey: &Survey) -> String {
    if survey.distribution().has_no_control_plane_nodes_by_design() && survey.policy.control_plane_selector.is_none() {
        return "not applicable: this cluster's control plane does not run on its nodes, so there is nothing to taint"
            .to_owned();
    }
    match &survey.policy.control_plane_selector {
        Some(selector) => format!("no node matches the control-plane selector {selector}"),
        None => "no control-plane node was found: none has a role label, or an API server or etcd static pod. \
                 Name them with --control-plane-selector"
            .to_owned(),
    }
}
