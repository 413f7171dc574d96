//! Which nodes announce an address, for each load balancer.

use cluster::keys::{EXCLUDE_FROM_LOAD_BALANCERS, HOSTNAME};
use serde_json::{Value, json};
use sketch::{Sketch, WorkloadSketch, custom, daemon_set, deployment, service, static_pod};

use super::findings;
use crate::outage::scenario;
use crate::plan::{TAINT, plan};
use crate::support::run_on;

const ALL: [&str; 4] = ["cp-1", "worker-1", "worker-2", "worker-3"];
const CODE: &str = "load-balancer-unannounced";

fn balanced(policy: &str, backends: &[&str]) -> Sketch {
    let spec = json!({"type": "LoadBalancer", "externalTrafficPolicy": policy});
    let status = json!({"loadBalancer": {"ingress": [{"ip": "198.51.100.10"}]}});
    Sketch::with_nodes(1, 3)
        .patched("Node", "cp-", json!({"metadata": {"labels": {EXCLUDE_FROM_LOAD_BALANCERS: ""}}}))
        .with(service("app/web", json!({"spec": spec, "status": status})))
        .with(deployment("app/web").on(backends))
}

/// `ADDRESSES REASON` of each loss.
fn losses(answer: &Value) -> String {
    let line = |it: &Value| format!("{} {}", it["lostAddresses"], it["reason"]);
    answer["traffic"].as_array().unwrap().iter().map(line).collect()
}

fn lost_with(sketch: &Sketch, node: &str) -> String {
    losses(&scenario(sketch, &format!("--node {node}")))
}

#[track_caller]
fn assert_has(text: String, words: &str) {
    assert!(text.contains(words), "expected {words:?} in {text:?}");
}

fn as_kube_vip(workload: WorkloadSketch, settings: &[(&str, &str)]) -> WorkloadSketch {
    let env: Vec<_> = settings.iter().map(|(name, value)| json!({"name": name, "value": value})).collect();
    workload.container(json!({"image": "example.com/kube-vip/kube-vip:v0.8.4", "env": env}))
}

fn kube_vip(settings: &[(&str, &str)]) -> WorkloadSketch {
    as_kube_vip(daemon_set("kube-system/vip").on(&["cp-1"]).selects(HOSTNAME, "cp-1").tolerates(TAINT), settings)
}

fn speaker(nodes: &[&str], version: &str) -> WorkloadSketch {
    let speaker = daemon_set("metallb-system/speaker").on(nodes).pod_label("app.kubernetes.io/name", "metallb");
    speaker.pod_label("component", "speaker").container(json!({"image": format!("example.com/speaker:{version}")}))
}

fn metal_lb(kind: &str, name: &str, spec: Value) -> Value {
    custom("metallb.io/v1beta1", kind, &format!("metallb-system/{name}"), json!({"spec": spec}))
}

fn cilium(kind: &str, spec: Value) -> Value {
    custom("cilium.io/v2alpha1", kind, "lan", json!({"spec": spec}))
}

fn agents() -> WorkloadSketch {
    daemon_set("kube-system/cilium").on(&ALL).pod_label("k8s-app", "cilium").tolerates_everything()
}

fn on(node: &str) -> Value {
    json!({"matchLabels": {HOSTNAME: node}})
}

#[test]
fn kube_vip_announces_from_its_own_pods_whatever_the_label() {
    let sketch = balanced("Cluster", &["worker-1", "worker-2"]);
    let serving = sketch.clone().with(kube_vip(&[("svc_enable", "true")]));
    assert_has(lost_with(&serving, "cp-1"), "198.51.100.10\"] \"no kube-vip pod is left");
    assert_eq!(lost_with(&serving, "worker-1"), "");
    assert_eq!(lost_with(&sketch.with(kube_vip(&[("svc_enable", "false")])), "cp-1"), "");
}

#[test]
fn under_local_a_backend_must_stay_beside_kube_vip() {
    let vip = kube_vip(&[("svc_enable", "true"), ("svc_election", "true"), ("vip_arp", "true")]);
    let moved = plan(&balanced("Local", &["cp-1"]).with(vip.clone()), "--move");
    assert_eq!(moved["safe"], false);
    assert_has(losses(&moved), "198.51.100.10");
    assert_has(findings(&balanced("Local", &["worker-1"]).with(vip), CODE), "only cp-1 can announce it");
}

#[test]
fn the_control_planes_address_goes_with_its_last_kube_vip_pod() {
    let settings = [("cp_enable", "true"), ("address", "192.0.2.200")];
    let statics = ["cp-1", "cp-2"].map(|node| as_kube_vip(static_pod("vip", node), &settings));
    let sketch = Sketch::with_nodes(3, 1).with(statics.to_vec());
    assert_eq!(lost_with(&sketch, "cp-1"), "");
    assert_has(lost_with(&sketch, "cp-1 --node cp-2"), "192.0.2.200");
    let shut_out = plan(&Sketch::with_nodes(1, 1).with(kube_vip(&settings)), "--taint other:NoSchedule");
    assert_has(shut_out["blockers"].to_string(), "stops answering on 192.0.2.200");
}

#[test]
fn metal_lb_goes_by_the_advertisements_of_the_services_pool() {
    let bare = balanced("Cluster", &ALL[1..]).with(speaker(&ALL, "v0.14.9"));
    run_on(&bare, "outage --node worker-1").says("Assumed for app/web: MetalLB may announce from any node");
    let pooled = bare
        .with(metal_lb("IPAddressPool", "public", json!({"addresses": ["198.51.100.8/29"]})))
        .with(metal_lb("BGPAdvertisement", "other", json!({"ipAddressPools": ["other"]})));
    let from = |pool: &str| {
        let spec = json!({"ipAddressPools": [pool], "nodeSelectors": [on("worker-1")]});
        pooled.clone().with(metal_lb("L2Advertisement", "lan", spec))
    };
    assert_has(lost_with(&from("public"), "worker-1"), "198.51.100.10");
    assert_eq!((lost_with(&from("public"), "worker-2"), findings(&from("public"), CODE)), Default::default());
    assert_has(findings(&from("other"), CODE), "no advertisement");
}

#[test]
fn metal_lb_heeds_the_label_only_from_0_14() {
    let of = |version| findings(&balanced("Local", &["cp-1"]).with(speaker(&ALL, version)), CODE);
    assert_eq!(of("v0.13.12"), "");
    assert_has(of("v0.14.9"), EXCLUDE_FROM_LOAD_BALANCERS);
}

#[test]
fn ciliums_l2_leader_needs_a_backend_under_local() {
    let policy = cilium("CiliumL2AnnouncementPolicy", json!({"loadBalancerIPs": true}));
    let sketch = balanced("Local", &["worker-2", "worker-3"]).with(agents()).with(policy);
    let held_by = |node: &str| {
        let spec = json!({"spec": {"holderIdentity": node}});
        sketch.clone().with(custom("coordination.k8s.io/v1", "Lease", "kube-system/cilium-l2announce-app-web", spec))
    };
    assert_has(findings(&held_by("worker-1"), CODE), "error No node can announce app/web");
    assert_has(findings(&sketch, CODE), "warning Nothing may answer for app/web");
    assert_eq!(findings(&held_by("worker-2"), CODE), "");
    assert_has(lost_with(&held_by("worker-2"), "worker-2"), "the next node to announce it may have no ready pod");
    assert_eq!(lost_with(&held_by("worker-2"), "worker-3"), "");
}

#[test]
fn ciliums_bgp_goes_by_its_node_and_service_selectors() {
    let sketch = balanced("Cluster", &ALL[1..]).with(agents());
    let routed = |selector: Value| {
        let spec = json!({"nodeSelector": on("worker-1"), "virtualRouters": [{"serviceSelector": selector}]});
        lost_with(&sketch.clone().with(cilium("CiliumBGPPeeringPolicy", spec)), "worker-1")
    };
    assert_has(routed(json!({"matchLabels": {"io.kubernetes.service.namespace": "app"}})), "198.51.100.10");
    assert_eq!(routed(Value::Null), "");
    let advertisement =
        json!({"advertisementType": "Service", "service": {"addresses": ["LoadBalancerIP"]}, "selector": {}});
    let newer = sketch
        .with(cilium("CiliumBGPClusterConfig", json!({"nodeSelector": on("worker-1")})))
        .with(cilium("CiliumBGPAdvertisement", json!({"advertisements": [advertisement]})));
    assert_has(lost_with(&newer, "worker-1"), "198.51.100.10");
}

#[test]
fn a_balancer_outside_is_an_assumption() {
    run_on(&balanced("Cluster", &["cp-1"]), "plan").says("Assumed for app/web: a balancer outside the cluster");
    assert_has(findings(&balanced("Local", &["cp-1"]), CODE), "warning Nothing may answer");
}

#[test]
fn a_snapshot_keeps_only_the_named_settings() {
    let other = deployment("app/other").on(&["cp-1"]);
    let other = other.container(json!({"image": "private/app:7", "env": [{"name": "address", "value": "hidden-1"}]}));
    let sketch = Sketch::with_nodes(1, 1).with(vec![other, kube_vip(&[("cp_enable", "1"), ("bgp_peers", "hidden-2")])]);
    let snapshot = run_on(&sketch, "snapshot").exits(0).says("cp_enable").says("kube-vip:0.8.4").stdout;
    assert!(["hidden", "private", "example.com/kube-vip"].iter().all(|word| !snapshot.contains(word)), "{snapshot}");
}
