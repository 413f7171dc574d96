//! What the disruption controller and the Eviction API say now.

use anyhow::Result;
use serde_json::{Value, json};

use super::census::{Census, app_of, is_deleted};
use crate::differential::case::{items, name_of, namespace_of};
use crate::lab::{Api, PATIENCE, is_ready, path_of, wait_for};

/// Asks by dry run, which spends nothing.
pub fn may_evict(api: &Api, pod: &Value) -> Result<bool> {
    let metadata = json!({"namespace": namespace_of(pod), "name": name_of(pod)});
    let eviction = json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": metadata});
    let path = format!("{}/eviction?dryRun=All", path_of(pod));
    let reply = api.request("POST", &path, Some(("application/json", &eviction)))?;
    // The pod is gone, its budget allows nothing, or it has two budgets.
    if matches!(reply.status, 404 | 429 | 500) { Ok(false) } else { reply.success().map(|_| true) }
}

/// Waits until each budget's status counts the pods of a cluster at rest.
pub fn wait_for_budgets(api: &Api, census: &Census) -> Result<()> {
    // An eviction that was cut short stays in `disruptedPods` for two minutes.
    wait_for("the budgets to be counted", 2 * PATIENCE, || {
        Ok(api.list("/apis/policy/v1/poddisruptionbudgets")?.iter().all(|budget| is_current(budget, census)))
    })
}

fn is_current(budget: &Value, census: &Census) -> bool {
    let status = &budget["status"];
    if items(&status["conditions"]).iter().any(|condition| condition["reason"] == "SyncFailed") {
        return true;
    }
    let healthy = census.pods().filter(|pod| selects(budget, pod) && is_ready(pod) && !is_deleted(pod)).count();
    status["observedGeneration"] == budget["metadata"]["generation"]
        && status["currentHealthy"] == healthy
        && status["disruptedPods"].is_null()
}

/// Generated budgets select by the label `app` alone.
fn selects(budget: &Value, pod: &Value) -> bool {
    let (selector, app) = (&budget["spec"]["selector"], app_of(pod));
    namespace_of(budget) == namespace_of(pod)
        && selector["matchLabels"]["app"].as_str().is_none_or(|wanted| wanted == app)
        && items(&selector["matchExpressions"]).iter().all(|rule| items(&rule["values"]).contains(&app.into()))
}
