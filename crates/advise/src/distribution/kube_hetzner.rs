//! kube-hetzner: a Terraform module that builds k3s or RKE2 on Hetzner Cloud.

use cluster::{Cluster, Workload};

use super::reverter::is_system;
use super::{Profile, k3s, rke2, signs};

pub const PROFILE: Profile = Profile {
    name: "kube-hetzner",
    aliases: &["hetzner"],
    title: "kube-hetzner",
    signs,
    native_setting: "allow_scheduling_on_control_plane = false in kube.tf",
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

/// The module's variable that holds the Helm values of a workload.
fn values_variable(workload: &Workload) -> Option<&'static str> {
    match workload.namespace.as_str() {
        "traefik" => Some("traefik_values"),
        "nginx" => Some("nginx_values"),
        "haproxy" => Some("haproxy_values"),
        "cert-manager" => Some("cert_manager_values"),
        "longhorn-system" => Some("longhorn_values"),
        _ => is_system(workload, &["hcloud-csi-controller", "hcloud-csi-node"]).then_some("hetzner_csi_values"),
    }
}

fn reverter(cluster: &Cluster, workload: &Workload) -> Option<String> {
    let autoscaler = is_system(workload, &["cluster-autoscaler"]).then_some("cluster_autoscaler_tolerations");
    match autoscaler.or_else(|| values_variable(workload)) {
        Some(variable) => Some(format!("Terraform may revert a patch: put the change in {variable} in kube.tf.")),
        None => (k3s::PROFILE.reverter)(cluster, workload),
    }
}
