//! OpenShift: the Scheduler, and a KubeletConfig.

use serde_json::json;

use crate::export::{Native, Wanted};
use crate::instructions::{File, Instruction};

const MASTER_POOL: &str = "pools.operator.machineconfiguration.openshift.io/master";

pub fn export(wanted: &mut Wanted) -> Native {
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
