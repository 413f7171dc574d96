//! What a kubelet does about one node or pod, given its state now.

use std::time::Duration;

use anyhow::Result;
use jiff::SignedDuration;
use serde_json::{Value, json};

use super::mirror::{Mirror, Object};
use super::{Failure, READY_AFTER, RETRY, Readiness, Shared, status};
use crate::lab::{MERGE_PATCH, Reply, STRATEGIC_PATCH};
use crate::support::lock;

const LEASES: &str = "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases";

/// When to look at the object again even if it does not change.
type Again = Option<Duration>;

impl Shared {
    pub fn work(&self, mirror: &Mirror, reconcile: fn(&Self, &Object) -> Result<Again>) {
        while let Some(uid) = mirror.queue.next() {
            let again = mirror.get(&uid).and_then(|object| reconcile(self, &object).unwrap_or(Some(RETRY)));
            if let Some(delay) = again {
                mirror.queue.add(&uid, delay);
            }
        }
    }

    pub fn revisit_pods_of(&self, node: &str) {
        self.pods.revisit(|pod| pod.spec.node_name == node);
    }

    pub fn reconcile_node(&self, node: &Object) -> Result<Again> {
        let name = &node.metadata.name;
        let (ready, wanted) = match self.failure_of(name) {
            Some(Failure::PoweredOff) => return Ok(None),
            Some(Failure::NotReady | Failure::NoNetwork) => (false, "False"),
            None => (true, "True"),
        };
        let lease = status::lease(name);
        let renewal = self.api.request("PATCH", &format!("{LEASES}/{name}"), Some((MERGE_PATCH, &lease)))?;
        if renewal.status == 404 {
            self.api.post(LEASES, &lease)?;
        }
        if node.status.ready() != Some(wanted) {
            self.write_status(&format!("/api/v1/nodes/{name}"), node, status::node(ready))?;
        }
        Ok(Some(self.heartbeat))
    }

    pub fn reconcile_pod(&self, pod: &Object) -> Result<Again> {
        let is_deleted = pod.metadata.deletion_timestamp.is_some();
        let is_settled = !is_deleted && (has_finished(pod) || pod.status.ready() == Some("True"));
        let node = &pod.spec.node_name;
        let is_unable = self.failure_of(node).is_some_and(|failure| !(is_deleted && failure == Failure::NoNetwork));
        if is_settled || is_unable || !self.nodes.any(|known| known.metadata.name == *node) {
            return Ok(None);
        }
        let path = format!("/api/v1/namespaces/{}/pods/{}", pod.metadata.namespace, pod.metadata.name);
        if is_deleted { self.terminate(&path, pod) } else { self.run(&path, pod) }
    }

    fn run(&self, path: &str, pod: &Object) -> Result<Again> {
        let wait = match own_readiness(pod).unwrap_or_else(|| lock(&self.settings).readiness) {
            Readiness::After(delay) => Some(delay.saturating_sub(pod.since.elapsed())),
            Readiness::Never => None,
        };
        let ready = wait == Some(Duration::ZERO);
        if ready || pod.status.ready().is_none() {
            self.write_status(path, pod, status::running_pod(pod, ready))?;
        }
        Ok(wait.filter(|_| !ready))
    }

    fn terminate(&self, path: &str, pod: &Object) -> Result<Again> {
        let wait = lock(&self.settings).linger.saturating_sub(pod.since.elapsed());
        if !wait.is_zero() {
            return Ok(Some(wait));
        }
        // Whoever holds a finalizer, such as the Job controller, waits to see the pod end.
        if !pod.metadata.finalizers.is_empty() && !has_finished(pod) {
            self.write_status(path, pod, status::finished_pod(false))?;
        } else if pod.metadata.deletion_grace_period_seconds != Some(0) {
            let options = json!({"gracePeriodSeconds": 0, "preconditions": {"uid": pod.metadata.uid}});
            unless_outdated(self.api.request("DELETE", path, Some(("application/json", &options)))?)?;
        }
        Ok(None)
    }

    fn write_status(&self, path: &str, object: &Object, status: Value) -> Result<()> {
        let patch = json!({"metadata": {"resourceVersion": object.metadata.resource_version}, "status": status});
        unless_outdated(self.api.request("PATCH", &format!("{path}/status"), Some((STRATEGIC_PATCH, &patch)))?)
    }

    fn failure_of(&self, node: &str) -> Option<Failure> {
        lock(&self.settings).failures.get(node).copied()
    }
}

/// An object that has changed or gone needs no retry: the watch is about to say so.
fn unless_outdated(reply: Reply) -> Result<()> {
    if matches!(reply.status, 404 | 409) { Ok(()) } else { reply.success().map(drop) }
}

fn has_finished(pod: &Object) -> bool {
    matches!(pod.status.phase.as_str(), "Succeeded" | "Failed")
}

/// Anything but a delay means never, so that a typing mistake shows.
fn own_readiness(pod: &Object) -> Option<Readiness> {
    let setting = pod.metadata.annotations.get(READY_AFTER).or_else(|| pod.metadata.labels.get(READY_AFTER))?;
    Some(setting.parse::<SignedDuration>().map_or(Readiness::Never, |delay| Readiness::After(delay.unsigned_abs())))
}
