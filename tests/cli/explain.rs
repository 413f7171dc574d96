//! `explain`, and through it each of the scheduler's filters.

use cluster::keys::{CONTROL_PLANE, HOSTNAME, MASTER, ZONE};
use serde_json::{Value, json};
use sketch::*;

use crate::support::{named, run_on};

fn explained(sketch: &Sketch, name: &str) -> Value {
    named(&run_on(sketch, "explain -A -o json").exits(0).json()["pods"], name).clone()
}

/// The filters that refuse the pending pod `app/new`, node by node.
fn refusals(sketch: Sketch, new: WorkloadSketch) -> Vec<String> {
    let filters = |node: &Value| {
        let names: Vec<_> =
            node["reasons"].as_array().unwrap().iter().map(|it| it["filter"].as_str().unwrap()).collect();
        assert_eq!(node["fits"], names.is_empty());
        names.join("+")
    };
    explained(&sketch.with(new), "new")["nodes"].as_array().unwrap().iter().map(filters).collect()
}

fn new() -> WorkloadSketch {
    pod("app/new")
}

fn required(kind: &str, term: Value) -> Value {
    json!({"affinity": {kind: {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}})
}

#[test]
fn every_blocker_of_every_node_is_listed_in_upstreams_order() {
    let sketch = Sketch::default().with(vec![node("a").cordoned().size("1", "1Gi"), node("b").label("disk", "ssd")]);
    let all = "NodeUnschedulable+TaintToleration+NodeAffinity+NodeResourcesFit+NodeResourcesFit";
    assert_eq!(refusals(sketch, new().selects("disk", "ssd").requests("2", "2Gi")), [all, ""]);
}

#[test]
fn an_exact_fit_passes_and_finished_pods_hold_nothing() {
    let done = pod("app/done").on(&["worker-1"]).requests("4", "1Gi").pods(json!({"status": {"phase": "Succeeded"}}));
    let dying = pod("app/dying").on(&["worker-2"]).requests("1m", "1Gi");
    let dying = dying.pods(json!({"metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"}}));
    let sketch = Sketch::with_nodes(0, 2).with(vec![done, dying]);
    assert_eq!(refusals(sketch, new().requests("4", "1Gi")), ["", "NodeResourcesFit"]);
}

#[test]
fn host_ports_clash_by_protocol_and_address() {
    let holder = |name, node, port: Value| pod(name).on(&[node]).container(json!({"ports": [port]}));
    let sketch = Sketch::with_nodes(0, 3).with(vec![
        holder("app/any", "worker-1", json!({"hostPort": 80})),
        holder("app/udp", "worker-2", json!({"hostPort": 80, "protocol": "UDP"})),
        holder("app/other", "worker-3", json!({"hostPort": 80, "hostIP": "192.0.2.9"})),
    ]);
    let wanted = new().container(json!({"ports": [{"hostPort": 80, "hostIP": "192.0.2.8"}]}));
    assert_eq!(refusals(sketch, wanted), ["NodePorts", "", ""]);
}

#[test]
fn the_ports_of_several_containers_take_none_of_the_node() {
    let two = json!({"containers": [{"name": "a", "ports": [{"containerPort": 80}]}, {"name": "b"}]});
    let sketch = Sketch::with_nodes(0, 1).with(pod("app/old").on(&["worker-1"]).pod_spec(two.clone()));
    assert_eq!(refusals(sketch, new().pod_spec(two)), [""]);
}

#[test]
fn a_tainted_node_stays_a_spread_domain_unless_taints_are_honoured() {
    let sketch = Sketch::with_nodes(1, 1)
        .tainted("cp", &["a:NoSchedule"])
        .with(pod("app/old").on(&["worker-1"]).pod_label("app", "new"));
    assert_eq!(refusals(sketch.clone(), new().spread(HOSTNAME)), ["TaintToleration", "PodTopologySpread"]);
    let answer = explained(&sketch.with(new().spread(HOSTNAME)), "new");
    assert_eq!(answer["smallestChange"]["changes"][0], "set nodeTaintsPolicy: Honor on its spread constraints");
}

#[test]
fn anti_affinity_works_in_both_directions_and_only_in_its_namespaces() {
    let term = json!({"topologyKey": ZONE, "labelSelector": {"matchLabels": {"app": "new"}}});
    let nodes = vec![node("a1").zone("a"), node("a2").zone("a"), node("b").zone("b"), node("none")];
    let hermit = |path, node| pod(path).on(&[node]).pod_spec(required("podAntiAffinity", term.clone()));
    let sketch = Sketch::default().with(nodes).with(vec![hermit("app/hermit", "a1"), hermit("other/hermit", "b")]);
    assert_eq!(refusals(sketch, new()), ["InterPodAffinity", "InterPodAffinity", "", ""]);
}

#[test]
fn the_first_pod_of_a_self_affine_group_needs_only_the_label() {
    let term = json!({"topologyKey": ZONE, "labelSelector": {"matchLabels": {"app": "new"}}});
    let sketch = Sketch::default().with(vec![node("a").zone("a"), node("none")]);
    assert_eq!(refusals(sketch, new().pod_spec(required("podAffinity", term))), ["", "InterPodAffinity"]);
}

#[test]
fn a_missing_claim_is_missing_only_where_claims_were_read() {
    let sketch = Sketch::with_nodes(0, 2).with(local_volume("app/data", "worker-2"));
    assert_eq!(refusals(sketch.clone(), new().claim("data")), ["VolumeBinding", ""]);
    assert_eq!(refusals(sketch.clone(), new().claim("typo")), ["VolumeBinding", "VolumeBinding"]);
    let answer = explained(&sketch.without("PersistentVolumeClaim").with(new().claim("data")), "new");
    assert_eq!(answer["nodes"][0]["fits"], Value::Null);
}

#[test]
fn what_is_not_modelled_is_never_said_to_fit() {
    for spec in [
        json!({"schedulerName": "volcano"}),
        json!({"schedulingGates": [{"name": "g"}]}),
        json!({"resourceClaims": [{"name": "gpu"}]}),
    ] {
        let sketch = Sketch::with_nodes(0, 1).with(new().pod_spec(spec));
        assert_eq!(explained(&sketch, "new")["nodes"][0]["fits"], Value::Null);
        run_on(&sketch, "explain --exit-code").exits(0).says("Cannot tell");
    }
}

#[test]
fn near_misses_are_named() {
    let nodes =
        Sketch::default().with(node("cp").label(CONTROL_PLANE, "true").taint(&format!("{CONTROL_PLANE}:NoSchedule")));
    let sketch = nodes.with(new().selects(CONTROL_PLANE, "").tolerates(&format!("{MASTER}:NoSchedule")));
    run_on(&sketch, "explain --exit-code")
        .exits(1)
        .says(&format!("wants {CONTROL_PLANE}=\"\": the node has {CONTROL_PLANE}=\"true\""))
        .says(&format!("it tolerates only the old key {MASTER}"))
        .says("with operator Exists");
}

#[test]
fn a_daemon_set_with_no_pod_is_explained_from_its_template() {
    let sketch = Sketch::with_nodes(1, 1).with(daemon_set("edge/ingress").selects("edge", "true"));
    for target in ["edge/ingress", "ds/ingress -n edge", "DaemonSet/edge/ingress", "ingress -n edge"] {
        let answer = run_on(&sketch, &format!("explain {target} -o json --exit-code")).exits(1).json();
        assert_eq!(answer["pods"][0]["nodes"][1]["reasons"][0]["filter"], "NodeAffinity");
    }
    run_on(&sketch, "explain")
        .exits(0)
        .says("cannot tell which pods are waiting")
        .says("cp-1, worker-1 nodeSelector wants edge=\"true\"");
    run_on(&sketch, "explain edge/ingres").exits(2).says("similar: DaemonSet/edge/ingress");
    run_on(&sketch, "explain -n egde").exits(2).says("no namespace \"egde\"");
}

#[test]
fn a_template_gets_the_requests_that_admission_would_give() {
    let range = json!({
        "apiVersion": "v1", "kind": "LimitRange", "metadata": {"name": "all", "namespace": "app"},
        "spec": {"limits": [{"type": "Container", "defaultRequest": {"cpu": "5", "memory": "1Mi"}}]},
    });
    let sketch = Sketch::with_nodes(0, 1).with(range).with(cron_job("app/report").memory_limit("9Gi"));
    run_on(&sketch, "explain app/report")
        .says("not enough cpu for a request of 5")
        .says("not enough memory for a request of 9Gi");
}

#[test]
fn a_replacement_is_not_repelled_by_the_pod_that_it_replaces() {
    let nodes = ["worker-1", "worker-2"];
    let recreated = deployment("app/web").patch(json!({"spec": {"strategy": {"type": "Recreate"}}}));
    // With two replicas a rollout may drop no pod, so its surge pod does need a third node.
    for (workload, status) in [(stateful_set("app/web"), 0), (recreated, 0), (deployment("app/web"), 1)] {
        let sketch = Sketch::with_nodes(0, 2).with(workload.on(&nodes).apart(HOSTNAME));
        run_on(&sketch, "explain app/web --exit-code").exits(status);
    }
}

#[test]
fn a_storage_class_that_does_not_exist_is_named_beside_those_that_do() {
    let class = json!({"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": {"name": "fast"}});
    let claim = json!({
        "apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "data", "namespace": "app"},
        "spec": {"storageClassName": "standard"},
    });
    run_on(&Sketch::with_nodes(0, 1).with(vec![class, claim]).with(new().claim("data")), "explain --exit-code")
        .exits(1)
        .says("claim data asks for StorageClass standard, which does not exist; there is fast")
        .says("create StorageClass standard");
}
