//! Moves and fixes that meet an obstacle.

use std::time::Duration;

use anyhow::Result;
use serde_json::json;
use sketch::{Part, Sketch, WorkloadSketch, budget, daemon_set, deployment, job, local_volume, pod, stateful_set};
use xtask::lab::{Api, LabOptions, PATIENCE, Readiness, path_of, wait_for};

use super::bench::{Bench, LEASE, TAINT, items, text};

const APPLY: &str = "apply --yes --move";

/// Each stage has a control-plane node and a namespace named after it. A taint keeps other stages' pods away.
fn cluster() -> Sketch {
    let fence = |stage: &str| format!("stage={stage}:NoSchedule");
    let node = |stage| sketch::node(stage).label("stage", stage).taint(&fence(stage));
    let on = |stage, replicas, workload: WorkloadSketch| workload.on(&vec![stage; replicas]).tolerates(&fence(stage));
    // With a generated selector, the Job would disown a pod that was loaded beside it.
    let adopting = json!({"spec": {"manualSelector": true, "selector": {"matchLabels": {"app": "batch"}}}});
    let all_at_once = json!({"spec": {"updateStrategy": {"rollingUpdate": {"maxUnavailable": "100%"}}}});
    Sketch::with_nodes(0, 1)
        .with(["budget", "pending", "slow", "revive", "left", "execute", "degraded", "stuck"].map(node).to_vec())
        .with(node("agent").size("16", "32Gi"))
        .with(local_volume("revive/data-db-0", "revive"))
        .with(vec![
            on("budget", 2, stateful_set("budget/queue")),
            on("pending", 1, deployment("pending/first")),
            on("pending", 1, deployment("pending/second")),
            on("slow", 1, deployment("slow/web")),
            on("revive", 1, stateful_set("revive/db").claim_template("data")),
            on("left", 1, deployment("left/single").patch(json!({"spec": {"strategy": {"type": "Recreate"}}}))),
            on("left", 1, deployment("left/paused").patch(json!({"spec": {"paused": true}}))),
            on("left", 1, job("left/batch").patch(adopting)),
            on("left", 1, pod("left/bare")),
            on("execute", 1, deployment("execute/pinned").selects("stage", "execute")),
            on("execute", 1, deployment("execute/web")),
            stateful_set("degraded/vote").on(&["worker-1", "worker-1", "degraded"]).tolerates(&fence("degraded")),
            on("stuck", 1, deployment("stuck/web").selects("open", "yes")),
            on("agent", 1, daemon_set("agent/big").requests("8", "1Gi").selects("agent", "yes").patch(all_at_once)),
        ])
        .patched("Node", "stuck", json!({"metadata": {"labels": {"open": "yes"}}}))
        .patched("Node", "agent", json!({"metadata": {"labels": {"agent": "yes"}}}))
        .patched("Node", "worker-1", json!({"metadata": {"labels": {"open": "yes", "agent": "yes"}}}))
}

#[test]
fn moves_stop_clearly_and_leave_what_they_must() -> Result<()> {
    let bench = Bench::start(LabOptions::default(), &cluster())?;
    a_budget_that_blocks_is_named(&bench)?;
    the_first_pending_pod_stops_the_run(&bench)?;
    a_pod_that_never_turns_ready_times_out(&bench)?;
    a_toleration_revives_a_pending_stateful_set(&bench)?;
    a_gap_needs_an_accept(&bench)?;
    a_set_that_has_lost_a_pod_since_the_plan_is_left(&bench)?;
    a_fix_cures_a_stuck_move(&bench)?;
    a_pod_that_was_pending_before_does_not_hold_up_a_fix(&bench)?;
    no_execute_comes_after_the_moves_and_the_fixes(&bench)
}

fn apply(stage: &str, flags: &str) -> String {
    format!("{APPLY} --control-plane-selector stage={stage} --taint {TAINT} {flags}")
}

fn a_budget_that_blocks_is_named(bench: &Bench) -> Result<()> {
    let budget = budget("budget/queue", 2);
    let (path, line) = (path_of(&budget), apply("budget", "--timeout 8s"));
    let stopped = bench.run_meddling(&line, "/nodes/", move |api| api.create(&budget).map(drop))?.exits(1);
    stopped.says("Stopped: pod budget/queue-1 may not be evicted: The disruption budget queue").says("again to finish");
    assert_eq!(bench.ready_on("budget/queue")?, ["budget", "budget"]);
    assert!(!bench.exists(LEASE)? && bench.node("budget")?["spec"]["unschedulable"].is_null());

    // This budget allows one at a time, and would refuse the second eviction if it came too soon.
    bench.patch(&path, &json!({"spec": {"minAvailable": 1}}))?;
    bench.kubelets().set_readiness(Readiness::After(Duration::from_secs(1)));
    bench.run(&apply("budget", "")).exits(0).says("moved budget/queue: 2/2 ready, budget -> worker-1");
    bench.kubelets().set_readiness(Readiness::AT_ONCE);
    Ok(())
}

fn cordon_all(api: &Api, is_cordoned: bool) -> Result<()> {
    let patch = json!({"spec": {"unschedulable": is_cordoned}});
    api.list("/api/v1/nodes")?.iter().try_for_each(|node| api.patch(&path_of(node), &patch).map(drop))?;
    // The taint follows the field, and the scheduler has seen the field by then.
    wait_for("the cordons to show", PATIENCE, || {
        let nodes = api.list("/api/v1/nodes")?;
        Ok(nodes.iter().all(|node| node["spec"]["taints"].to_string().contains("unschedulable") == is_cordoned))
    })
}

fn the_first_pending_pod_stops_the_run(bench: &Bench) -> Result<()> {
    let stopped = bench.run_meddling(&apply("pending", ""), "/deployments/", |api| cordon_all(api, true))?.exits(1);
    stopped.says("Stopped: pod pending/first-").says("stays Pending").says("unschedulable");
    assert_eq!(bench.ready_on("pending/first")?, ["pending"]);
    assert_eq!(bench.workload("deployments/pending/second")?["metadata"]["generation"], 1);

    cordon_all(bench, false)?;
    bench.run(&apply("pending", "")).exits(0);
    for name in ["first", "second"] {
        assert_eq!(bench.ready_on(&format!("pending/{name}"))?, ["worker-1"]);
        assert_eq!(bench.workload(&format!("deployments/pending/{name}"))?["metadata"]["generation"], 2);
    }
    Ok(())
}

fn a_pod_that_never_turns_ready_times_out(bench: &Bench) -> Result<()> {
    bench.kubelets().set_readiness(Readiness::Never);
    bench.run(&apply("slow", "--timeout 5s")).exits(2).says("timed out after 5s waiting for Deployment slow/web");
    assert_eq!(bench.ready_on("slow/web")?, ["slow"]);
    // A stuck move does not hold up a run that asks for none.
    bench.run_without_writes(&apply("slow", "").replace("--move", ""))?.exits(0).says("Nothing to do");
    bench.kubelets().set_readiness(Readiness::AT_ONCE);
    bench.run(&apply("slow", "")).exits(0);
    assert_eq!(bench.ready_on("slow/web")?, ["worker-1"]);
    Ok(())
}

fn a_toleration_revives_a_pending_stateful_set(bench: &Bench) -> Result<()> {
    bench
        .run(&format!("apply --yes --control-plane-selector stage=revive --taint {TAINT} --accept revive/db"))
        .exits(0);
    bench.delete("/api/v1/namespaces/revive/pods/db-0")?;
    wait_for("the pod to be Pending", PATIENCE, || {
        Ok(bench.pods("revive/db")?.iter().any(|pod| pod["status"].to_string().contains("Unschedulable")))
    })?;
    bench.run(&apply("revive", "--fix revive/db")).exits(0).says("settled revive/db: 1/1 ready");
    assert_eq!(bench.ready_on("revive/db")?, ["revive"]);
    Ok(())
}

fn a_gap_needs_an_accept(bench: &Bench) -> Result<()> {
    let remaining = |flags: &str| {
        let report = bench.run(&apply("left", &format!("-o json {flags}"))).exits(0).json();
        items(&report["verification"]["remaining"]).iter().map(|each| text(&each["name"])).collect::<Vec<_>>()
    };
    assert_eq!(remaining(""), ["bare", "batch", "paused", "single"]);
    assert_eq!(remaining("--accept left/single,left/paused,left/bare,left/batch"), ["bare", "batch", "paused"]);
    assert_eq!(bench.ready_on("left/single")?, ["worker-1"]);
    Ok(())
}

fn a_set_that_has_lost_a_pod_since_the_plan_is_left(bench: &Bench) -> Result<()> {
    bench.kubelets().set_readiness(Readiness::Never);
    let lose_one = |api: &Api| api.delete("/api/v1/namespaces/degraded/pods/vote-0").map(drop);
    bench.run_meddling(&apply("degraded", ""), "/nodes/", lose_one)?.exits(0).says("not all its pods are ready");
    assert_eq!(bench.ready_on("degraded/vote")?, ["degraded", "worker-1"]);
    bench.kubelets().set_readiness(Readiness::AT_ONCE);
    Ok(())
}

fn a_fix_cures_a_stuck_move(bench: &Bench) -> Result<()> {
    let close =
        |api: &Api| api.patch("/api/v1/nodes/worker-1", &json!({"metadata": {"labels": {"open": null}}})).map(drop);
    bench.run_meddling(&apply("stuck", "--timeout 8s"), "/nodes/", close)?.exits(1).says("stays Pending");
    bench.run(&apply("stuck", "--fix stuck/web")).exits(0).says("settled stuck/web: 1/1 ready");
    assert_eq!(bench.ready_on("stuck/web")?, ["stuck"]);
    Ok(())
}

fn a_pod_that_was_pending_before_does_not_hold_up_a_fix(bench: &Bench) -> Result<()> {
    wait_for("a pod that is too big for the worker", PATIENCE, || Ok(bench.pods("agent/big")?.len() == 2))?;
    bench.run(&apply("agent", "--fix agent/big")).exits(0).says("settled agent/big: 1/2 ready");
    Ok(())
}

fn no_execute_comes_after_the_moves_and_the_fixes(bench: &Bench) -> Result<()> {
    let hard = "apply --yes --control-plane-selector stage=execute --taint hard:NoExecute --fix execute/pinned";
    bench.run_without_writes(hard)?.exits(1).says("would evict 1 running pod").says("(execute/web)");
    bench.run(&apply("execute", "--fix execute/pinned")).exits(0);

    let latecomer = pod("execute/late").on(&["execute"]).objects().remove(0);
    let path = path_of(&latecomer);
    let stopped = bench.run_meddling(hard, "/deployments/", move |api| api.create(&latecomer).map(drop))?.exits(1);
    stopped.says("hard:NoExecute was not set on execute: it would evict execute/late");
    bench.delete(&path)?;

    let pod_before = bench.pods("execute/pinned")?;
    bench.run(hard).exits(0);
    assert!(bench.taints("execute")?.contains(&"hard:NoExecute".into()));
    assert_eq!(bench.pods("execute/pinned")?[0]["metadata"]["uid"], pod_before[0]["metadata"]["uid"]);
    Ok(())
}
