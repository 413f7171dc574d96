use cluster::{Kind, NodeId, NodeSet, Pod, WorkloadId, WorkloadType};
use itertools::Itertools;
use simulate::PodToSchedule;

use crate::check::context::{CheckContext, closing_taints};
use crate::check::notes::{Case, Notes, Words};
use crate::check::{Rule, Severity};
use crate::roles::{Agent, node_agent};
use crate::words::some_of;

pub const RULE: Rule = Rule {
    code: "node-agent-missing",
    severity: Severity::Error,
    title: "A network or storage DaemonSet is shut out of a node that needs it",
    why: "A pod may run on a tainted node, but the DaemonSet that gives it its network or its volumes does not \
          tolerate the taint. Without that agent, sandboxes are not created and volumes neither attach nor detach. It \
          is an error where the agent has gone, and a warning while its old pod still runs.",
    remedy: "Give the DaemonSet the toleration, or move the pods that need it off those nodes.",
    run,
};

fn run(context: &CheckContext, notes: &mut Notes) {
    let cluster = context.cluster;
    let (mut gone, mut going) = (Vec::new(), Vec::new());
    for (id, agent) in context.daemon_sets().filter_map(|id| Some((id, node_agent(cluster, &cluster[id])?))) {
        let Some(template) = PodToSchedule::next(context.world.model, id, None) else { continue };
        let mut closed = context.closed_to(&template.spec);
        closed.keep_only(&context.world.model.nodes_selected_by(&template.spec));
        let present = context.nodes_of(&cluster[id]);
        for (cases, is_present) in [(&mut gone, false), (&mut going, true)] {
            let nodes = closed.iter().filter(|&node| present.contains(node) == is_present);
            let needs =
                nodes.filter_map(|node| Some((node, dependant(context, (id, agent), node, is_present)?))).collect_vec();
            let Some((_, pod)) = needs.first() else { continue };
            let nodes: NodeSet = needs.iter().map(|(node, _)| *node).collect();
            let detail = format!("{agent}, on {}, for {}", context.names(&nodes), pod.metadata.path());
            cases.push(Case::new(&cluster[id], detail));
        }
    }
    let fix = "Add the toleration to the DaemonSet, or move the pods that need it.";
    notes.group(Severity::Error, gone, |cases| {
        Words::new(format!("A taint keeps an agent off nodes where pods need it: {}.", some_of(cases)), fix)
    });
    notes.group(Severity::Warning, going, |cases| {
        Words::new(
            format!("An agent that pods need will not come back after its next restart: {}.", some_of(cases)),
            fix,
        )
    });
}

/// A pod on the node that needs the agent. While the agent is there, only one that will outlast it counts.
fn dependant<'a>(
    context: &CheckContext<'a>,
    (id, agent): (WorkloadId, Agent),
    node: NodeId,
    is_present: bool,
) -> Option<&'a Pod> {
    let cluster = context.cluster;
    let needs_it = |&pod: &cluster::PodId| {
        let (workload, pod) = (&cluster[cluster.workload_of(pod)], &cluster[pod]);
        let stays =
            workload.r#type == WorkloadType::Static || closing_taints(&cluster[node]).all(|it| pod.spec.tolerates(it));
        // A service mesh's agent leaves add-ons alone, and one that is ready without it proves as much.
        let does_without =
            agent == Agent::Network && !is_present && pod.is_ready() && context.survey.is_add_on(workload);
        let is_known = agent == Agent::Network || cluster.has_read(Kind::PersistentVolume);
        pod.is_active()
            && is_known
            && (stays || !is_present)
            && !does_without
            && agent.is_needed_by(cluster, &cluster[id], pod)
    };
    let others = cluster.pods_on(node).iter().copied().filter(|&pod| cluster.workload_of(pod) != id);
    others.filter(needs_it).map(|pod| &cluster[pod]).next()
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use sketch::{Sketch, daemon_set, deployment, local_volume};

    use super::*;
    use crate::check::testing::{TAINT, isolated};

    fn meshed(nodes: &[&str]) -> Sketch {
        isolated().with(daemon_set("istio-system/istio-cni-node").on(nodes))
    }

    #[test]
    fn a_pod_that_stays_needs_its_agents() {
        let application = deployment("shop/api").on(&["cp-1"]).tolerates(TAINT);
        RULE.finds(&meshed(&["worker-1"]).with(application.clone()), Severity::Error, &["istio-cni-node"])
            .says("network, on cp-1, for shop/api-");
        RULE.finds(&meshed(&["cp-1"]).with(application.clone()), Severity::Warning, &["istio-cni-node"]);
        let stored = isolated()
            .with(daemon_set("storage/csi-node").on(&["worker-1"]))
            .with(application.claim("files"))
            .with(local_volume("shop/files", "cp-1"))
            .patched(
                "PersistentVolume",
                "",
                json!({"spec": {"hostPath": null, "csi": {"driver": "disk.example.com"}}}),
            );
        RULE.finds(&stored, Severity::Error, &["csi-node"]).says("storage, on cp-1");
    }

    #[test]
    fn a_node_on_which_nothing_needs_it_can_do_without() {
        RULE.spares(&meshed(&["cp-1"]).with(deployment("shop/leftover").on(&["cp-1"])));
        RULE.spares(&meshed(&["worker-1"]).with(deployment("kube-system/coredns").on(&["cp-1"]).tolerates(TAINT)));
    }
}
