//! Taints, tolerations, affinities and spread constraints, in every form that the API accepts.

use serde_json::{Value, json};

use super::{Dice, HOSTNAME, PREFERRED, REQUIRED, ZONE, ZONES, one_of};
use crate::differential::case::CONTROL_PLANE;

pub const NAMESPACES: [&str; 3] = ["shop", "data", "tools"];
pub const APPS: [&str; 6] = ["api", "web", "db", "cache", "queue", "mail"];
pub const BETA_ZONE: &str = "failure-domain.beta.kubernetes.io/zone";
pub const REGION: &str = "topology.kubernetes.io/region";

const EFFECTS: [&str; 3] = ["NoSchedule", "NoExecute", "PreferNoSchedule"];
const TAINT_KEYS: [&str; 3] = [CONTROL_PLANE, "dedicated", "spot"];
const TAINT_VALUES: [&str; 3] = ["", "true", "db"];
const TOPOLOGIES: [&str; 4] = [HOSTNAME, ZONE, "rack", REGION];

pub fn taints(dice: &Dice) -> Value {
    let keys = TAINT_KEYS.iter().filter(|_| dice.chance(12));
    keys.map(|key| json!({"key": key, "value": dice.pick(&TAINT_VALUES), "effect": dice.pick(&EFFECTS)})).collect()
}

pub fn toleration(dice: &Dice) -> Value {
    let built_in = format!("node.kubernetes.io/{}", dice.pick(&["unschedulable", "unreachable", "not-ready"]));
    let key = if dice.chance(25) { built_in.as_str() } else { dice.pick(&TAINT_KEYS) };
    let mut toleration = match dice.roll(1..=10) {
        1 => json!({"operator": "Exists"}),
        2..=6 => json!({"key": key, "operator": "Exists"}),
        7..=8 => json!({"key": key, "operator": "Equal", "value": dice.pick(&TAINT_VALUES)}),
        _ => json!({"key": key, "value": dice.pick(&TAINT_VALUES)}),
    };
    dice.maybe(55, &mut toleration, "effect", || dice.pick(&EFFECTS));
    if toleration["effect"] == "NoExecute" {
        dice.maybe(40, &mut toleration, "tolerationSeconds", || dice.pick(&[0, 60]));
    }
    toleration
}

pub fn node_selector(dice: &Dice) -> Value {
    let zone = dice.pick(&ZONES);
    dice.pick(&[json!({"disk": "ssd"}), json!({"disk": ""}), json!({ZONE: zone}), json!({ZONE: zone, "disk": "ssd"})])
}

pub fn node_affinity(dice: &Dice, nodes: &[String]) -> Value {
    let term = || {
        let mut term = json!({});
        dice.maybe(88, &mut term, "matchExpressions", || dice.several(1..=2, || node_requirement(dice)));
        let field =
            || json!({"key": "metadata.name", "operator": dice.pick(&["In", "NotIn"]), "values": [dice.pick(nodes)]});
        dice.maybe(18, &mut term, "matchFields", || dice.several(1..=2, field));
        term
    };
    match dice.chance(90) {
        true => json!({REQUIRED: {"nodeSelectorTerms": dice.several(1..=3, term)}}),
        false => json!({PREFERRED: [{"weight": 50, "preference": {"matchExpressions": [node_requirement(dice)]}}]}),
    }
}

pub fn node_requirement(dice: &Dice) -> Value {
    match dice.roll(1..=5) {
        1 => {
            json!({"key": "generation", "operator": dice.pick(&["Gt", "Lt"]), "values": [dice.pick(&["3", "5", "07"])]})
        }
        2 => requirement(dice, "disk", &["ssd", "hdd", ""]),
        3 => requirement(dice, "rack", &["r1", "r2", "r3", ""]),
        _ => requirement(dice, ZONE, &ZONES),
    }
}

fn requirement(dice: &Dice, key: &str, values: &[&str]) -> Value {
    match dice.pick(&["In", "In", "NotIn", "NotIn", "Exists", "DoesNotExist"]) {
        operator @ ("In" | "NotIn") => {
            json!({"key": key, "operator": operator, "values": dice.several(1..=2, || dice.pick(values).into())})
        }
        operator => json!({"key": key, "operator": operator}),
    }
}

/// The body of `podAffinity` or `podAntiAffinity`.
pub fn pod_terms(dice: &Dice) -> Value {
    let term = || {
        let mut term = selecting_pods(dice, dice.pick(&[HOSTNAME, HOSTNAME, HOSTNAME, ZONE, "rack", "rack", "unused"]));
        if term.get("labelSelector").is_some() && term.get("matchLabelKeys").is_none() {
            dice.maybe(10, &mut term, "mismatchLabelKeys", || json!(["revision"]));
        }
        dice.maybe(20, &mut term, "namespaces", || dice.several(1..=2, || dice.pick(&NAMESPACES).into()));
        dice.maybe(25, &mut term, "namespaceSelector", || match dice.roll(1..=4) {
            1 => json!({}),
            2 => json!({"matchLabels": {"kubernetes.io/metadata.name": dice.pick(&NAMESPACES)}}),
            _ => json!({"matchExpressions": [requirement(dice, "team", &["red", "blue"])]}),
        });
        term
    };
    match dice.roll(1..=10) {
        1 => json!({PREFERRED: [{"weight": 50, "podAffinityTerm": term()}]}),
        2..=3 => json!({REQUIRED: [term(), term()]}),
        _ => json!({REQUIRED: [term()]}),
    }
}

pub fn spread(dice: &Dice) -> Value {
    let first = dice.roll(0..=TOPOLOGIES.len() - 1);
    let constraint = |key: &&str| {
        let mut constraint = selecting_pods(dice, key);
        constraint["maxSkew"] = dice.pick(&[1, 1, 1, 2, 3]).into();
        constraint["whenUnsatisfiable"] = if dice.chance(85) { "DoNotSchedule" } else { "ScheduleAnyway" }.into();
        if constraint["whenUnsatisfiable"] == "DoNotSchedule" {
            dice.maybe(25, &mut constraint, "minDomains", || dice.pick(&[1, 2, 3, 4, 7]));
        }
        for policy in ["nodeAffinityPolicy", "nodeTaintsPolicy"] {
            dice.maybe(45, &mut constraint, policy, || dice.pick(&["Honor", "Ignore"]));
        }
        constraint
    };
    TOPOLOGIES.iter().cycle().skip(first).take(dice.pick(&[1, 1, 2])).map(constraint).collect()
}

/// What affinity terms and spread constraints share.
fn selecting_pods(dice: &Dice, topology: &str) -> Value {
    let mut term = json!({"topologyKey": topology});
    term["labelSelector"] = match dice.roll(1..=20) {
        1 => return term,
        2 => json!({}),
        3..=5 => json!({"matchExpressions": [requirement(dice, "app", &APPS)]}),
        6..=9 => {
            let tier = requirement(dice, "tier", &["front", "back", ""]);
            json!({"matchLabels": {"app": dice.pick(&APPS)}, "matchExpressions": [tier]})
        }
        10..=11 => json!({"matchExpressions": [one_of("app", &[dice.pick(&APPS), dice.pick(&APPS)])]}),
        _ => json!({"matchLabels": {"app": dice.pick(&APPS)}}),
    };
    dice.maybe(20, &mut term, "matchLabelKeys", || json!(["revision"]));
    term
}
