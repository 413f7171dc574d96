//! Tells from what the API server has just sent how far a step of `drain --apply` has come.

use cluster::{Cluster, Coverage, Kind, Pool, Record};
use serde_json::{Value, json};

use super::{DrainStep, Eviction};
use crate::apply::{Standing, WorkloadStatus};

/// The annotation in which a node keeps the step that is underway, for the next run to wait for. The journal is about
/// isolation, and `undo` must find it as `apply` left it.
const UNDERWAY: &str = "quarterdeck/drain-step";

impl DrainStep {
    /// A node that has been uncordoned since is no longer in that drain.
    pub fn underway_on(node: &Value) -> Option<Self> {
        let note = node["metadata"]["annotations"][UNDERWAY].as_str();
        serde_json::from_str(note.filter(|_| node["spec"]["unschedulable"] == true)?).ok()
    }

    /// The merge patch that notes a step on a node, or takes the note away.
    pub fn note(step: Option<&Self>) -> Value {
        json!({"metadata": {"annotations": {UNDERWAY: step.map(|step| json!(step).to_string())}}})
    }
}

impl Eviction {
    /// The workload may have been scaled down since the plan.
    pub fn standing(&self, status: &WorkloadStatus) -> Standing {
        if status.ready() >= self.ready_after.min(status.desired()) { Standing::Complete } else { Standing::Underway }
    }

    /// For a workload with no built-in controller: how many of these pods are its own, and ready.
    pub fn ready_among(&self, pods: &[Value]) -> serde_json::Result<usize> {
        let (pool, mut records) = (Pool::default(), Vec::new());
        for pod in pods {
            records.extend(Record::decode(Kind::Pod, pod.to_string().as_bytes(), &pool)?);
        }
        let (cluster, workload) = (Cluster::new(records, Coverage::default()), &self.workload);
        let id = cluster.workload_named(&workload.kind, &workload.namespace, &workload.name);
        let own = id.into_iter().flat_map(|id| &cluster[id].pods).map(|&pod| &cluster[pod]);
        Ok(own.filter(|pod| pod.is_ready()).count())
    }
}
