//! One look at a scenario's workloads and pods. Each pod carries its workload's name in the label `app`.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};
use serde_json::Value;

use super::admission::is_refused;
use crate::differential::case::{items, name_of, namespace_of};
use crate::lab::{Api, READY_AFTER, collection_path, is_ready, path_of, text};

pub struct Census {
    /// By the name of their workload.
    pods: BTreeMap<String, Vec<Value>>,
    /// As the API server has them now.
    workloads: Vec<Value>,
    /// The workloads that lack a pod which the API server refuses to create.
    refused: BTreeSet<String>,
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
    /// These workloads, and every pod of the cluster.
    pub fn take(api: &Api, workloads: &[Value], failed: &Failed) -> Result<Self> {
        let workloads = current(api, workloads)?;
        Self::new(api, workloads, api.list("/api/v1/pods?labelSelector=app")?, failed)
    }

    /// One workload with only its own pods, which costs far less in a large cluster.
    pub fn of_one(api: &Api, workload: &Value, failed: &Failed) -> Result<Self> {
        let workloads = current(api, std::slice::from_ref(workload))?;
        let path = format!("/api/v1/namespaces/{}/pods?labelSelector=app={}", namespace_of(workload), app_of(workload));
        Self::new(api, workloads, api.list(&path)?, failed)
    }

    fn new(api: &Api, workloads: Vec<Value>, pods: Vec<Value>, failed: &Failed) -> Result<Self> {
        let mut census = Self { pods: BTreeMap::new(), workloads, refused: BTreeSet::new(), failed: failed.clone() };
        for pod in pods {
            census.pods.entry(app_of(&pod).to_owned()).or_default().push(pod);
        }
        for workload in &census.workloads {
            if census.lacks_a_pod(workload) && is_refused(api, workload)? {
                census.refused.insert(app_of(workload).to_owned());
            }
        }
        Ok(census)
    }

    pub fn pods(&self) -> impl Iterator<Item = &Value> {
        self.pods.values().flatten()
    }

    pub fn pods_of(&self, workload: &Value) -> impl Iterator<Item = &Value> {
        self.pods.get(app_of(workload)).into_iter().flatten()
    }

    pub fn ready(&self, workload: &Value) -> u64 {
        self.pods_of(workload).filter(|pod| self.serves(pod)).count() as u64
    }

    pub fn pending(&self, workload: &Value) -> u64 {
        self.pods_of(workload).filter(|pod| is_pending(pod)).count() as u64
    }

    pub fn is_refused(&self, workload: &Value) -> bool {
        self.refused.contains(app_of(workload))
    }

    pub fn has_refusals(&self) -> bool {
        !self.refused.is_empty()
    }

    /// The workloads whose controller owes a pod that would be admitted.
    pub fn late(&self) -> impl Iterator<Item = &Value> {
        self.workloads.iter().filter(|workload| self.lacks_a_pod(workload) && !self.is_refused(workload))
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
            has_all && has_no_other && !is_unseen(workload) && !self.lacks_a_pod(workload)
        })
    }

    /// The pods and workloads for which a kubelet, the scheduler or a controller is known to have work left.
    pub fn busy(&self) -> Vec<&str> {
        let is_in_flight = |pod: &&Value| match pod["spec"]["nodeName"].as_str() {
            Some(node) => !self.failed.down.contains(node) && !self.serves(pod) && !is_sick(pod),
            None => scheduling_failure(pod) != Some("Unschedulable"),
        };
        let unseen = self.workloads.iter().filter(|workload| is_unseen(workload));
        self.pods().filter(is_in_flight).chain(unseen).chain(self.late()).map(name_of).collect()
    }

    /// Changes whenever a pod comes, goes, binds, turns ready or is nominated for a node, or a workload's counts change.
    pub fn fingerprint(&self) -> Vec<String> {
        let state = |pod: &Value| {
            let (node, nominee) = (&pod["spec"]["nodeName"], &pod["status"]["nominatedNodeName"]);
            format!("{} {node} {nominee} {} {}", pod["metadata"]["uid"], is_ready(pod), is_deleted(pod))
        };
        let counts = |workload: &Value| {
            let status = &workload["status"];
            format!("{} {} {}", status["replicas"], status["readyReplicas"], status["unavailableReplicas"])
        };
        self.pods().map(state).chain(self.workloads.iter().map(counts)).collect()
    }

    /// Whether the controller is trying to create a pod, or soon will. No scenario guards a DaemonSet's namespace.
    fn lacks_a_pod(&self, workload: &Value) -> bool {
        let (spec, conditions) = (&workload["spec"], items(&workload["status"]["conditions"]));
        match text(&workload["kind"]) {
            "Deployment" => conditions.iter().any(|condition| condition["type"] == "ReplicaFailure"),
            "StatefulSet" => {
                for ordinal in 0..spec["replicas"].as_u64().unwrap_or(0) {
                    let name = format!("{}-{ordinal}", name_of(workload));
                    let Some(pod) = self.pods_of(workload).find(|pod| name_of(pod) == name) else { return true };
                    if spec["podManagementPolicy"] != "Parallel" && (!is_ready(pod) || is_deleted(pod)) {
                        break;
                    }
                }
                false
            }
            // A Job waits ten seconds or more before it replaces a pod.
            "Job" => {
                let waits_for_the_end = spec["podReplacementPolicy"] == "Failed";
                let holds_a_place = |pod: &&Value| !is_deleted(pod) || (waits_for_the_end && self.is_abandoned(pod));
                let held = self.pods_of(workload).filter(holds_a_place).count() as u64;
                conditions.is_empty() && held < spec["parallelism"].as_u64().unwrap_or(1)
            }
            _ => false,
        }
    }

    fn serves(&self, pod: &Value) -> bool {
        is_ready(pod) && !is_deleted(pod) && !self.failed.lost.contains(text(&pod["spec"]["nodeName"]))
    }

    /// Terminating on a node that will never finish the job.
    fn is_abandoned(&self, pod: &Value) -> bool {
        is_deleted(pod) && self.failed.down.contains(text(&pod["spec"]["nodeName"]))
    }
}

/// Many workloads are read with one request for each kind.
fn current(api: &Api, workloads: &[Value]) -> Result<Vec<Value>> {
    let mut by_kind = BTreeMap::new();
    let mut current = Vec::new();
    for workload in workloads {
        let kind = text(&workload["kind"]);
        if matches!(kind, "Pod" | "CronJob") {
            current.push(workload.clone());
        } else if workloads.len() == 1 {
            current.push(api.get(&path_of(workload))?);
        } else {
            if !by_kind.contains_key(kind) {
                let everywhere = serde_json::json!({"apiVersion": workload["apiVersion"], "kind": kind});
                by_kind.insert(kind, api.list(&collection_path(&everywhere))?);
            }
            let listed = by_kind.entry(kind).or_default();
            let index = listed.iter().position(|other| name_of(other) == name_of(workload));
            current.push(listed.swap_remove(index.with_context(|| format!("{} is gone", path_of(workload)))?));
        }
    }
    Ok(current)
}

/// The name of the workload that an object is or belongs to.
pub fn app_of(object: &Value) -> &str {
    object["metadata"]["labels"]["app"].as_str().unwrap_or(name_of(object))
}

/// Whether the controller has yet to see the workload's newest spec.
fn is_unseen(workload: &Value) -> bool {
    matches!(text(&workload["kind"]), "Deployment" | "StatefulSet" | "DaemonSet")
        && workload["status"]["observedGeneration"] != workload["metadata"]["generation"]
}

/// Running, and made never to turn ready.
fn is_sick(pod: &Value) -> bool {
    pod["metadata"]["annotations"][READY_AFTER] == "never" && pod["status"]["phase"] == "Running" && !is_deleted(pod)
}

pub fn is_deleted(pod: &Value) -> bool {
    pod["metadata"]["deletionTimestamp"].is_string()
}

pub fn is_pending(pod: &Value) -> bool {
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
