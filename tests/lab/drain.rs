//! `drain --apply` and the gate. The stages share a lab, and each has a node and a namespace named after it.

use std::collections::HashSet;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Result;
use serde_json::{Value, json};
use sketch::{Sketch, WorkloadSketch, budget, deployment, pod, stateful_set};
use xtask::lab::{LabOptions, PATIENCE, Readiness, Seen, is_ready, path_of, wait_for};

use crate::apply::bench::{Bench, JOURNAL, LEASE};

/// Long enough for a gap to be seen.
const STARTUP: Readiness = Readiness::After(Duration::from_millis(700));

fn cluster() -> Sketch {
    let fence = |stage: &str| format!("stage={stage}:NoSchedule");
    let node = |stage| sketch::node(stage).label("stage", stage).taint(&fence(stage));
    let on = |stage, replicas, workload: WorkloadSketch| workload.on(&vec![stage; replicas]).tolerates(&fence(stage));
    Sketch::with_nodes(1, 1)
        .tainted("cp-1", &["node-role.kubernetes.io/control-plane:NoSchedule"])
        .with(["single", "stuck", "killed", "stopped"].map(node).to_vec())
        .with(vec![
            on("single", 1, deployment("single/web")),
            on("stuck", 1, deployment("stuck/web").selects("stage", "stuck")),
            on("killed", 1, pod("killed/bare")),
            on("killed", 2, stateful_set("killed/queue")),
            on("killed", 1, deployment("killed/web")),
            on("stopped", 1, deployment("stopped/first")),
            on("stopped", 2, stateful_set("stopped/second")),
        ])
        .with(vec![budget("single/web", 1), budget("killed/web", 1)])
}

#[test]
fn a_drain_leaves_no_gap_refuses_harm_and_resumes() -> Result<()> {
    let bench = Bench::start(LabOptions::default(), &cluster())?;
    wait_for("every pod to be ready", PATIENCE, || Ok(bench.list("/api/v1/pods")?.iter().all(is_ready)))?;
    bench.kubelets().set_readiness(STARTUP);
    with_nowhere_to_go_nothing_is_written(&bench)?;
    a_single_replica_under_a_budget_is_always_ready(&bench)?;
    a_kill_after_every_write_is_resumed(&bench)?;
    a_new_budget_stops_the_run_and_ctrl_c_does_too(&bench)?;
    the_gate_waits_for_a_pod_that_is_starting(&bench)?;
    assert!(!bench.exists(JOURNAL)? && !bench.exists(LEASE)?);
    Ok(())
}

/// The fewest ready pods that any of these workloads has while `work` is done.
fn fewest_ready(bench: &Bench, workloads: &[&str], work: impl FnOnce() -> Result<()>) -> Result<usize> {
    let is_done = AtomicBool::new(false);
    std::thread::scope(|scope| {
        let witness = scope.spawn(|| {
            let mut fewest = usize::MAX;
            while !is_done.load(Ordering::Relaxed) {
                for workload in workloads {
                    fewest = fewest.min(bench.ready_on(workload)?.len());
                }
                std::thread::sleep(Duration::from_millis(50));
            }
            Ok(fewest)
        });
        // A failed assertion must end the witness too.
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(work));
        is_done.store(true, Ordering::Relaxed);
        outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
        witness.join().unwrap()
    })
}

fn with_nowhere_to_go_nothing_is_written(bench: &Bench) -> Result<()> {
    let refused = bench.run_without_writes("drain stuck --apply --yes")?.exits(1);
    refused
        .says("Refused: stuck/web would stay down")
        .says("To do: stuck/web add a node")
        .says("Nothing was changed")
        .says("--accept WORKLOAD agrees to it");
    bench.run_without_writes("drain single --apply")?.exits(2).says("add --yes");
    bench.run_without_writes("drain single --apply --dry-run")?.exits(0).says("the server accepted every write");
    Ok(())
}

fn a_single_replica_under_a_budget_is_always_ready(bench: &Bench) -> Result<()> {
    let drain = || {
        bench.run("drain single --apply --yes").exits(0).says("Drained: single").says("kubectl uncordon single");
        Ok(())
    };
    assert_eq!(fewest_ready(bench, &["single/web"], drain)?, 1);
    assert_eq!(bench.ready_on("single/web")?, ["worker-1"]);
    assert_eq!(bench.node("single")?["spec"]["unschedulable"], true);
    assert_eq!(bench.run_without_writes("drain single --apply --yes -o json")?.exits(0).json()["result"], "unchanged");
    Ok(())
}

/// Picks the request that follows a write which no earlier run has made.
fn after_a_new_write(made: &Arc<Mutex<HashSet<(String, String)>>>) -> impl FnMut(&Seen) -> bool + Send + use<> {
    let (made, mut has_written) = (made.clone(), false);
    move |seen| {
        let (is_of_the_drain, is_next) = (!seen.path.contains("/leases"), has_written);
        if is_of_the_drain && seen.is_write() && !is_next {
            has_written = made.lock().unwrap().insert((seen.path.clone(), seen.body.clone()));
        }
        is_of_the_drain && is_next
    }
}

fn a_kill_after_every_write_is_resumed(bench: &Bench) -> Result<()> {
    let (made, mut kills) = (Arc::default(), 0);
    let drain = || {
        let line = "drain killed --apply --yes --accept killed/bare";
        while let Some(run) = bench.run_until(line, after_a_new_write(&made))? {
            drop(run);
            // It would expire by itself.
            bench.delete(LEASE)?;
            kills += 1;
        }
        Ok(())
    };
    assert_eq!(fewest_ready(bench, &["killed/web", "killed/queue"], drain)?, 1);
    assert_eq!(kills, 10, "the cordon, four steps with a note before each, and the end of the last note");
    assert_eq!([bench.ready_on("killed/web")?, bench.ready_on("killed/queue")?].concat(), ["worker-1"; 3]);
    assert_eq!(bench.workload("deployments/killed/web")?["metadata"]["generation"], 2);
    assert_eq!(bench.node("killed")?["metadata"]["annotations"]["quarterdeck/drain-step"], Value::Null);
    Ok(())
}

fn a_new_budget_stops_the_run_and_ctrl_c_does_too(bench: &Bench) -> Result<()> {
    let (line, budget) = ("drain stopped --apply --yes", budget("stopped/second", 2));
    let path = path_of(&budget);
    let (mut running, proxy) = bench.run_until(line, |seen| seen.body.contains("restartedAt"))?.unwrap();
    assert!(Command::new("kill").args(["-INT", &running.child().id().to_string()]).status()?.success());
    running.finish().exits(2).says("interrupted").says("Cordoned: stopped").says("same command again");
    drop(proxy);

    let meddle = move |api: &xtask::lab::Api| api.create(&budget).map(drop);
    let stopped = bench.run_meddling(&format!("{line} --timeout 6s"), "/deployments/", meddle)?.exits(1);
    stopped.says("Stopped: stopped/second blocks the drain").says("Moved in this run: stopped/first");
    assert_eq!(bench.ready_on("stopped/second")?, ["stopped"; 2]);
    bench.patch(&path, &json!({"spec": {"minAvailable": 1}}))?;
    assert_eq!(bench.run(&format!("{line} -o json")).exits(0).json()["remainingPods"], json!([]));
    Ok(())
}

fn the_gate_waits_for_a_pod_that_is_starting(bench: &Bench) -> Result<()> {
    bench.kubelets().set_readiness(Readiness::Never);
    bench.delete(&path_of(&bench.pods("single/web")?[0]))?;
    wait_for("its replacement", PATIENCE, || Ok(!bench.pods("single/web")?.is_empty()))?;
    bench.run_without_writes("drain cp-1 --exit-code --wait 1s")?.exits(1).says("single/web is not back yet");
    let waiting = bench.spawn(bench.kubeconfig(), "drain cp-1 --exit-code --wait 2m");
    bench.kubelets().set_readiness(Readiness::AT_ONCE);
    waiting.finish().exits(0).says("cp-1 may go now");
    Ok(())
}
