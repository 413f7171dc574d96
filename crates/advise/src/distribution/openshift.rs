//! OpenShift and OKD, whose operators enforce the taint and own every add-on.

use cluster::{Cluster, NodeSet, Workload, keys};

use super::{Election, Profile, signs, unknown};
use crate::words::some_of;

pub const PROFILE: Profile = Profile {
    name: "openshift",
    aliases: &["okd"],
    title: "OpenShift",
    signs,
    usual_key: |_| keys::MASTER,
    native_setting: "spec.mastersSchedulable: false in Scheduler/cluster",
    removed_labels: &[WORKER],
    side_effect,
    undone_by: "While mastersSchedulable is true, the machine config operator removes the master and control-plane \
                NoSchedule taints at once.",
    reservations: "systemReserved in a KubeletConfig for the master pool",
    elections: [Election { lease_seconds: 15, retry_seconds: 3 }, Election { lease_seconds: 137, retry_seconds: 26 }],
    reverter,
    ..unknown::PROFILE
};

const WORKER: &str = "node-role.kubernetes.io/worker";

/// Follows `makeMasterNodeUnSchedulable` of the machine config operator.
fn side_effect(cluster: &Cluster, nodes: &NodeSet) -> Option<String> {
    let also_workers: NodeSet = nodes.iter().filter(|&node| cluster[node].metadata.labels.has(WORKER)).collect();
    (!also_workers.is_empty()).then(|| {
        format!(
            "OpenShift keeps its taint only with mastersSchedulable: false, which also takes the label {WORKER} off \
             {}. A DaemonSet that selects it leaves them at once, and no toleration keeps anything that selects it.",
            some_of(cluster.node_names(&also_workers))
        )
    })
}

fn signs(cluster: &Cluster) -> Vec<String> {
    signs::any_of([
        signs::label(cluster, "node.openshift.io/os_id"),
        signs::annotation(cluster, "machineconfiguration.openshift.io/currentConfig"),
    ])
}

fn reverter(_: &Cluster, workload: &Workload) -> Option<String> {
    let place = match workload.namespace.strip_prefix("openshift-")? {
        "dns" => "put tolerations in spec.nodePlacement of dns.operator/default",
        "ingress" => "put tolerations in spec.nodePlacement of its IngressController",
        _ => "keep to the taint node-role.kubernetes.io/master:NoSchedule, which its components expect",
    };
    Some(format!("OpenShift's operators revert a patch: {place}."))
}
