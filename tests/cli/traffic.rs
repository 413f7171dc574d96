//! Which addresses stop answering, in `plan` and `outage`.

use cluster::keys::EXCLUDE_FROM_LOAD_BALANCERS;
use serde_json::{Value, json};
use sketch::*;

use crate::outage::scenario;
use crate::plan::{TAINT, plan};

const EVERYWHERE: [&str; 3] = ["cp-1", "cp-2", "worker-1"];

/// `KIND NAME PORTS ADDRESSES` for each loss.
fn losses(answer: &Value) -> Vec<String> {
    let line =
        |it: &Value| format!("{} {} {} {}", it["kind"], it["name"], it["ports"], it["lostAddresses"]).replace('"', "");
    answer["traffic"].as_array().unwrap().iter().map(line).collect()
}

fn balanced(policy: &str) -> Value {
    let spec = json!({"type": "LoadBalancer", "externalTrafficPolicy": policy});
    service("app/web", json!({"spec": spec, "status": {"loadBalancer": {"ingress": [{"ip": "192.0.2.240"}]}}}))
}

fn with_service_lb(policy: &str) -> Sketch {
    let forwarder = daemon_set("kube-system/svclb-web").on(&EVERYWHERE).host_ports(&[80]).tolerates(TAINT);
    let forwarder = forwarder.pod_label("svccontroller.k3s.cattle.io/svcname", "web");
    Sketch::with_nodes(2, 1)
        .with(vec![forwarder, deployment("app/web").on(&["cp-1"]).tolerates(TAINT)])
        .with(balanced(policy))
}

fn with_metal_lb(policy: &str, backend: &str) -> Sketch {
    let speaker = daemon_set("metallb-system/speaker").on(&EVERYWHERE).pod_label("component", "speaker");
    let speaker = speaker.pod_label("app.kubernetes.io/name", "metallb").tolerates(TAINT);
    Sketch::with_nodes(2, 1).with(vec![speaker, deployment("app/web").on(&[backend])]).with(balanced(policy))
}

#[test]
fn service_lb_keeps_working_under_the_role_taint_and_not_under_another() {
    let kept = plan(&with_service_lb("Local"), "");
    assert_eq!((losses(&kept), &kept["safe"]), (vec![], &json!(true)));
    assert!(kept["notes"].to_string().contains("keeps working with a closed control plane"));

    let lost = |policy| losses(&plan(&with_service_lb(policy), "--taint dedicated=cp:NoExecute"));
    assert_eq!(lost("Local"), ["Service web [80] [192.0.2.11]", "DaemonSet svclb-web [80] [192.0.2.11,192.0.2.12]"]);
    assert_eq!(lost("Cluster")[0], "Service web [80] [192.0.2.11,192.0.2.12]");
}

#[test]
fn service_lb_advertises_external_addresses_where_there_are_any() {
    let external = json!({"status": {"addresses": [{"type": "InternalIP", "address": "192.0.2.11"}, {"type": "ExternalIP", "address": "198.51.100.1"}]}});
    let plan = plan(&with_service_lb("Cluster").patched("Node", "cp-1", external), "--taint a:NoSchedule");
    assert_eq!(losses(&plan)[0], "Service web [80] [198.51.100.1]");
}

#[test]
fn a_floating_address_follows_its_backend_and_is_lost_only_with_the_last_announcer() {
    assert_eq!(losses(&plan(&with_metal_lb("Local", "cp-1"), "")), [""; 0]);
    let interrupted = scenario(&with_metal_lb("Local", "worker-1"), "--node worker-1");
    assert_eq!(
        (losses(&interrupted), &interrupted["traffic"][0]["comesBack"]),
        (vec!["Service web [80] [192.0.2.240]".to_owned()], &json!(true))
    );

    let sketch = with_metal_lb("Cluster", "cp-1");
    assert_eq!(losses(&scenario(&sketch, "--node worker-1")), [""; 0]);
    let excluded = sketch.patched("Node", "cp", json!({"metadata": {"labels": {EXCLUDE_FROM_LOAD_BALANCERS: ""}}}));
    let lost = scenario(&excluded, "--node worker-1");
    assert!(lost["traffic"][0]["reason"].as_str().unwrap().contains("exclude-from-external-load-balancers"));
}

#[test]
fn a_taint_closes_a_node_port_only_with_the_local_policy() {
    let sketch = |policy| {
        let spec =
            json!({"type": "NodePort", "externalTrafficPolicy": policy, "ports": [{"port": 80, "nodePort": 30080}]});
        Sketch::with_nodes(1, 1)
            .with(deployment("app/web").on(&["cp-1"]))
            .with(service("app/web", json!({"spec": spec})))
    };
    assert_eq!(losses(&plan(&sketch("Cluster"), "")), [""; 0]);
    assert_eq!(losses(&plan(&sketch("Local"), "")), ["Service web [30080] [192.0.2.11]"]);
    assert_eq!(plan(&sketch("Local"), "")["safe"], false);
    assert_eq!(plan(&sketch("Local"), "--accept svc/app/web")["safe"], true);
}

#[test]
fn of_host_ports_only_those_of_the_web_block_a_plan() {
    let on_port = |port: u16| {
        let agent = daemon_set("app/agent").on(&EVERYWHERE).pod_spec(json!({"hostNetwork": true}));
        plan(&Sketch::with_nodes(2, 1).with(agent.container(json!({"ports": [{"containerPort": port}]}))), "")
    };
    assert_eq!(losses(&on_port(9100)), ["DaemonSet agent [9100] [192.0.2.11,192.0.2.12]"]);
    assert_eq!([&on_port(9100)["safe"], &on_port(443)["safe"]], [true, false]);
}

#[test]
fn external_ips_count_on_a_service_of_any_type() {
    let sketch =
        with_metal_lb("Local", "cp-1").patched("Service", "web", json!({"spec": {"externalIPs": ["192.0.2.11"]}}));
    assert_eq!(losses(&plan(&sketch, "")), ["Service web [80] [192.0.2.11]"]);
}

#[test]
fn losing_the_only_backend_silences_every_node_for_a_while() {
    let spec = json!({"type": "NodePort", "ports": [{"port": 80, "nodePort": 30080}]});
    let sketch = Sketch::with_nodes(1, 1).with(deployment("app/web").on(&["worker-1"]));
    let lost = scenario(&sketch.with(service("app/web", json!({"spec": spec}))), "--node worker-1");
    assert_eq!(losses(&lost), ["Service web [30080] [192.0.2.21,192.0.2.11]"]);
    assert_eq!(lost["traffic"][0]["interruptedAddresses"], json!(["192.0.2.11"]));
}

#[test]
fn the_restart_that_a_fix_causes_can_take_an_address_along() {
    let sketch = Sketch::with_nodes(2, 1).with(deployment("app/edge").on(&["cp-1", "cp-2"]).host_ports(&[80]));
    let fixed = plan(&sketch, "--fix app/edge");
    assert_eq!((fixed["traffic"][0]["lostAddresses"].as_array().unwrap().len(), &fixed["safe"]), (1, &json!(false)));
}
