//! A local copy of the cluster's nodes or pods, kept current by a watch, with the few fields that a kubelet reads.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use serde::Deserialize;

use super::queue::Queue;
use crate::lab::Api;
use crate::support::lock;

#[derive(Deserialize)]
pub struct Object {
    pub metadata: Metadata,
    pub spec: Spec,
    pub status: Status,
    /// When it was first seen, or first seen being deleted.
    #[serde(skip, default = "Instant::now")]
    pub since: Instant,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Metadata {
    pub name: String,
    pub namespace: String,
    pub uid: String,
    pub resource_version: String,
    pub deletion_timestamp: Option<String>,
    pub deletion_grace_period_seconds: Option<u64>,
    pub finalizers: Vec<String>,
    pub labels: HashMap<String, String>,
    pub annotations: HashMap<String, String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Spec {
    pub node_name: String,
    pub containers: Vec<Container>,
}

#[derive(Deserialize)]
pub struct Container {
    pub name: String,
    pub image: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Status {
    pub phase: String,
    pub start_time: Option<String>,
    #[serde(rename = "podIP")]
    pub pod_ip: Option<String>,
    conditions: Vec<Condition>,
}

#[derive(Deserialize)]
struct Condition {
    r#type: String,
    status: String,
}

impl Status {
    pub fn ready(&self) -> Option<&str> {
        self.conditions.iter().find(|condition| condition.r#type == "Ready").map(|ready| ready.status.as_str())
    }
}

#[derive(Deserialize)]
struct List {
    metadata: Metadata,
    items: Vec<Object>,
}

/// An `ERROR` event does not parse as this, which ends the watch as it should.
#[derive(Deserialize)]
struct Event {
    r#type: String,
    object: Object,
}

/// Objects by UID. Each change puts the UID on the queue.
#[derive(Default)]
pub struct Mirror {
    objects: Mutex<HashMap<String, Arc<Object>>>,
    pub queue: Queue,
}

impl Mirror {
    pub fn get(&self, uid: &str) -> Option<Arc<Object>> {
        lock(&self.objects).get(uid).cloned()
    }

    pub fn any(&self, matches: impl Fn(&Object) -> bool) -> bool {
        lock(&self.objects).values().any(|object| matches(object))
    }

    pub fn revisit(&self, matches: impl Fn(&Object) -> bool) {
        for (uid, _) in lock(&self.objects).iter().filter(|(_, object)| matches(object)) {
            self.queue.add(uid, Duration::ZERO);
        }
    }

    /// Follows a collection until the queue is closed, through restarts of the API server. `path` has a query.
    pub fn follow(&self, api: &Api, path: &str, on_new: impl Fn(&Object)) {
        while !self.queue.is_closed() {
            let _ = self.list_and_watch(api, path, &on_new);
            std::thread::sleep(super::RETRY);
        }
    }

    fn list_and_watch(&self, api: &Api, path: &str, on_new: &impl Fn(&Object)) -> Result<()> {
        let list: List = api.stream(path)?.next().context("an empty answer")??;
        let listed: std::collections::HashSet<_> = list.items.iter().map(|item| &item.metadata.uid).collect();
        lock(&self.objects).retain(|uid, _| listed.contains(uid));
        list.items.into_iter().for_each(|object| self.store(object, on_new));
        for event in api.stream(&format!("{path}&watch=true&resourceVersion={}", list.metadata.resource_version))? {
            let Event { r#type, object } = event?;
            match r#type.as_str() {
                "DELETED" => drop(lock(&self.objects).remove(&object.metadata.uid)),
                _ => self.store(object, on_new),
            }
        }
        Ok(())
    }

    fn store(&self, mut object: Object, on_new: &impl Fn(&Object)) {
        let is_deleted = |object: &Object| object.metadata.deletion_timestamp.is_some();
        let known = self.get(&object.metadata.uid);
        if let Some(known) = known.as_ref().filter(|known| is_deleted(known) == is_deleted(&object)) {
            object.since = known.since;
        }
        let object = Arc::new(object);
        lock(&self.objects).insert(object.metadata.uid.clone(), object.clone());
        self.queue.add(&object.metadata.uid, Duration::ZERO);
        if known.is_none() {
            on_new(&object);
        }
    }
}
