//! One workload that cannot move holds up neither a taint nor, once it is skipped, the other moves.

use anyhow::Result;
use serde_json::json;
use sketch::{Sketch, budget, deployment, local_volume};
use xtask::lab::READY_AFTER;

use super::{Stage, apply, choices, on, outcome};
use crate::apply::bench::{Bench, TAINT, items, text};

pub const STAGE: Stage = ("stuck", objects, a_stuck_move_is_predicted_named_and_skipped);

fn objects(sketch: Sketch) -> Sketch {
    let network_disk = json!({"hostPath": null, "nodeAffinity": null, "nfs": {"server": "disk.invalid", "path": "/"}});
    sketch
        .with(on("stuck", 1, deployment("stuck/a").pod_label(READY_AFTER, "never")))
        .with(on("stuck", 1, deployment("stuck/budgeted").claim("disk")))
        .with(on("stuck", 1, deployment("stuck/later")))
        .with(budget("stuck/budgeted", 1))
        .with(local_volume("stuck/disk", "stuck"))
        .patched("PersistentVolume", "pv-disk", json!({"spec": network_disk}))
}

fn a_stuck_move_is_predicted_named_and_skipped(bench: &Bench) -> Result<()> {
    let line = |flags: &str| apply("stuck", &format!("--accept stuck/budgeted {flags}"));
    let plan = |flags: &str| bench.run(&format!("plan -v --move {} --accept stuck/budgeted {flags}", choices("stuck")));
    plan("").exits(0).says("stuck/budgeted disruption budget budgeted allows no eviction");
    bench.run(&line("--timeout 6s")).exits(2).says("waiting for Deployment stuck/a").says("add --skip stuck/a");

    bench.kubelets().add_node("joined", &[("stage", "stuck")])?;
    plan("--out plan.json")
        .exits(0)
        .says("1. taint joined")
        .says("2. wait for Deployment stuck/a")
        .says("is not ready");
    bench.run_without_writes(&line("--dry-run"))?.exits(1).says("a real run waits here").says("add --skip stuck/a");
    bench.run(&line("--timeout 6s")).exits(2).says("is not ready. To go on without it, add --skip stuck/a");
    assert_eq!(bench.taints("joined")?, [TAINT]);
    assert_eq!(bench.ready_on("stuck/later")?, ["stuck"]);

    let planned = plan("--skip stuck/a -o json").exits(0).json();
    let moves: Vec<_> = items(&planned["steps"]).iter().map(|step| text(&step["workload"]["name"])).collect();
    assert_eq!(moves, ["later"]);
    bench.run_without_writes(&line("--skip stuck/a --dry-run"))?.exits(0).says("moved stuck/later");
    let report = bench.run("apply --yes --plan plan.json --skip stuck/a -o json").exits(0).json();
    assert_eq!(["a", "budgeted", "later"].map(|name| outcome(&report, name)), ["", "", "moved"]);
    Ok(())
}
