//! Tells a pod that the API server refuses from one that its controller has yet to create.

use anyhow::Result;
use serde_json::{Value, json};

use super::census::{Census, app_of, is_deleted};
use crate::differential::case::namespace_of;
use crate::lab::{Api, path_of, text};

/// Asks by server dry run, because only a ReplicaSet says in its status that it was refused.
pub fn is_refused(api: &Api, workload: &Value) -> Result<bool> {
    let template = &workload["spec"]["template"];
    let metadata = json!({"name": "dry-run", "labels": template["metadata"]["labels"]});
    let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": template["spec"]});
    let path = format!("/api/v1/namespaces/{}/pods?dryRun=All", namespace_of(workload));
    let reply = api.request("POST", &path, Some(("application/json", &pod)))?;
    // A default from a LimitRange can make the pod invalid.
    if matches!(reply.status, 403 | 422) { Ok(true) } else { reply.success().map(|_| false) }
}

/// Makes a controller try again now. After a few refusals it would wait for minutes, even if a quota has room again.
pub fn hurry(api: &Api, workload: &Value) -> Result<()> {
    let creators = if workload["kind"] == "Deployment" {
        let namespace = namespace_of(workload);
        api.list(&format!("/apis/apps/v1/namespaces/{namespace}/replicasets?labelSelector=app={}", app_of(workload)))?
    } else {
        vec![workload.clone()]
    };
    let patch = json!({"metadata": {"annotations": {"lab.invalid/hurried": jiff::Timestamp::now().to_string()}}});
    creators.iter().try_for_each(|creator| api.patch(&path_of(creator), &patch).map(drop))
}

/// Whether the quota controller has given back what deleted pods used. Every generated quota counts all pods.
pub fn are_quotas_current(api: &Api, census: &Census) -> Result<bool> {
    Ok(api.list("/api/v1/resourcequotas")?.iter().all(|quota| {
        let pods = census.pods().filter(|pod| namespace_of(pod) == namespace_of(quota) && !is_deleted(pod));
        text(&quota["status"]["used"]["pods"]) == pods.count().to_string()
    }))
}
