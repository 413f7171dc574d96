//! The kinds that the lab dumps and loads, and where objects live in the API.

use serde_json::Value;

/// In an order that can be loaded: owners and claims come before what refers to them, and whatever would change
/// or refuse a new claim or pod (storage classes, limit ranges, quotas, webhooks) comes after those.
pub const DUMPED: [(&str, &str); 25] = [
    ("v1", "Namespace"),
    ("v1", "ServiceAccount"),
    ("v1", "Node"),
    ("scheduling.k8s.io/v1", "PriorityClass"),
    ("node.k8s.io/v1", "RuntimeClass"),
    ("storage.k8s.io/v1", "CSIDriver"),
    ("storage.k8s.io/v1", "CSINode"),
    ("apps/v1", "Deployment"),
    ("apps/v1", "ReplicaSet"),
    ("apps/v1", "StatefulSet"),
    ("apps/v1", "DaemonSet"),
    ("batch/v1", "CronJob"),
    ("batch/v1", "Job"),
    ("v1", "ReplicationController"),
    ("v1", "Pod"),
    ("v1", "PersistentVolumeClaim"),
    ("v1", "PersistentVolume"),
    ("storage.k8s.io/v1", "StorageClass"),
    ("v1", "Service"),
    ("policy/v1", "PodDisruptionBudget"),
    ("autoscaling/v2", "HorizontalPodAutoscaler"),
    ("v1", "LimitRange"),
    ("v1", "ResourceQuota"),
    ("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration"),
    ("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration"),
];

/// The label that sets a namespace's Pod Security level.
pub const POD_SECURITY: &str = "pod-security.kubernetes.io/enforce";

pub fn path(api_version: &str, kind: &str, namespace: Option<&str>) -> String {
    let root = if api_version.contains('/') { "apis" } else { "api" };
    let scope = namespace.map(|namespace| format!("/namespaces/{namespace}")).unwrap_or_default();
    format!("/{root}/{api_version}{scope}/{}", plural(&kind.to_lowercase()))
}

pub fn collection_path(object: &Value) -> String {
    let namespace = object["metadata"]["namespace"].as_str().filter(|namespace| !namespace.is_empty());
    path(text(&object["apiVersion"]), text(&object["kind"]), namespace)
}

/// The API path of an object that has its `apiVersion`, `kind`, name and any namespace.
pub fn path_of(object: &Value) -> String {
    format!("{}/{}", collection_path(object), text(&object["metadata"]["name"]))
}

/// Whether a pod or node has the condition Ready=True.
pub fn is_ready(object: &Value) -> bool {
    ready_status(object) == Some("True")
}

pub fn ready_status(object: &Value) -> Option<&str> {
    let conditions = object["status"]["conditions"].as_array()?;
    conditions.iter().find(|condition| condition["type"] == "Ready")?["status"].as_str()
}

/// A string field, empty where it is absent.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn plural(kind: &str) -> String {
    match kind.strip_suffix('y') {
        Some(stem) => format!("{stem}ies"),
        None if kind == "endpoints" => kind.to_owned(),
        None if kind.ends_with('s') => format!("{kind}es"),
        None => format!("{kind}s"),
    }
}
