//! Simulated kubelets. Every Node has one, however it was created: it renews the node's Lease, reports bound pods
//! as running, and finishes deletions.

mod mirror;
mod queue;
mod reconcile;
mod status;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use anyhow::Result;
use serde_json::{Value, json};

use super::{Api, LabOptions, STRATEGIC_PATCH};
use crate::support::lock;
use mirror::{Mirror, Object};

/// The label or annotation that sets one pod's [`Readiness`]: `never`, or a delay such as `3s` or `500ms`.
pub const READY_AFTER: &str = "lab.invalid/ready-after";

const RETRY: Duration = Duration::from_millis(300);
const WORKERS: usize = 3;

/// When a pod turns Ready, counted from its binding. Until then it is Running and not Ready.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Readiness {
    After(Duration),
    Never,
}

impl Readiness {
    pub const AT_ONCE: Self = Self::After(Duration::ZERO);
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Failure {
    PoweredOff,
    NotReady,
    NoNetwork,
}

struct Settings {
    readiness: Readiness,
    linger: Duration,
    failures: HashMap<String, Failure>,
}

struct Shared {
    api: Api,
    heartbeat: Duration,
    settings: Mutex<Settings>,
    nodes: Mirror,
    pods: Mirror,
}

pub struct Kubelets(Arc<Shared>);

impl Kubelets {
    pub(super) fn start(api: Api, options: &LabOptions) -> Self {
        let settings = Settings { readiness: options.readiness, linger: Duration::ZERO, failures: HashMap::new() };
        let kubelets = Self(Arc::new(Shared {
            api,
            heartbeat: options.node_monitor_grace / 5,
            settings: Mutex::new(settings),
            nodes: Mirror::default(),
            pods: Mirror::default(),
        }));
        kubelets.spawn(|shared| {
            let adopt_pods = |node: &Object| shared.revisit_pods_of(&node.metadata.name);
            shared.nodes.follow(&shared.api, "/api/v1/nodes?fieldSelector=", adopt_pods);
        });
        kubelets.spawn(|shared| shared.pods.follow(&shared.api, "/api/v1/pods?fieldSelector=spec.nodeName!=", |_| ()));
        for _ in 0..WORKERS {
            kubelets.spawn(|shared| shared.work(&shared.nodes, Shared::reconcile_node));
            kubelets.spawn(|shared| shared.work(&shared.pods, Shared::reconcile_pod));
        }
        kubelets
    }

    /// Registers a Ready node with 4 processors, 16 GiB and room for 110 pods. For any other, create the Node.
    pub fn add_node(&self, name: &str, labels: &[(&str, &str)]) -> Result<Value> {
        let usual = [("kubernetes.io/hostname", name), ("kubernetes.io/os", "linux")];
        let labels: HashMap<_, _> = usual.iter().chain(labels).copied().collect();
        let mut status = status::node(true);
        status["capacity"] = json!({"cpu": "4", "memory": "16Gi", "ephemeral-storage": "100Gi", "pods": "110"});
        status["allocatable"] = status["capacity"].clone();
        let metadata = json!({"name": name, "labels": labels});
        self.0.api.create(&json!({"apiVersion": "v1", "kind": "Node", "metadata": metadata, "status": status}))
    }

    /// The node falls silent, and so turns unreachable after the grace period.
    pub fn power_off(&self, node: &str) {
        self.set_failure(node, Some(Failure::PoweredOff));
    }

    /// The node reports Ready=False and goes on renewing its Lease. As with a dead container runtime,
    /// its pods neither start nor finish terminating.
    pub fn report_not_ready(&self, node: &str) {
        self.set_failure(node, Some(Failure::NotReady));
    }

    /// The same, as with a broken network plugin: no pod starts, but deleted pods do go.
    pub fn report_no_network(&self, node: &str) {
        self.set_failure(node, Some(Failure::NoNetwork));
    }

    /// Ends any kind of failure.
    pub fn power_on(&self, node: &str) {
        self.set_failure(node, None);
    }

    /// Applies to every pod that is not Ready yet and has no [`READY_AFTER`].
    pub fn set_readiness(&self, readiness: Readiness) {
        lock(&self.0.settings).readiness = readiness;
        self.0.pods.revisit(|_| true);
    }

    /// How long a deleted pod stays Terminating.
    pub fn set_linger(&self, linger: Duration) {
        lock(&self.0.settings).linger = linger;
        self.0.pods.revisit(|_| true);
    }

    /// Ends a pod, such as a Job's, as Succeeded or Failed.
    pub fn finish_pod(&self, namespace: &str, name: &str, succeeded: bool) -> Result<()> {
        let path = format!("/api/v1/namespaces/{namespace}/pods/{name}/status");
        let patch = json!({"status": status::finished_pod(succeeded)});
        self.0.api.request("PATCH", &path, Some((STRATEGIC_PATCH, &patch)))?.success().map(drop)
    }

    /// Leaves pods alone while `work` runs. Heartbeats go on.
    pub(super) fn while_paused<T>(&self, work: impl FnOnce() -> T) -> T {
        self.0.pods.queue.set_paused(true);
        let result = work();
        self.0.pods.queue.set_paused(false);
        result
    }

    fn set_failure(&self, node: &str, failure: Option<Failure>) {
        match failure {
            Some(failure) => lock(&self.0.settings).failures.insert(node.to_owned(), failure),
            None => lock(&self.0.settings).failures.remove(node),
        };
        self.0.nodes.revisit(|known| known.metadata.name == node);
        self.0.revisit_pods_of(node);
    }

    fn spawn(&self, run: impl FnOnce(&Shared) + Send + 'static) {
        let shared = self.0.clone();
        thread::spawn(move || run(&shared));
    }
}

impl Drop for Kubelets {
    fn drop(&mut self) {
        self.0.nodes.queue.close();
        self.0.pods.queue.close();
    }
}
