//! Any other cluster: what holds for a plain kubelet.

use cluster::keys;

use super::{ConfiguredTaints, Election, Profile, RunsAs};

pub const PROFILE: Profile = Profile {
    name: "unknown",
    aliases: &[],
    title: "Kubernetes",
    signs: |_| Vec::new(),
    runs_as: RunsAs::Pods,
    usual_key: |_| keys::CONTROL_PLANE,
    native_setting: "registerWithTaints in the kubelet's configuration file",
    removed_labels: &[],
    side_effect: |_, _| None,
    undone_by: "A node that is replaced, or that registers again, comes back without the taint.",
    reservations: "kubeReserved and systemReserved in the kubelet's configuration file",
    disk_thresholds: &[
        ("nodefs.available", "10%"),
        ("nodefs.inodesFree", "5%"),
        ("imagefs.available", "15%"),
        ("imagefs.inodesFree", "5%"),
    ],
    elections: [Election { lease_seconds: 15, retry_seconds: 2 }; 2],
    configured_taints: |_| ConfiguredTaints::NotVisible,
    add_on_namespaces: &[],
    reverter: |_, _| None,
};
