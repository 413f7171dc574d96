//! What `--apply` would do.

use serde_json::{Value, json};
use sketch::{Sketch, budget, deployment, stateful_set};

use super::{answer, fate, workers};

fn plan(sketch: &Sketch, flags: &str) -> Value {
    answer(sketch, &format!("worker-1 {flags}"))["apply"].take()
}

fn steps(plan: &Value) -> Vec<String> {
    let step = |it: &Value| format!("{} {}", it["action"].as_str().unwrap(), it["workload"]["name"].as_str().unwrap());
    plan["steps"].as_array().unwrap().iter().map(step).collect()
}

#[test]
fn only_a_deployment_that_stops_no_pod_first_is_restarted() {
    let strategy = |strategy| json!({"spec": {"strategy": strategy}});
    let sketch = workers(2)
        .with(vec![
            deployment("a/hasty")
                .on(&["worker-1", "worker-2"])
                .patch(strategy(json!({"rollingUpdate": {"maxUnavailable": 1}}))),
            deployment("a/paused").on(&["worker-1"]).patch(json!({"spec": {"paused": true}})),
            deployment("a/recreated").on(&["worker-1"]).patch(strategy(json!({"type": "Recreate"}))),
            stateful_set("a/set").on(&["worker-1", "worker-1"]),
            deployment("a/single").on(&["worker-1"]),
        ])
        .with(budget("a/single", 1));
    let plan = plan(&sketch, "");
    assert_eq!(
        steps(&plan),
        ["evict hasty", "evict paused", "evict recreated", "evict set", "evict set", "restart single"]
    );
    assert_eq!(["single", "set"].map(|name| fate(&plan, name)), ["moves 1>1>1, 0 left", "moves 2>1>2, 0 left"]);
    assert_eq!(plan["refusals"], json!([]));
}

#[test]
fn storage_and_network_pods_go_after_their_users() {
    let names = ["a/calico-typha", "b/csi-provisioner", "kube-system/coredns", "z/web"];
    let sketch = workers(2).with(names.map(|name| deployment(name).on(&["worker-1"])).to_vec());
    assert_eq!(
        steps(&plan(&sketch, "")),
        ["restart web", "restart coredns", "restart csi-provisioner", "restart calico-typha"]
    );
}

#[test]
fn data_on_the_node_is_not_left_behind_unasked() {
    let sketch = workers(2).with(deployment("a/wiki").on(&["worker-1"]).host_path("pages", "/srv/wiki"));
    let refused = plan(&sketch, "");
    assert!(refused["refusals"][0].as_str().unwrap().contains("without its data in hostPath /srv/wiki"));
    assert_eq!(refused["goesAheadAccepting"], json!(["a/wiki"]));
    assert_eq!(plan(&sketch, "--accept a/wiki")["refusals"], json!([]));
}

#[test]
fn no_accept_gets_past_a_budget() {
    let sketch = workers(2).with(stateful_set("a/db").on(&["worker-1"])).with(budget("a/db", 1));
    let plan = plan(&sketch, "--accept a/db");
    assert!(plan["refusals"][0].as_str().unwrap().starts_with("a/db blocks the drain"));
    assert_eq!((steps(&plan).len(), &plan["goesAheadAccepting"]), (0, &json!(null)));
}
