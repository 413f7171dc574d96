use serde_json::{Value, json};
use sketch::*;

use super::{each, plan};
use crate::support::{named, run_on};

/// `ACTION NAME` for each step.
fn steps(plan: &Value) -> Vec<String> {
    let name = |step: &Value| step["node"].as_str().or(step["workload"]["name"].as_str()).unwrap().to_owned();
    plan["steps"]
        .as_array()
        .unwrap()
        .iter()
        .map(|step| format!("{} {}", step["action"].as_str().unwrap(), name(step)))
        .collect()
}

#[test]
fn tolerations_come_first_and_dns_moves_last() {
    let plan = plan(&demo(), "--fix data/postgres --fix library/search --move");
    let expected = [
        "patch postgres",
        "taint cp-1",
        "taint cp-2",
        "taint cp-3",
        "patch search",
        "restart catalogue",
        "restart cover-scanner",
        "restart loans",
        "restart hostpath-provisioner",
        "restart coredns",
    ];
    assert_eq!(steps(&plan), expected);
}

#[test]
fn a_taint_with_another_value_is_replaced_and_an_equal_one_is_left() {
    let sketch =
        Sketch::with_nodes(2, 1).tainted("cp-1", &["role=old:NoSchedule"]).tainted("cp-2", &["role=cp:NoSchedule"]);
    let plan = plan(&sketch, "--taint role=cp:NoSchedule");
    assert_eq!(
        plan["steps"],
        json!([{"action": "taint", "node": "cp-1", "taint": "role=cp:NoSchedule", "replaces": "role=old:NoSchedule"}])
    );
}

#[test]
fn a_move_that_would_reach_zero_needs_an_accept() {
    let on_cp = |workload: WorkloadSketch| workload.on(&["cp-1"]);
    let strategy = |strategy: Value| json!({"spec": {"strategy": strategy}});
    let sketch = Sketch::with_nodes(1, 2)
        .with(local_volume("app/disk", "cp-1"))
        .patched(
            "PersistentVolume",
            "",
            json!({"spec": {"nodeAffinity": null, "hostPath": null, "csi": {"driver": "d", "volumeHandle": "h"}}}),
        )
        .with(vec![
            on_cp(deployment("app/disk")).claim("disk"),
            on_cp(deployment("app/eager")).patch(strategy(json!({"rollingUpdate": {"maxUnavailable": 1}}))),
            on_cp(stateful_set("app/lone")),
            on_cp(deployment("app/recreate")).patch(strategy(json!({"type": "Recreate"}))),
            stateful_set("app/pair").on(&["cp-1", "worker-1"]),
        ]);
    let careful = plan(&sketch, "--move");
    assert_eq!(steps(&careful), ["taint cp-1", "evict pair"]);
    assert_eq!(each(&careful["left"], "name"), ["disk", "eager", "lone", "recreate"]);
    let accepted = plan(&sketch, "--move --accept app/disk,app/eager,app/lone,app/recreate");
    assert_eq!(steps(&accepted)[1..], ["evict disk", "restart eager", "evict lone", "evict pair", "restart recreate"]);
}

#[test]
fn some_workloads_are_never_moved_even_when_accepted() {
    let sketch = Sketch::with_nodes(1, 2).with(vec![
        pod("app/bare").on(&["cp-1"]),
        job("app/job").on(&["cp-1"]),
        deployment("app/paused").on(&["cp-1"]).patch(json!({"spec": {"paused": true}})),
        deployment("app/rolling").on(&["cp-1"]),
        deployment("app/stateful").on(&["cp-1"]).host_path("data", "/srv/data"),
    ]);
    let newer = json!({"spec": {"template": {"spec": {"nodeSelector": {"kubernetes.io/os": "linux"}}}}});
    let plan = plan(
        &sketch.patched("Deployment", "rolling", newer),
        "--move --accept app/bare,app/job,app/paused,app/rolling,app/stateful",
    );
    assert_eq!(steps(&plan), ["taint cp-1"]);
    assert_eq!(named(&plan["left"], "rolling")["reason"], "it is in the middle of a rollout");
    assert_eq!(named(&plan["left"], "stateful")["reason"], "its data is on the node, in hostPath /srv/data");
}

#[test]
fn a_move_does_not_start_an_update_that_is_held_back() {
    let running = |revision| {
        let held = json!({"spec": {"updateStrategy": {"type": "OnDelete"}}, "status": {"updateRevision": "new"}});
        let db = stateful_set("app/db").on(&["cp-1", "worker-1"]).patch(held);
        let db = db.pods(json!({"metadata": {"labels": {"controller-revision-hash": revision}}}));
        plan(&Sketch::with_nodes(1, 1).with(db), "--move")
    };
    assert_eq!(steps(&running("new")), ["taint cp-1", "evict db"]);
    assert_eq!(each(&running("old")["left"], "reason"), ["its pods would come back from a newer template"]);
}

#[test]
fn an_eviction_that_the_server_would_refuse_is_no_step() {
    let sketch = Sketch::with_nodes(1, 1).with(stateful_set("app/db").on(&["cp-1", "worker-1"]));
    let left = |sketch: Sketch| plan(&sketch, "--move")["left"][0]["reason"].clone();
    assert_eq!(left(sketch.clone().with(budget("app/db", 1))), Value::Null);
    assert_eq!(
        left(sketch.clone().with(budget("app/db", 2))),
        "disruption budget db allows no eviction: it wants 2 ready, and has 2"
    );
    let mut second = budget("app/db", 0);
    second["metadata"]["name"] = "other".into();
    let two = sketch.with(budget("app/db", 1)).with(second);
    assert_eq!(left(two), "a pod under more than one disruption budget cannot be evicted: db, other");
}

#[test]
fn a_move_that_an_earlier_run_began_is_waited_for_after_the_taints_unless_it_is_skipped() {
    let db = json!({"kind": "StatefulSet", "namespace": "app", "name": "db"});
    let journal =
        json!({"formatVersion": 1, "unfinished": [{"cause": "eviction", "workload": db, "target": db, "ready": 2}]});
    let journal = json!({
        "apiVersion": "v1", "kind": "ConfigMap", "metadata": {"namespace": "kube-system", "name": "quarterdeck"},
        "data": {"journal.json": journal.to_string()},
    });
    let unready = json!({"status": {"conditions": [{"type": "Ready", "status": "False"}]}});
    let sketch = Sketch::with_nodes(1, 1)
        .with(vec![stateful_set("app/db").on(&["cp-1", "worker-1"]), deployment("app/web").on(&["cp-1"])])
        .patched("Pod", "db-1", unready)
        .with(journal);
    assert_eq!(steps(&plan(&sketch, "--move")), ["taint cp-1", "evict db", "restart web"]);
    let told = run_on(&sketch, "plan --move -v").exits(0).says("1. taint cp-1").says("2. wait for StatefulSet app/db");
    told.says("pod app/db-1 on worker-1 is not ready").says("--skip app/db goes on without it");
    assert_eq!(plan(&sketch, "")["unfinished"], json!([]));

    let skipping = plan(&sketch, "--move --skip app/db");
    assert_eq!(steps(&skipping), ["taint cp-1", "restart web"]);
    assert_eq!((&skipping["unfinished"], &skipping["left"][0]["reason"]), (&json!([]), &json!("it is skipped")));
    run_on(&sketch, "plan --move --skip app/bd").exits(2).says("no workload is called app/bd");
}
