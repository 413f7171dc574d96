//! Operators, charts, load balancers and upgrade agents.

mod balancers;
mod evictions;
mod fixes;
mod members;
mod operators;

use serde_json::{Value, json};
use sketch::{Sketch, WorkloadSketch, custom, local_volume, merge, pod};

use crate::support::run_on;

const LONGHORN: &str = "longhorn.io/v1beta2";

/// An instance of CloudNativePG's cluster `db/pg`. The first is the primary.
fn postgres(number: usize, node: &str) -> WorkloadSketch {
    let instance = pod(&format!("db/pg-{number}")).on(&[node]).made_by("postgresql.cnpg.io/v1", "Cluster", "pg");
    instance.pod_label("cnpg.io/instanceRole", if number == 1 { "primary" } else { "replica" })
}

/// A broker of pool `dual` of Strimzi's Kafka `kafka/events`.
fn broker(number: usize, node: &str) -> WorkloadSketch {
    let broker = pod(&format!("kafka/events-dual-{number}")).on(&[node]);
    broker
        .made_by("core.strimzi.io/v1beta2", "StrimziPodSet", "events-dual")
        .pod_label("strimzi.io/kind", "Kafka")
        .pod_label("strimzi.io/name", "events-kafka")
        .pod_label("strimzi.io/pool-name", "dual")
}

fn instance_manager(node: &str) -> WorkloadSketch {
    let name = format!("im-{node}");
    pod(&format!("longhorn-system/{name}")).on(&[node]).made_by(LONGHORN, "InstanceManager", &name)
}

fn replica(volume: &str, node: &str) -> Value {
    let spec = json!({"volumeName": volume, "nodeID": node, "healthyAt": "2026-01-01T00:00:00Z"});
    custom(LONGHORN, "Replica", &format!("longhorn-system/{volume}-{node}"), json!({"spec": spec}))
}

/// A claim that is bound to a Longhorn volume.
fn longhorn_volume(claim: &str) -> Vec<Value> {
    let mut objects = local_volume(claim, "");
    let csi = json!({"driver": "driver.longhorn.io", "volumeHandle": "data"});
    merge(&mut objects[0], json!({"spec": {"hostPath": null, "nodeAffinity": null, "csi": csi}}));
    objects
}

/// `SEVERITY MESSAGE` of each finding with this code.
fn findings(sketch: &Sketch, code: &str) -> String {
    let report = run_on(sketch, "check -o json").json();
    let own = report["findings"].as_array().unwrap().iter().filter(|it| it["code"] == code);
    own.map(|it| format!("{} {}", it["severity"].as_str().unwrap(), it["message"].as_str().unwrap())).collect()
}
