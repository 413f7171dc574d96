//! `plan`.

mod admission;
mod choices;
mod fixes;
mod hidden_harm;
mod jobs;
mod newer_fields;
mod no_execute;
mod outcomes;
mod rollouts;
mod room;
mod stateful_sets;
mod steps;

use serde_json::{Value, json};
use sketch::Sketch;

use crate::support::{named, run_on};

pub const TAINT: &str = "node-role.kubernetes.io/control-plane:NoSchedule";

/// The plan for [`TAINT`], unless `flags` name another.
pub fn plan(sketch: &Sketch, flags: &str) -> Value {
    let taint = if flags.contains("--taint") { String::new() } else { format!("--taint {TAINT}") };
    run_on(sketch, &format!("plan -o json {taint} {flags}")).exits(0).json()
}

/// Many pods that ask for nothing, and so must change no verdict.
fn padding(nodes: &[&str]) -> sketch::WorkloadSketch {
    sketch::daemon_set("app/padding").on(&nodes.repeat(70)).tolerates_everything()
}

/// Requires a pod of `app` on the same node.
fn beside(app: &str) -> Value {
    let term = json!({"topologyKey": cluster::keys::HOSTNAME, "labelSelector": {"matchLabels": {"app": app}}});
    json!({"affinity": {"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}})
}

/// `OUTCOME BEFORE>AFTER WHEN`.
fn fate(plan: &Value, name: &str) -> String {
    let it = named(&plan["workloads"], name);
    let text = |field: &str| it[field].as_str().unwrap_or_default();
    format!("{} {}>{} {}", text("outcome"), it["readyBefore"], it["readyAfter"], text("when")).trim_end().to_owned()
}

pub fn each(list: &Value, field: &str) -> Vec<String> {
    list.as_array().unwrap().iter().map(|item| item[field].as_str().unwrap().to_owned()).collect()
}
