//! Harm that no running pod on the control plane points to.

use cluster::keys::{CONTROL_PLANE, HOSTNAME};
use serde_json::{Value, json};
use sketch::*;

use super::{TAINT, beside, fate, padding, plan};

#[test]
fn a_run_that_would_now_push_out_another_workload_is_at_risk() {
    let urgent =
        cron_job("app/urgent").requests("3", "1Gi").pod_spec(json!({"priorityClassName": "system-cluster-critical"}));
    let plan = plan(
        &Sketch::with_nodes(1, 1).with(vec![urgent, stateful_set("app/low").on(&["worker-1"]).requests("3", "1Gi")]),
        "",
    );
    assert_eq!(fate(&plan, "urgent"), "unknown 0>0 nextRun");
    assert!(plan["blockers"].to_string().contains("would preempt app/low"));
}

#[test]
fn pods_that_tolerate_the_taint_only_by_hand_compete_for_room_later() {
    let by_hand = |path, node| {
        stateful_set(path)
            .on(&[node])
            .requests("3", "1Gi")
            .pods(json!({"spec": {"tolerations": [{"operator": "Exists"}]}}))
    };
    let plan = plan(
        &Sketch::with_nodes(2, 1).with(vec![
            by_hand("app/a", "cp-1"),
            by_hand("app/b", "cp-2"),
            padding(&["cp-1", "cp-2"]),
        ]),
        "",
    );
    assert_eq!(["a", "b"].map(|name| fate(&plan, name)), ["unknown 1>1 nextRestart"; 2]);
}

#[test]
fn a_network_agent_is_needed_by_runs_that_are_yet_to_come() {
    let backup = cron_job("app/backup").selects(CONTROL_PLANE, "").tolerates(TAINT);
    let sketch = Sketch::with_nodes(1, 1).with(vec![daemon_set("net/calico-node").on(&["cp-1", "worker-1"]), backup]);
    assert_eq!(fate(&plan(&sketch, ""), "calico-node"), "breaks 2>1 nextRollout");
}

#[test]
fn a_daemon_set_that_stays_may_need_a_pod_that_leaves() {
    let follower =
        daemon_set("app/follower").on(&["cp-1"]).selects(HOSTNAME, "cp-1").tolerates(TAINT).pod_spec(beside("host"));
    let sketch = Sketch::with_nodes(1, 1).with(vec![follower, deployment("app/host").on(&["cp-1"])]);
    assert_eq!(fate(&plan(&sketch, ""), "follower"), "breaks 1>1 nextRestart");
}

#[test]
fn a_rollout_that_stalls_already_does_not_hide_a_restart_that_would_now_fail() {
    let cordoned = ["old-1", "old-2"].map(|name| node(name).cordoned());
    let web = deployment("app/web").on(&["old-1", "old-2", "worker-1"]).apart(HOSTNAME);
    let sketch = Sketch::with_nodes(1, 1).with(cordoned.to_vec()).with(web);
    assert_eq!(fate(&plan(&sketch, ""), "web"), "breaks 3>3 nextRestart");
}

#[test]
fn a_node_of_unknown_size_is_never_taken_for_safe() {
    let sketch = Sketch::with_nodes(1, 1).with(deployment("app/web").on(&["cp-1"]));
    let without =
        |status: Value| fate(&plan(&sketch.clone().patched("Node", "", json!({"status": status})), ""), "web");
    assert_eq!(without(json!({"allocatable": null})), "moves 1>1 nextRestart");
    assert_eq!(without(json!({"allocatable": null, "capacity": null})), "unknown 1>0 nextRestart");
}
