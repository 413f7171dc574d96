//! kubeadm: its configuration for init and join.

use cluster::Version;
use itertools::Itertools;
use serde_json::{Value, json};

use super::kubespray;
use crate::distribution::Distribution;
use crate::distribution::kubeadm::kubespray_hint;
use crate::export::{Native, Wanted};
use crate::instructions::{File, Instruction};

pub fn export(wanted: &mut Wanted) -> Native {
    // kubeadm taints a control-plane node only after it has registered and joined etcd. The kubelet does so at once.
    let taints = wanted.all_taints().iter().join(",");
    let at_once = (!taints.is_empty()).then_some(("register-with-taints", taints));
    let flags = wanted.reservation.flags().into_iter().chain(at_once);
    let (version, arguments): (_, Value) = match wanted.version().unwrap_or(Version::NEWEST) {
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
    let usual = wanted.usual_taint();
    let loses_usual = (wanted.taint.is_some() && !wanted.all_taints().contains(&usual)).then(|| {
        format!("This list replaces kubeadm's default, {usual}, which is the role taint that CoreDNS tolerates.")
    });
    let versions = wanted
        .version()
        .is_none()
        .then_some("This is for kubeadm 1.31 and later. Older versions take v1beta3, where kubeletExtraArgs is a map.");
    let mut files: Vec<_> =
        files.into_iter().map(|file| wanted.with_warnings(file.warn(&loses_usual).warn(versions))).collect();

    let is_kubespray = wanted.distribution == Distribution::Kubespray
        || wanted.cluster.is_some_and(|cluster| kubespray_hint(cluster).is_some());
    let may_be_kubespray = is_kubespray || wanted.is_stock;
    files.extend(may_be_kubespray.then(|| kubespray::variables(wanted)));
    let flags = wanted.reservation.arguments().map(|argument| format!("--{argument}")).join(" ");
    let by_hand = Instruction::new(format!(
        "Keep the files for the next init or join. On the existing control-plane nodes, one at a time, add {flags} to \
         KUBELET_EXTRA_ARGS, between double quotes, in /etc/default/kubelet or /etc/sysconfig/kubelet, and restart."
    ))
    .run("sudo systemctl restart kubelet");
    Native {
        files,
        overrides: may_be_kubespray.then(|| kubespray::overrides(wanted)).flatten().into_iter().collect(),
        configure: vec![if is_kubespray { kubespray::configure() } else { by_hand }],
        joins: match is_kubespray {
            true => "Put each new control-plane host in the group kube_control_plane, and not in kube_node.",
            false => "Join each new control-plane node with kubeadm-join.yaml. Workers join without it.",
        },
        new_cluster: "init with the taint, install the network add-on, join workers, then install the other add-ons.",
        ..Native::default()
    }
}
