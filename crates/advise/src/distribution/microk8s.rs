//! MicroK8s: one host process, dqlite, and no setting of its own for taints.

use cluster::{Cluster, Workload, keys};

use super::reverter::is_system;
use super::{Election, Profile, RunsAs, signs, unknown};

pub const PROFILE: Profile = Profile {
    name: "microk8s",
    title: "MicroK8s",
    signs,
    runs_as: RunsAs::HostProcesses,
    native_setting: "the taint again after each join, or run `quarterdeck controller`: MicroK8s has no setting for it",
    undone_by: "A node that leaves and joins again, or a new one, comes without the taint. Restarts and snap \
                refreshes keep it.",
    reservations: "--kube-reserved and --system-reserved in /var/snap/microk8s/current/args/kubelet",
    disk_thresholds: &[("nodefs.available", "1Gi"), ("imagefs.available", "1Gi")],
    elections: [Election { lease_seconds: 60, retry_seconds: 2 }; 2],
    add_on_namespaces: &["ingress", "container-registry"],
    reverter,
    ..unknown::PROFILE
};

fn signs(cluster: &Cluster) -> Vec<String> {
    let keys = ["microk8s.io/cluster", keys::MICROK8S_CONTROL_PLANE, "node.kubernetes.io/microk8s-worker"];
    signs::any_of(keys.map(|key| signs::label(cluster, key)))
}

/// The name that `microk8s enable` knows the workload by.
fn add_on(workload: &Workload) -> Option<&'static str> {
    match (workload.namespace.as_str(), workload.name.as_str()) {
        ("kube-system", "coredns") => Some("dns"),
        ("kube-system", "metrics-server") => Some("metrics-server"),
        ("kube-system", "hostpath-provisioner") => Some("hostpath-storage"),
        ("ingress", "nginx-ingress-microk8s-controller" | "traefik") => Some("ingress"),
        ("metallb-system", "controller" | "speaker") => Some("metallb"),
        ("container-registry", "registry") => Some("registry"),
        _ => None,
    }
}

fn reverter(_: &Cluster, workload: &Workload) -> Option<String> {
    if is_system(workload, &["calico-node", "calico-kube-controllers"]) {
        let advice = "A snap refresh may revert a patch: put the change in \
                      /var/snap/microk8s/current/args/cni-network/cni.yaml, and create \
                      /var/snap/microk8s/current/var/lock/no-manage-calico.";
        return Some(advice.to_owned());
    }
    let name = add_on(workload)?;
    Some(format!("A patch lasts until the {name} add-on is disabled and enabled again: repeat it then."))
}
