//! RKE2: the supervisor of k3s, with the control plane in static pods and every add-on in a chart.

use cluster::Cluster;

use super::k3s::Program;
use super::{Profile, RunsAs, k3s, signs};

pub const PROFILE: Profile = Profile {
    name: "rke2",
    aliases: &[],
    title: "RKE2",
    signs,
    runs_as: RunsAs::Pods,
    native_setting: "node-taint in /etc/rancher/rke2/config.yaml",
    reservations: "kube-reserved and system-reserved under kubelet-arg in /etc/rancher/rke2/config.yaml",
    ..k3s::PROFILE
};

pub const RKE2: Program = Program { name: "rke2", service: "rke2-server", port: 9345 };

pub fn signs(cluster: &Cluster) -> Vec<String> {
    signs::any_of([signs::kubelet_version(cluster, "+rke2"), signs::annotation(cluster, "rke2.io/node-args")])
}
