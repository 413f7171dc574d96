//! kubeadm, and the installers that drive it, such as Kubespray.

use cluster::{Cluster, Workload, keys};

use super::reverter::is_system;
use super::{Profile, signs, unknown};
use crate::control_plane::static_pods;

pub const PROFILE: Profile = Profile {
    name: "kubeadm",
    title: "kubeadm",
    signs,
    native_setting: "nodeRegistration.taints in the InitConfiguration and JoinConfiguration",
    undone_by: "kubeadm taints a node once, at init or join, so a replaced node has only what its configuration \
                says. Kubespray removes the control-plane taint on every run from hosts that are also in kube_node.",
    add_on_namespaces: &["kurl"],
    reverter,
    ..unknown::PROFILE
};

pub const KUBESPRAY: Profile = Profile {
    name: "kubespray",
    title: "Kubespray",
    signs: |_| Vec::new(),
    native_setting: "node_taints of the group kube_control_plane, and take its hosts out of the group kube_node",
    reservations: "kube_memory_reserved and kube_cpu_reserved of the group kube_control_plane",
    reverter: |_, workload| kubespray_variable(workload).map(by_kubespray).or_else(|| by_upgrade(workload)),
    ..PROFILE
};

fn signs(cluster: &Cluster) -> Vec<String> {
    const ENDPOINT: &str = "kubeadm.kubernetes.io/kube-apiserver.advertise-address.endpoint";
    let api_servers = || static_pods(cluster, "kube-apiserver").map(|pod| &cluster[pod].metadata);
    let annotated = api_servers().any(|pod| pod.annotations.has(ENDPOINT));
    let labelled = api_servers().any(|pod| pod.labels.is("tier", "control-plane") && pod.labels.has("component"));
    let mut found = signs::any_of([
        annotated.then(|| format!("annotation {ENDPOINT} on the API server")),
        labelled.then(|| "kube-apiserver static pod with the labels that kubeadm writes".to_owned()),
        signs::annotation(cluster, "kubeadm.alpha.kubernetes.io/cri-socket"),
        signs::on_nodes(cluster, "the two labels that kubeadm gives a control plane", |node| {
            [keys::CONTROL_PLANE, keys::EXCLUDE_FROM_LOAD_BALANCERS].iter().all(|key| node.metadata.labels.is(key, ""))
        }),
    ]);
    if !found.is_empty() {
        found.extend(kubespray_hint(cluster).map(|hint| format!("{hint}, which suggests Kubespray")));
    }
    found
}

pub fn kubespray_hint(cluster: &Cluster) -> Option<String> {
    ["dns-autoscaler", "nodelocaldns"].iter().find_map(|name| signs::workload(cluster, "kube-system", name))
}

/// Kubespray's variable for more tolerations of a workload.
pub fn kubespray_variable(workload: &Workload) -> Option<&'static str> {
    let variables = [
        ("coredns", "dns_extra_tolerations"),
        ("dns-autoscaler", "dns_autoscaler_extra_tolerations"),
        ("metrics-server", "metrics_server_extra_tolerations"),
    ];
    variables.into_iter().find(|(name, _)| is_system(workload, &[name])).map(|(_, variable)| variable)
}

fn reverter(cluster: &Cluster, workload: &Workload) -> Option<String> {
    let variable = kubespray_variable(workload).filter(|_| kubespray_hint(cluster).is_some());
    variable.map(by_kubespray).or_else(|| by_upgrade(workload))
}

fn by_kubespray(variable: &str) -> String {
    format!("Kubespray reverts a patch on its next run: put tolerations in {variable}.")
}

fn by_upgrade(workload: &Workload) -> Option<String> {
    is_system(workload, &["coredns", "kube-proxy"])
        .then(|| "`kubeadm upgrade` writes this add-on anew: repeat the patch after each upgrade.".to_owned())
}
