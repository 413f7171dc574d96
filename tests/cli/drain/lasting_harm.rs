//! What a drain that seems to complete can still cost.

use cluster::keys;
use serde_json::json;
use sketch::*;

use super::{answer, fate, scenario, workers};
use crate::plan::plan;
use crate::support::run_on;

fn sharing_a_disk(node: &str, access: &str) -> Sketch {
    let pods = deployment("a/web").on(&[node, node]).claim("data");
    let disk = json!({"accessModes": [access], "nodeAffinity": null, "hostPath": null, "csi": {"driver": "disk"}});
    let sketch = Sketch::with_nodes(1, 3).with(pods).with(local_volume("a/data", node));
    sketch.patched("PersistentVolume", "", json!({"spec": disk}))
}

#[test]
fn pods_that_share_a_disk_may_not_start_on_two_nodes() {
    let completes = |access| {
        scenario(&sharing_a_disk("worker-1", access).with(budget("a/web", 1)), "worker-1")["completes"].clone()
    };
    assert_eq!([completes("ReadWriteOnce"), completes("ReadWriteMany")], [json!(null), json!(true)]);
    let is_safe = |access| plan(&sharing_a_disk("cp-1", access), "")["safe"] == true;
    assert_eq!([is_safe("ReadWriteOnce"), is_safe("ReadWriteMany")], [false, true]);
}

#[test]
fn a_pod_does_not_return_to_the_tainted_node_that_holds_its_volume() {
    let gate = |node, flags: &str| {
        let db = stateful_set("a/db").on(&[node, "worker-2"]).claim_template("data");
        let volumes = [local_volume("a/data-db-0", node), local_volume("a/data-db-1", "worker-2")].concat();
        run_on(&workers(2).with(db).with(volumes), &format!("drain {node} --exit-code {flags}"))
    };
    gate("worker-1", "").exits(0).says("runs again once the node is uncordoned");
    gate("cp-1", "").exits(1).says("a/db would lose a pod for good");
    gate("cp-1", "--rolling").exits(1);
    gate("cp-1", "--accept a/db").exits(0);
}

#[test]
fn no_batch_is_safe_that_holds_every_node_of_an_entrance() {
    let edge = json!({"metadata": {"labels": {"edge": "yes"}}});
    let ingress = daemon_set("a/ingress").on(&["worker-1", "worker-2"]).selects("edge", "yes").host_ports(&[443]);
    let sketch = workers(4).patched("Node", "worker-1", edge.clone()).patched("Node", "worker-2", edge).with(ingress);
    assert_eq!(answer(&sketch, "--rolling")["rolling"]["largestSafeMaxUnavailable"], 1);
    assert_eq!(scenario(&sketch, "worker-1")["silentOnceOff"], json!([]));
    run_on(&sketch, "drain worker-1 worker-2 --exit-code").exits(0).says("a/ingress answers nowhere while");
}

#[test]
fn a_dead_webhook_on_evictions_blocks_every_pod() {
    let with_backends = |nodes: &[&str]| {
        let rule = json!({"apiGroups": [""], "operations": ["CREATE"], "resources": ["pods/eviction"]});
        let hook = vec![webhook("Validating", "a/guard", json!({"rules": [rule]})), service("a/guard", json!({}))];
        let pods = vec![deployment("a/guard").on(nodes), deployment("a/web").on(&["worker-1", "worker-2"])];
        fate(&scenario(&workers(2).with(hook).with(pods), "worker-1"), "web")
    };
    assert_eq!(with_backends(&["worker-2"]), "moves 2>1>2, 0 left");
    assert_eq!(with_backends(&[]), "blocks 2>2>2, 1 left");
}

#[test]
fn a_finalizer_may_hold_a_terminating_pod_for_ever() {
    let completes = |finalizers| {
        let metadata = json!({"metadata": {"deletionTimestamp": "2025-01-01T00:00:00Z", "finalizers": finalizers}});
        scenario(&workers(2).with(pod("a/old").on(&["worker-1"]).pods(metadata)), "worker-1")["completes"].clone()
    };
    assert_eq!([completes(json!([])), completes(json!(["example.com/keep"]))], [json!(true), json!(null)]);
}

#[test]
fn the_gate_waits_for_a_pod_that_was_never_created() {
    let db = stateful_set("a/db").on(&["worker-1", "worker-2"]).patch(json!({"spec": {"replicas": 3}}));
    run_on(&workers(2).with(db), "drain worker-1 --exit-code").exits(1).says("only 2 of its 3 pods exist");
}

#[test]
fn the_gate_warns_of_a_pod_that_comes_back_to_stop_with_the_node() {
    let pinned = deployment("a/web").on(&["worker-1"]).selects(keys::HOSTNAME, "worker-1").tolerates_everything();
    run_on(&workers(2).with(pinned), "drain worker-1 --exit-code").exits(0).says("a/web can come back, and stop");
}
