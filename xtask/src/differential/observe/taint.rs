//! Taints the control plane, sends away what does not tolerate that, and then restarts every workload in turn.

use anyhow::Result;
use serde_json::{Value, json};

use super::census::withstands;
use super::restarts::{Fates, fate_of, restart, restart_each, restart_pod_by_pod};
use super::stage::{Before, Stage};
use crate::differential::Product;
use crate::differential::case::{CONTROL_PLANE, full_name, items, name_of};
use crate::differential::record::{Observed, Restart};
use crate::lab::{path_of, text};

const FEW: usize = 2;

/// The plan under test.
struct Prediction<'a> {
    taint: &'a Value,
    arguments: Vec<String>,
    plan: Value,
}

pub fn observe(
    stage: &mut Stage,
    before: &Before,
    taint: &Value,
    uses_fixes: bool,
    product: &dyn Product,
) -> Result<(Vec<String>, Observed)> {
    let (prediction, mut order) = (Prediction::ask(before, taint, uses_fixes, product)?, stage.workloads.clone());
    isolate(stage, &prediction.plan, taint)?;
    let mut aftermath = stage.aftermath(before)?;
    restart_each(stage, &order, &mut aftermath.workloads)?;
    prediction.check_surprises(stage, before, &order, &mut aftermath.workloads)?;

    if taint["effect"] == "NoSchedule" {
        // Workloads follow earlier ones, so this order restarts each while its partners are still in place.
        order.reverse();
        order.sort_by_cached_key(|workload| {
            prediction.outcome_of(workload) != "breaks" || fate_of(&mut aftermath.workloads, workload).is_harmed()
        });
        stage.restore(&before.dump)?;
        close(stage, &prediction.plan, taint)?;
        aftermath.in_place = stage.aftermath(before)?.workloads;
        restart_each(stage, &order, &mut aftermath.in_place)?;
        prediction.check_surprises(stage, before, &order, &mut aftermath.in_place)?;
    }
    // The restarts of others may have made room for a rollout that was said to stall, so each such gets a first turn.
    for workload in order.iter().filter(|workload| prediction.outcome_of(workload) == "breaks") {
        let name = full_name(&workload["kind"], &workload["metadata"]);
        let mut fates = aftermath.workloads.get(&name).into_iter().chain(aftermath.in_place.get(&name));
        if fates.all(|fate| !fate.is_harmed() && fate.ready_after >= fate.ready_before) {
            stage.restore(&before.dump)?;
            isolate(stage, &prediction.plan, taint)?;
            let mut again = stage.aftermath(before)?.workloads;
            restart_each(stage, std::slice::from_ref(workload), &mut again)?;
            let fate = fate_of(&mut again, workload);
            if fate.restart == Restart::NotTried && !matches!(text(&workload["kind"]), "Pod" | "Job") {
                fate.restart = restart_pod_by_pod(stage, workload)?;
            }
            aftermath.in_place.extend(again.remove_entry(&name));
        }
    }
    Ok((prediction.arguments, Observed::Taint(aftermath)))
}

impl<'a> Prediction<'a> {
    fn ask(before: &Before, taint: &'a Value, uses_fixes: bool, product: &dyn Product) -> Result<Self> {
        let [key, value, effect] = ["key", "value", "effect"].map(|field| text(&taint[field]));
        let spelled = if value.is_empty() { format!("{key}:{effect}") } else { format!("{key}={value}:{effect}") };
        let mut arguments = vec!["plan".to_owned(), "--taint".to_owned(), spelled];
        let mut plan = product.answer(&before.dump, &arguments)?;
        let is_fixable =
            |outlook: &&Value| uses_fixes && blocks(text(&outlook["outcome"])) && outlook["fix"].is_object();
        let fixable = items(&plan["workloads"]).iter().filter(is_fixable);
        let fixes: Vec<_> =
            fixable.flat_map(|outlook| ["--fix".to_owned(), full_name(&outlook["kind"], outlook)]).collect();
        if !fixes.is_empty() {
            arguments.extend(fixes);
            plan = product.answer(&before.dump, &arguments)?;
        }
        Ok(Self { taint, arguments, plan })
    }

    /// Empty where the workload is not listed.
    fn outcome_of(&self, workload: &Value) -> &str {
        let outlook = items(&self.plan["workloads"]).iter().find(|outlook| outlook["name"] == name_of(workload));
        outlook.map_or("", |outlook| text(&outlook["outcome"]))
    }

    /// Finds out whether each workload that the plan did not expect to be stuck is stuck without the taint too.
    fn check_surprises(&self, stage: &mut Stage, before: &Before, order: &[Value], fates: &mut Fates) -> Result<()> {
        let mut stuck_rollouts = Vec::new();
        for workload in order {
            let fate = fate_of(fates, workload);
            let matters =
                if self.plan["safe"] == true { fate.was_left_stuck() } else { fate.was_left_stuck_by_itself() };
            // A restart that the plan itself asks for has no excuse, and nor has a pod that the taint evicts.
            let is_fixed = self.arguments.contains(&full_name(&workload["kind"], &workload["metadata"]));
            let is_restarted = is_fixed && workload["kind"] != "CronJob";
            if !fate.was_left_stuck() || is_restarted || (fate.lost_a_pod() && self.taint["effect"] != "NoSchedule") {
                continue;
            }
            if blocks(self.outcome_of(workload)) || !matters {
                fate.lacks_a_control = true;
            } else if fate.lost_a_pod() {
                stage.restore(&before.dump)?;
                fate.is_stuck_without_the_taint = !comes_back(stage, workload, self.taint, fate.pending_before)?;
            } else if fate.restart == Restart::Refused && fate.pending_in_the_end == 0 {
                // Admission does not look at nodes, and no Pending pod was using up the quota.
                fate.is_stuck_without_the_taint = true;
            } else {
                stuck_rollouts.push(workload);
            }
        }
        // Either control excuses a workload. One round of restarts serves them all, but costs more than a few alone.
        let mut round = None;
        if stuck_rollouts.len() > FEW {
            round = Some(round_without_the_taint(stage, before, order)?);
        }
        for workload in stuck_rollouts {
            let fate = fate_of(fates, workload);
            let mut is_excused = round.as_mut().is_some_and(|round| fate_of(round, workload).was_left_stuck());
            if !is_excused && matches!(fate.restart, Restart::Stuck | Restart::StuckAmongOthers) {
                stage.restore(&before.dump)?;
                is_excused = restart(stage, workload)? != Restart::LeftNoPodPending;
            }
            // The other workloads' rollouts may be what took its room.
            if !is_excused && round.is_none() {
                let round = round.insert(round_without_the_taint(stage, before, order)?);
                is_excused = fate_of(round, workload).was_left_stuck();
            }
            fate.is_stuck_without_the_taint = is_excused;
        }
        Ok(())
    }
}

fn round_without_the_taint(stage: &mut Stage, before: &Before, order: &[Value]) -> Result<Fates> {
    stage.restore(&before.dump)?;
    let mut fates = stage.aftermath(before)?.workloads;
    restart_each(stage, order, &mut fates)?;
    Ok(fates)
}

fn blocks(outcome: &str) -> bool {
    matches!(outcome, "breaks" | "unknown")
}

fn isolate(stage: &mut Stage, plan: &Value, taint: &Value) -> Result<()> {
    // Only `NoExecute` sends pods away before `apply` gets to the fixes that follow the taint.
    if taint["effect"] == "NoExecute" {
        apply_fixes(stage, plan, "tolerate")?;
        stage.while_holding_the_scheduler(|| add_taint(stage, taint).and_then(|()| clear(stage, taint)))?;
        apply_fixes(stage, plan, "honorTaints")?;
    } else {
        close(stage, plan, taint)?;
        stage.while_holding_the_scheduler(|| clear(stage, taint))?;
    }
    Ok(())
}

/// In the order of `apply`.
fn close(stage: &Stage, plan: &Value, taint: &Value) -> Result<()> {
    apply_fixes(stage, plan, "tolerate")?;
    add_taint(stage, taint)?;
    apply_fixes(stage, plan, "honorTaints")
}

/// Like `apply`, waits for each rollout before it starts the next.
fn apply_fixes(stage: &Stage, plan: &Value, r#type: &str) -> Result<()> {
    // A plan for a cluster with no worker has no steps, but still says what the fixes would do.
    for outlook in
        items(&plan["workloads"]).iter().filter(|outlook| outlook["fixed"] == true && outlook["fix"]["type"] == r#type)
    {
        for workload in stage.workloads.iter().filter(|workload| outlook["name"] == name_of(workload)) {
            let patch = Some(("application/json-patch+json", &outlook["fix"]["patch"]));
            stage.lab.request("PATCH", &path_of(workload), patch)?.success()?;
            stage.settle_some(std::slice::from_ref(workload))?;
        }
    }
    Ok(())
}

fn control_plane(stage: &Stage) -> Result<Vec<Value>> {
    stage.lab.list(&format!("/api/v1/nodes?labelSelector={CONTROL_PLANE}"))
}

fn add_taint(stage: &Stage, taint: &Value) -> Result<()> {
    for node in &control_plane(stage)? {
        let taints = [items(&node["spec"]["taints"]), std::slice::from_ref(taint)].concat();
        stage.lab.patch(&path_of(node), &json!({"spec": {"taints": taints}}))?;
    }
    // The DaemonSet controller must see the taint before it misses a pod.
    stage.catch_up()
}

fn clear(stage: &Stage, taint: &Value) -> Result<()> {
    let nodes = control_plane(stage)?;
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
    let end = stage.settle()?;
    Ok(end.pending(workload) <= pending_before && !end.is_refused(workload))
}
