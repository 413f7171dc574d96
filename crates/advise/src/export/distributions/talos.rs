//! Talos: patches of the machine configuration.

use cluster::{Node, Taint};
use serde_json::{Value, json};

use crate::export::{Native, Wanted};
use crate::instructions::{File, Instruction};

pub fn export(wanted: &mut Wanted) -> Native {
    // Setting systemReserved would replace all that Talos reserves by itself, PIDs and storage included.
    let kubelet =
        json!({"kubeReserved": wanted.reservation.kube.fields(), "evictionHard": wanted.reservation.eviction_field()});
    let mut patch = json!({"machine": {"kubelet": {"extraConfig": kubelet}}});
    let mut documents = vec![json!({"apiVersion": "v1alpha1", "kind": "KubeletConfig", "config": kubelet})];
    if let Some(taint) = &wanted.taint {
        match *taint == wanted.usual_taint() {
            true => patch["cluster"]["allowSchedulingOnControlPlanes"] = json!(false),
            false => patch["machine"]["nodeTaints"] = as_map(taint),
        }
        documents.push(json!({"apiVersion": "v1alpha1", "kind": "KubeNodeConfig", "taints": as_map(taint)}));
    }
    let for_documents =
        "Use this one instead where the machine configuration has a KubeNodeConfig document, from Talos 1.14 on.";
    let mut files =
        vec![File::yaml("control-plane.patch.yaml", "A patch of the control plane's machine configuration.", &[patch])];
    if !is_before_1_14(wanted) {
        files.push(File::yaml("control-plane-1.14.patch.yaml", for_documents, &documents));
    }
    let at_once = "Talos applies a patch to the running node at once, and restarts its kubelet.";
    Native {
        files: files.into_iter().map(|file| wanted.with_warnings(file.warn([at_once]))).collect(),
        configure: vec![
            Instruction::new("Patch the control-plane nodes, one at a time.")
                .run("talosctl patch machineconfig --nodes ADDRESS --patch @control-plane.patch.yaml"),
        ],
        joins: "Keep the patch in controlplane.yaml, so that each new control-plane node has it.",
        new_cluster: "pass the patch to `talosctl gen config --config-patch-control-plane`, and add workers before \
                      add-ons.",
        reaches_existing_nodes: true,
        ..Native::default()
    }
}

/// A node names its Talos as `Talos (v1.9.0)`.
fn is_before_1_14(wanted: &Wanted) -> bool {
    let minor = |node: &&Node| {
        node.status.node_info.os_image.strip_prefix("Talos (v1.")?.split('.').next()?.parse::<u32>().ok()
    };
    wanted.control_plane.iter().filter_map(minor).max().is_some_and(|newest| newest < 14)
}

fn as_map(taint: &Taint) -> Value {
    let value =
        if taint.value.is_empty() { taint.effect.to_string() } else { format!("{}:{}", taint.value, taint.effect) };
    json!({taint.key.as_str(): value})
}
