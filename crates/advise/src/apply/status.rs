//! A controller and its pods, as the API server has just sent them.

use std::sync::Arc;

use cluster::{Controller, Kind, LabelSelector, Labels, Meta, Pod, Pool, Record, Text};
use serde::Deserialize;
use serde::de::Error as _;
use serde_json::Value;

use crate::journal::{Wish, replaces_pods};
use crate::plan::{Fix, awaits_an_update, holdup};

pub struct WorkloadStatus {
    /// The controller as it came, with the status counters that the model drops.
    pub object: Value,
    pub(super) controller: Arc<Controller>,
    /// The controller, its ReplicaSets and its pods.
    pub records: Vec<Record>,
    /// Its own pods that have not finished, those being deleted included.
    pub pods: Vec<Arc<Pod>>,
    /// The pods for which the scheduler has found no node, with its reason.
    pub unschedulable: Vec<(Text, String)>,
    /// The first pod that is not ready, with the kubelet's reason.
    unready: Option<String>,
}

pub fn decode_pod(pod: &Value) -> serde_json::Result<Option<Arc<Pod>>> {
    Ok(match decode(Kind::Pod, pod, &Pool::default())? {
        Some(Record::Pod(pod)) => Some(pod),
        _ => None,
    })
}

fn decode(kind: Kind, object: &Value, pool: &Pool) -> serde_json::Result<Option<Record>> {
    Record::decode(kind, object.to_string().as_bytes(), pool)
}

impl WorkloadStatus {
    /// What to list a controller's pods and ReplicaSets by. A CronJob has no selector.
    pub fn selector(controller: &Value) -> serde_json::Result<Option<LabelSelector>> {
        Ok(match &controller["spec"]["selector"] {
            Value::Null => None,
            labels if controller["kind"] == Kind::ReplicationController.name() => {
                Some(Labels::deserialize(labels)?.into())
            }
            selector => Some(LabelSelector::deserialize(selector)?),
        })
    }

    /// Selectors may overlap, so of the `replica_sets` and `pods`, only those count that the controller owns.
    pub fn new(object: Value, replica_sets: &[Value], pods: &[Value]) -> serde_json::Result<Self> {
        let pool = Pool::default();
        let Some(Record::Controller(controller)) = Record::from_value(&object, &pool)? else {
            return Err(serde_json::Error::custom("it is not a controller"));
        };
        let mut records = vec![Record::Controller(controller.clone())];
        for replica_set in replica_sets {
            let record = decode(Kind::ReplicaSet, replica_set, &pool)?;
            records.extend(record.filter(|it| is_owned(it.metadata(), &records[..1])));
        }
        let owners = records.len();
        let mut status =
            Self { object, controller, records, pods: Vec::new(), unschedulable: Vec::new(), unready: None };
        for object in pods {
            let Some(Record::Pod(pod)) = decode(Kind::Pod, object, &pool)? else { continue };
            if pod.is_finished() || !is_owned(&pod.metadata, &status.records[..owners]) {
                continue;
            }
            // With a nominated node, it waits only for the pods that it preempts.
            if pod.is_waiting_for_a_node() && pod.nominated_node_name.is_empty() {
                status.unschedulable.extend(scheduler_says(object).map(|why| (pod.metadata.path().into(), why)));
            }
            if status.unready.is_none() {
                status.unready = holdup(&pod).map(|what| what + &kubelet_says(object).unwrap_or_default());
            }
            status.records.push(Record::Pod(pod.clone()));
            status.pods.push(pod);
        }
        Ok(status)
    }

    /// Whether `object`, read later, is the same controller with the same spec.
    pub fn has_the_spec_of(&self, object: &Value) -> bool {
        ["uid", "generation"].iter().all(|field| self.object["metadata"][field] == object["metadata"][field])
    }

    pub fn has(&self, fix: &Fix) -> bool {
        matches!(Wish::Fix(fix).change(&fix.target, &self.object), Ok(None))
    }

    pub fn is_being_deleted(&self) -> bool {
        self.controller.metadata.is_deleting()
    }

    pub(super) fn active(&self) -> impl Iterator<Item = &Arc<Pod>> {
        self.pods.iter().filter(|pod| pod.is_active())
    }

    pub fn active_on<'a>(&'a self, nodes: &'a [Text]) -> impl Iterator<Item = &'a Arc<Pod>> {
        self.active().filter(|pod| nodes.contains(&pod.node_name))
    }

    pub fn ready(&self) -> usize {
        self.pods.iter().filter(|pod| pod.is_ready()).count()
    }

    pub fn desired(&self) -> usize {
        match self.controller.kind {
            Kind::DaemonSet => self.count("/status/desiredNumberScheduled"),
            _ => self.controller.replicas() as usize,
        }
    }

    pub fn has_terminating_pods(&self) -> bool {
        self.pods.iter().any(|pod| pod.metadata.is_deleting())
    }

    /// Whether a pod is starting or stopping, which may yet make room for one that has no node.
    pub fn has_pods_in_transition(&self) -> bool {
        self.has_terminating_pods() || self.active().any(|pod| !pod.node_name.is_empty() && !pod.is_ready())
    }

    pub fn min_ready_seconds(&self) -> u64 {
        self.count("/spec/minReadySeconds") as u64
    }

    /// Whether the controller has seen its latest spec. Until then, its status is about an older one.
    pub fn is_observed(&self) -> bool {
        self.count("/status/observedGeneration") >= self.count("/metadata/generation")
    }

    /// Why a wait for it goes on, where its objects tell.
    pub fn holdup(&self) -> Option<String> {
        if !self.is_observed() {
            return Some("its controller has not seen its latest spec".to_owned());
        }
        let refusal = condition(&self.object, "ReplicaFailure").and_then(|it| it["message"].as_str());
        let terminating = self.pods.iter().find(|pod| pod.metadata.is_deleting());
        let terminating = terminating.map(|pod| format!("pod {} is still terminating", pod.metadata.path()));
        refusal.map(str::to_owned).or(self.unready.clone()).or(terminating)
    }

    pub(super) fn rolls(&self) -> bool {
        replaces_pods(self.controller.kind.name(), &self.object)
    }

    /// How many pods need no update.
    pub(super) fn updated(&self) -> usize {
        match self.controller.kind {
            Kind::StatefulSet => self.active().filter(|pod| !awaits_an_update(&self.controller, pod)).count(),
            Kind::DaemonSet => self.count("/status/updatedNumberScheduled"),
            _ => self.count("/status/updatedReplicas"),
        }
    }

    pub(super) fn is_rolled_out(&self) -> bool {
        let has_old_pods = self.controller.kind == Kind::Deployment && self.count("/status/replicas") > self.updated();
        self.is_observed() && self.updated() >= self.desired() && !has_old_pods
    }

    /// A StatefulSet's pods that have no node and an old template. It would wait for them to turn ready for ever.
    pub fn stranded(&self) -> impl Iterator<Item = &Arc<Pod>> {
        self.active()
            .filter(|pod| self.is_observed() && pod.node_name.is_empty() && awaits_an_update(&self.controller, pod))
    }

    fn count(&self, pointer: &str) -> usize {
        self.object.pointer(pointer).and_then(Value::as_u64).unwrap_or(0) as usize
    }
}

fn is_owned(metadata: &Meta, owners: &[Record]) -> bool {
    let Some(owner) = metadata.controlling_owner() else { return false };
    owners.iter().any(|it| owner.kind == it.kind().name() && owner.name == it.metadata().name)
}

fn condition<'a>(object: &'a Value, name: &str) -> Option<&'a Value> {
    object["status"]["conditions"].as_array()?.iter().find(|each| each["type"] == name)
}

fn scheduler_says(pod: &Value) -> Option<String> {
    let condition = condition(pod, "PodScheduled").filter(|it| it["reason"] == "Unschedulable")?;
    Some(condition["message"].as_str().unwrap_or("it fits no node").to_owned())
}

/// Such as ` (ImagePullBackOff)`.
fn kubelet_says(pod: &Value) -> Option<String> {
    let lists = ["initContainerStatuses", "containerStatuses"].map(|list| pod["status"][list].as_array());
    let reason = lists.into_iter().flatten().flatten().find_map(|it| it["state"]["waiting"]["reason"].as_str())?;
    Some(format!(" ({reason})"))
}
