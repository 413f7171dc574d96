//! A healthy cluster of each sort, with its usual add-ons, gets no warning.

use cluster::keys;
use serde_json::{Value, json};
use sketch::*;

use super::{TAINT, each};
use crate::support::run_on;

const SERVERS: [&str; 3] = ["cp-1", "cp-2", "cp-3"];
const WORKERS: [&str; 3] = ["worker-1", "worker-2", "worker-3"];
const ALL: [&str; 6] = ["cp-1", "cp-2", "cp-3", "worker-1", "worker-2", "worker-3"];

/// Each name's last digit is its zone. A gigabyte is reserved.
fn nodes(names: &[&str], change: impl Fn(NodeSketch) -> NodeSketch) -> Vec<NodeSketch> {
    let reserving = json!({"status": {"allocatable": {"memory": "7Gi"}}});
    let one =
        |name: &&str| change(node(name).zone(&format!("zone-{}", &name[name.len() - 1..])).patch(reserving.clone()));
    names.iter().map(one).collect()
}

fn dns(nodes: &[&str]) -> WorkloadSketch {
    deployment("kube-system/coredns").on(nodes).pod_label("k8s-app", "kube-dns")
}

fn agent(path: &str, nodes: &[&str]) -> WorkloadSketch {
    daemon_set(path).on(nodes).tolerates_everything().pod_spec(json!({"hostNetwork": true}))
}

fn speaker() -> WorkloadSketch {
    let speaker = daemon_set("metallb-system/speaker").on(&ALL).tolerates(TAINT);
    speaker.pod_label("app.kubernetes.io/name", "metallb").pod_label("component", "speaker")
}

fn with_applications(sketch: Sketch) -> Sketch {
    sketch
        .with(deployment("shop/web").on(&WORKERS))
        .with(service("shop/web", json!({"spec": {"type": "LoadBalancer"}})))
        .with(deployment("shop/pay").on(&["worker-2", "worker-3"]))
        .with(budget("shop/pay", 1))
        .with(stateful_set("data/db").on(&["worker-1"]).claim_template("data"))
        .with(local_volume("data/data-db-0", "worker-1"))
        .with(cron_job("data/dump").claim("data-db-0"))
}

#[track_caller]
fn has_no_warning(sketch: Sketch, distribution: &str) -> Value {
    let report = run_on(&with_applications(sketch), "check --fail-on warning -o json").exits(0).json();
    assert_eq!(report["cluster"]["distribution"], distribution);
    report
}

#[test]
fn kubeadm_with_calico_and_metal_lb() {
    let components = ["etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler"];
    let statics = SERVERS.iter().flat_map(|node| components.map(|component| static_pod(component, node)));
    let sketch = Sketch::default()
        .with(nodes(&SERVERS, |it| it.control_plane().label(keys::EXCLUDE_FROM_LOAD_BALANCERS, "").taint(TAINT)))
        .with(nodes(&WORKERS, |it| it))
        .with(statics.map(|pod| pod.pod_spec(json!({"hostNetwork": true}))).collect::<Vec<_>>())
        .with(vec![agent("kube-system/kube-proxy", &ALL), agent("calico-system/calico-node", &ALL), speaker()])
        .with(agent("monitoring/node-exporter", &ALL).host_path("root", "/"))
        .with(daemon_set("longhorn-system/longhorn-csi-plugin").on(&WORKERS))
        .with(deployment("tigera-operator/tigera-operator").on(&["cp-1"]).tolerates_everything())
        .with(deployment("calico-system/calico-kube-controllers").on(&["cp-2"]).tolerates(TAINT))
        .with(budget("calico-system/calico-kube-controllers", 0))
        .with(dns(&["cp-1", "cp-2"]).tolerates(TAINT));
    let report = has_no_warning(sketch, "kubeadm");
    assert_eq!((&report["findings"], &report["unknown"]), (&json!([]), &json!([])));
    let passed = [
        "control-plane-untainted",
        "applications-on-control-plane",
        "single-replica-dns",
        "no-quorum-margin",
        "zone-holds-quorum",
    ];
    assert_eq!(each(&report["passed"], "code"), passed);
}

#[test]
fn k3s_with_traefik_and_service_lb() {
    let arguments = json!(["server", "--cluster-init", "--node-taint", TAINT]).to_string();
    let server = |it: NodeSketch| {
        let labelled = it.label(keys::CONTROL_PLANE, "true").label(keys::ETCD, "true");
        labelled.annotation("k3s.io/node-args", &arguments).taint(TAINT)
    };
    let forwarder = daemon_set("kube-system/svclb-web").on(&ALL).host_ports(&[80, 443]).tolerates(TAINT);
    let finished = json!({"status": {"conditions": [{"type": "Complete", "status": "True"}]}});
    let installer = job("kube-system/helm-install-traefik").on(&["cp-1"]).patch(finished);
    let sketch = Sketch::default()
        .with(nodes(&SERVERS, server))
        .with(nodes(&WORKERS, |it| it.annotation("k3s.io/node-args", r#"["agent"]"#)))
        .with(forwarder.pod_label("svccontroller.k3s.cattle.io/svcname", "web"))
        .with(installer.pods(json!({"status": {"phase": "Succeeded"}})))
        .with(deployment("kube-system/traefik").on(&["cp-1"]).tolerates(TAINT))
        .with(deployment("kube-system/local-path-provisioner").on(&["cp-1"]).tolerates(TAINT))
        .with(dns(&["cp-1", "worker-1"]).tolerates(TAINT).spread(keys::HOSTNAME));
    assert_eq!(each(&has_no_warning(sketch, "k3s")["findings"], "code"), ["service-lb-on-control-plane"]);
}

#[test]
fn microk8s_with_calico_ingress_and_hostpath_storage() {
    let sketch = Sketch::default()
        .with(nodes(&SERVERS, |it| it.label(keys::MICROK8S_CONTROL_PLANE, "microk8s-controlplane").taint(TAINT)))
        .with(nodes(&WORKERS, |it| it.label("node.kubernetes.io/microk8s-worker", "microk8s-worker")))
        .with(vec![agent("kube-system/calico-node", &ALL), speaker(), dns(&["worker-1", "worker-2"])])
        .with(deployment("kube-system/calico-kube-controllers").on(&["cp-1"]).tolerates(TAINT))
        .with(deployment("kube-system/hostpath-provisioner").on(&["worker-1"]))
        .with(daemon_set("ingress/nginx-ingress-microk8s-controller").on(&WORKERS).host_ports(&[80, 443]));
    assert_eq!(has_no_warning(sketch, "microk8s")["findings"], json!([]));
}

#[test]
fn a_managed_cluster_that_is_scaling_down() {
    let sketch = Sketch::default()
        .with(nodes(&WORKERS, |it| it.label("cloud.google.com/gke-nodepool", "default")))
        .tainted("worker-1", &["ToBeDeletedByClusterAutoscaler=1700000000:NoSchedule"])
        .with(agent("kube-system/pdcsi-node", &WORKERS))
        .with(daemon_set("kube-system/nvidia-gpu-device-plugin").selects("cloud.google.com/gke-accelerator", "t4"))
        .with(dns(&["worker-1", "worker-2"]));
    run_on(&sketch, "check").says("N/A Isolation and quorum are not applicable");
    assert_eq!(has_no_warning(sketch, "managed")["findings"], json!([]));
}

#[test]
fn a_cluster_without_workers_is_told_to_reserve_and_never_to_taint() {
    for servers in [&SERVERS[..1], &SERVERS[..]] {
        let sketch = Sketch::default()
            .with(nodes(servers, |it| it.control_plane().kubelet("v1.34.3+k3s1").label(keys::ETCD, "true")))
            .with(dns(servers))
            .with(deployment("shop/web").on(servers).memory_limit("256Mi"));
        let page = run_on(&sketch, "check --fail-on warning").exits(0).says("Reserve resources").stdout;
        assert!(!page.contains("taint") && !page.contains("quarterdeck plan"), "{page}");
    }
}
