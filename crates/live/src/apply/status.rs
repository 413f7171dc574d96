//! Reads one controller and its pods.

use advise::ObjectRef;
use advise::apply::WorkloadStatus;
use cluster::Kind;
use serde_json::Value;

use crate::write::{Address, Objects, WriteError};

/// `None` where the controller is gone or going. It is read first, so that its status is never ahead of the pods.
pub(super) async fn read(objects: &Objects, target: &ObjectRef) -> Result<Option<WorkloadStatus>, WriteError> {
    let Some(controller) = objects.get(&Address::of(target)?).await? else { return Ok(None) };
    let status = with_pods(objects, target, controller).await?;
    Ok(Some(status).filter(|status| !status.is_being_deleted()))
}

pub(super) async fn with_pods(
    objects: &Objects,
    target: &ObjectRef,
    controller: Value,
) -> Result<WorkloadStatus, WriteError> {
    let (mut replica_sets, mut pods) = (Vec::new(), Vec::new());
    if let Some(selector) = WorkloadStatus::selector(&controller)? {
        let selector = selector.to_string();
        let list =
            async |kind| objects.list(&Address::new(kind, &target.namespace, ""), "labelSelector", &selector).await;
        pods = list(Kind::Pod).await?;
        if target.kind == Kind::Deployment.name() {
            replica_sets = list(Kind::ReplicaSet).await?;
        }
    }
    Ok(WorkloadStatus::new(controller, &replica_sets, &pods)?)
}
