//! Quotas, limit ranges and Pod Security levels, which a namespace gets when its pods already run.

use serde_json::{Value, json};

use super::large::{pod_spec, replicas, request};
use super::{Dice, namespaced, object};
use crate::lab::POD_SECURITY;

/// Only if `may_refuse` can one of them refuse a surge pod or a replacement.
pub fn guards(dice: &Dice, namespace: &str, workloads: &mut [&mut Value], may_refuse: bool) -> Vec<Value> {
    let refuses = |percent| may_refuse && dice.chance(percent);
    let mut guards = Vec::new();
    if dice.chance(50) {
        guards.push(quota(dice, namespace, workloads, refuses(50)));
    }
    if dice.chance(30) {
        guards.push(limit_range(dice, namespace, refuses(35)));
    }
    if dice.chance(40) {
        guards.push(pod_security(dice, namespace, workloads, refuses(35)));
    }
    guards
}

fn quota(dice: &Dice, namespace: &str, workloads: &[&mut Value], is_tight: bool) -> Value {
    let pods: usize = workloads.iter().map(|workload| replicas(workload)).sum();
    let millicores: usize = workloads.iter().map(|workload| replicas(workload) * request(workload)).sum();
    let (mut most_pods, mut most_millicores) = (2 * pods + 5, 2 * millicores + 5000);
    if is_tight {
        match dice.roll(1..=7) {
            1 | 2 => most_pods = pods,
            3 => most_pods = pods + 1,
            4 => most_millicores = millicores,
            5 | 6 => most_millicores = millicores + dice.pick(&[200, 500]),
            // It was lowered below what is in use, so not even a replacement gets in.
            _ => most_pods = pods.saturating_sub(1),
        }
    }
    let mut quota = namespaced("v1", "ResourceQuota", namespace, "team");
    let cpu = dice.pick(&["cpu", "requests.cpu"]);
    quota["spec"]["hard"] = json!({"pods": most_pods.to_string(), cpu: format!("{most_millicores}m")});
    dice.maybe(20, &mut quota["spec"], "scopes", || json!(["NotTerminating"]));
    quota
}

/// Containers ask for 100 to 900 millicores.
fn limit_range(dice: &Dice, namespace: &str, is_tight: bool) -> Value {
    let mut limit = if is_tight {
        dice.pick(&[
            json!({"max": {"cpu": "800m"}}),
            json!({"min": {"cpu": "120m"}}),
            json!({"default": {"cpu": "700m"}}),
        ])
    } else {
        dice.pick(&[json!({"max": {"cpu": "2"}}), json!({"min": {"cpu": "50m"}}), json!({"default": {"cpu": "1"}})])
    };
    limit["type"] = "Container".into();
    let mut range = namespaced("v1", "LimitRange", namespace, "bounds");
    range["spec"]["limits"] = json!([limit]);
    range
}

fn pod_security(dice: &Dice, name: &str, workloads: &mut [&mut Value], has_an_offender: bool) -> Value {
    let level = dice.pick(&["baseline", "restricted"]);
    let offender = has_an_offender.then(|| dice.roll(0..=workloads.len().saturating_sub(1)));
    for (index, workload) in workloads.iter_mut().enumerate() {
        let spec = pod_spec(workload);
        // Both levels forbid host ports.
        spec["containers"][0]["ports"] = Value::Null;
        if level == "restricted" && offender != Some(index) {
            spec["securityContext"] = json!({"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}});
            spec["containers"][0]["securityContext"] =
                json!({"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}});
        } else if level == "baseline" && offender == Some(index) {
            spec["containers"][0]["securityContext"] =
                dice.pick(&[json!({"privileged": true}), json!({"capabilities": {"add": ["NET_ADMIN"]}})]);
        }
    }
    let mut namespace = object("v1", "Namespace", name);
    namespace["metadata"]["labels"] = json!({POD_SECURITY: level});
    namespace
}
