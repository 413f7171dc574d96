//! Workloads that are changed at random during one run. `QUARTERDECK_SEED` chooses other changes.
//!
//! A change lands just before one of the run's requests, whichever it is, except an eviction: the API cannot make
//! that depend on the pod's controller.

use std::sync::mpsc;
use std::time::Duration;

use anyhow::Result;
use fastrand::Rng;
use serde_json::{Value, json};
use sketch::{Sketch, deployment, stateful_set};
use xtask::lab::{Api, Readiness, Seen};

use super::witness::{self, is_eviction};
use super::{Stage, apply, new_image, on, on_delete, one_unavailable, outcome, recreate, rollback, spec};
use crate::apply::bench::{Bench, live_pods, workload_path};

pub const STAGE: Stage = ("random", objects, no_step_brings_a_gap_and_every_report_is_true);

const WORKLOADS: usize = 20;
const ACCEPTED: &[&str] = &["w00", "w01"];

fn name(number: usize) -> String {
    format!("w{number:02}")
}

fn is_a_set(number: usize) -> bool {
    number % 3 == 1
}

fn objects(sketch: Sketch) -> Sketch {
    let workload = |number| {
        let path = format!("random/{}", name(number));
        match number {
            0 => on("random", 1, deployment(&path).patch(recreate())),
            1 => on("random", 1, stateful_set(&path)),
            _ if is_a_set(number) => on("random", 2, stateful_set(&path)),
            _ if number % 3 == 0 => on("random", 1, deployment(&path)),
            _ => on("random", 2, deployment(&path).patch(one_unavailable())),
        }
    };
    sketch.with(Vec::from_iter((0..WORKLOADS).map(workload)))
}

#[derive(Debug)]
struct Disturbance {
    workload: usize,
    /// How many requests about the workload go before it.
    after: usize,
    /// `None` deletes the workload.
    patch: Option<Value>,
}

/// Two for each of three workloads in four.
fn disturbances(rng: &mut Rng) -> Vec<Disturbance> {
    let mut all = Vec::new();
    for workload in (0..WORKLOADS).filter(|number| number % 4 != 3) {
        for _ in 0..2 {
            let patch = match rng.usize(..9) {
                0 | 1 => Some(spec(json!({"replicas": 1}))),
                2 => Some(spec(json!({"replicas": rng.u8(0..=3)}))),
                3 | 4 if is_a_set(workload) => Some(on_delete()),
                3 => Some(recreate()),
                4 => Some(spec(json!({"paused": true}))),
                5 => Some(rollback()),
                6 | 7 => Some(new_image()),
                _ => None,
            };
            all.push(Disturbance { workload, after: rng.usize(..16), patch });
        }
    }
    all
}

fn has_a_pod_there(api: &Api, workload: usize) -> Result<bool> {
    Ok(live_pods(api, &format!("random/{}", name(workload)))?.iter().any(|pod| pod["spec"]["nodeName"] == "random"))
}

fn no_step_brings_a_gap_and_every_report_is_true(bench: &Bench) -> Result<()> {
    let seed = std::env::var("QUARTERDECK_SEED").map_or(Ok(1), |seed| seed.parse())?;
    let mut due = disturbances(&mut Rng::with_seed(seed));
    let (mut requests, (note, notes)) = ([0; WORKLOADS], mpsc::channel());
    let disturb = move |api: &Api, seen: &Seen| {
        let about = (0..WORKLOADS).find(|&number| seen.path.contains(&name(number)));
        let Some(workload) = about.filter(|_| !is_eviction(seen)) else { return Ok(()) };
        for each in due.extract_if(.., |each| each.workload == workload && each.after == requests[workload]) {
            println!("before {} {}: {each:?}", seen.method, seen.path);
            let plural = if is_a_set(workload) { "statefulsets" } else { "deployments" };
            let path = workload_path(&format!("{plural}/random/{}", name(workload)));
            if api.request("GET", &path, None)?.status == 404 {
                continue;
            }
            // A deletion would empty the node whatever we did.
            note.send((workload, each.patch.is_none() && has_a_pod_there(api, workload)?))?;
            match &each.patch {
                Some(patch) => api.patch(&path, patch)?,
                None => api.delete(&path)?,
            };
        }
        requests[workload] += 1;
        Ok(())
    };
    bench.kubelets().set_readiness(Readiness::After(Duration::from_millis(300)));
    let line = apply("random", "--accept random/w00,random/w01 -o json");
    let report = witness::run(bench, &line, ACCEPTED, disturb)?.exits(0).json();
    let disturbed: Vec<_> = notes.try_iter().collect();
    let mut skipped = 0;
    for workload in 0..WORKLOADS {
        let outcome = outcome(&report, &name(workload));
        println!("{}: {outcome}", name(workload));
        if outcome == "moved" {
            assert!(!has_a_pod_there(bench, workload)? && !disturbed.contains(&(workload, true)), "{}", name(workload));
        } else {
            assert!(disturbed.iter().any(|(number, _)| *number == workload), "{} was not disturbed", name(workload));
            skipped += 1;
        }
    }
    assert!(skipped > 0, "no disturbance came in time to matter");
    Ok(())
}
