use cluster::{WorkloadId, WorkloadType};
use rayon::prelude::*;
use simulate::scenario::next_rollout::has_a_rollout;
use simulate::{Action, Cause, Interleaving, PodToSchedule, World, withstands};

use crate::causes;
use crate::check::context::CheckContext;
use crate::check::notes::{Case, Notes, Words};
use crate::check::{Rule, Severity};
use crate::words::some_of;

pub const RULE: Rule = Rule {
    code: "rollout-stalled-by-taint",
    severity: Severity::Warning,
    title: "The control plane's taint deadlocks a rollout",
    why: "A new pod has no node, and would have one without the taint: a spread rule still counts the tainted nodes, \
          or anti-affinity or a lack of room leaves none for the surge pod. The old pods go on running, so nothing \
          looks wrong until a rollout hangs. The finding says if a pod is Pending already.",
    remedy: "For a spread rule, set `nodeTaintsPolicy: Honor`. Otherwise add a worker, or let the rollout stop a pod \
             first with `maxUnavailable: 1`. `quarterdeck explain` names what each node lacks.",
    run,
};

fn run(context: &CheckContext, notes: &mut Notes) {
    let (cluster, taints) = (context.cluster, context.control_plane_taints());
    if taints.is_empty() || !context.can_isolate() {
        return;
    }
    let lacks_a_node = |&id: &WorkloadId| {
        let is_shut_out = |spec| taints.iter().any(|taint| !withstands(spec, taint));
        matches!(cluster[id].r#type, WorkloadType::Deployment | WorkloadType::StatefulSet)
            && cluster.spec_of(&cluster[id]).is_some_and(is_shut_out)
            && !context.is_reported_as_stranded(id)
            && new_pod(&context.world, id).is_some_and(|pod| !context.world.has_room_for(&pod))
    };
    let suspects: Vec<_> = cluster.workload_ids().collect::<Vec<_>>().into_par_iter().filter(lacks_a_node).collect();
    if suspects.is_empty() {
        return;
    }
    let (mut today, mut untainted) = (context.world.clone(), context.world.clone());
    taints.iter().for_each(|taint| untainted.untaint(context.control_plane, taint));
    let cases = suspects.into_iter().filter_map(|id| {
        let detail = match new_pod(&today, id)? {
            pod if pod.existing.is_some() => {
                let why = causes::why_no_node(&today, &pod);
                untainted.has_room_for(&pod).then(|| format!("a pod is Pending now: {why}"))?
            }
            _ => stall(&mut today, id).filter(|_| stall(&mut untainted, id).is_none())?,
        };
        Some(Case::new(&cluster[id], detail))
    });
    notes.group(Severity::Warning, cases, |cases| {
        Words::new(
            format!("Under the control plane's taint, a rollout cannot end: {}.", some_of(cases)),
            "Set nodeTaintsPolicy: Honor on a spread rule; otherwise add a worker, or set maxUnavailable: 1. \
             `quarterdeck explain` names what each node lacks.",
        )
    });
}

/// One that is Pending now, or else the first of a Deployment's next rollout.
fn new_pod(world: &World, id: WorkloadId) -> Option<PodToSchedule> {
    let (cluster, workload) = (world.model.cluster, &world.model.cluster[id]);
    match workload.pods.iter().find(|&&pod| cluster[pod].is_waiting_for_a_node()) {
        Some(&pod) => Some(PodToSchedule::of_pod(world.model, pod)),
        None if workload.r#type == WorkloadType::Deployment && world.ready_pods(id) > 0 && has_a_rollout(world, id) => {
            PodToSchedule::next(world.model, id, None)
        }
        None => None,
    }
}

fn stall(world: &mut World, id: WorkloadId) -> Option<String> {
    world.with_rollback(|world| {
        let trace = simulate::run(world, &[Action::Rollout(id)], &Interleaving::nth(0));
        let stuck = trace.stall_of(id).filter(|it| matches!(it.cause, Cause::Unschedulable(_)))?;
        Some(format!("its next one would stall: {}", causes::why_stuck(world, stuck)))
    })
}

#[cfg(test)]
mod tests {
    use cluster::keys;
    use serde_json::json;
    use sketch::{Sketch, WorkloadSketch, deployment};

    use super::*;
    use crate::check::testing::isolated;

    fn spread(nodes: &[&str]) -> WorkloadSketch {
        deployment("shop/api").on(nodes).spread(keys::HOSTNAME)
    }

    #[test]
    fn a_spread_that_counts_the_tainted_nodes_deadlocks_it() {
        let (idle, rolling) = (spread(&["worker-1", "worker-2"]), spread(&["worker-1", "worker-2", ""]));
        RULE.finds(&isolated().with(idle), Severity::Warning, &["api"]).says("its next one would stall: spread by");
        RULE.finds(&isolated().with(rolling), Severity::Warning, &["api"]).says("a pod is Pending now: spread by");
    }

    #[test]
    fn a_rollout_that_ends_or_stalls_anyway_is_spared() {
        let stops_first = json!({"spec": {"strategy": {"rollingUpdate": {"maxUnavailable": 1}}}});
        RULE.spares(&isolated().with(spread(&["worker-1", "worker-2"]).patch(stops_first)));
        RULE.spares(&Sketch::with_nodes(3, 2).with(spread(&["worker-1", "worker-2"])));
        RULE.spares(&isolated().with(deployment("shop/huge").on(&[""]).requests("64", "1Gi")));
    }
}
