//! Talos Linux, which keeps the taints of its machine configuration on the live Node.

use cluster::{Cluster, Node, Workload};

use super::reverter::is_system;
use super::{ConfiguredTaints, Profile, signs, unknown};

pub const PROFILE: Profile = Profile {
    name: "talos",
    title: "Talos",
    signs,
    native_setting: "cluster.allowSchedulingOnControlPlanes: false, or machine.nodeTaints, in the machine \
                     configuration",
    undone_by: "Talos keeps the taints of its machine configuration on the Node, and leaves others alone. A node \
                that is reset or replaced comes back with only those.",
    reservations: "kubeReserved under machine.kubelet.extraConfig in the machine configuration",
    configured_taints,
    reverter,
    ..unknown::PROFILE
};

const OWNED_LABELS: &str = "talos.dev/owned-labels";
const OWNED_TAINTS: &str = "talos.dev/owned-taints";

fn signs(cluster: &Cluster) -> Vec<String> {
    let annotations = [OWNED_LABELS, OWNED_TAINTS].map(|key| signs::annotation(cluster, key));
    signs::any_of([signs::os_image(cluster, "Talos")].into_iter().chain(annotations))
}

/// Talos drops the annotation when it owns no taint. That of the labels tells this from a dump without annotations.
fn configured_taints(node: &Node) -> ConfiguredTaints {
    let annotations = &node.metadata.annotations;
    match annotations.get(OWNED_TAINTS) {
        Some(keys) => serde_json::from_str(keys).map_or(ConfiguredTaints::NotVisible, ConfiguredTaints::Keys),
        None if annotations.has(OWNED_LABELS) => ConfiguredTaints::Keys(Vec::new()),
        None => ConfiguredTaints::NotVisible,
    }
}

fn reverter(_: &Cluster, workload: &Workload) -> Option<String> {
    is_system(workload, &["coredns", "kube-proxy", "kube-flannel"])
        .then(|| "`talosctl upgrade-k8s` writes this add-on anew: repeat the patch after each upgrade.".to_owned())
}
