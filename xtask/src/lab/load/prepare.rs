//! Turns objects as an API server printed them into ones that another will accept.

use std::net::IpAddr;

use serde_json::{Value, json};

use crate::lab::READY_AFTER;
use crate::lab::kinds::{POD_SECURITY, is_ready, text};

const SERVER_METADATA: [&str; 8] = [
    "uid",
    "resourceVersion",
    "generation",
    "creationTimestamp",
    "deletionTimestamp",
    "deletionGracePeriodSeconds",
    "managedFields",
    "selfLink",
];

/// The namespaces and classes that objects name, without which they would be refused.
pub fn implied_objects(objects: &[Value]) -> Vec<Value> {
    let mut implied = Vec::new();
    for object in objects {
        let spec = &object["spec"];
        let named = |value: &Value| !text(value).is_empty();
        if named(&object["metadata"]["namespace"]) {
            implied.push(json!({"kind": "Namespace", "metadata": {"name": object["metadata"]["namespace"]}}));
        }
        if object["kind"] == "Pod" && named(&spec["priorityClassName"]) {
            implied.push(json!({
                "kind": "PriorityClass", "metadata": {"name": spec["priorityClassName"]},
                "value": system_priority(text(&spec["priorityClassName"])).or(spec["priority"].as_i64()),
                "preemptionPolicy": spec["preemptionPolicy"],
            }));
        }
        if object["kind"] == "Pod" && named(&spec["runtimeClassName"]) {
            implied.push(json!({
                "kind": "RuntimeClass", "metadata": {"name": spec["runtimeClassName"]}, "handler": "implied",
                "overhead": spec.get("overhead").map(|overhead| json!({"podFixed": overhead})),
            }));
        }
    }
    implied
}

fn system_priority(class: &str) -> Option<i64> {
    match class {
        "system-cluster-critical" => Some(2_000_000_000),
        "system-node-critical" => Some(2_000_001_000),
        _ => None,
    }
}

pub fn for_creation(original: &Value) -> Value {
    let mut object = original.clone();
    remove(&mut object, "/metadata", &SERVER_METADATA);
    // Only a node is created with its status.
    if original["kind"] != "Node" {
        remove(&mut object, "", &["status"]);
    }
    match text(&original["kind"]) {
        "Pod" => prepare_pod(&mut object, original),
        "Namespace" => remove(&mut object, "/metadata/labels", &[POD_SECURITY]),
        "PriorityClass" => remove(&mut object, "", &["globalDefault"]),
        // Its selector holds the old UID, as do its pods' labels.
        "Job" if original["spec"]["selector"].is_object() => object["spec"]["manualSelector"] = true.into(),
        "Service" => {
            // The lab has an address range of its own.
            remove(&mut object, "/spec", &["clusterIPs", "ipFamilies", "ipFamilyPolicy"]);
            if original["spec"]["clusterIP"] != "None" {
                remove(&mut object, "/spec", &["clusterIP"]);
            }
        }
        _ => {}
    }
    object
}

fn prepare_pod(pod: &mut Value, original: &Value) {
    // Admission works out the first two from the class; the last cannot be set at creation.
    remove(pod, "/spec", &["priority", "preemptionPolicy", "ephemeralContainers"]);
    let was_bound = !text(&original["spec"]["nodeName"]).is_empty();
    if was_bound && original["status"]["phase"].is_string() && !is_ready(original) {
        pod["metadata"]["annotations"][READY_AFTER] = "never".into();
    }
    items_at(pod, "/spec/topologySpreadConstraints").for_each(unmerge_label_keys);
    for affinity in ["/spec/affinity/podAffinity", "/spec/affinity/podAntiAffinity"] {
        items_at(pod, &format!("{affinity}/requiredDuringSchedulingIgnoredDuringExecution"))
            .for_each(unmerge_label_keys);
        items_at(pod, &format!("{affinity}/preferredDuringSchedulingIgnoredDuringExecution"))
            .filter_map(|preference| preference.get_mut("podAffinityTerm"))
            .for_each(unmerge_label_keys);
    }
}

/// The API server copies `matchLabelKeys` into a new pod's selector, and refuses a pod where that was already done.
fn unmerge_label_keys(term: &mut Value) {
    let lists = ["matchLabelKeys", "mismatchLabelKeys"].map(|field| term[field].as_array().cloned());
    let keys: Vec<_> = lists.into_iter().flatten().flatten().collect();
    if let Some(Value::Array(expressions)) = term.pointer_mut("/labelSelector/matchExpressions") {
        expressions.retain(|expression| !keys.contains(&expression["key"]));
    }
}

/// The status to write once the object exists.
pub fn status(original: &Value) -> Option<Value> {
    // A CronJob that knew its last run would at once make up for those missed since.
    if matches!(text(&original["kind"]), "Node" | "Namespace" | "CronJob") {
        return None;
    }
    let mut status = original["status"].as_object().filter(|status| !status.is_empty())?.clone();
    status.remove("qosClass");
    status.remove("ephemeralContainerStatuses");
    // Support bundles redact addresses.
    for (address, list) in [("podIP", "podIPs"), ("hostIP", "hostIPs")] {
        if text(&original["status"][address]).parse::<IpAddr>().is_err() {
            status.retain(|field, _| field != address && field != list);
        }
    }
    if let Some(generation) = status.get_mut("observedGeneration") {
        *generation = 1.into();
    }
    if let Some(Value::Array(conditions)) = status.get_mut("conditions").filter(|_| original["kind"] == "Job") {
        add_interim_conditions(conditions);
    }
    Some(status.into())
}

/// Newer API servers refuse a finished Job without the condition that leads up to its end, which older ones never set.
fn add_interim_conditions(conditions: &mut Vec<Value>) {
    for (end, interim) in [("Complete", "SuccessCriteriaMet"), ("Failed", "FailureTarget")] {
        let find = |kind| conditions.iter().find(|condition| condition["type"] == kind).cloned();
        if let (Some(mut condition), None) = (find(end), find(interim)) {
            condition["type"] = interim.into();
            conditions.insert(0, condition);
        }
    }
}

pub fn items_at<'a>(object: &'a mut Value, pointer: &str) -> impl Iterator<Item = &'a mut Value> + use<'a> {
    let items = object.pointer_mut(pointer).and_then(Value::as_array_mut);
    items.into_iter().flatten().filter(|item| item.is_object())
}

fn remove(object: &mut Value, pointer: &str, fields: &[&str]) {
    if let Some(Value::Object(map)) = object.pointer_mut(pointer) {
        map.retain(|field, _| !fields.contains(&field.as_str()));
    }
}
