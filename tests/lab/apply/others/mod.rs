//! `apply` and `undo` while others write too.
//!
//! Each stage has a control-plane node and a namespace named after it. Only one stage is in the lab at a time,
//! since each workload makes every plan slower.

mod helm;
mod journal;
mod random;
mod stuck;
mod witness;
mod workloads;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Instant;

use anyhow::Result;
use serde_json::{Value, json};
use sketch::{Sketch, WorkloadSketch};
use xtask::lab::{LabOptions, PATIENCE, Readiness, wait_for};

use super::bench::{Bench, JOURNAL, TAINT, items, text, workload_path};

type Stage = (&'static str, fn(Sketch) -> Sketch, fn(&Bench) -> Result<()>);

#[test]
fn no_step_does_harm_whatever_others_write() -> Result<()> {
    let stages = [&workloads::STAGES[..], &[stuck::STAGE, journal::STAGE, helm::STAGE, random::STAGE]].concat();
    let bench = Bench::start(LabOptions::default(), &Sketch::with_nodes(0, 2))?;
    let mut failed = Vec::new();
    for (name, add_its_objects, run) in stages {
        let started = Instant::now();
        bench.stop_controllers();
        bench
            .load(&add_its_objects(Sketch::with_nodes(0, 0).with(sketch::node(name).label("stage", name))).objects())?;
        bench.start_controllers()?;
        // The stages share nothing, so one that fails need not hide the others.
        if catch_unwind(AssertUnwindSafe(|| run(&bench).unwrap())).is_err() {
            failed.push(name);
        }
        clear(&bench, name)?;
        println!("stage {name} took {:?}", started.elapsed());
    }
    assert_eq!(failed, [""; 0]);
    Ok(())
}

fn clear(bench: &Bench, stage: &str) -> Result<()> {
    bench.kubelets().set_readiness(Readiness::AT_ONCE);
    for plural in ["deployments", "replicasets", "statefulsets", "daemonsets", "cronjobs"] {
        bench.delete(workload_path(&format!("{plural}/{stage}/")).trim_end_matches('/'))?;
    }
    wait_for("the stage's pods to go", PATIENCE, || {
        let pods = format!("/api/v1/namespaces/{stage}/pods");
        bench.delete(&pods)?;
        Ok(bench.list(&pods)?.is_empty())
    })?;
    bench.delete(&format!("/api/v1/nodes?labelSelector=stage%3D{stage}"))?;
    bench.request("DELETE", JOURNAL, None).map(drop)
}

fn on(stage: &str, replicas: usize, workload: WorkloadSketch) -> WorkloadSketch {
    workload.on(&vec![stage; replicas])
}

fn choices(stage: &str) -> String {
    format!("--control-plane-selector stage={stage} --taint {TAINT}")
}

fn apply(stage: &str, flags: &str) -> String {
    format!("apply --yes --move {} {flags}", choices(stage))
}

fn spec(spec: Value) -> Value {
    json!({"spec": spec})
}

fn one_unavailable() -> Value {
    spec(json!({"strategy": {"rollingUpdate": {"maxUnavailable": 1}}}))
}

fn recreate() -> Value {
    spec(json!({"strategy": {"type": "Recreate", "rollingUpdate": null}}))
}

fn on_delete() -> Value {
    spec(json!({"updateStrategy": {"type": "OnDelete", "rollingUpdate": null}}))
}

fn new_image() -> Value {
    spec(json!({"template": {"spec": {"containers": [{"name": "app", "image": "registry.invalid/app:2"}]}}}))
}

/// Back to the template from before a restart, as `kubectl rollout undo` would go.
fn rollback() -> Value {
    spec(json!({"template": {"metadata": {"annotations": null}}}))
}

/// `moved`, or the reason why it was skipped.
fn outcome(report: &Value, name: &str) -> String {
    let done = items(&report["done"]).iter().rfind(|each| each["name"] == name);
    done.map(|done| text(done.get("reason").unwrap_or(&done["action"]))).unwrap_or_default()
}
