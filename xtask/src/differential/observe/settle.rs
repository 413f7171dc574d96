//! Waits until Kubernetes has done all that it will.

use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::admission::{are_quotas_current, hurry};
use super::census::{Census, is_pending, scheduling_failure};
use super::stage::Stage;
use crate::lab::{PATIENCE, path_of, text, wait_for};
use crate::support::lock;

const POLL: Duration = Duration::from_millis(40);
/// After this long with no change, it is worth a closer look.
const LULL: Duration = Duration::from_millis(120);
const LONGEST_WAIT: Duration = Duration::from_secs(10);
/// Longer than the scheduler's backoff of a second, plus the second between its looks at that queue.
const BACKOFF: Duration = Duration::from_millis(2300);
/// From a pod to its ReplicaSet, to the Deployment, and back to a ReplicaSet.
const CONTROLLERS_IN_A_ROW: usize = 3;

/// The lowest of all, so that the scheduler tries a probe after every other pod in its queue.
pub fn probe_class() -> Value {
    json!({"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": "probe"}, "value": -1000})
}

fn has_rolled_out(workload: &Value) -> bool {
    let counts = ["replicas", "updatedReplicas", "readyReplicas"];
    counts.iter().all(|count| workload["status"][count] == workload["spec"]["replicas"])
}

impl Stage {
    pub fn settle(&self) -> Result<Census> {
        self.catch_up()?;
        self.settle_some(&self.workloads)
    }

    /// Waits until these workloads are complete, or else until nothing changes any more.
    pub fn settle_some(&self, workloads: &[Value]) -> Result<Census> {
        let start = Instant::now();
        let mut last = Vec::new();
        loop {
            sleep(start.elapsed() / 10);
            self.wait_for_a_lull(workloads)?;
            let census = match workloads {
                [workload] => Census::of_one(&self.lab, workload, &self.failed)?,
                _ => self.census(workloads)?,
            };
            if census.is_complete() {
                return Ok(census);
            }
            let now = census.fingerprint();
            if now != last {
                last = now;
            } else if !census.busy().is_empty() {
                census.late().try_for_each(|workload| hurry(&self.lab, workload))?;
            } else if let Some(census) = self.at_rest(workloads)? {
                return Ok(census);
            }
            ensure!(start.elapsed() < 2 * PATIENCE, "the cluster does not settle; busy: {:?}", census.busy());
        }
    }

    /// Returns when no pod has changed for a moment, or a rollout says that it is over. This proves nothing, but
    /// saves listing pods while they come and go.
    fn wait_for_a_lull(&self, workloads: &[Value]) -> Result<()> {
        let (start, mut last, mut changed) = (Instant::now(), Value::Null, Instant::now());
        while changed.elapsed() < LULL && start.elapsed() < LONGEST_WAIT {
            sleep(POLL);
            // An empty list from the cache, which has the version of the last change to any pod.
            let mut pods = self.lab.get("/api/v1/namespaces/kube-system/pods?resourceVersion=0")?;
            let version = pods["metadata"]["resourceVersion"].take();
            if version != last {
                (last, changed) = (version, Instant::now());
            } else if let [workload] = workloads
                && matches!(text(&workload["kind"]), "Deployment" | "StatefulSet")
                && has_rolled_out(&self.lab.get(&path_of(workload))?)
            {
                break;
            }
        }
        Ok(())
    }

    /// The whole cluster, if it stays as it is while the scheduler and the controllers each try once more.
    fn at_rest(&self, workloads: &[Value]) -> Result<Option<Census>> {
        let first = self.census(workloads)?;
        if !first.busy().is_empty() || (first.has_refusals() && !are_quotas_current(&self.lab, &first)?) {
            return Ok(None);
        }
        // A new scheduler tries every Pending pod at once. The old one would back off, and from 1.32 can overlook
        // for five minutes that a pod fits (kubernetes/kubernetes#134393).
        if workloads.iter().any(|workload| first.pending(workload) > 0) {
            self.lab.stop_scheduler();
            lock(&self.gate).passed.clear();
            self.lab.start_scheduler()?;
        }
        for _ in 0..CONTROLLERS_IN_A_ROW {
            self.catch_up()?;
        }
        // Binding and preemption go on behind the scheduler's queue.
        let may_yet_bind = |pod: &Value| {
            pod["status"]["nominatedNodeName"].is_string()
                || lock(&self.gate).passed.contains(text(&pod["metadata"]["uid"]))
        };
        if first.pods().any(|pod| is_pending(pod) && may_yet_bind(pod)) {
            sleep(BACKOFF);
            self.catch_up()?;
        }
        let second = self.census(workloads)?;
        Ok((second.busy().is_empty() && second.fingerprint() == first.fingerprint()).then_some(second))
    }

    /// Sends a probe through the controller manager and one through the scheduler. On a busy machine, silence alone
    /// might only mean that they have not run.
    pub fn catch_up(&self) -> Result<()> {
        let metadata = json!({"namespace": "default", "name": "probe", "labels": {"probe": ""}});
        let spec = json!({
            "containers": [{"name": "main", "image": "app"}], "nodeSelector": {"probe": ""}, "priorityClassName": "probe",
        });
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
}
