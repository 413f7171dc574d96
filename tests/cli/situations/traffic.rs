//! Traffic stops though pods look healthy.

use sketch::{daemon_set, service};

use super::*;

#[test]
fn service_lb_skips_nodes_with_a_custom_taint_and_not_those_with_the_role_taint() {
    let forwarder = packaged(daemon_set("kube-system/svclb-traefik")).on(&["cp-1", "worker-1"]).host_ports(&[80, 443]);
    let ports = json!([{"name": "web", "port": 80}, {"name": "websecure", "port": 443}]);
    let sketch = k3s(1, 1)
        .with(forwarder.pod_label("svccontroller.k3s.cattle.io/svcname", "traefik"))
        .with(packaged(deployment("kube-system/traefik")).on(&["worker-1"]))
        .with(service("kube-system/traefik", json!({"spec": {"type": "LoadBalancer", "ports": ports}})));
    for (taint, when) in [
        ("dedicated=cp:NoSchedule", "nextRollout"),
        ("dedicated=cp:NoExecute", "now"),
        ("node-role.kubernetes.io/control-plane:NoExecute", "now"),
    ] {
        let plan = answer(&sketch, &format!("plan --taint {taint}"));
        let loss = named(&plan["traffic"], "traefik");
        assert_eq!(
            json!([loss["lostAddresses"], loss["ports"], loss["when"]]),
            json!([["192.0.2.11"], [80, 443], when])
        );
    }
    assert_eq!(answer(&sketch, "plan")["traffic"], json!([]));

    let custom = sketch.clone().tainted("cp-", &["dedicated=cp:NoSchedule"]);
    found(&custom, "addresses-will-close", "warning", &["kube-system/traefik (ports 80, 443 on 192.0.2.11)"]);
    let usual = sketch.tainted("cp-", &[TAINT]);
    found(&usual, "service-lb-on-control-plane", "info", &["ServiceLB works with a tainted control plane"]);
    not_found(&usual, "addresses-will-close");
}

#[test]
fn metal_lb_is_silenced_by_a_label_and_tainting_never_adds_that_label() {
    let speaker = daemon_set("metallb-system/speaker").on(&["cp-1", "cp-2", "cp-3"]).tolerates(TAINT);
    let balanced =
        json!({"spec": {"type": "LoadBalancer"}, "status": {"loadBalancer": {"ingress": [{"ip": "192.0.2.240"}]}}});
    let cluster = |workers| {
        Sketch::with_nodes(3, workers)
            .with(speaker.clone().pod_label("app.kubernetes.io/name", "metallb").pod_label("component", "speaker"))
            .with(deployment("shop/web").on(&["cp-1"]))
            .with(service("shop/web", balanced.clone()))
    };
    let excluded = labelled(cluster(0), "cp-", json!({keys::EXCLUDE_FROM_LOAD_BALANCERS: ""}));
    let words = ["No node can announce", keys::EXCLUDE_FROM_LOAD_BALANCERS];
    assert_eq!(found(&excluded, "load-balancer-unannounced", "error", &words), ["web"]);
    not_found(&cluster(0), "load-balancer-unannounced");

    let steps = &answer(&cluster(1), "plan")["steps"];
    mentions(steps, &["cp-1"]);
    assert!(!steps.to_string().contains(keys::EXCLUDE_FROM_LOAD_BALANCERS));
}

#[test]
fn an_ingress_daemon_set_with_no_eligible_node_has_no_pending_pod() {
    let nodes = labelled(Sketch::with_nodes(3, 2), "cp-", json!({keys::MASTER: "true"}));
    let ingress = daemon_set("ingress-nginx/controller").selects(keys::MASTER, "true").host_ports(&[80, 443]);
    let tainted = nodes.clone().tainted("cp-", &[TAINT]).with(ingress.clone());
    let words = ["selects only cp-1, cp-2, cp-3", TAINT];
    assert_eq!(found(&tainted, "daemon-set-has-no-node", "warning", &words), ["controller"]);
    let template = &answer(&tainted, "explain ingress-nginx/controller")["pods"][0];
    assert_eq!(each(&named(&template["nodes"], "cp-1")["reasons"], "filter"), ["TaintToleration"]);
    assert_eq!(each(&named(&template["nodes"], "worker-1")["reasons"], "filter"), ["NodeAffinity"]);

    let plan = answer(&nodes.with(ingress.on(&["cp-1", "cp-2", "cp-3"])), &format!("plan --taint {TAINT}"));
    assert_eq!(named(&plan["workloads"], "controller")["outcome"], "breaks");
    assert_eq!(plan["traffic"][0]["lostAddresses"], json!(["192.0.2.11", "192.0.2.12", "192.0.2.13"]));
}
