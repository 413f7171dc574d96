//! `plan`.

mod choices;
mod hidden_harm;
mod outcomes;
mod room;
mod steps;

use serde_json::Value;
use sketch::Sketch;

use crate::support::{named, run_on};

pub const TAINT: &str = "node-role.kubernetes.io/control-plane:NoSchedule";

/// The plan for [`TAINT`], unless `flags` name another.
pub fn plan(sketch: &Sketch, flags: &str) -> Value {
    let taint = if flags.contains("--taint") { String::new() } else { format!("--taint {TAINT}") };
    run_on(sketch, &format!("plan -o json {taint} {flags}")).exits(0).json()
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
