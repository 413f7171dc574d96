//! OpenShift and OKD, whose operators enforce the taint and own every add-on.

use cluster::{Cluster, Workload, keys};

use super::{Profile, signs, unknown};

pub const PROFILE: Profile = Profile {
    name: "openshift",
    aliases: &["okd"],
    title: "OpenShift",
    signs,
    usual_key: keys::MASTER,
    native_setting: "spec.mastersSchedulable: false in Scheduler/cluster",
    undone_by: "While mastersSchedulable is true, the machine config operator removes the master and control-plane \
                NoSchedule taints at once.",
    reservations: "systemReserved in a KubeletConfig for the master pool",
    reverter,
    ..unknown::PROFILE
};

fn signs(cluster: &Cluster) -> Vec<String> {
    signs::any_of([
        signs::label(cluster, "node.openshift.io/os_id"),
        signs::annotation(cluster, "machineconfiguration.openshift.io/currentConfig"),
    ])
}

fn reverter(_: &Cluster, workload: &Workload) -> Option<String> {
    let place = match workload.namespace.strip_prefix("openshift-")? {
        "dns" => "put tolerations in spec.nodePlacement of dns.operator/default",
        "ingress" => "put tolerations in spec.nodePlacement of its IngressController",
        _ => "keep to the taint node-role.kubernetes.io/master:NoSchedule, which its components expect",
    };
    Some(format!("OpenShift's operators revert a patch: {place}."))
}
