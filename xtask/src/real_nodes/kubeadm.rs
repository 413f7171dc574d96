//! `kubeadm init` and `kubeadm join`, set up for nodes that share two processors and have no systemd.

use std::fs;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::guest::KUBELET_LOG;
use super::node::{HUB, Node};
use crate::programs::DEFAULT_VERSION;
use crate::support;

const API_VERSION: &str = "kubeadm.k8s.io/v1beta4";
/// They guard a cluster that only the hub can reach.
const TOKEN: &str = "abcdef.0123456789abcdef";
const CERTIFICATE_KEY: &str = "abababababababababababababababababababababababababababababababab";
/// Not the defaults, so that a prediction has to read them. The default Lease of 15 s would also lapse on a busy machine.
const LEASE: [(&str, &str); 2] = [("leader-elect-lease-duration", "40s"), ("leader-elect-renew-deadline", "30s")];
const TOLERATION: [(&str, &str); 1] = [("default-unreachable-toleration-seconds", "30")];

pub fn endpoint() -> String {
    format!("{HUB}:6443")
}

/// The control plane is left open, as on the clusters that quarterdeck is for.
pub fn init(node: &Node, etcd_tag: &str) -> Result<()> {
    let extra = |flags: &[(&str, &str)]| json!({"extraArgs": flags.iter().map(|(name, value)| json!({"name": name, "value": value})).collect::<Value>()});
    let mut etcd = extra(&[("heartbeat-interval", "250"), ("election-timeout", "2500")]);
    etcd["imageTag"] = json!(etcd_tag);
    let init = json!({
        "kind": "InitConfiguration", "nodeRegistration": {"taints": []}, "skipPhases": ["addon/coredns"],
        "certificateKey": CERTIFICATE_KEY, "bootstrapTokens": [{"token": TOKEN}],
    });
    let cluster = json!({
        "apiVersion": API_VERSION, "kind": "ClusterConfiguration", "kubernetesVersion": DEFAULT_VERSION,
        "controlPlaneEndpoint": endpoint(), "networking": {"podSubnet": "10.244.0.0/16"},
        "encryptionAlgorithm": "ECDSA-P256", "etcd": {"local": etcd},
        "apiServer": extra(&TOLERATION), "controllerManager": extra(&LEASE), "scheduler": extra(&LEASE),
    });
    let kubelet = json!({
        "apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration", "cgroupDriver": "cgroupfs",
        "protectKernelDefaults": true, "oomScoreAdj": 0, "failSwapOn": false, "imageGCHighThresholdPercent": 100,
        "evictionHard": {"memory.available": "100Mi"},
    });
    let proxy = json!({
        "apiVersion": "kubeproxy.config.k8s.io/v1alpha1", "kind": "KubeProxyConfiguration",
        "oomScoreAdj": 0, "conntrack": {"maxPerCore": 0},
    });
    run(node, &["init", "--upload-certs"], init, &[cluster, kubelet, proxy])
}

pub fn stock_join(is_control_plane: bool) -> Value {
    match is_control_plane {
        true => json!({"kind": "JoinConfiguration", "nodeRegistration": {"taints": []}, "controlPlane": {}}),
        false => json!({"kind": "JoinConfiguration"}),
    }
}

/// Fills in only what an operator has to: where the cluster is, and its keys.
pub fn join(node: &Node, mut configuration: Value) -> Result<()> {
    let discovery = json!({"apiServerEndpoint": endpoint(), "token": TOKEN, "unsafeSkipCAVerification": true});
    configuration["discovery"] = json!({"bootstrapToken": discovery});
    if let Some(control_plane) = configuration.get_mut("controlPlane") {
        control_plane["certificateKey"] = json!(CERTIFICATE_KEY);
    }
    run(node, &["join"], configuration, &[])
}

fn run(node: &Node, arguments: &[&str], mut own: Value, others: &[Value]) -> Result<()> {
    // The paths of kubeadm's own probes came with etcd 3.4.29 and 3.5.11.
    let probe = |path| json!({"httpGet": {"path": path}});
    let etcd = json!({
        "name": "etcd", "livenessProbe": probe("/metrics"), "readinessProbe": probe("/health"), "startupProbe": probe("/health"),
    });
    let (patches, file) = (node.home.join("patches"), node.home.join("kubeadm.yaml"));
    fs::create_dir_all(&patches)?;
    fs::write(patches.join("etcd.json"), json!({"spec": {"containers": [etcd]}}).to_string())?;
    own["apiVersion"] = json!(API_VERSION);
    own["patches"] = json!({"directory": patches});
    own["nodeRegistration"]["imagePullPolicy"] = json!("Never");
    fs::write(&file, [&own].into_iter().chain(others).map(Value::to_string).collect::<Vec<_>>().join("\n---\n"))?;
    let done = support::output(node.command("kubeadm")?.args(arguments).arg("--config").arg(file));
    done.map(drop).with_context(|| {
        let log = support::tail_of(&node.home.join(KUBELET_LOG));
        format!("kubeadm {} failed on {}, whose kubelet's log ends:\n{log}", arguments[0], node.name)
    })
}
