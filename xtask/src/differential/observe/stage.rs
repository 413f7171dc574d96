//! A lab that is set up for one scenario after another.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::admission::are_quotas_current;
use super::budgets::wait_for_budgets;
use super::census::{Census, Failed};
use super::extender::Extender;
use super::settle::probe_class;
use crate::differential::case::{Scenario, full_name, is_workload, items, name_of};
use crate::differential::record::{Aftermath, Fate};
use crate::lab::{Lab, LabOptions, PATIENCE, POD_SECURITY, collection_path, in_parallel, path_of, text, wait_for};
use crate::support::lock;

/// Generated nodes say this, and any other time shows that a node has failed since.
pub const NODES_READY_SINCE: &str = "2020-01-01T00:00:00Z";

/// Owners first, so that nothing is created again. Namespaces and priority classes are the same in every scenario.
const CLEARED: [&str; 16] = [
    "/api/v1/resourcequotas",
    "/apis/policy/v1/poddisruptionbudgets",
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
    /// Whether a silent node is noticed within seconds. On a busy machine a healthy one can then time out too.
    pub notices_losses: bool,
    pub workloads: Vec<Value>,
    pub failed: Failed,
    started: Instant,
    has_lost_a_healthy_node: bool,
    pub(super) gate: Arc<Mutex<Gate>>,
    _extender: Extender,
}

/// The extender, which the scheduler asks about each pod that has passed its filters.
#[derive(Default)]
pub(super) struct Gate {
    is_closed: bool,
    /// The UIDs of the pods that were let through.
    pub passed: BTreeSet<String>,
}

/// The cluster as the product sees it.
pub struct Before {
    pub dump: Vec<Value>,
    pub census: Census,
    pub has_ample_capacity: bool,
}

pub fn dump(lab: &Lab) -> Result<Vec<Value>> {
    Ok(items(&lab.dump()?["items"]).to_vec())
}

impl Stage {
    pub fn start(version: &str, notices_losses: bool) -> Result<Self> {
        let gate = Arc::new(Mutex::new(Gate::default()));
        let shared = gate.clone();
        let extender = Extender::start(move |pod, nodes| {
            let mut gate = lock(&shared);
            if gate.is_closed {
                return json!({"Error": "held"});
            }
            gate.passed.insert(text(&pod["metadata"]["uid"]).to_owned());
            json!({"NodeNames": nodes})
        })?;
        let flags = |flags: &[&str]| flags.iter().map(|&flag| flag.to_owned()).collect();
        let lab = Lab::start(LabOptions {
            version: version.into(),
            toleration_seconds: 1,
            node_monitor_grace: Duration::from_secs(if notices_losses { 4 } else { 300 }),
            collects_garbage: false,
            scheduler_config: json!({"extenders": extender.config(), "podMaxBackoffSeconds": 1}),
            // Nothing here reads Events, and each costs a write.
            api_server_flags: flags(&[
                "--runtime-config=/v1/events=false,events.k8s.io/v1=false",
                "--delete-collection-workers=4",
            ]),
            // Only a full count frees the quota of a pod that stays Terminating on a lost node.
            controller_flags: flags(&[
                "--node-eviction-rate=2",
                "--controllers=resourcequota",
                "--resource-quota-sync-period=2s",
            ]),
            ..LabOptions::default()
        })?;
        lab.create(&probe_class())?;
        Ok(Self {
            lab,
            version: version.into(),
            notices_losses,
            workloads: Vec::new(),
            failed: Failed::default(),
            started: Instant::now(),
            has_lost_a_healthy_node: false,
            gate,
            _extender: extender,
        })
    }

    pub fn age(&self) -> Duration {
        self.started.elapsed()
    }

    /// Replaces the last scenario. DaemonSets get their room first, as in a cluster that has grown over time.
    /// What is listed after the last workload comes once the pods run, so it can refuse only their replacements.
    pub fn build(&mut self, objects: &[Value]) -> Result<()> {
        self.clear()?;
        self.workloads = objects.iter().filter(|object| is_workload(object)).cloned().collect();
        let (daemons, others): (Vec<_>, Vec<_>) =
            self.workloads.iter().cloned().partition(|it| it["kind"] == "DaemonSet");
        let (earlier, later) = objects.split_at(objects.iter().rposition(is_workload).map_or(0, |last| last + 1));
        earlier.iter().filter(|object| !is_workload(object)).try_for_each(|object| self.apply(object))?;
        for workloads in [daemons, others].iter().filter(|workloads| !workloads.is_empty()) {
            self.catch_up()?;
            workloads.iter().try_for_each(|workload| self.lab.create(workload).map(drop))?;
            self.settle_some(workloads)?;
        }
        in_parallel(later.iter().collect(), |object| self.apply(object))?;
        self.wait_for_quotas()
    }

    fn apply(&self, object: &Value) -> Result<()> {
        let reply = self.lab.request("POST", &collection_path(object), Some(("application/json", object)))?;
        if reply.status == 409 {
            return self.lab.patch(&path_of(object), object).map(drop);
        }
        reply.success().map(drop).with_context(|| format!("cannot create {}", path_of(object)))
    }

    /// A quota refuses every pod until it has been counted.
    fn wait_for_quotas(&self) -> Result<()> {
        if self.lab.list("/api/v1/resourcequotas")?.is_empty() {
            return Ok(());
        }
        wait_for("the quotas to be counted", PATIENCE, || are_quotas_current(&self.lab, &self.census(&[])?))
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
                // One object names a namespace to empty, and reading them all would take longer than deleting them.
                let mut emptied = BTreeSet::new();
                while let Some(object) = self.lab.list(&format!("{path}?limit=1"))?.first()
                    && emptied.insert(collection_path(object))
                {
                    self.lab.request("DELETE", &collection_path(object), Some(("application/json", &at_once)))?;
                    is_empty = false;
                }
            }
            Ok(is_empty)
        })?;
        for namespace in self.lab.list(&format!("/api/v1/namespaces?labelSelector={POD_SECURITY}"))? {
            self.lab.patch(&path_of(&namespace), &json!({"metadata": {"labels": {POD_SECURITY: null}}}))?;
        }
        std::mem::take(&mut self.failed).down.iter().for_each(|node| self.lab.kubelets().power_on(node));
        Ok(())
    }

    pub fn before(&self, scenario: &Scenario) -> Result<Before> {
        let census = self.settle()?;
        wait_for_budgets(&self.lab, &census)?;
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
            is_refused_before: before.census.is_refused(workload),
            is_refused_after: after.is_refused(workload),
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
        lock(&self.gate).is_closed = true;
        let result = work().and_then(|result| self.catch_up().map(|()| result));
        lock(&self.gate).is_closed = false;
        result
    }

    pub fn census(&self, workloads: &[Value]) -> Result<Census> {
        Census::take(&self.lab, workloads, &self.failed)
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
