//! Talos Linux, which keeps the taints of its machine configuration on the live Node.

use cluster::{Cluster, Node, Taint, Workload};
use serde_json::{Value, json};

use super::reverter::is_system;
use super::{ConfiguredTaints, Profile, signs, unknown};
use crate::export::{File, Instruction, Native, Wanted};
use crate::quorum::{ResizeError, Resizing};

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
    export,
    resize,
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

fn export(wanted: &mut Wanted) -> Native {
    // Setting systemReserved would replace all that Talos reserves by itself, PIDs and storage included.
    let kubelet = json!({"kubeReserved": wanted.reservation.total().fields()});
    let mut patch = json!({"machine": {"kubelet": {"extraConfig": kubelet}}});
    let mut documents = vec![json!({"apiVersion": "v1alpha1", "kind": "KubeletConfig", "config": kubelet})];
    if let Some(taint) = &wanted.taint {
        match *taint == wanted.distribution.usual_taint() {
            true => patch["cluster"]["allowSchedulingOnControlPlanes"] = json!(false),
            false => patch["machine"]["nodeTaints"] = as_map(taint),
        }
        documents.push(json!({"apiVersion": "v1alpha1", "kind": "KubeNodeConfig", "taints": as_map(taint)}));
    }
    let for_documents =
        "Use this one instead where the machine configuration has a KubeNodeConfig document, from Talos 1.14 on.";
    Native {
        files: vec![
            File::yaml("control-plane.patch.yaml", "A patch of the control plane's machine configuration.", &[patch]),
            File::yaml("control-plane-1.14.patch.yaml", for_documents, &documents),
        ],
        configure: Instruction::new("Patch the control-plane nodes, one at a time. It acts on the running node.")
            .run("talosctl patch machineconfig --nodes ADDRESS --patch @control-plane.patch.yaml"),
        joins: "Keep the patch in controlplane.yaml, so that each new control-plane node has it.",
        new_cluster: "pass the patch to `talosctl gen config --config-patch-control-plane`, and add workers before \
                      add-ons.",
        reaches_existing_nodes: true,
        ..Native::default()
    }
}

fn as_map(taint: &Taint) -> Value {
    let value =
        if taint.value.is_empty() { taint.effect.to_string() } else { format!("{}:{}", taint.value, taint.effect) };
    json!({taint.key.as_str(): value})
}

fn resize(resizing: &mut Resizing) -> Result<(), ResizeError> {
    resizing.step(Instruction::new("Back up etcd.").run("talosctl --nodes ADDRESS etcd snapshot etcd-backup.db"));
    let grows = resizing.grows();
    resizing.each_member(|change| match grows {
        true => Instruction::new("Apply the control plane's configuration to it. Do not bootstrap again.")
            .run("talosctl apply-config --insecure --nodes ADDRESS --file controlplane.yaml"),
        false if change.is_down => Instruction::new("It is down, so remove its etcd member from another node.")
            .run("talosctl --nodes ADDRESS etcd remove-member MEMBER_ID")
            .run_each([change.delete_node()]),
        false => Instruction::new("Reset it, which drains it, leaves etcd and wipes its disk.")
            .run("talosctl --nodes ADDRESS reset")
            .run_each([change.delete_node()]),
    });
    resizing.step(Instruction::new("Check the members.").run("talosctl --nodes ADDRESS etcd members"));
    Ok(())
}
