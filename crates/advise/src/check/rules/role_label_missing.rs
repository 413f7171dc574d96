use cluster::{Node, NodeSet, keys};

use crate::check::context::CheckContext;
use crate::check::notes::{Case, Notes, Words};
use crate::check::{Rule, Severity};
use crate::control_plane::{has_role_label, static_pods};
use crate::distribution::Distribution;
use crate::words::some_of;

pub const RULE: Rule = Rule {
    code: "role-label-missing",
    severity: Severity::Warning,
    title: "A control-plane node has no role label",
    why: "A node runs the API server or etcd, or carries the control plane's taint, but has no role label. A kubelet \
          may not set that label, so a Node that was deleted and registered again loses it. Selectors, add-ons and \
          scripts that look for the control plane then miss the node.",
    remedy: "Put the label back with `kubectl label node`, with the key and the value that the other control-plane \
             nodes have.",
    run,
};

fn run(context: &CheckContext, notes: &mut Notes) {
    let cluster = context.cluster;
    let running = |component| static_pods(cluster, component).filter_map(|pod| cluster.node_of(pod)).collect();
    let (api_servers, etcd): (NodeSet, NodeSet) = (running("kube-apiserver"), running("etcd"));
    let sibling = context.control_plane.iter().find_map(|node| role_label(&cluster[node]));
    let cases = cluster.node_ids().filter(|&node| !has_role_label(&cluster[node])).filter_map(|node| {
        let sign = match (api_servers.contains(node), etcd.contains(node)) {
            (true, _) => "runs the API server",
            (_, true) => "runs etcd",
            _ => other_sign(
                &cluster[node],
                sibling.is_some() && context.survey.distribution() == Distribution::MicroK8s,
            )?,
        };
        Some(Case::new(context.node_ref(node), sign.to_owned()))
    });
    let label = sibling.clone().unwrap_or_else(|| format!("{}=", keys::CONTROL_PLANE));
    notes.group(Severity::Warning, cases, |cases| {
        Words::new(
            format!(
                "No role label is on {}, so whatever selects the control plane by label misses it.",
                some_of(cases)
            ),
            format!("If it is a control-plane node, run `kubectl label node NODE {label}`."),
        )
    });
}

fn role_label(node: &Node) -> Option<String> {
    let mut keys = [keys::CONTROL_PLANE, keys::MASTER, keys::MICROK8S_CONTROL_PLANE].into_iter();
    keys.find_map(|key| Some(format!("{key}={}", node.metadata.labels.get(key).filter(|it| keys::is_valid_value(it))?)))
}

fn other_sign(node: &Node, labels_its_workers: bool) -> Option<&'static str> {
    let cluster::Meta { labels, annotations, .. } = &node.metadata;
    let is_etcd_member = node.condition("EtcdIsVoter").is_some_and(|condition| condition.reason != "NotAMember")
        || ["etcd.k3s.cattle.io/node-name", "etcd.rke2.cattle.io/node-name"].iter().any(|key| annotations.has(key));
    let has_role_taint =
        node.spec.taints.iter().any(|taint| taint.key == keys::CONTROL_PLANE || taint.key == keys::MASTER);
    let signs = [
        (is_etcd_member, "is an etcd member"),
        (labels.has("kops.k8s.io/kops-controller-pki"), "holds the keys of kops-controller"),
        (has_role_taint, "has the control plane's taint"),
        (labels_its_workers && !labels.has("node.kubernetes.io/microk8s-worker"), "is not labelled as a worker either"),
    ];
    signs.into_iter().find_map(|(holds, sign)| holds.then_some(sign))
}

#[cfg(test)]
mod tests {
    use sketch::{node, static_pod};

    use super::*;
    use crate::check::testing::{TAINT, isolated};

    #[test]
    fn what_the_node_runs_or_carries_gives_it_away() {
        let sketch = isolated().with(vec![node("a"), node("b").taint(TAINT)]).with(static_pod("kube-apiserver", "a"));
        RULE.finds(&sketch, Severity::Warning, &["a", "b"]).says("NODE node-role.kubernetes.io/control-plane=`");
    }

    #[test]
    fn a_worker_may_have_static_pods_and_taints_of_its_own() {
        let worker = node("a").taint("CriticalAddonsOnly=true:NoSchedule");
        RULE.spares(&isolated().with(worker).with(vec![static_pod("haproxy", "a"), static_pod("etcd", "cp-1")]));
    }
}
