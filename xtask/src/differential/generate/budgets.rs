//! PodDisruptionBudgets.

use serde_json::{Value, json};

use super::{Dice, namespaced, one_of};
use crate::differential::case::{is_workload, name_of, namespace_of};
use crate::lab::text;

/// What charts ship, for one replicated workload in four.
pub fn usual(dice: &Dice, objects: &[Value]) -> Vec<Value> {
    let limits = [json!({"maxUnavailable": 1}), json!({"maxUnavailable": "25%"}), json!({"minAvailable": 1})];
    let replicated = objects.iter().filter(|object| matches!(text(&object["kind"]), "Deployment" | "StatefulSet"));
    replicated.filter(|_| dice.chance(25)).map(|workload| budget(workload, dice.pick(&limits))).collect()
}

/// In half of the clusters, some are of the kinds that can block a drain whatever room there is.
pub fn of_every_kind(dice: &Dice, objects: &[Value]) -> Vec<Value> {
    let workloads: Vec<_> = objects.iter().filter(|it| is_workload(it) && it["kind"] != "CronJob").collect();
    let awkward_percent = dice.pick(&[0, 0, 10, 35]);
    let mut budgets = Vec::new();
    for workload in &workloads {
        if dice.chance(awkward_percent) {
            budgets.extend(awkward(dice, workload, &workloads));
        } else if matches!(text(&workload["kind"]), "Deployment" | "StatefulSet") && dice.chance(45) {
            let replicas = workload["spec"]["replicas"].as_u64().unwrap_or(1);
            let mut limits = vec![json!({"maxUnavailable": "34%"}), json!({"minAvailable": replicas * 2 / 3})];
            // A wide workload would leave one pod at a time, which only takes long.
            limits.extend((replicas < 12).then(|| json!({"maxUnavailable": 1})));
            limits.extend((replicas > 1).then(|| json!({"minAvailable": "50%"})));
            let mut limit = dice.pick(&limits);
            let is_sick = workload["spec"]["template"]["metadata"]["annotations"].is_object();
            dice.maybe(if is_sick { 70 } else { 20 }, &mut limit, "unhealthyPodEvictionPolicy", || "AlwaysAllow");
            budgets.push(budget(workload, limit));
        }
    }
    budgets
}

fn awkward(dice: &Dice, workload: &Value, workloads: &[&Value]) -> Vec<Value> {
    let replicas = workload["spec"]["replicas"].as_u64().unwrap_or(1);
    let mut limit = dice.pick(&[
        json!({"minAvailable": 0}),
        json!({"minAvailable": 1}),
        json!({"minAvailable": replicas}),
        json!({"minAvailable": "90%"}),
        json!({"minAvailable": "100%"}),
        json!({"maxUnavailable": 0}),
        json!({"maxUnavailable": 1}),
        json!({"maxUnavailable": "10%"}),
        json!({}),
    ]);
    dice.maybe(30, &mut limit, "unhealthyPodEvictionPolicy", || dice.pick(&["AlwaysAllow", "IfHealthyBudget"]));
    let mut first = budget(workload, limit);
    let neighbours: Vec<_> =
        workloads.iter().copied().filter(|other| namespace_of(other) == namespace_of(workload)).collect();
    match dice.roll(1..=100) {
        1..=20 => {
            let apps = [name_of(workload), name_of(dice.pick(&neighbours))];
            first["spec"]["selector"] = json!({"matchExpressions": [one_of("app", &apps)]});
        }
        21..=25 => first["spec"]["selector"] = json!({}),
        26..=35 => {
            let mut second = budget(workload, json!({"minAvailable": 0}));
            second["metadata"]["name"] = format!("{}-again", name_of(workload)).into();
            return vec![first, second];
        }
        _ => {}
    }
    vec![first]
}

fn budget(workload: &Value, mut spec: Value) -> Value {
    let mut budget = namespaced("policy/v1", "PodDisruptionBudget", namespace_of(workload), name_of(workload));
    spec["selector"] = json!({"matchLabels": {"app": name_of(workload)}});
    budget["spec"] = spec;
    budget
}
