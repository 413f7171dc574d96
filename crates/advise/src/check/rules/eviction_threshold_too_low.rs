use cluster::{NodeId, NodeSet};

use super::applications_on_control_plane::has_memory_limit;
use super::too_little_reserved::ENOUGH;
use crate::check::context::CheckContext;
use crate::check::notes::{Case, Notes, Words, names};
use crate::check::{Rule, Severity};
use crate::control_plane::static_pods;
use crate::distribution::Distribution;
use crate::eviction::{LEAST_FOR_STATIC_PODS, held_back, highest_threshold};
use crate::words::amount;

pub const RULE: Rule = Rule {
    code: "eviction-threshold-too-low",
    severity: Severity::Warning,
    title: "The kubelet would evict a leaking pod too late to protect the control plane",
    why: "Static pods share one cgroup with every other pod, so no reservation shields the API server or etcd from a \
          pod that leaks memory. The kubelet has to evict it first, and looks only every 10 s. A hard threshold for \
          memory under 500Mi is reported, where the node's allocatable memory or its k3s or RKE2 arguments prove \
          it; beside host processes, only the lack of any. It is a warning where the node takes any pod, or runs an \
          application with no memory limit, and otherwise information.",
    remedy: "Set eviction-hard for the kubelet of each control-plane node, with its thresholds for disks, and restart \
             it. `quarterdeck export` prints the setting.",
    run,
};

fn run(context: &CheckContext, notes: &mut Notes) {
    let (cluster, distribution) = (context.cluster, context.survey.distribution());
    let pods = ["kube-apiserver", "etcd"].into_iter().flat_map(|component| static_pods(cluster, component));
    let with_static_pods: NodeSet = pods.filter_map(|pod| cluster.node_of(pod)).collect();
    let is_too_low = |node: NodeId, threshold: i64| match distribution {
        // Where too little is reserved, that finding has the same cure.
        _ if distribution.runs_as_host_processes() => threshold == 0 && held_back(&cluster[node]) >= Some(ENOUGH),
        Distribution::Unknown | Distribution::Managed if !with_static_pods.contains(node) => false,
        _ => threshold < LEAST_FOR_STATIC_PODS,
    };
    let can_leak = |node: NodeId| {
        let is_unlimited = |&pod: &cluster::PodId| {
            let (workload, pod) = (&cluster[cluster.workload_of(pod)], &cluster[pod]);
            pod.is_active() && !pod.is_static() && !has_memory_limit(&pod.spec) && context.is_application(workload)
        };
        !context.closed.contains(node) || cluster.pods_on(node).iter().any(is_unlimited)
    };
    for (severity, is_exposed) in [(Severity::Warning, true), (Severity::Info, false)] {
        let cases = context.control_plane.iter().filter(|&node| can_leak(node) == is_exposed).filter_map(|node| {
            let threshold = highest_threshold(&cluster[node]).filter(|&it| is_too_low(node, it))?;
            Some(Case::new(context.node_ref(node), threshold))
        });
        notes.group(severity, cases, |cases| {
            let when = match cases.iter().map(|case| case.detail).max() {
                None | Some(0) => "has no eviction threshold for memory".to_owned(),
                Some(most) => format!("evicts only below {} of available memory, or less", amount("memory", most)),
            };
            let message =
                format!("The kubelet of {} {when}, so a pod that leaks can stall the API server.", names(cases));
            Words::new(message, "Set the eviction threshold that `quarterdeck export` prints.")
        });
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use sketch::{Sketch, deployment, static_pod};

    use super::*;
    use crate::check::testing::{TAINT, k3s};

    fn allocating(memory: &str) -> Sketch {
        Sketch::with_nodes(1, 1).patched("Node", "", json!({"status": {"allocatable": {"memory": memory}}}))
    }

    #[test]
    fn the_default_threshold_does_not_protect_static_pods() {
        let stock = allocating("8092Mi").with(static_pod("kube-apiserver", "cp-1"));
        RULE.finds(&stock, Severity::Warning, &["cp-1"]).says("below 100Mi");
        let closed = stock.tainted("cp-", &[TAINT]);
        RULE.finds(&closed, Severity::Info, &["cp-1"]);
        RULE.finds(&closed.with(deployment("shop/web").on(&["cp-1"])), Severity::Warning, &["cp-1"]);
    }

    #[test]
    fn nothing_is_said_that_the_input_does_not_show() {
        RULE.spares(&allocating("7Gi").with(static_pod("kube-apiserver", "cp-1")));
        RULE.spares(&allocating("8092Mi"));
        RULE.spares(&k3s(allocating("7Gi"), &[]));
    }

    #[test]
    fn a_servers_arguments_show_a_list_that_leaves_memory_out() {
        let with = |list: &str, memory| k3s(allocating(memory), &["--kubelet-arg", &format!("eviction-hard={list}")]);
        RULE.finds(&with("nodefs.available<5%", "7Gi"), Severity::Warning, &["cp-1"]).says("no eviction threshold");
        RULE.spares(&with("memory.available<5%", "7Gi"));
        RULE.spares(&with("nodefs.available<5%", "8Gi"));
    }
}
