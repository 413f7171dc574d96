//! PodDisruptionBudgets.

use serde_json::{Value, json};

use super::{Dice, namespaced};
use crate::differential::case::{name_of, namespace_of};
use crate::lab::text;

/// What charts ship, for one replicated workload in four.
pub fn usual(dice: &Dice, objects: &[Value]) -> Vec<Value> {
    let limits = [json!({"maxUnavailable": 1}), json!({"maxUnavailable": "25%"}), json!({"minAvailable": 1})];
    let replicated = objects.iter().filter(|object| matches!(text(&object["kind"]), "Deployment" | "StatefulSet"));
    replicated.filter(|_| dice.chance(25)).map(|workload| budget(workload, dice.pick(&limits))).collect()
}

fn budget(workload: &Value, mut spec: Value) -> Value {
    let mut budget = namespaced("policy/v1", "PodDisruptionBudget", namespace_of(workload), name_of(workload));
    spec["selector"] = json!({"matchLabels": {"app": name_of(workload)}});
    budget["spec"] = spec;
    budget
}
