//! kubeadm's configuration, and Kubespray's variables.

use cluster::{Taint, Version};
use serde_json::{Value, json};

use crate::distribution::kubeadm::{kubespray_hint, kubespray_variable};
use crate::export::{Native, Wanted};
use crate::instructions::{File, Instruction};

pub fn export(wanted: &mut Wanted) -> Native {
    let flags = wanted.reservation.flags().into_iter();
    let (version, arguments): (_, Value) = match wanted.version() {
        Version(31..) => ("v1beta4", flags.map(|(name, value)| json!({"name": name, "value": value})).collect()),
        Version(22..) => ("v1beta3", flags.collect()),
        _ => ("v1beta2", flags.collect()),
    };
    let registration = json!({"taints": wanted.all_taints(), "kubeletExtraArgs": arguments});
    let api_version = format!("kubeadm.k8s.io/{version}");
    let configuration = |kind| json!({"apiVersion": api_version, "kind": kind, "nodeRegistration": registration});
    let mut join = configuration("JoinConfiguration");
    join["controlPlane"] = json!({});
    join["discovery"]["bootstrapToken"] = json!({
        "apiServerEndpoint": "control-plane.example:6443",
        "token": "abcdef.0123456789abcdef",
        "caCertHashes": [format!("sha256:{}", "0".repeat(64))],
    });
    let for_joins = "For `kubeadm join --config` on further control-plane nodes. Fill in discovery from \
                     `kubeadm token create --print-join-command`, and controlPlane.certificateKey.";
    let files = [
        File::yaml(
            "kubeadm-init.yaml",
            "Add nodeRegistration to the file for `kubeadm init --config`.",
            &[configuration("InitConfiguration")],
        ),
        File::yaml("kubeadm-join.yaml", for_joins, &[join]),
    ];
    let may_be_kubespray = wanted.is_stock || wanted.cluster.is_some_and(|cluster| kubespray_hint(cluster).is_some());
    let flags = wanted.reservation.arguments().map(|argument| format!("--{argument}")).join(" ");
    Native {
        files: files.into_iter().chain(may_be_kubespray.then(|| kubespray_variables(wanted))).collect(),
        overrides: may_be_kubespray.then(|| kubespray_overrides(wanted)).flatten().into_iter().collect(),
        configure: Instruction::new(format!(
            "Keep the files for the next init or join. On the existing control-plane nodes, one at a time, add \
             {flags} to KUBELET_EXTRA_ARGS in /etc/default/kubelet or /etc/sysconfig/kubelet, and restart."
        ))
        .run("sudo systemctl restart kubelet"),
        joins: "Join each new control-plane node with kubeadm-join.yaml. Workers join without it.",
        new_cluster: "init with the taint, install the network add-on, join workers, then install the other add-ons.",
        ..Native::default()
    }
}

fn kubespray_variables(wanted: &Wanted) -> File {
    let (kube, system) = (wanted.reservation.kube, wanted.reservation.system);
    let variables = json!({
        "node_taints": wanted.all_taints().iter().map(Taint::to_string).collect::<Vec<_>>(),
        "kube_reserved": true, "kube_cpu_reserved": kube.cpu(), "kube_memory_reserved": kube.memory(),
        "system_reserved": true, "system_cpu_reserved": system.cpu(), "system_memory_reserved": system.memory(),
    });
    let purpose = match wanted.taint {
        Some(_) => {
            "With Kubespray, use this instead of the kubeadm files. Take the control-plane hosts out of the group \
             kube_node, or each run removes the taint, and run cluster.yml."
        }
        None => "With Kubespray, use this instead of the kubeadm files, and run cluster.yml.",
    };
    File::yaml("group_vars/kube_control_plane.yml", purpose, &[variables])
}

fn kubespray_overrides(wanted: &mut Wanted) -> Option<File> {
    let tolerations = json!([wanted.taint.as_ref()?.toleration()]);
    let variables: Vec<_> =
        wanted.take_overrides(kubespray_variable).iter().map(|(name, _)| (*name, tolerations.clone())).collect();
    let purpose = "Kubespray adds these to the add-ons' own tolerations on each run.";
    (!variables.is_empty())
        .then(|| File::yaml("group_vars/k8s_cluster/tolerations.yml", purpose, &[Value::from_iter(variables)]))
}
