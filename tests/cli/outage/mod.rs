//! `outage`.

mod leaders;
mod recovery;
mod timing;

use serde_json::Value;
use sketch::Sketch;

use crate::support::{named, run_on};

pub fn scenario(sketch: &Sketch, flags: &str) -> Value {
    run_on(sketch, &format!("outage -o json {flags}")).exits(0).json()["scenarios"][0].clone()
}

/// `OUTCOME BEFORE>DURING>AFTER`.
fn fate(scenario: &Value, name: &str) -> String {
    let it = named(&scenario["workloads"], name);
    format!("{} {}>{}>{}", it["outcome"].as_str().unwrap(), it["readyBefore"], it["readyDuring"], it["readyAfter"])
}
