//! A lab that is set up for one scenario after another.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::census::{Census, Failed, scheduling_failure};
use super::extender::Extender;
use crate::differential::case::{Scenario, full_name, is_workload, items, name_of};
use crate::differential::record::{Aftermath, Fate};
use crate::lab::{Lab, LabOptions, PATIENCE, collection_path, path_of, text, wait_for};

/// Generated nodes say this, and any other time shows that a node has failed since.
pub const NODES_READY_SINCE: &str = "2020-01-01T00:00:00Z";

/// Longer than the scheduler's backoff of a second, plus the second between its looks at that queue.
const QUIET: Duration = Duration::from_millis(2300);
/// From this release the scheduler overlooks some events that free a Pending pod, such as the end of a pod that repels
/// it (kubernetes/kubernetes#134393), and retries only after five minutes. A restart makes it retry at once.
const QUEUEING_HINTS: &str = "1.32";
const POLL: Duration = Duration::from_millis(100);

/// Owners first, so that nothing is created again. Namespaces and priority classes are the same in every scenario.
const CLEARED: [&str; 14] = [
    "/apis/batch/v1/cronjobs",
    "/apis/batch/v1/jobs",
    "/apis/apps/v1/deployments",
    "/apis/apps/v1/statefulsets",
    "/apis/apps/v1/daemonsets",
    "/apis/apps/v1/replicasets",
    "/apis/apps/v1/controllerrevisions",
    "/api/v1/pods",
    "/api/v1/persistentvolumeclaims",
    "/api/v1/persistentvolumes",
    "/api/v1/limitranges",
    "/api/v1/nodes",
    "/apis/node.k8s.io/v1/runtimeclasses",
    "/apis/storage.k8s.io/v1/storageclasses",
];

pub struct Stage {
    pub lab: Lab,
    pub version: String,
    pub workloads: Vec<Value>,
    pub failed: Failed,
    started: Instant,
    has_lost_a_healthy_node: bool,
    is_scheduler_held: Arc<AtomicBool>,
    _extender: Extender,
}

/// The cluster as the product sees it.
pub struct Before {
    pub dump: Vec<Value>,
    pub census: Census,
    has_ample_capacity: bool,
}

pub fn dump(lab: &Lab) -> Result<Vec<Value>> {
    Ok(items(&lab.dump()?["items"]).to_vec())
}

impl Stage {
    pub fn start(version: &str) -> Result<Self> {
        let is_scheduler_held = Arc::new(AtomicBool::new(false));
        let is_held = is_scheduler_held.clone();
        let extender = Extender::start(move |_, nodes| match is_held.load(Ordering::SeqCst) {
            true => json!({"Error": "held"}),
            false => json!({"NodeNames": nodes}),
        })?;
        let lab = Lab::start(LabOptions {
            version: version.into(),
            toleration_seconds: 1,
            node_monitor_grace: Duration::from_secs(4),
            scheduler_config: json!({"extenders": extender.config(), "podMaxBackoffSeconds": 1}),
            controller_flags: vec!["--node-eviction-rate=2".into()],
            ..LabOptions::default()
        })?;
        Ok(Self {
            lab,
            version: version.into(),
            workloads: Vec::new(),
            failed: Failed::default(),
            started: Instant::now(),
            has_lost_a_healthy_node: false,
            is_scheduler_held,
            _extender: extender,
        })
    }

    pub fn age(&self) -> Duration {
        self.started.elapsed()
    }

    /// Replaces the last scenario. DaemonSets get their room first, as in a cluster that has grown over time.
    pub fn build(&mut self, objects: &[Value]) -> Result<()> {
        self.clear()?;
        self.workloads = objects.iter().filter(|object| is_workload(object)).cloned().collect();
        let (daemons, others): (Vec<_>, Vec<_>) =
            self.workloads.iter().cloned().partition(|it| it["kind"] == "DaemonSet");
        for object in objects.iter().filter(|object| !is_workload(object)) {
            let reply = self.lab.request("POST", &collection_path(object), Some(("application/json", object)))?;
            if reply.status != 409 {
                reply.success().with_context(|| format!("cannot create {}", path_of(object)))?;
            }
        }
        for workloads in [daemons, others] {
            self.catch_up()?;
            workloads.iter().try_for_each(|workload| self.lab.create(workload).map(drop))?;
            self.settle_some(&workloads)?;
        }
        Ok(())
    }

    /// Goes back to the cluster of the dump, with every pod where it was.
    pub fn restore(&mut self, dump: &[Value]) -> Result<()> {
        self.has_lost_a_healthy_node = self.was_disturbed();
        self.clear()?;
        self.lab.stop_controllers();
        self.lab.stop_scheduler();
        let is_down = |object: &&Value| object["kind"] == "Node" && !crate::lab::is_ready(object);
        self.failed.down = dump.iter().filter(is_down).map(|node| name_of(node).to_owned()).collect();
        self.lab.load(dump)?;
        self.lab.start_scheduler()?;
        self.lab.start_controllers()?;
        self.catch_up()
    }

    fn clear(&mut self) -> Result<()> {
        let at_once = json!({"gracePeriodSeconds": 0, "propagationPolicy": "Background"});
        wait_for("the last scenario's objects to go", PATIENCE, || {
            let mut is_empty = true;
            for path in CLEARED {
                let collections: BTreeSet<_> = self.lab.list(path)?.iter().map(collection_path).collect();
                for collection in collections {
                    self.lab.request("DELETE", &collection, Some(("application/json", &at_once)))?;
                    is_empty = false;
                }
            }
            Ok(is_empty)
        })?;
        std::mem::take(&mut self.failed).down.iter().for_each(|node| self.lab.kubelets().power_on(node));
        Ok(())
    }

    pub fn before(&self, scenario: &Scenario) -> Result<Before> {
        let census = self.settle()?;
        Ok(Before { dump: dump(&self.lab)?, census, has_ample_capacity: scenario.has_ample_capacity })
    }

    /// Lets everything settle, and counts.
    pub fn aftermath(&self, before: &Before) -> Result<Aftermath> {
        let after = self.settle()?;
        let fate = |workload: &Value| Fate {
            ready_before: before.census.ready(workload),
            ready_after: after.ready(workload),
            pending_before: before.census.pending(workload),
            pending_after: after.pending(workload),
            ..Fate::default()
        };
        let workloads = self.workloads.iter().map(|each| (full_name(&each["kind"], &each["metadata"]), fate(each)));
        Ok(Aftermath {
            has_ample_capacity: before.has_ample_capacity,
            workloads: workloads.collect(),
            ..Aftermath::default()
        })
    }

    /// Predictions are about the time when every pod has left, so no replacement is placed until then.
    pub fn while_holding_the_scheduler<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        self.is_scheduler_held.store(true, Ordering::SeqCst);
        let result = work().and_then(|result| self.catch_up().map(|()| result));
        self.is_scheduler_held.store(false, Ordering::SeqCst);
        result
    }

    pub fn census(&self, workloads: &[Value]) -> Result<Census> {
        Census::take(&self.lab, workloads, &self.failed)
    }

    pub fn settle(&self) -> Result<Census> {
        self.catch_up()?;
        self.settle_some(&self.workloads)
    }

    /// Waits until these workloads are complete, or else until nothing changes any more.
    pub fn settle_some(&self, workloads: &[Value]) -> Result<Census> {
        let start = Instant::now();
        let (mut last, mut quiet_since, mut has_caught_up) = (Vec::new(), start, false);
        loop {
            let census = self.census(workloads)?;
            let now = census.fingerprint();
            if census.is_complete() {
                return Ok(census);
            } else if !census.busy().is_empty() || now != last {
                (last, quiet_since, has_caught_up) = (now, Instant::now(), false);
            } else if quiet_since.elapsed() > QUIET {
                if has_caught_up {
                    return Ok(census);
                }
                if census.has_pending_pods() && self.version.as_str() >= QUEUEING_HINTS {
                    self.lab.stop_scheduler();
                    self.lab.start_scheduler()?;
                }
                has_caught_up = self.catch_up().map(|()| true)?;
            }
            ensure!(start.elapsed() < PATIENCE, "the cluster does not settle; busy: {:?}", census.busy());
            sleep(POLL + start.elapsed() / 20);
        }
    }

    /// Sends a probe through the controller manager and one through the scheduler. On a busy machine, silence alone
    /// might only mean that they have not run.
    pub fn catch_up(&self) -> Result<()> {
        let metadata = json!({"namespace": "default", "name": "probe", "labels": {"probe": ""}});
        let spec = json!({"containers": [{"name": "main", "image": "app"}], "nodeSelector": {"probe": ""}});
        let set = json!({
            "replicas": 0, "selector": {"matchLabels": metadata["labels"]},
            "template": {"metadata": metadata, "spec": spec},
        });
        let set = self
            .lab
            .create(&json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "metadata": metadata, "spec": set}))?;
        let metadata = json!({"namespace": "default", "name": "probe"});
        let pod = self.lab.create(&json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}))?;
        let paths = [path_of(&set), path_of(&pod)];
        wait_for("the control plane to catch up", PATIENCE, || {
            let is_seen = self.lab.get(&paths[0])?["status"]["observedGeneration"] == 1;
            Ok(is_seen && scheduling_failure(&self.lab.get(&paths[1])?).is_some())
        })?;
        paths.iter().try_for_each(|path| self.lab.delete(path).map(drop))
    }

    /// Whether a node that should be healthy has ever missed its heartbeat, which spoils a scenario.
    pub fn was_disturbed(&self) -> bool {
        let has_failed = |node: &Value| {
            let is_news =
                |each: &Value| each["type"] == "Ready" && text(&each["lastTransitionTime"]) != NODES_READY_SINCE;
            !self.failed.down.contains(name_of(node)) && items(&node["status"]["conditions"]).iter().any(is_news)
        };
        self.has_lost_a_healthy_node || self.lab.list("/api/v1/nodes").is_ok_and(|nodes| nodes.iter().any(has_failed))
    }
}
