//! What a kubelet writes.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::mirror::Object;

fn now() -> String {
    format!("{:.0}", Timestamp::now())
}

fn condition(kind: &str, holds: bool) -> Value {
    let status = if holds { "True" } else { "False" };
    json!({"type": kind, "status": status, "reason": "Simulated", "message": null, "lastTransitionTime": now()})
}

pub fn lease(node: &str) -> Value {
    let spec =
        json!({"holderIdentity": node, "leaseDurationSeconds": 40, "renewTime": format!("{:.6}", Timestamp::now())});
    json!({"metadata": {"name": node}, "spec": spec})
}

pub fn node(ready: bool) -> Value {
    let states = [("Ready", ready), ("MemoryPressure", false), ("DiskPressure", false), ("PIDPressure", false)];
    let conditions = states.map(|(kind, holds)| {
        let mut condition = condition(kind, holds);
        condition["lastHeartbeatTime"] = now().into();
        condition
    });
    json!({"conditions": conditions})
}

pub fn running_pod(pod: &Object, ready: bool) -> Value {
    let containers = pod.spec.containers.iter().map(|container| {
        json!({
            "name": container.name, "image": container.image, "imageID": "", "restartCount": 0,
            "ready": ready, "started": true, "state": {"running": {"startedAt": now()}},
        })
    });
    let mut status = json!({
        "phase": "Running",
        "conditions": [condition("Initialized", true), condition("ContainersReady", ready), condition("Ready", ready)],
        "containerStatuses": containers.collect::<Vec<_>>(),
    });
    if pod.status.start_time.is_none() {
        status["startTime"] = now().into();
    }
    if pod.status.pod_ip.is_none() {
        let [_, a, b, c] = fastrand::u32(..).to_be_bytes();
        status["podIP"] = format!("10.{a}.{b}.{c}").into();
    }
    status
}

pub fn finished_pod(succeeded: bool) -> Value {
    json!({
        "phase": if succeeded { "Succeeded" } else { "Failed" },
        "conditions": [condition("ContainersReady", false), condition("Ready", false)],
    })
}
