//! kube-hetzner: a Terraform module that builds k3s or RKE2 on Hetzner Cloud.

use cluster::{Cluster, NodeSet, Pod, PodId, Workload};

use super::reverter::is_system;
use super::{Profile, k3s, k3s_charts, rke2, signs};
use crate::words::some_of;

pub const PROFILE: Profile = Profile {
    name: "kube-hetzner",
    aliases: &["hetzner"],
    title: "kube-hetzner",
    signs,
    native_setting: "allow_scheduling_on_control_plane = false in kube.tf",
    side_effect,
    undone_by: "Terraform creates each new or replaced control-plane node with the taints that kube.tf gives it. \
                It changes no taint of an existing node.",
    reservations: "kubelet_args of the control-plane node pools in kube.tf",
    add_on_namespaces: &["nginx", "haproxy"],
    reverter,
    ..k3s::PROFILE
};

/// The module leaves no mark of its own, so Hetzner alone is not enough: one of its defaults must show too.
fn signs(cluster: &Cluster) -> Vec<String> {
    let defaults = signs::any_of([
        signs::label(cluster, "k3s_upgrade"),
        signs::label(cluster, "rke2_upgrade"),
        signs::os_image(cluster, "MicroOS"),
        signs::os_image(cluster, "Leap Micro"),
    ]);
    let base = [k3s::signs(cluster), rke2::signs(cluster)].concat();
    signs::all_of([base, signs::any_of([signs::provider(cluster, "hcloud://")]), defaults])
}

/// The module's default values give hcloud-csi-node an affinity against a closed control plane.
fn side_effect(cluster: &Cluster, nodes: &NodeSet) -> Option<String> {
    let plugin = signs::find_workload(cluster, "kube-system", "hcloud-csi-node");
    let is_there = |&pod: &PodId| cluster.node_of(pod).is_some_and(|node| nodes.contains(node));
    let has_plugin = plugin.is_some_and(|plugin| plugin.pods.iter().any(is_there));
    let mounts_a_volume = |pod: &&Pod| {
        pod.spec.claim_names().any(|claim| match cluster.volume_of(&pod.metadata.namespace, claim) {
            Some(volume) => volume.spec.csi.as_ref().is_some_and(|csi| csi.driver == "csi.hetzner.cloud"),
            // The input lacks the volume, and Hetzner's is the default storage class.
            None => has_plugin,
        })
    };
    let pods = nodes.iter().flat_map(|node| cluster.pods_on(node)).map(|&pod| &cluster[pod]);
    let names: Vec<_> =
        pods.filter(|pod| !pod.is_finished()).filter(mounts_a_volume).map(|pod| pod.metadata.path()).collect();
    (!names.is_empty()).then(|| {
        format!(
            "Do not set allow_scheduling_on_control_plane = false while a pod on the control plane has a Hetzner \
             volume: {}. It takes hcloud-csi-node off those nodes, whatever it tolerates, and the volume can then be \
             neither unmounted nor mounted. The taint alone does not.",
            some_of(names)
        )
    })
}

pub const AUTOSCALER_TOLERATIONS: &str = "cluster_autoscaler_tolerations";

/// The module's variable for more Helm values of a workload, and the section of them that holds its tolerations.
pub fn values_variable(workload: &Workload) -> Option<(&'static str, &'static str)> {
    Some(match (workload.namespace.as_str(), workload.name.as_str()) {
        ("traefik", "traefik") => ("traefik_merge_values", ""),
        ("nginx", name) if name.ends_with("-controller") => ("nginx_merge_values", "controller"),
        ("haproxy", name) if name.ends_with("-ingress") => ("haproxy_merge_values", "controller"),
        ("kube-system", "hcloud-csi-controller") => ("hetzner_csi_merge_values", "controller"),
        ("kube-system", "hcloud-csi-node") => ("hetzner_csi_merge_values", "node"),
        _ => return None,
    })
}

pub fn is_autoscaler(workload: &Workload) -> bool {
    is_system(workload, &["cluster-autoscaler"])
}

fn reverter(cluster: &Cluster, workload: &Workload) -> Option<String> {
    let variable = match workload.namespace.as_str() {
        _ if is_autoscaler(workload) => Some(AUTOSCALER_TOLERATIONS),
        "cert-manager" => Some("cert_manager_merge_values"),
        "longhorn-system" => Some("longhorn_merge_values"),
        _ => values_variable(workload).map(|(variable, _)| variable),
    };
    match variable {
        Some(variable) => Some(format!("Terraform may revert a patch: put the change in {variable} in kube.tf.")),
        None => k3s_charts::reverter(cluster, workload),
    }
}
