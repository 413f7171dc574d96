//! Runs that are killed, interrupted, throttled and cut off.

use std::collections::HashMap;
use std::process::Command;

use anyhow::Result;
use serde_json::{Value, json};
use sketch::{Sketch, deployment, local_volume, stateful_set};
use xtask::lab::{Fault, FaultProxy, LabOptions, PATIENCE, Seen, is_ready, path_of, wait_for};

use super::bench::{Bench, JOURNAL, LEASE, TAINT};

/// One step of each kind: a toleration, a taint, a label, a spread fix, a restart and an eviction.
const APPLY: &str = "apply --yes --fix shop/db,shop/spread --label tier=control --move";

const WRITES: usize = 18;

fn shop() -> Sketch {
    // So that pods can be sent back for the next round.
    let preference = json!({"matchExpressions": [{"key": cluster::keys::CONTROL_PLANE, "operator": "Exists"}]});
    let terms = json!([{"weight": 100, "preference": preference}]);
    let homesick = json!({"affinity": {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": terms}}});
    Sketch::with_nodes(1, 1)
        .with(stateful_set("shop/db").on(&["cp-1"]).claim_template("data"))
        .with(local_volume("shop/data-db-0", "cp-1"))
        .with(deployment("shop/spread").on(&["cp-1", "worker-1"]).spread(cluster::keys::HOSTNAME))
        .with(deployment("shop/web").on(&["cp-1"]).pod_spec(homesick.clone()))
        .with(stateful_set("shop/queue").on(&["cp-1", "worker-1"]).pod_spec(homesick))
}

#[test]
fn a_run_that_is_cut_short_anywhere_can_be_finished_or_undone() -> Result<()> {
    let bench = Bench::start(LabOptions::default(), &shop())?;
    a_kill_before_every_write(&bench)?;
    a_killed_undo_is_finished_by_the_next(&bench)?;
    a_dead_holders_lease_expires(&bench)?;
    ctrl_c_gives_the_lease_back(&bench)?;
    every_kind_of_fault_is_ridden_out(&bench)
}

/// Picks the write of this number. Those of the Lease come by the clock, so they are not counted.
fn write_number(number: usize) -> impl FnMut(&Seen) -> bool + Send {
    let mut count = 0;
    move |seen| {
        count += usize::from(seen.is_write() && !seen.path.contains("/leases"));
        count == number
    }
}

/// Whether the run got as far as that write.
fn kill_before_write(bench: &Bench, line: &str, number: usize) -> Result<bool> {
    let Some((running, proxy)) = bench.run_until(line, write_number(number))? else { return Ok(false) };
    drop((running, proxy));
    // Waiting for it to expire has a stage of its own.
    bench.delete(LEASE)?;
    Ok(true)
}

fn a_kill_before_every_write(bench: &Bench) -> Result<()> {
    for number in 1.. {
        println!("killed before write {number}");
        let generation = web_generation(bench)?;
        if !kill_before_write(bench, APPLY, number)? {
            // A write that loses a race with a controller's update of the status is sent again.
            let writes = "six changes, an entry before each and after each rollout, two managers dropped";
            assert!((WRITES..WRITES + 6).contains(&(number - 1)), "{number}: {writes}");
            break;
        }
        bench.run(APPLY).exits(0);
        assert_isolated(bench, generation)?;
        undo(bench)?;

        assert!(kill_before_write(bench, APPLY, number)? || number > WRITES);
        undo(bench)?;
    }
    undo(bench)
}

fn a_killed_undo_is_finished_by_the_next(bench: &Bench) -> Result<()> {
    bench.run(APPLY).exits(0);
    // Each run gets one write further than the last.
    let mut kills = 0;
    while kill_before_write(bench, "undo --yes", 2)? {
        kills += 1;
    }
    assert!(kills >= 4, "{kills}");
    undo(bench)
}

fn a_dead_holders_lease_expires(bench: &Bench) -> Result<()> {
    let generation = web_generation(bench)?;
    let holder = bench.run_until(APPLY, write_number(1))?.unwrap();
    assert_eq!(bench.get(LEASE)?["spec"]["leaseDurationSeconds"], 15);
    // Longer than the Lease lasts, so it is being renewed.
    bench.run_without_writes(&format!("{APPLY} --timeout 18s"))?.exits(2).says("waiting for another run to end");
    drop(holder);
    bench.run(APPLY).exits(0).says("for another run to end");
    assert_isolated(bench, generation)?;
    undo(bench)
}

fn ctrl_c_gives_the_lease_back(bench: &Bench) -> Result<()> {
    let generation = web_generation(bench)?;
    bench.run(&format!("{} --out plan.json", APPLY.replace("apply --yes", "plan"))).exits(0);
    let mut has_restarted = false;
    let in_the_rollout = move |seen: &Seen| {
        has_restarted |= seen.body.contains("restartedAt");
        has_restarted && seen.path.contains("/pods?")
    };
    let (mut running, _proxy) = bench.run_until("apply --yes --plan plan.json", in_the_rollout)?.unwrap();
    assert!(Command::new("kill").args(["-INT", &running.child().id().to_string()]).status()?.success());
    running.finish().exits(2).says("interrupted").says("again to finish");
    assert!(!bench.exists(LEASE)?);
    bench.run("apply --yes --plan plan.json").exits(0).says("shop/web, which an earlier run changed");
    assert_isolated(bench, generation)?;
    undo(bench)
}

/// Every other write fails, and some reads. With `DropAfter`, each write lands and is then sent again.
fn every_kind_of_fault_is_ridden_out(bench: &Bench) -> Result<()> {
    for fault in [Fault::TooManyRequests, Fault::ServerError, Fault::DropBefore, Fault::DropAfter] {
        println!("{fault:?}");
        let generation = web_generation(bench)?;
        let mut counts = HashMap::<_, usize>::new();
        let proxy = FaultProxy::start(bench, move |seen| {
            let count = counts.entry((seen.method.clone(), seen.path.clone())).or_default();
            *count += 1;
            if *count % (if seen.is_write() { 2 } else { 8 }) == 1 { fault } else { Fault::Pass }
        })?;
        bench.run_with(proxy.kubeconfig(), APPLY).exits(0);
        assert_isolated(bench, generation)?;
        bench.run_with(proxy.kubeconfig(), "undo --yes").exits(0).says("4 changes reverted");
        assert_as_before(bench)?;
    }
    Ok(())
}

fn web_generation(bench: &Bench) -> Result<u64> {
    Ok(bench.workload("deployments/shop/web")?["metadata"]["generation"].as_u64().unwrap())
}

fn db_tolerations(bench: &Bench) -> Result<Value> {
    Ok(bench.workload("statefulsets/shop/db")?["spec"]["template"]["spec"]["tolerations"].take())
}

fn assert_isolated(bench: &Bench, web_generation_before: u64) -> Result<()> {
    assert_eq!(bench.taints("cp-1")?, [TAINT]);
    assert_eq!(bench.node("cp-1")?["metadata"]["labels"]["tier"], "control");
    assert_eq!(db_tolerations(bench)?.as_array().map(Vec::len), Some(1));
    assert_eq!(bench.ready_on("shop/db")?, ["cp-1"]);
    assert_eq!(bench.ready_on("shop/spread")?, ["worker-1", "worker-1"]);
    assert_eq!(bench.ready_on("shop/web")?, ["worker-1"]);
    assert_eq!(bench.ready_on("shop/queue")?, ["worker-1", "worker-1"]);
    assert_eq!(web_generation(bench)?, web_generation_before + 1, "one restart, and no more");
    assert!(!bench.exists(LEASE)?);
    Ok(())
}

fn undo(bench: &Bench) -> Result<()> {
    bench.run("undo --yes").exits(0);
    assert_as_before(bench)
}

/// Also sends the pods back, and waits for the cluster to come to rest.
fn assert_as_before(bench: &Bench) -> Result<()> {
    assert_eq!(bench.taints("cp-1")?, [""; 0]);
    assert!(bench.node("cp-1")?["metadata"]["labels"]["tier"].is_null() && db_tolerations(bench)?.is_null());
    assert!(!bench.exists(JOURNAL)? && !bench.exists(LEASE)?);
    wait_for("the pods to be back", PATIENCE, || {
        let web = bench.workload("deployments/shop/web")?;
        let db = bench.workload("statefulsets/shop/db")?;
        let spread = bench.workload("deployments/shop/spread")?;
        assert!(!spread["spec"].to_string().contains("Honor"));
        let is_rolled_out = [web, db, spread].iter().all(|each| {
            let status = &each["status"];
            status["observedGeneration"] == each["metadata"]["generation"]
                && status["currentRevision"] == status["updateRevision"]
                && ["replicas", "updatedReplicas", "readyReplicas"]
                    .iter()
                    .all(|count| status[count] == each["spec"]["replicas"])
        });
        let pods = bench.list("/api/v1/namespaces/shop/pods")?;
        let was_moved = |pod: &Value| pod["metadata"]["labels"]["app"] == "web" || pod["metadata"]["name"] == "queue-0";
        let is_away = |pod: &&Value| was_moved(pod) && pod["spec"]["nodeName"] == "worker-1";
        let away: Vec<_> = pods.iter().filter(is_away).collect();
        for pod in &away {
            bench.request("DELETE", &path_of(pod), None)?;
        }
        let is_serving = |pod: &Value| is_ready(pod) && pod["metadata"]["deletionTimestamp"].is_null();
        Ok(is_rolled_out && away.is_empty() && pods.len() == 6 && pods.iter().all(is_serving))
    })
}
