use schemars::JsonSchema;
use serde::Serialize;

use crate::ObjectRef;

/// A risk that leaves no pod Pending today, and so blocks nothing.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Warning {
    pub code: WarningCode,
    pub objects: Vec<ObjectRef>,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum WarningCode {
    /// A HorizontalPodAutoscaler's maximum fits today, and would not afterwards.
    AutoscalerCeiling,
    /// By their metrics, the pods would use more than some workers have.
    WorkersOverloaded,
    /// Every pod has a place, but would not after the loss of a worker.
    NoSpareWorker,
    /// Requests fail while a workload that is restarted has no ready pod.
    NoSurge,
    /// Requests to a node's own port fail while the pod that holds it is replaced.
    HostPort,
    /// A new pod gets requests before it listens.
    NoReadinessProbe,
    /// An old pod stops while requests still reach it.
    NoPreStopPause,
}
