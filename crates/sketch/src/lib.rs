//! Writes small clusters as Kubernetes objects that a real API server accepts: the demo, and those of the tests.
//!
//! ```text
//! let cluster = Sketch::with_nodes(3, 2).with(deployment("shop/api").on(&["cp-1", "worker-1"])).cluster();
//! ```

mod demo;
mod node;
mod others;
mod workload;

use std::collections::BTreeSet;

use cluster::{Cluster, Coverage, Pool, Record};
use serde_json::{Value, json};

pub use demo::demo;
pub use node::{NodeSketch, node};
pub use others::{budget, custom, limit_range, local_volume, namespace, quota, service, service_account, webhook};
pub use workload::*;

/// Anything that stands for one or more objects.
pub trait Part {
    fn objects(self) -> Vec<Value>;
}

impl Part for Value {
    fn objects(self) -> Vec<Value> {
        vec![self]
    }
}

impl<P: Part> Part for Vec<P> {
    fn objects(self) -> Vec<Value> {
        self.into_iter().flat_map(P::objects).collect()
    }
}

#[derive(Clone, Default)]
pub struct Sketch {
    objects: Vec<Value>,
}

impl Sketch {
    /// Untainted `cp-1`, `cp-2`... with kubeadm's role label, and `worker-1`, `worker-2`...
    pub fn with_nodes(control_plane: usize, workers: usize) -> Self {
        let control_plane = (1..=control_plane).map(|n| node(&format!("cp-{n}")).control_plane().address(10 + n));
        let workers = (1..=workers).map(|n| node(&format!("worker-{n}")).address(20 + n));
        Self::default().with(control_plane.chain(workers).collect::<Vec<_>>())
    }

    pub fn with(mut self, part: impl Part) -> Self {
        self.objects.extend(part.objects());
        self
    }

    /// Merges `patch` into each object of this kind whose name starts with `prefix`.
    pub fn patched(mut self, kind: &str, prefix: &str, patch: Value) -> Self {
        let is_named =
            |object: &Value| object["metadata"]["name"].as_str().is_some_and(|name| name.starts_with(prefix));
        for object in self.objects.iter_mut().filter(|object| object["kind"] == kind && is_named(object)) {
            merge(object, patch.clone());
        }
        self
    }

    /// Sets the taints of each node whose name starts with `prefix`.
    pub fn tainted(self, prefix: &str, taints: &[&str]) -> Self {
        let taints: Vec<_> = taints.iter().map(|text| taint(text)).collect();
        self.patched("Node", prefix, json!({"spec": {"taints": taints}}))
    }

    pub fn without(mut self, kind: &str) -> Self {
        self.objects.retain(|object| object["kind"] != kind);
        self
    }

    /// Every object, after a Namespace for each namespace that is used but not given.
    pub fn objects(&self) -> Vec<Value> {
        let mut names: BTreeSet<_> = self.objects.iter().filter_map(|o| o["metadata"]["namespace"].as_str()).collect();
        names.retain(|name| !self.objects.iter().any(|o| o["kind"] == "Namespace" && o["metadata"]["name"] == *name));
        let namespace = |name| {
            let metadata = json!({"name": name, "labels": {"kubernetes.io/metadata.name": name}});
            json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})
        };
        names.into_iter().map(namespace).chain(self.objects.iter().cloned()).collect()
    }

    /// As `kubectl get -o json` prints it.
    pub fn json(&self) -> String {
        format!("{:#}", json!({"apiVersion": "v1", "kind": "List", "items": self.objects()}))
    }

    /// The cluster as a dump would give it: a kind with no item counts as unread.
    pub fn cluster(&self) -> Cluster {
        self.cluster_with(Coverage::default())
    }

    /// # Panics
    /// On an object that is malformed, which is a mistake in the sketch.
    pub fn cluster_with(&self, coverage: Coverage) -> Cluster {
        let pool = Pool::default();
        let record = |object: &Value| Record::from_value(object, &pool).expect("a sketch holds well-formed objects");
        Cluster::new(self.objects().iter().filter_map(record).collect(), coverage)
    }
}

/// A JSON merge patch: maps merge, `null` removes, and anything else replaces.
pub fn merge(target: &mut Value, patch: Value) {
    let Value::Object(fields) = patch else { return *target = patch };
    if !target.is_object() {
        *target = json!({});
    }
    for (key, value) in fields {
        match (value, target.as_object_mut()) {
            (Value::Null, Some(target)) => drop(target.remove(&key)),
            (value, _) => merge(&mut target[key], value),
        }
    }
}

fn taint(text: &str) -> cluster::Taint {
    text.parse().expect("a sketch spells taints as kubectl does")
}

/// `path` is `namespace/name`, or a name alone.
fn object(api_version: &str, kind: &str, path: &str) -> Value {
    let mut metadata = match path.split_once('/') {
        Some((namespace, name)) => json!({"namespace": namespace, "name": name}),
        None => json!({"name": path}),
    };
    metadata["uid"] = format!("{kind}/{path}").into();
    json!({"apiVersion": api_version, "kind": kind, "metadata": metadata})
}

fn merged(mut target: Value, patch: Value) -> Value {
    merge(&mut target, patch);
    target
}

fn push(list: &mut Value, item: Value) {
    match list.as_array_mut() {
        Some(items) => items.push(item),
        None => *list = json!([item]),
    }
}
