//! OpenShift and OKD, whose operators enforce the taint and own every add-on.

use cluster::{Cluster, Workload, keys};
use serde_json::json;

use super::{Profile, signs, unknown};
use crate::export::{File, Instruction, Native, Wanted};
use crate::quorum::{ResizeError, Resizing};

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
    export,
    resize,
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

const MASTER_POOL: &str = "pools.operator.machineconfiguration.openshift.io/master";

fn export(wanted: &mut Wanted) -> Native {
    let scheduler = json!({
        "apiVersion": "config.openshift.io/v1", "kind": "Scheduler", "metadata": {"name": "cluster"},
        "spec": {"mastersSchedulable": wanted.taint.is_none()},
    });
    let kubelet = json!({
        "apiVersion": "machineconfiguration.openshift.io/v1", "kind": "KubeletConfig",
        "metadata": {"name": "master-reserved"},
        "spec": {
            "machineConfigPoolSelector": {"matchLabels": {MASTER_POOL: ""}},
            "kubeletConfig": {"systemReserved": wanted.reservation.total().fields()},
        },
    });
    let usual = wanted.distribution.usual_taint();
    let other = wanted.taint.iter().filter(|&taint| *taint != usual);
    let advice = |taint| {
        format!("OpenShift has no setting for {taint}, and its components may not tolerate it: prefer --taint {usual}.")
    };
    Native {
        files: vec![
            File::yaml("scheduler.yaml", "A patch of the cluster's Scheduler.", &[scheduler]),
            File::yaml(
                "master-reserved.yaml",
                "Only if the masters reserve too little: each of them reboots in turn.",
                &[kubelet],
            ),
        ],
        configure: Instruction::new(
            "Patch the Scheduler, which acts on the running nodes, and reserve resources if need be.",
        )
        .run("oc patch schedulers.config.openshift.io cluster --type=merge --patch-file=scheduler.yaml")
        .run("oc apply -f master-reserved.yaml"),
        joins: "Do nothing for a new master: the operators taint it.",
        new_cluster: "give install-config.yaml at least one compute node. The masters are then closed from the start.",
        reaches_existing_nodes: true,
        adds_usual_taint: true,
        notes: other.map(advice).collect(),
        ..Native::default()
    }
}

fn resize(resizing: &mut Resizing) -> Result<(), ResizeError> {
    resizing.undocumented(
        "OpenShift's etcd operator manages the members, and which sizes it supports depends on the release and the \
         platform. There are no steps that hold for all: back up with cluster-backup.sh, and follow the manual of \
         your release.",
    );
    Ok(())
}
