//! The controller. No container runs in the lab, so its replicas are processes beside it.

mod chart;
mod policy;
mod replica;

use std::time::{Duration, Instant};

use anyhow::Result;
use cluster::keys;
use xtask::lab::{PATIENCE, wait_for};

use crate::apply::bench::{Bench, edit_taints, text};

const LEASE: &str = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/quarterdeck-controller";

fn join(bench: &Bench, node: &str) -> Result<()> {
    bench.kubelets().add_node(node, &[(keys::CONTROL_PLANE, "")]).map(drop)
}

fn untaint(bench: &Bench, node: &str) -> Result<()> {
    edit_taints(bench, node, Vec::clear)
}

/// Gives how long that took.
fn gets_taint(bench: &Bench, node: &str, taint: &str) -> Result<Duration> {
    let start = Instant::now();
    wait_for(&format!("{taint} on {node}"), PATIENCE, || Ok(bench.taints(node)?.iter().any(|it| it == taint)))?;
    Ok(start.elapsed())
}

/// Waits for an Event about this object, with these words.
fn gets_event(bench: &Bench, name: &str, reason: &str, words: &str) -> Result<()> {
    let fields = format!("source=quarterdeck-controller,involvedObject.name={name},reason={reason}");
    wait_for(&format!("an Event {reason} on {name} that says {words:?}"), PATIENCE, || {
        let events = bench.list(&format!("/api/v1/namespaces/default/events?fieldSelector={fields}"))?;
        Ok(events.iter().any(|event| text(&event["message"]).contains(words)))
    })
}
