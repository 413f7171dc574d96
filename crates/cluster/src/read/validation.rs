//! What the API server refuses in a manifest, whatever the cluster holds. Follows upstream's
//! `pkg/apis/apps/validation/validation.go` and its kin in `batch` and `core`.

use serde::Deserialize;
use serde_json::Value;

use crate::{Controller, Kind, LabelSelector, PodSpec, Record};

/// The commonest reasons for which an API server refuses a workload.
pub(super) fn fault_of(record: &Record, api_version: &str, object: &Value) -> Option<String> {
    let kind = record.kind();
    match record {
        Record::Controller(_) | Record::PodDisruptionBudget(_) if api_version != kind.api_version() => {
            Some(format!("{api_version} is not served: write apiVersion: {}", kind.api_version()))
        }
        _ if kind == Kind::Autoscaler && api_version.contains("beta") => {
            Some(format!("{api_version} is not served: write apiVersion: {}", kind.api_version()))
        }
        Record::Controller(_) | Record::Pod(_) if !record.metadata().name.chars().all(is_allowed_in_a_name) => {
            Some("its name may have only lower-case letters, digits, - and .".to_owned())
        }
        Record::Controller(own) => fault_of_spec(&own.template().spec).or_else(|| fault_of_controller(own, object)),
        Record::Pod(pod) => fault_of_spec(&pod.spec),
        _ => None,
    }
}

fn fault_of_spec(spec: &PodSpec) -> Option<String> {
    if spec.containers.is_empty() {
        return Some("its pods have no container".to_owned());
    }
    spec.all_containers().find_map(|container| {
        let (name, resources) = (&container.name, &container.resources);
        resources.requests.iter().find_map(|(resource, request)| match resources.limits.get(resource) {
            _ if request.millis() < 0 => Some(format!("container {name} requests less than no {resource}")),
            Some(limit) if limit < request => Some(format!("container {name} requests more {resource} than its limit")),
            _ => None,
        })
    })
}

fn is_allowed_in_a_name(letter: char) -> bool {
    matches!(letter, 'a'..='z' | '0'..='9' | '-' | '.')
}

pub(super) fn selector_of(object: &Value) -> Option<LabelSelector> {
    Option::deserialize(&object["spec"]["selector"]).ok()?
}

fn fault_of_controller(controller: &Controller, object: &Value) -> Option<String> {
    let spec = object.pointer("/spec/jobTemplate/spec").unwrap_or(&object["spec"]);
    let is_zero = |field| [Value::from(0), "0%".into()].contains(&spec["strategy"]["rollingUpdate"][field]);
    let fault = match (controller.kind, selector_of(object)) {
        (Kind::Job | Kind::CronJob, _) => match spec["template"]["spec"]["restartPolicy"].as_str() {
            Some("Never" | "OnFailure") => return None,
            _ => "its pods' restartPolicy must be Never or OnFailure",
        },
        (kind, _) if kind.group() != "apps" => return None,
        (_, None) => "it has no spec.selector",
        (_, Some(selector)) if !selector.matches(&controller.template().metadata.labels) => {
            "its selector does not match its template's labels"
        }
        _ if is_zero("maxSurge") && is_zero("maxUnavailable") => "its maxSurge and maxUnavailable are both 0",
        _ => return None,
    };
    Some(fault.to_owned())
}
