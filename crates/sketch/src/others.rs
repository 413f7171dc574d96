use cluster::keys;
use serde_json::{Value, json};

use crate::{merged, object};

/// A claim `namespace/name`, bound to a volume on the disk of `node`.
pub fn local_volume(claim: &str, node: &str) -> Vec<Value> {
    let claim = object("v1", "PersistentVolumeClaim", claim);
    let (namespace, name) = (&claim["metadata"]["namespace"], claim["metadata"]["name"].as_str().unwrap_or_default());
    let volume_name = format!("pv-{name}");
    let here = json!({"key": keys::HOSTNAME, "operator": "In", "values": [node]});
    let volume = json!({
        "spec": {
            "accessModes": ["ReadWriteOnce"], "capacity": {"storage": "10Gi"}, "storageClassName": "local",
            "hostPath": {"path": format!("/var/lib/volumes/{name}")},
            "claimRef": {"namespace": namespace, "name": name},
            "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [here]}]}},
        },
        "status": {"phase": "Bound"},
    });
    let bound = json!({
        "metadata": {"annotations": {"pv.kubernetes.io/bind-completed": "yes"}},
        "spec": {
            "accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "10Gi"}},
            "storageClassName": "local", "volumeName": volume_name,
        },
        "status": {"phase": "Bound"},
    });
    vec![merged(object("v1", "PersistentVolume", &volume_name), volume), merged(claim, bound)]
}

/// A custom resource, with `patch` merged in.
pub fn custom(api_version: &str, kind: &str, path: &str, patch: Value) -> Value {
    merged(object(api_version, kind, path), patch)
}

/// A disruption budget for the workload of the same `namespace/name`.
pub fn budget(path: &str, min_available: u32) -> Value {
    let budget = object("policy/v1", "PodDisruptionBudget", path);
    let selector = json!({"matchLabels": {"app": budget["metadata"]["name"]}});
    merged(budget, json!({"spec": {"minAvailable": min_available, "selector": selector}}))
}

/// A Service on port 80 for the workload of the same `namespace/name`, with `patch` merged in.
pub fn service(path: &str, patch: Value) -> Value {
    let service = object("v1", "Service", path);
    let spec = json!({
        "type": "ClusterIP",
        "selector": {"app": service["metadata"]["name"]},
        "ports": [{"name": "http", "port": 80, "protocol": "TCP"}],
    });
    merged(merged(service, json!({"spec": spec})), patch)
}

pub fn namespace(name: &str, labels: Value) -> Value {
    let labels = merged(labels, json!({keys::NAMESPACE_NAME: name}));
    merged(object("v1", "Namespace", name), json!({"metadata": {"labels": labels}}))
}

pub fn service_account(path: &str) -> Value {
    object("v1", "ServiceAccount", path)
}

/// A ResourceQuota that no controller has counted yet.
pub fn quota(path: &str, hard: Value) -> Value {
    merged(object("v1", "ResourceQuota", path), json!({"spec": {"hard": hard}}))
}

/// A LimitRange with one item, which is for containers unless it has a `type`.
pub fn limit_range(path: &str, limit: Value) -> Value {
    let limit = merged(json!({"type": "Container"}), limit);
    merged(object("v1", "LimitRange", path), json!({"spec": {"limits": [limit]}}))
}

/// A fail-closed webhook `NAME.example.com` on new pods, served by Service `namespace/name`, with `patch` merged in.
/// `kind` is `Mutating` or `Validating`.
pub fn webhook(kind: &str, service: &str, patch: Value) -> Value {
    let (namespace, name) = service.split_once('/').unwrap_or(("default", service));
    let webhook = json!({
        "name": format!("{name}.example.com"), "admissionReviewVersions": ["v1"], "sideEffects": "None",
        "clientConfig": {"service": {"namespace": namespace, "name": name}},
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}],
    });
    let configuration = object("admissionregistration.k8s.io/v1", &format!("{kind}WebhookConfiguration"), name);
    merged(configuration, json!({"webhooks": [merged(webhook, patch)]}))
}
