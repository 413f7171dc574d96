//! Runs of several pods, and Jobs that an eviction fails.

use serde_json::{Value, json};
use sketch::*;

use super::{fate, plan};
use crate::support::{named, run_on};

/// Each of its pods fills a node.
fn parallel(spec: Value) -> Sketch {
    let run = cron_job("app/run").requests("3", "1Gi").patch(json!({"spec": {"jobTemplate": {"spec": spec}}}));
    Sketch::with_nodes(1, 2).with(run)
}

#[test]
fn a_run_needs_room_for_all_the_pods_that_start_together_today() {
    assert_eq!(fate(&plan(&parallel(json!({"parallelism": 3})), ""), "run"), "breaks 0>0 nextRun");
    for spec in [
        json!({"parallelism": 2}),
        json!({"parallelism": 3, "completions": 2}),
        json!({"parallelism": 3, "completions": 100}),
        json!({"parallelism": 9}),
    ] {
        assert_eq!(plan(&parallel(spec), "")["workloads"], json!([]));
    }
}

#[test]
fn one_whose_pods_take_turns_today_still_needs_a_node() {
    let sketch =
        parallel(json!({"parallelism": 9})).patched("Node", "worker-", json!({"spec": {"unschedulable": true}}));
    assert_eq!(fate(&plan(&sketch, ""), "run"), "breaks 0>0 nextRun");
}

#[test]
fn a_fix_does_not_save_the_run_in_progress_from_eviction() {
    let pinned = |workload: WorkloadSketch| workload.selects(cluster::keys::CONTROL_PLANE, "");
    let idle = Sketch::with_nodes(1, 1).with(pinned(cron_job("app/backup")));
    let owner = json!({"apiVersion": "batch/v1", "kind": "CronJob", "name": "backup", "controller": true});
    let running = idle
        .clone()
        .with(pinned(job("app/backup-1")).patch(json!({"metadata": {"ownerReferences": [owner]}})).on(&["cp-1"]));
    let fix = |sketch, flags| named(&plan(sketch, flags)["workloads"], "backup")["fix"]["type"].clone();
    assert_eq!([fix(&idle, "--taint a:NoExecute"), fix(&running, "")], ["tolerate"; 2]);
    assert_eq!(fix(&running, "--taint a:NoExecute"), Value::Null);
}

#[test]
fn the_first_matching_rule_of_a_failure_policy_decides_in_a_plan_and_in_an_outage() {
    let disrupted = |action| json!({"action": action, "onPodConditions": [{"type": "DisruptionTarget"}]});
    let exits = |operator| json!({"action": "FailJob", "onExitCodes": {"operator": operator, "values": [42]}});
    let policy = |limit, rules: &[Value]| json!({"backoffLimit": limit, "podFailurePolicy": {"rules": rules}});
    for (spec, survives) in [
        (policy(0, &[disrupted("Ignore"), exits("NotIn")]), true),
        (policy(6, &[exits("NotIn"), disrupted("Ignore")]), false),
        (policy(6, &[disrupted("FailJob")]), false),
        (policy(6, &[exits("In")]), true),
        (policy(0, &[exits("In")]), false),
        (json!({"backoffLimitPerIndex": 0}), false),
        (json!({"backoffLimitPerIndex": 1}), true),
    ] {
        let on = |node| Sketch::with_nodes(1, 2).with(job("app/run").on(&[node]).patch(json!({"spec": spec})));
        let outage = run_on(&on("worker-1"), "outage --node worker-1 --not-ready -o json").json();
        let plan = plan(&on("cp-1"), "--taint dedicated:NoExecute");
        for answer in [&outage["scenarios"][0], &plan] {
            assert_eq!(named(&answer["workloads"], "run")["readyAfter"], usize::from(survives), "{spec}");
        }
    }
}
