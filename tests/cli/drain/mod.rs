//! `drain`, without `--apply`.

mod gate;
mod lasting_harm;
mod one_drain;
mod rolling;
mod steps;

use serde_json::Value;
use sketch::Sketch;

use crate::support::{named, run_on};

fn answer(sketch: &Sketch, flags: &str) -> Value {
    run_on(sketch, &format!("drain -o json {flags}")).json()
}

fn scenario(sketch: &Sketch, flags: &str) -> Value {
    answer(sketch, flags)["scenarios"][0].take()
}

/// `OUTCOME BEFORE>LOWEST>AFTER, LEFT left`.
fn fate(scenario: &Value, name: &str) -> String {
    let it = named(&scenario["workloads"], name);
    let [before, lowest, after, left] = ["readyBefore", "readyLowest", "readyAfter", "podsLeft"].map(|key| &it[key]);
    format!("{} {before}>{lowest}>{after}, {left} left", it["outcome"].as_str().unwrap())
}

/// With a control plane that takes no application.
fn workers(count: usize) -> Sketch {
    Sketch::with_nodes(3, count).tainted("cp-", &["node-role.kubernetes.io/control-plane:NoSchedule"])
}
