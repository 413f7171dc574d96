//! Managed services, whose provider runs the control plane on machines that are no Nodes.

use cluster::{Cluster, Workload};

use super::{Profile, RunsAs, signs, unknown};
use crate::control_plane::ROLE_LABELS;

pub const PROFILE: Profile = Profile {
    name: "managed",
    aliases: &["eks", "gke", "aks"],
    title: "Managed Kubernetes",
    signs,
    runs_as: RunsAs::Service,
    native_setting: "the taints of a node pool, at the provider",
    undone_by: "The provider replaces nodes at each upgrade, with only the taints of their pool.",
    reservations: "the kubelet settings of a node pool, at the provider",
    reverter,
    ..unknown::PROFILE
};

const NODE_LABELS: [&str; 8] = [
    "eks.amazonaws.com/nodegroup",
    "eks.amazonaws.com/compute-type",
    "cloud.google.com/gke-nodepool",
    "kubernetes.azure.com/mode",
    "kubernetes.azure.com/cluster",
    "doks.digitalocean.com/node-pool",
    "lke.linode.com/pool-id",
    "k8s.scaleway.com/kapsule",
];

/// The same builds also run on the customer's own machines, and then the control plane has Nodes.
fn signs(cluster: &Cluster) -> Vec<String> {
    if cluster.nodes.iter().any(|node| ROLE_LABELS.iter().any(|key| node.metadata.labels.has(key))) {
        return Vec::new();
    }
    let versions = ["-eks-", "-gke."].map(|part| signs::kubelet_version(cluster, part));
    signs::any_of(versions.into_iter().chain(NODE_LABELS.map(|key| signs::label(cluster, key))))
}

fn reverter(_: &Cluster, workload: &Workload) -> Option<String> {
    (workload.namespace == "kube-system")
        .then(|| "The provider may revert a patch of its add-ons: use its add-on settings.".to_owned())
}
