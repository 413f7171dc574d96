//! One look at a scenario's workloads and pods. Each pod carries its workload's name in the label `app`.

use std::collections::BTreeSet;

use anyhow::Result;
use serde_json::Value;

use crate::differential::case::{items, name_of};
use crate::lab::{Api, is_ready, path_of, text};

pub struct Census {
    pub pods: Vec<Value>,
    /// As the API server has them now.
    workloads: Vec<Value>,
    failed: Failed,
}

#[derive(Clone, Default)]
pub struct Failed {
    /// Every node that was made to fail.
    pub down: BTreeSet<String>,
    /// Those of the outage under test. Their pods count as lost, although Kubernetes leaves the pods of a node that
    /// reports Ready=False marked as ready.
    pub lost: BTreeSet<String>,
}

impl Census {
    pub fn take(api: &Api, workloads: &[Value], failed: &Failed) -> Result<Self> {
        let current = |workload: &Value| match text(&workload["kind"]) {
            "Pod" | "CronJob" => Ok(workload.clone()),
            _ => api.get(&path_of(workload)),
        };
        let workloads = workloads.iter().map(current).collect::<Result<_>>()?;
        Ok(Self { workloads, pods: api.list("/api/v1/pods?labelSelector=app")?, failed: failed.clone() })
    }

    pub fn ready(&self, workload: &Value) -> u64 {
        self.pods_of(workload).filter(|pod| self.serves(pod)).count() as u64
    }

    pub fn pending(&self, workload: &Value) -> u64 {
        self.pods_of(workload).filter(|pod| is_pending(pod)).count() as u64
    }

    pub fn has_pending_pods(&self) -> bool {
        self.pods.iter().any(is_pending)
    }

    /// Whether every workload has all its pods, of its newest template, so that nothing more can happen.
    pub fn is_complete(&self) -> bool {
        self.workloads.iter().all(|workload| {
            let (ready, status) = (self.ready(workload), &workload["status"]);
            let is = |count: &Value| count.as_u64().unwrap_or(0) == ready;
            let has_no_other = self.pods_of(workload).all(|pod| self.serves(pod) || self.is_abandoned(pod));
            let has_all = match text(&workload["kind"]) {
                "Deployment" | "StatefulSet" => {
                    is(&workload["spec"]["replicas"]) && is(&status["updatedReplicas"]) && is(&status["replicas"])
                }
                "DaemonSet" => is(&status["desiredNumberScheduled"]) && is(&status["updatedNumberScheduled"]),
                "Job" => is(&workload["spec"]["parallelism"]),
                _ => true,
            };
            has_all && has_no_other && !self.controller_has_work(workload)
        })
    }

    /// The pods and workloads for which a kubelet, the scheduler or a controller is known to have work left.
    pub fn busy(&self) -> Vec<&str> {
        let is_in_flight = |pod: &&Value| match pod["spec"]["nodeName"].as_str() {
            Some(node) => !self.failed.down.contains(node) && !self.serves(pod),
            None => scheduling_failure(pod) != Some("Unschedulable"),
        };
        let workloads = self.workloads.iter().filter(|workload| self.controller_has_work(workload));
        self.pods.iter().filter(is_in_flight).chain(workloads).map(name_of).collect()
    }

    /// Changes whenever a pod comes, goes, binds, turns ready or is nominated for a node.
    pub fn fingerprint(&self) -> Vec<String> {
        let state = |pod: &Value| {
            let (node, nominee) = (&pod["spec"]["nodeName"], &pod["status"]["nominatedNodeName"]);
            format!("{} {node} {nominee} {} {}", pod["metadata"]["uid"], is_ready(pod), is_deleted(pod))
        };
        self.pods.iter().map(state).collect()
    }

    fn controller_has_work(&self, workload: &Value) -> bool {
        match text(&workload["kind"]) {
            "Pod" | "CronJob" => false,
            // A Job waits ten seconds or more before it replaces a pod.
            "Job" => {
                let waits_for_the_end = workload["spec"]["podReplacementPolicy"] == "Failed";
                let holds_the_place = |pod: &Value| !is_deleted(pod) || (waits_for_the_end && self.is_abandoned(pod));
                items(&workload["status"]["conditions"]).is_empty() && !self.pods_of(workload).any(holds_the_place)
            }
            _ => workload["status"]["observedGeneration"] != workload["metadata"]["generation"],
        }
    }

    fn pods_of(&self, workload: &Value) -> impl Iterator<Item = &Value> {
        let name = workload["metadata"]["labels"]["app"].as_str().unwrap_or(name_of(workload));
        self.pods.iter().filter(move |pod| pod["metadata"]["labels"]["app"] == name)
    }

    fn serves(&self, pod: &Value) -> bool {
        is_ready(pod) && !is_deleted(pod) && !self.failed.lost.contains(text(&pod["spec"]["nodeName"]))
    }

    /// Terminating on a node that will never finish the job.
    fn is_abandoned(&self, pod: &Value) -> bool {
        is_deleted(pod) && self.failed.down.contains(text(&pod["spec"]["nodeName"]))
    }
}

pub fn is_deleted(pod: &Value) -> bool {
    pod["metadata"]["deletionTimestamp"].is_string()
}

fn is_pending(pod: &Value) -> bool {
    pod["spec"]["nodeName"].is_null() && !is_deleted(pod)
}

/// The reason that the scheduler gave, once it has tried the pod in vain.
pub fn scheduling_failure(pod: &Value) -> Option<&str> {
    let mut conditions = items(&pod["status"]["conditions"]).iter();
    conditions.find(|each| each["type"] == "PodScheduled" && each["status"] == "False")?["reason"].as_str()
}

/// Whether the pod may stay for good on a node with this taint.
pub fn withstands(pod: &Value, taint: &Value) -> bool {
    let matches = |toleration: &&Value| {
        let is_open_or_equal = |field| text(&toleration[field]).is_empty() || toleration[field] == taint[field];
        let value_matches = toleration["operator"] == "Exists" || text(&toleration["value"]) == text(&taint["value"]);
        is_open_or_equal("key") && is_open_or_equal("effect") && value_matches
    };
    items(&pod["spec"]["tolerations"]).iter().find(matches).is_some_and(|first| first["tolerationSeconds"].is_null())
}
