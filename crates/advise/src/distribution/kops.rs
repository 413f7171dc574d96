//! kOps: instance groups, and several etcd clusters.

use cluster::{Cluster, Workload};

use super::reverter::{is_system, label};
use super::{Profile, signs, unknown};

pub const PROFILE: Profile = Profile {
    name: "kops",
    title: "kOps",
    signs,
    native_setting: "spec.taints of each control-plane InstanceGroup",
    undone_by: "A rolling update replaces each node. The new one has the control-plane taint, which kOps always \
                sets, and the taints of its InstanceGroup, and no other.",
    reservations: "kubeReserved and systemReserved under spec.masterKubelet of the Cluster",
    reverter,
    ..unknown::PROFILE
};

fn signs(cluster: &Cluster) -> Vec<String> {
    signs::any_of([
        signs::label(cluster, "kops.k8s.io/instancegroup"),
        signs::label(cluster, "kops.k8s.io/kops-controller-pki"),
        signs::workload(cluster, "kube-system", "kops-controller"),
        cluster.kops_clusters.iter().next().map(|spec| format!("kOps Cluster {}", spec.metadata.name)),
    ])
}

fn reverter(cluster: &Cluster, workload: &Workload) -> Option<String> {
    let is_managed = label(cluster, workload, "app.kubernetes.io/managed-by").is_some_and(|tool| tool == "kops");
    let place = match is_system(workload, &["coredns"]) {
        true => "put tolerations in spec.kubeDNS.tolerations of the Cluster",
        false if is_managed => "choose a taint that it tolerates, or repeat the patch after each `kops update cluster`",
        false => return None,
    };
    Some(format!("kOps reverts a patch when it next updates this add-on: {place}."))
}
