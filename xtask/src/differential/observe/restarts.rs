//! Restarts workloads, and notes which of them are left with a Pending pod.

use std::collections::BTreeMap;

use anyhow::Result;
use serde_json::{Value, json};

use super::stage::Stage;
use crate::differential::case::full_name;
use crate::differential::record::{Fate, Restart};
use crate::lab::{PATIENCE, path_of, text, wait_for};

pub type Fates = BTreeMap<String, Fate>;

pub fn fate_of<'a>(fates: &'a mut Fates, workload: &Value) -> &'a mut Fate {
    fates.entry(full_name(&workload["kind"], &workload["metadata"])).or_default()
}

pub fn restart_each(stage: &Stage, order: &[Value], fates: &mut Fates) -> Result<()> {
    for workload in order.iter().filter(|workload| !matches!(text(&workload["kind"]), "Pod" | "Job")) {
        let (fate, now) = (fate_of(fates, workload), stage.census(&[])?);
        if fate.pending_before + now.pending(workload) == 0 {
            fate.restart = match (sticks(stage, workload)?, now.has_pending_pods()) {
                (false, _) => Restart::LeftNoPodPending,
                (true, false) => Restart::Stuck,
                (true, true) => Restart::StuckAmongOthers,
            };
        }
    }
    // A rollout can also push out another workload's pods, by preemption or by taking their room.
    let end = stage.settle()?;
    order.iter().for_each(|workload| fate_of(fates, workload).pending_in_the_end = end.pending(workload));
    Ok(())
}

/// Whether the workload's next rollout or run leaves a pod Pending.
pub fn sticks(stage: &Stage, workload: &Value) -> Result<bool> {
    if workload["kind"] == "CronJob" {
        return run_once(stage, workload);
    }
    let annotations = json!({"kubectl.kubernetes.io/restartedAt": jiff::Timestamp::now().to_string()});
    stage.lab.patch(&path_of(workload), &json!({"spec": {"template": {"metadata": {"annotations": annotations}}}}))?;
    Ok(stage.settle_some(std::slice::from_ref(workload))?.pending(workload) > 0)
}

/// As `kubectl create job --from` does. The run ends before the next restart begins.
fn run_once(stage: &Stage, cron_job: &Value) -> Result<bool> {
    let spec = &stage.lab.get(&path_of(cron_job))?["spec"]["jobTemplate"]["spec"];
    let job = json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": cron_job["metadata"], "spec": spec});
    stage.lab.create(&job)?;
    let is_stuck = stage.settle_some(std::slice::from_ref(&job))?.pending(&job) > 0;
    stage.lab.delete(&format!("{}?propagationPolicy=Background", path_of(&job)))?;
    wait_for("the run to end", PATIENCE, || {
        let census = stage.census(&[])?;
        Ok(census.ready(&job) + census.pending(&job) == 0)
    })?;
    Ok(is_stuck)
}
