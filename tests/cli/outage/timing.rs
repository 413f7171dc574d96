use cluster::keys::{NOT_READY, UNREACHABLE};
use serde_json::{Value, json};
use sketch::*;

use super::{fate, scenario};
use crate::support::run_on;

fn eviction_times(sketch: &Sketch, flags: &str) -> Value {
    scenario(sketch, flags)["pods"].as_array().unwrap().iter().map(|pod| pod["evictedAfterSeconds"].clone()).collect()
}

fn with_web(sketch: Sketch) -> Sketch {
    sketch.with(deployment("app/web").on(&["worker-1", "worker-2"]))
}

#[test]
fn eviction_comes_after_detection_the_zones_queue_and_the_toleration() {
    let sketch = with_web(Sketch::with_nodes(3, 3));
    assert_eq!(eviction_times(&sketch, "--node worker-1,worker-2"), json!([350, 360]));
    let older = sketch.patched("Node", "", json!({"status": {"nodeInfo": {"kubeletVersion": "v1.31.4"}}}));
    assert_eq!(eviction_times(&older, "--node worker-1"), json!([340]));
}

#[test]
fn timers_come_from_flags_and_then_from_the_controller_managers_pod() {
    let command = json!({"command": ["kube-controller-manager", "--node-monitor-grace-period=1m30s", "--node-eviction-rate=0.5"]});
    let sketch =
        with_web(Sketch::with_nodes(3, 3)).with(static_pod("kube-controller-manager", "cp-1").container(command));
    assert_eq!(eviction_times(&sketch, "--node worker-1,worker-2"), json!([390, 392]));
    assert_eq!(eviction_times(&sketch, "--node worker-1,worker-2 --node-monitor-grace-period 20s"), json!([320, 322]));
}

#[test]
fn not_ready_and_unreachable_meet_different_tolerations() {
    let tolerating = |key, seconds: Value| json!({"key": key, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": seconds});
    let picky = pod("app/picky")
        .on(&["worker-1"])
        .toleration(tolerating(NOT_READY, json!(10)))
        .toleration(tolerating(UNREACHABLE, Value::Null));
    let sketch = Sketch::with_nodes(1, 2).with(vec![daemon_set("app/agent").on(&["worker-1"]), picky.clone()]);
    assert_eq!(eviction_times(&sketch, "--node worker-1"), json!([null, null]));
    assert_eq!(eviction_times(&sketch, "--node worker-1 --not-ready"), json!([null, 15]));

    let silent = Sketch::with_nodes(1, 2).with(node("worker-3").unreachable()).with(picky.on(&["worker-3"]));
    assert_eq!(eviction_times(&silent, "--node worker-3 --not-ready"), json!([null]), "it can report nothing");
}

#[test]
fn losing_most_of_a_zone_evicts_nothing_and_losing_all_of_it_does() {
    let workers = "--node worker-1,worker-2,worker-3,worker-4,worker-5";
    let one_zone = with_web(Sketch::with_nodes(3, 5));
    assert_eq!(fate(&scenario(&one_zone, workers), "web"), "down 2>0>0");
    run_on(&one_zone, &format!("outage {workers}"))
        .says("5 of 8 nodes are not ready, so eviction stalls; a few nodes may still be evicted");

    let own_zone =
        one_zone.patched("Node", "worker", json!({"metadata": {"labels": {"topology.kubernetes.io/zone": "b"}}}));
    assert_eq!(fate(&scenario(&own_zone, "--zone b"), "web"), "recovers 2>0>2");
}

#[test]
fn hand_written_pods_get_the_tolerations_that_real_ones_have() {
    let terse = |workload: WorkloadSketch| workload.on(&["worker-1"]).pods(json!({"spec": {"tolerations": []}}));
    let sketch = Sketch::with_nodes(1, 2).with(vec![terse(daemon_set("app/agent")), terse(deployment("app/web"))]);
    assert_eq!(eviction_times(&sketch, "--node worker-1"), json!([null, 350]));
}
