//! kOps: instance groups, and several etcd clusters.

use cluster::{Cluster, Workload};
use serde_json::{Value, json};

use super::reverter::{is_system, label};
use super::{Profile, signs, unknown};

pub const PROFILE: Profile = Profile {
    name: "kops",
    title: "kOps",
    signs,
    native_setting: "spec.taints of each control-plane InstanceGroup",
    undone_by: "A rolling update replaces each node. The new one has the control-plane taint, which kOps always \
                sets, and the taints of its InstanceGroup, and no other.",
    reservations: "kubeReserved and systemReserved under spec.kubelet of each control-plane InstanceGroup",
    disk_thresholds: &[
        ("nodefs.available", "10%"),
        ("nodefs.inodesFree", "5%"),
        ("imagefs.available", "10%"),
        ("imagefs.inodesFree", "5%"),
    ],
    reverter,
    ..unknown::PROFILE
};

fn signs(cluster: &Cluster) -> Vec<String> {
    signs::any_of([
        signs::label(cluster, GROUP_LABEL),
        signs::label(cluster, "kops.k8s.io/kops-controller-pki"),
        signs::workload(cluster, "kube-system", "kops-controller"),
        cluster.kops_clusters.iter().next().map(|spec| format!("kOps Cluster {}", spec.metadata.name)),
    ])
}

fn reverter(cluster: &Cluster, workload: &Workload) -> Option<String> {
    let is_managed = label(cluster, workload, "app.kubernetes.io/managed-by").is_some_and(|tool| tool == "kops");
    let place = match is_dns(workload) {
        true => "put tolerations in spec.kubeDNS.tolerations of the Cluster",
        false if is_managed => "choose a taint that it tolerates, or repeat the patch after each `kops update cluster`",
        false => return None,
    };
    Some(format!("kOps reverts a patch when it next updates this add-on: {place}."))
}

pub fn is_dns(workload: &Workload) -> bool {
    is_system(workload, &["coredns", "coredns-autoscaler"])
}

pub const CLUSTER_LABEL: &str = "kops.k8s.io/cluster";
pub const API_VERSION: &str = "kops.k8s.io/v1alpha2";
pub const GROUP_LABEL: &str = "kops.k8s.io/instancegroup";

/// A kOps object. `cluster` is the Cluster that an InstanceGroup belongs to.
pub fn object(kind: &str, name: &str, cluster: Option<&str>, spec: Value) -> Value {
    let metadata =
        cluster.map_or(json!({"name": name}), |cluster| json!({"name": name, "labels": {CLUSTER_LABEL: cluster}}));
    json!({"apiVersion": API_VERSION, "kind": kind, "metadata": metadata, "spec": spec})
}
