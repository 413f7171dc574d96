//! Restarts workloads, and notes which of them are left with a Pending pod, or short of one that is refused.

use std::collections::BTreeMap;

use anyhow::Result;
use serde_json::{Value, json};

use super::census::{app_of, is_pending};
use super::stage::Stage;
use crate::differential::case::{full_name, namespace_of};
use crate::differential::record::{Fate, Restart};
use crate::lab::{PATIENCE, is_ready, path_of, text, wait_for};

pub type Fates = BTreeMap<String, Fate>;

pub fn fate_of<'a>(fates: &'a mut Fates, workload: &Value) -> &'a mut Fate {
    fates.entry(full_name(&workload["kind"], &workload["metadata"])).or_default()
}

pub fn restart_each(stage: &Stage, order: &[Value], fates: &mut Fates) -> Result<()> {
    for workload in order.iter().filter(|workload| !matches!(text(&workload["kind"]), "Pod" | "Job")) {
        let fate = fate_of(fates, workload);
        // From the API server's cache: otherwise it decodes every pod of the cluster.
        let unbound = "/api/v1/pods?labelSelector=app&fieldSelector=spec.nodeName=&resourceVersion=0";
        let mut pending = stage.lab.list(unbound)?;
        pending.retain(is_pending);
        let has_a_pending_pod = pending.iter().any(|pod| app_of(pod) == app_of(workload));
        if fate.pending_before > 0 || has_a_pending_pod || fate.is_refused_before || fate.is_refused_after {
            continue;
        }
        let shares_a_quota = pending.iter().any(|pod| namespace_of(pod) == namespace_of(workload));
        fate.restart = match restart(stage, workload)? {
            Restart::Stuck if !pending.is_empty() => Restart::StuckAmongOthers,
            Restart::Refused if shares_a_quota => Restart::StuckAmongOthers,
            alone => alone,
        };
    }
    // A rollout can also push out another workload's pods, by preemption or by taking their room.
    let end = stage.settle()?;
    for workload in order {
        let fate = fate_of(fates, workload);
        (fate.pending_in_the_end, fate.is_refused_in_the_end) = (end.pending(workload), end.is_refused(workload));
    }
    Ok(())
}

/// Plays the workload's next rollout or run.
pub fn restart(stage: &Stage, workload: &Value) -> Result<Restart> {
    if workload["kind"] == "CronJob" {
        return run_once(stage, workload);
    }
    let annotations = json!({"kubectl.kubernetes.io/restartedAt": jiff::Timestamp::now().to_string()});
    // With its managed fields cleared, the API server does less for each update of the workload's status.
    let patch =
        json!({"metadata": {"managedFields": [{}]}, "spec": {"template": {"metadata": {"annotations": annotations}}}});
    stage.lab.patch(&path_of(workload), &patch)?;
    outcome(stage, workload)
}

/// A workload that has a Pending pod already cannot finish a rollout, but each pod that runs can be restarted alone.
pub fn restart_pod_by_pod(stage: &Stage, workload: &Value) -> Result<Restart> {
    let own = std::slice::from_ref(workload);
    let before = stage.settle_some(own)?;
    for pod in before.pods_of(workload).filter(|pod| is_ready(pod)) {
        stage.lab.delete(&path_of(pod))?;
        if stage.settle_some(own)?.ready(workload) < before.ready(workload) {
            return Ok(Restart::Stuck);
        }
    }
    Ok(Restart::LeftNoPodPending)
}

fn outcome(stage: &Stage, workload: &Value) -> Result<Restart> {
    let end = stage.settle_some(std::slice::from_ref(workload))?;
    Ok(if end.pending(workload) > 0 {
        Restart::Stuck
    } else if end.is_refused(workload) {
        Restart::Refused
    } else {
        Restart::LeftNoPodPending
    })
}

/// As `kubectl create job --from` does. The run ends before the next restart begins.
fn run_once(stage: &Stage, cron_job: &Value) -> Result<Restart> {
    let spec = &stage.lab.get(&path_of(cron_job))?["spec"]["jobTemplate"]["spec"];
    let job = json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": cron_job["metadata"], "spec": spec});
    stage.lab.create(&job)?;
    let outcome = outcome(stage, &job)?;
    stage.lab.delete(&format!("{}?propagationPolicy=Background", path_of(&job)))?;
    // The garbage collector does not run here.
    let pods = format!("/api/v1/namespaces/{}/pods?labelSelector=app={}", namespace_of(&job), app_of(&job));
    wait_for("the run to end", PATIENCE, || {
        stage.lab.delete(&pods)?;
        Ok(stage.lab.list(&pods)?.is_empty())
    })?;
    Ok(outcome)
}
