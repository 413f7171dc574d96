//! Taints the control plane, sends away what does not tolerate that, and then restarts every workload in turn.

use anyhow::Result;
use serde_json::{Value, json};

use super::census::withstands;
use super::stage::{Before, Stage};
use crate::differential::Product;
use crate::differential::case::{CONTROL_PLANE, full_name, items, name_of};
use crate::differential::record::{Aftermath, Fate, Observed, Restart};
use crate::lab::{PATIENCE, path_of, text, wait_for};

pub fn observe(
    stage: &mut Stage,
    before: &Before,
    taint: &Value,
    uses_fixes: bool,
    product: &dyn Product,
) -> Result<(Vec<String>, Observed)> {
    let [key, value, effect] = ["key", "value", "effect"].map(|field| text(&taint[field]));
    let spelled = if value.is_empty() { format!("{key}:{effect}") } else { format!("{key}={value}:{effect}") };
    let mut arguments = vec!["plan".to_owned(), "--taint".to_owned(), spelled];
    let mut plan = product.answer(&before.dump, &arguments)?;
    let fixable = blocking(&plan).filter(|outlook| uses_fixes && outlook["fix"].is_object());
    let fixes: Vec<_> =
        fixable.flat_map(|outlook| ["--fix".to_owned(), full_name(&outlook["kind"], outlook)]).collect();
    if !fixes.is_empty() {
        arguments.extend(fixes);
        plan = product.answer(&before.dump, &arguments)?;
        apply_fixes(stage, &plan)?;
    }
    stage.while_holding_the_scheduler(|| isolate(stage, taint))?;
    let mut aftermath = stage.aftermath(before)?;
    restart_each(stage, &mut aftermath)?;
    for workload in stage.workloads.clone() {
        let fate = fate_of(&mut aftermath, &workload);
        let is_a_surprise = !blocking(&plan).any(|outlook| outlook["name"] == name_of(&workload));
        // A restart that the plan itself asks for has no excuse.
        let is_fixed = arguments.contains(&full_name(&workload["kind"], &workload["metadata"]));
        if is_a_surprise
            && !is_fixed
            && fate.was_left_pending()
            && (plan["safe"] == true || fate.was_left_pending_by_itself())
        {
            stage.restore(&before.dump)?;
            fate.is_stuck_without_the_taint = match fate.restart {
                Restart::Stuck | Restart::StuckAmongOthers => sticks(stage, &workload)?,
                _ if fate.was_left_pending_by_itself() => !comes_back(stage, &workload, taint, fate.pending_before)?,
                // Another workload's rollout pushed it out, so all must be played.
                _ => {
                    let mut control = Aftermath::default();
                    restart_each(stage, &mut control)?;
                    fate_of(&mut control, &workload).pending_in_the_end > fate.pending_before
                }
            };
        }
    }
    Ok((arguments, Observed::Taint(aftermath)))
}

fn blocking(plan: &Value) -> impl Iterator<Item = &Value> {
    items(&plan["workloads"]).iter().filter(|outlook| matches!(text(&outlook["outcome"]), "breaks" | "unknown"))
}

fn fate_of<'a>(aftermath: &'a mut Aftermath, workload: &Value) -> &'a mut Fate {
    aftermath.workloads.entry(full_name(&workload["kind"], &workload["metadata"])).or_default()
}

fn apply_fixes(stage: &Stage, plan: &Value) -> Result<()> {
    for fix in items(&plan["steps"]).iter().filter_map(|step| step.get("fix")) {
        for workload in stage.workloads.iter().filter(|workload| fix["target"]["name"] == name_of(workload)) {
            let patch = Some(("application/json-patch+json", &fix["patch"]));
            stage.lab.request("PATCH", &path_of(workload), patch)?.success()?;
        }
    }
    stage.settle().map(drop)
}

fn control_plane(stage: &Stage) -> Result<Vec<Value>> {
    stage.lab.list(&format!("/api/v1/nodes?labelSelector={CONTROL_PLANE}"))
}

fn isolate(stage: &Stage, taint: &Value) -> Result<()> {
    let nodes = control_plane(stage)?;
    for node in &nodes {
        let taints = [items(&node["spec"]["taints"]), std::slice::from_ref(taint)].concat();
        stage.lab.patch(&path_of(node), &json!({"spec": {"taints": taints}}))?;
    }
    // The DaemonSet controller must see the taint before it misses a pod.
    stage.catch_up()?;
    if taint["effect"] == "NoSchedule" {
        delete_from_the_control_plane(stage, |pod| !withstands(pod, taint))?;
    }
    let mut emptied = nodes.iter().filter(|_| taint["effect"] != "PreferNoSchedule");
    emptied.try_for_each(|node| stage.wait_for_evictions(name_of(node), taint, true))
}

fn delete_from_the_control_plane(stage: &Stage, must_go: impl Fn(&Value) -> bool) -> Result<()> {
    for node in control_plane(stage)? {
        for pod in stage.pods_on(name_of(&node))?.iter().filter(|pod| must_go(pod)) {
            stage.lab.request("DELETE", &path_of(pod), None)?;
        }
    }
    Ok(())
}

/// Whether the pods that the taint would send away get a node again if they are merely deleted.
fn comes_back(stage: &Stage, workload: &Value, taint: &Value, pending_before: u64) -> Result<bool> {
    let is_own = |pod: &Value| pod["metadata"]["labels"]["app"] == name_of(workload);
    delete_from_the_control_plane(stage, |pod| is_own(pod) && !withstands(pod, taint))?;
    Ok(stage.settle()?.pending(workload) <= pending_before)
}

fn restart_each(stage: &Stage, aftermath: &mut Aftermath) -> Result<()> {
    for workload in stage.workloads.iter().filter(|workload| !matches!(text(&workload["kind"]), "Pod" | "Job")) {
        let (fate, now) = (fate_of(aftermath, workload), stage.census(&[])?);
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
    stage.workloads.iter().for_each(|workload| fate_of(aftermath, workload).pending_in_the_end = end.pending(workload));
    Ok(())
}

/// Whether the workload's next rollout or run leaves a pod Pending.
fn sticks(stage: &Stage, workload: &Value) -> Result<bool> {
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
