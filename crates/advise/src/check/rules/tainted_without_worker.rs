use cluster::{NodeSet, WorkloadType};

use crate::ObjectRef;
use crate::check::context::CheckContext;
use crate::check::notes::{Notes, Words};
use crate::check::{Rule, Severity};
use crate::roles::is_dns;
use crate::words::some_of;

pub const RULE: Rule = Rule {
    code: "tainted-without-worker",
    severity: Severity::Error,
    title: "The control plane is tainted, and no worker is left",
    why: "Every control-plane node is tainted, and there is no worker, or none that is ready, uncordoned and free of \
          hard taints. A pod with no toleration has nowhere to run, and neither has the next add-on. Workers that \
          are dedicated by a taint of their own are not reported while every workload has a node.",
    remedy: "Join a worker, or bring one back. A cluster that is meant to have none should not be tainted: \
             `quarterdeck undo` lifts a taint that `apply` set, and `kubectl taint` any other.",
    run,
};

fn run(context: &CheckContext, notes: &mut Notes) {
    let cluster = context.cluster;
    if context.control_plane.is_empty() || !context.open_control_plane().is_empty() {
        return;
    }
    let is_up = |&node: &_| {
        let node: &cluster::Node = &cluster[node];
        !node.spec.unschedulable && (node.is_ready() || node.condition("Ready").is_none())
    };
    let up: NodeSet = context.workers.iter().filter(is_up).collect();
    let stranded = context.stranded().iter().filter(|each| each.is_shut_out()).map(|each| &cluster[each.workload]);
    let mut stranded: Vec<_> =
        stranded.filter(|each| each.r#type != WorkloadType::Job || context.is_in_use(each)).collect();
    if !up.is_subset_of(&context.closed) || (!up.is_empty() && stranded.is_empty()) {
        return;
    }
    stranded.sort_by_key(|workload| !is_dns(cluster, workload));
    let lack = match context.workers.is_empty() {
        true => "there is no worker".to_owned(),
        false => format!("every worker is tainted, cordoned or down ({})", context.names(&context.workers)),
    };
    let mut message = format!(
        "The control plane is tainted {}, and {lack}: no untainted node remains.",
        some_of(context.control_plane_taints())
    );
    if !stranded.is_empty() {
        message += &format!(" No node takes {}.", some_of(stranded.iter().map(|workload| workload.path())));
    }
    let objects = context.node_refs(context.control_plane).into_iter().chain(stranded.into_iter().map(ObjectRef::from));
    let fix = "Join a worker, or bring one back. If there is to be none, remove the taint and reserve resources.";
    notes.whole(Severity::Error, objects.collect(), Words::new(message, fix));
}

#[cfg(test)]
mod tests {
    use sketch::{Sketch, deployment, node};

    use super::*;
    use crate::check::testing::{TAINT, dns};

    fn closed() -> Sketch {
        Sketch::with_nodes(1, 0).tainted("cp-", &[TAINT])
    }

    #[test]
    fn the_workloads_with_no_node_are_named_with_dns_first() {
        let sketch = closed().with(deployment("app/web").on(&[""])).with(dns().on(&[""]));
        RULE.finds(&sketch, Severity::Error, &["cp-1", "coredns", "web"]).says("kube-system/coredns, app/web");
        RULE.finds(&closed().with(node("worker-1").cordoned()), Severity::Error, &["cp-1"]).says("(worker-1)");
    }

    #[test]
    fn a_dedicated_worker_is_enough_while_every_workload_has_a_node() {
        let dedicated = closed().with(node("worker-1").taint("team=a:NoSchedule"));
        RULE.spares(&dedicated.with(deployment("app/web").on(&["worker-1"]).tolerates("team=a:NoSchedule")));
        RULE.spares(&closed().with(node("worker-1")));
    }
}
