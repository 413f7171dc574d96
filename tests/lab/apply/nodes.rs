//! Provisioning, and nodes that others write to as well.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::Result;
use serde_json::json;
use sketch::{Sketch, deployment};
use xtask::lab::{Api, Fault, FaultProxy, LabOptions, PATIENCE, wait_for};

use super::bench::{Bench, JOURNAL, LEASE, TAINT, edit_taints};

#[test]
fn a_cluster_is_isolated_while_it_is_being_built() -> Result<()> {
    let bench = Bench::start(
        LabOptions::default(),
        &Sketch::with_nodes(1, 0).with(deployment("kube-system/dns").on(&["cp-1"])),
    )?;
    bench.run_without_writes("apply --yes")?.exits(1).says("Refused").says("worker");
    bench.run_without_writes("apply --yes --wait-for-node absent --timeout 2s")?.exits(2).says("timed out after 2s");
    let waived = bench.run("apply --yes --expect-workers --move").exits(0);
    waived.says("Pending until a worker joins: kube-system/dns");
    assert_eq!(bench.ready_on("kube-system/dns")?, ["cp-1"]);
    bench.run("undo --yes").exits(0);
    three_runs_wait_for_their_nodes(&bench)?;
    a_run_waits_for_the_api_server(&bench)?;
    a_concurrent_writer_loses_nothing(&bench)
}

fn provision(node: &str) -> String {
    format!("apply --yes --wait-for-node {node} --expect-workers --taint {TAINT} --label role=master")
}

fn three_runs_wait_for_their_nodes(bench: &Bench) -> Result<()> {
    const NODES: [&str; 3] = ["new-1", "new-2", "new-3"];
    let proxy = FaultProxy::start(bench, |_| Fault::Pass)?;
    let runs = NODES.map(|node| bench.spawn(proxy.kubeconfig(), &provision(node)));
    wait_for("all three to watch", PATIENCE, || {
        let requests = proxy.requests();
        Ok(NODES
            .iter()
            .all(|node| requests.iter().any(|seen| seen.path.contains("watch=true") && seen.path.contains(node))))
    })?;
    for node in NODES {
        bench.kubelets().add_node(node, &[("role", "none")])?;
    }
    for (run, node) in runs.into_iter().zip(NODES) {
        run.finish().exits(0).says(&format!("for node {node} to register"));
        assert_eq!(bench.taints(node)?, [TAINT]);
        assert_eq!(bench.node(node)?["metadata"]["labels"]["role"], "master");
    }
    assert_eq!(bench.taints("cp-1")?, [""; 0], "only the named nodes change");
    bench.run_without_writes(&provision("new-1"))?.exits(0).says("Nothing to do");

    bench.run("undo --yes").exits(0).says("6 changes reverted");
    assert_eq!(bench.node("new-2")?["metadata"]["labels"]["role"], "none");
    Ok(())
}

fn a_run_waits_for_the_api_server(bench: &Bench) -> Result<()> {
    bench.stop_api_server();
    bench.run(&format!("{} --timeout 2s", provision("late"))).exits(2).says("waiting for the API server to answer");
    let run = bench.spawn(bench.kubeconfig(), &provision("late"));
    bench.restart_api_server()?;
    bench.kubelets().add_node("late", &[])?;
    run.finish().exits(0);
    assert_eq!(bench.taints("late")?, [TAINT]);
    bench.run("undo --yes").exits(0);
    Ok(())
}

/// The other writer adds a taint at the worst moment: between our read and our write, in every round.
fn a_concurrent_writer_loses_nothing(bench: &Bench) -> Result<()> {
    const ROUNDS: usize = 100;
    let theirs = |round: usize| format!("theirs-{round}:PreferNoSchedule");
    let round = Arc::new(AtomicUsize::default());
    let (api, current, mut raced) = (Api::clone(bench), round.clone(), 0);
    let proxy = FaultProxy::start(bench, move |seen| {
        let round = current.load(Ordering::SeqCst);
        if seen.method == "PATCH" && std::mem::replace(&mut raced, round) != round {
            let taint: cluster::Taint = theirs(round).parse().unwrap();
            edit_taints(&api, "cp-1", |taints| taints.push(json!(taint))).unwrap();
        }
        Fault::Pass
    })?;
    for number in 1..=ROUNDS {
        round.store(number, Ordering::SeqCst);
        let is_apply = number % 2 == 1;
        let line = if is_apply { format!("apply --yes --expect-workers --taint {TAINT}") } else { "undo --yes".into() };
        bench.run_with(proxy.kubeconfig(), &line).exits(0);
        let expected: Vec<_> = (1..=number).map(theirs).chain(is_apply.then(|| TAINT.to_owned())).collect();
        assert_eq!(bench.taints("cp-1")?, expected);
    }
    assert!(!bench.exists(JOURNAL)? && !bench.exists(LEASE)?);
    Ok(())
}
