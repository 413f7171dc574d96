//! One look at a controller and its pods.

use std::sync::Arc;

use advise::ObjectRef;
use advise::journal::replaces_pods;
use cluster::{Kind, LabelSelector, Labels, Meta, Pod, Pool, Record, Text, keys};
use serde::Deserialize;
use serde_json::Value;

use crate::write::{Address, Objects, WriteError};

pub(super) struct Sighting {
    target: ObjectRef,
    controller: Value,
    /// Its own pods that have not finished, those being deleted included.
    pub pods: Vec<Arc<Pod>>,
    /// The pods for which the scheduler has found no node, with its reason.
    pub unschedulable: Vec<(Text, String)>,
}

pub(super) fn decode_pod(pod: &Value) -> Result<Option<Arc<Pod>>, WriteError> {
    Ok(match Record::decode(Kind::Pod, pod.to_string().as_bytes(), &Pool::default())? {
        Some(Record::Pod(pod)) => Some(pod),
        _ => None,
    })
}

impl Sighting {
    /// `None` where the controller is gone. It is read first, so that its status is never ahead of the pods.
    pub async fn take(objects: &Objects, target: &ObjectRef) -> Result<Option<Self>, WriteError> {
        let Some(controller) = objects.get(&Address::of(target)?).await? else { return Ok(None) };
        let selector = match &controller["spec"]["selector"] {
            labels if target.kind == Kind::ReplicationController.name() => Labels::deserialize(labels)?.into(),
            selector => LabelSelector::deserialize(selector)?,
        };
        let selector = selector.to_string();
        let list =
            async |kind| objects.list(&Address::new(kind, &target.namespace, ""), "labelSelector", &selector).await;
        let listed = list(Kind::Pod).await?;

        // Selectors may overlap, so ownership decides.
        let mut owners = vec![(target.kind.clone(), target.name.clone())];
        if target.kind == Kind::Deployment.name() {
            for replica_set in list(Kind::ReplicaSet).await? {
                let metadata = Meta::deserialize(&replica_set["metadata"])?;
                if is_owned(&metadata, &owners[..1]) {
                    owners.push((Kind::ReplicaSet.name().into(), metadata.name));
                }
            }
        }
        let mut sighting = Self { target: target.clone(), controller, pods: Vec::new(), unschedulable: Vec::new() };
        for object in &listed {
            let pod = decode_pod(object)?.filter(|pod| !pod.is_finished() && is_owned(&pod.metadata, &owners));
            let Some(pod) = pod else { continue };
            // With a nominated node, it waits only for the pods that it preempts.
            if pod.is_waiting_for_a_node() && pod.nominated_node_name.is_empty() {
                sighting.unschedulable.extend(scheduler_says(object).map(|why| (pod.metadata.name.clone(), why)));
            }
            sighting.pods.push(pod);
        }
        Ok(Some(sighting))
    }

    pub fn active(&self) -> impl DoubleEndedIterator<Item = &Arc<Pod>> {
        self.pods.iter().filter(|pod| pod.is_active())
    }

    pub fn active_on<'a>(&'a self, nodes: &'a [Text]) -> impl DoubleEndedIterator<Item = &'a Arc<Pod>> {
        self.active().filter(|pod| nodes.contains(&pod.node_name))
    }

    pub fn ready(&self) -> usize {
        self.pods.iter().filter(|pod| pod.is_ready()).count()
    }

    pub fn desired(&self) -> usize {
        match self.is(Kind::DaemonSet) {
            true => self.count("/status/desiredNumberScheduled"),
            false => self.count("/spec/replicas"),
        }
    }

    pub fn has_terminating_pods(&self) -> bool {
        self.pods.iter().any(|pod| pod.metadata.is_deleting())
    }

    /// Whether a pod is starting or stopping, which may yet make room for one that has no node.
    pub fn is_stirring(&self) -> bool {
        self.has_terminating_pods() || self.active().any(|pod| !pod.node_name.is_empty() && !pod.is_ready())
    }

    pub fn min_ready_seconds(&self) -> u64 {
        self.count("/spec/minReadySeconds") as u64
    }

    /// Whether the controller has seen its latest spec. Until then, its status is about an older one.
    pub fn is_observed(&self) -> bool {
        self.count("/status/observedGeneration") >= self.count("/metadata/generation")
    }

    pub fn rolls(&self) -> bool {
        replaces_pods(&self.target.kind, &self.controller)
    }

    /// How many pods have the latest template.
    pub fn updated(&self) -> usize {
        match Kind::of("", &self.target.kind) {
            Some(Kind::StatefulSet) => self.active().filter(|pod| !self.is_outdated(pod)).count(),
            Some(Kind::DaemonSet) => self.count("/status/updatedNumberScheduled"),
            _ => self.count("/status/updatedReplicas"),
        }
    }

    pub fn is_rolled_out(&self) -> bool {
        let has_old_pods = self.is(Kind::Deployment) && self.count("/status/replicas") > self.updated();
        self.is_observed() && self.updated() >= self.desired().saturating_sub(self.partition()) && !has_old_pods
    }

    /// A StatefulSet's pods that have no node and an old template. It would wait for them to turn ready for ever.
    pub fn stranded(&self) -> impl Iterator<Item = &Arc<Pod>> {
        let applies = self.is(Kind::StatefulSet) && self.is_observed();
        self.active().filter(move |pod| {
            applies && pod.node_name.is_empty() && self.is_outdated(pod) && ordinal(pod) >= self.partition()
        })
    }

    fn is_outdated(&self, pod: &Pod) -> bool {
        let latest = self.controller["status"]["updateRevision"].as_str().unwrap_or_default();
        !pod.metadata.labels.is(keys::REVISION_HASH, latest)
    }

    fn partition(&self) -> usize {
        self.count("/spec/updateStrategy/rollingUpdate/partition")
    }

    fn is(&self, kind: Kind) -> bool {
        self.target.kind == kind.name()
    }

    fn count(&self, pointer: &str) -> usize {
        self.controller.pointer(pointer).and_then(Value::as_u64).unwrap_or(0) as usize
    }
}

/// The number that ends the name of a StatefulSet's pod.
pub(super) fn ordinal(pod: &Pod) -> usize {
    pod.metadata.name.rsplit('-').next().and_then(|number| number.parse().ok()).unwrap_or(0)
}

fn is_owned(metadata: &Meta, owners: &[(Text, Text)]) -> bool {
    metadata.controlling_owner().is_some_and(|owner| owners.contains(&(owner.kind.clone(), owner.name.clone())))
}

fn scheduler_says(pod: &Value) -> Option<String> {
    let mut conditions = pod["status"]["conditions"].as_array()?.iter();
    let condition = conditions.find(|each| each["type"] == "PodScheduled" && each["reason"] == "Unschedulable")?;
    Some(condition["message"].as_str().unwrap_or("it fits no node").to_owned())
}
