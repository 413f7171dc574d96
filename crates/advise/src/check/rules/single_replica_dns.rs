use cluster::{NodeSet, Workload, WorkloadType};

use crate::ObjectRef;
use crate::check::context::CheckContext;
use crate::check::notes::{Notes, Words};
use crate::check::{Rule, Severity};
use crate::roles::is_dns;
use crate::words::count;

pub const RULE: Rule = Rule {
    code: "single-replica-dns",
    severity: Severity::Warning,
    title: "Cluster DNS depends on one node",
    why: "DNS has one replica, as k3s and MicroK8s ship it, or all its replicas are on one node, as when they started \
          before any other joined. If that node fails, no pod can resolve a Service for about six minutes, until a \
          replica is replaced. A cluster of one node is not reported.",
    remedy: "Run two replicas, on different nodes.",
    run,
};

fn run(context: &CheckContext, notes: &mut Notes) {
    let cluster = context.cluster;
    let servers: Vec<_> =
        cluster.workloads.iter().filter(|each| is_dns(cluster, each) && context.is_in_use(each)).collect();
    let pods = || servers.iter().flat_map(|each| &each.pods).copied().filter(|&pod| cluster[pod].is_active());
    let nodes: NodeSet = pods().filter_map(|pod| cluster.node_of(pod)).collect();
    let (Some(&first), true) = (servers.first(), cluster.nodes.len() > 1) else { return };
    if nodes.len() > 1 {
        return notes.passed(format!("Cluster DNS runs on {} nodes.", nodes.len()));
    }
    let (name, seen) = (first.path(), pods().filter(|&pod| cluster.node_of(pod).is_some()).count());
    let (message, fix) = match (servers.iter().map(|each| replicas(each)).sum::<Option<usize>>(), seen) {
        (Some(1), 0) => (format!("{name} has 1 replica"), "Run 2 replicas, on different nodes."),
        (Some(1), _) => {
            (format!("{name} has 1 replica, on {}", context.names(&nodes)), "Run 2 replicas, on different nodes.")
        }
        (Some(wanted), 1..) if pods().count() >= wanted => (
            format!("{name} has {} running, on {} alone", count(seen, "replica"), context.names(&nodes)),
            "Restart it with `kubectl rollout restart`, and spread its replicas by hostname.",
        ),
        _ => return notes.unknown(format!("The input does not show whether {name} runs on more than one node.")),
    };
    let lasting = context.survey.reverter(first).map(|advice| format!(" {advice}")).unwrap_or_default();
    let words = Words::new(format!("{message}: losing that node stops cluster DNS."), format!("{fix}{lasting}"));
    notes.whole(Severity::Warning, servers.into_iter().map(ObjectRef::from).collect(), words);
}

/// `None` where the input lacks the controller: its pods may be only a sample.
fn replicas(workload: &Workload) -> Option<usize> {
    let controller = workload.controller.as_ref().filter(|_| workload.r#type != WorkloadType::DaemonSet)?;
    Some(controller.replicas() as usize)
}

#[cfg(test)]
mod tests {
    use sketch::Sketch;

    use super::*;
    use crate::check::testing::{dns, isolated};

    #[test]
    fn one_replica_or_one_node_is_one_failure_from_no_dns() {
        RULE.finds(&isolated().with(dns().on(&["worker-1"])), Severity::Warning, &["coredns"])
            .says("1 replica, on worker-1");
        RULE.finds(&isolated().with(dns().on(&["cp-1", "cp-1"])), Severity::Warning, &["coredns"]).says("cp-1 alone");
    }

    #[test]
    fn two_nodes_pass_and_a_single_node_can_do_no_better() {
        assert_eq!(RULE.spares(&isolated().with(dns().on(&["cp-1", "worker-1"]))).passed.len(), 1);
        RULE.spares(&Sketch::with_nodes(1, 0).with(dns().on(&["cp-1"])));
    }

    #[test]
    fn one_pod_without_its_controller_may_be_a_sample() {
        let sample = isolated().with(dns().on(&["cp-1"])).without("Deployment").without("ReplicaSet");
        assert_eq!(RULE.spares(&sample).unknown.len(), 1);
    }
}
