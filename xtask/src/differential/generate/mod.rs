//! Turns a seed into a [`Case`](super::Case). The same seed always gives the same objects.

mod admission;
mod budgets;
mod crowd;
mod drain;
mod large;
pub(super) mod room;
mod rules;
mod scenario;
mod storage;
mod workloads;

use std::ops::RangeInclusive;

use serde_json::{Value, json};

const HOSTNAME: &str = "kubernetes.io/hostname";
const ZONE: &str = "topology.kubernetes.io/zone";
const ZONES: [&str; 3] = ["a", "b", "c"];
const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
const PREFERRED: &str = "preferredDuringSchedulingIgnoredDuringExecution";

/// Rolls through a shared reference, so that rolls can nest.
pub(super) struct Dice(std::cell::RefCell<fastrand::Rng>);

impl Dice {
    pub(super) fn new(seed: u64) -> Self {
        Self(fastrand::Rng::with_seed(seed).into())
    }

    pub(super) fn roll(&self, range: RangeInclusive<usize>) -> usize {
        self.0.borrow_mut().u32(*range.start() as u32..=*range.end() as u32) as usize
    }

    pub(super) fn chance(&self, percent: usize) -> bool {
        self.roll(1..=100) <= percent
    }

    pub(super) fn pick<T: Clone>(&self, choices: &[T]) -> T {
        choices[self.roll(0..=choices.len() - 1)].clone()
    }

    fn several(&self, count: RangeInclusive<usize>, make: impl Fn() -> Value) -> Value {
        (0..self.roll(count)).map(|_| make()).collect()
    }

    /// Sets a field, `percent` times in a hundred.
    pub(super) fn maybe<T: Into<Value>>(
        &self,
        percent: usize,
        object: &mut Value,
        field: &str,
        make: impl FnOnce() -> T,
    ) {
        if self.chance(percent) {
            object[field] = make().into();
        }
    }
}

pub(super) fn object(api_version: &str, kind: &str, name: &str) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}})
}

pub(super) fn namespaced(api_version: &str, kind: &str, namespace: &str, name: &str) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"namespace": namespace, "name": name}})
}

/// A Ready node. The product learns the cluster's version from its kubelet.
pub(super) fn node(name: &str, version: &str, allocatable: Value) -> Value {
    let mut node = object("v1", "Node", name);
    node["metadata"]["labels"] = json!({HOSTNAME: name});
    node["status"] = json!({
        "capacity": allocatable, "allocatable": allocatable, "nodeInfo": {"kubeletVersion": format!("v{version}")},
        "conditions": [{"type": "Ready", "status": "True", "lastTransitionTime": super::observe::NODES_READY_SINCE}],
    });
    node
}

pub(super) fn container(name: &str) -> Value {
    json!({"name": name, "image": "app"})
}

fn one_of(key: &str, values: &[&str]) -> Value {
    json!({"key": key, "operator": "In", "values": values})
}

fn push(list: &mut Value, item: Value) {
    match list.as_array_mut() {
        Some(items) => items.push(item),
        None => *list = json!([item]),
    }
}
