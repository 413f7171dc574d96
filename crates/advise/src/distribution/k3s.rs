//! k3s, and what RKE2 and kube-hetzner share with it.

use cluster::{Cluster, Node, kept};

use super::{ConfiguredTaints, Profile, RunsAs, k3s_charts, signs, unknown};

pub const PROFILE: Profile = Profile {
    name: "k3s",
    aliases: &["k3d"],
    title: "k3s",
    signs,
    runs_as: RunsAs::HostProcesses,
    native_setting: "node-taint in /etc/rancher/k3s/config.yaml",
    undone_by: "A server that is replaced, or that registers again, comes back without the taint unless node-taint \
                has it. Restarts and upgrades keep it.",
    reservations: "kube-reserved and system-reserved under kubelet-arg in /etc/rancher/k3s/config.yaml",
    disk_thresholds: &[("nodefs.available", "5%"), ("imagefs.available", "5%")],
    configured_taints,
    reverter: k3s_charts::reverter,
    ..unknown::PROFILE
};

pub fn signs(cluster: &Cluster) -> Vec<String> {
    signs::any_of([
        signs::kubelet_version(cluster, "+k3s"),
        signs::annotation(cluster, "k3s.io/node-args"),
        signs::provider(cluster, "k3s://"),
    ])
}

fn configured_taints(node: &Node) -> ConfiguredTaints {
    let Some(flags) = node.server_flags() else { return ConfiguredTaints::NotVisible };
    let lists = ["--node-taint", "--register-with-taints"].into_iter().flat_map(|name| kept::values_of(&flags, name));
    ConfiguredTaints::Taints(lists.flat_map(|list| list.split(',')).filter_map(|text| text.parse().ok()).collect())
}

/// What tells k3s from RKE2 in paths and commands.
pub struct Program {
    pub name: &'static str,
    pub service: &'static str,
    /// Where a new server registers.
    pub port: u16,
}

pub const K3S: Program = Program { name: "k3s", service: "k3s", port: 6443 };
