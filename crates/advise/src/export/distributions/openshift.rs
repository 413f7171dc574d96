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
            "kubeletConfig": {"systemReserved": wanted.reservation.total().fields(), "evictionHard": wanted.reservation.eviction_field()},
        },
    });
    let usual = wanted.usual_taint();
    let other = wanted.taint.as_ref().filter(|&taint| *taint != usual).map(|taint| {
        format!(
            "OpenShift has no setting for {taint}, and its components may not tolerate it. This sets {usual}: prefer \
             --taint {usual}."
        )
    });
    let in_general = "mastersSchedulable: false also takes the label node-role.kubernetes.io/worker off the masters, and \
                      with it every DaemonSet that selects that label.";
    let side_effect = wanted.side_effect.as_deref().or(wanted.is_stock.then_some(in_general));
    let scheduler = File::yaml("scheduler.yaml", "A patch of the cluster's Scheduler.", &[scheduler])
        .warn(side_effect.filter(|_| wanted.taint.is_some()))
        .warn(other)
        .warn(&wanted.taint_warnings);
    let reboots = "Each master is drained and rebooted in turn; with only one, the cluster is down meanwhile. Fixed \
                   amounts also end automatic sizing, where that is on.";
    let purpose = "Apply it only if applications run on the masters, or 500m and 1Gi is too little for their daemons.";
    let kubelet =
        File::yaml("master-reserved.yaml", purpose, &[kubelet]).warn([reboots]).warn(&wanted.reservation_warnings);
    Native {
        files: vec![scheduler, kubelet],
        configure: vec![
            Instruction::new("Patch the Scheduler, which acts on the running nodes.")
                .run("oc patch schedulers.config.openshift.io cluster --type=merge --patch-file=scheduler.yaml"),
            Instruction::new("Only if the masters reserve too little, reserve more. Each of them reboots.")
                .run("oc apply -f master-reserved.yaml"),
        ],
        joins: "Do nothing for a new master: the operators taint it.",
        new_cluster: "give install-config.yaml at least one compute node. The masters are then closed from the start.",
        reaches_existing_nodes: true,
        ..Native::default()
    }
}
