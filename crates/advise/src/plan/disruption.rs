//! How many of its pods a controller takes down at once when its template changes.

use cluster::{Cluster, Controller, Kind, Workload};
use simulate::controllers::{daemon_set, deployment};

/// How many of its `desired` pods a rollout may stop before their replacements are ready.
pub(crate) fn max_unavailable(controller: &Controller, desired: usize) -> usize {
    match controller.kind {
        Kind::Deployment => deployment::surge_and_unavailable(controller).1,
        Kind::DaemonSet if daemon_set::surges(controller) => 0,
        _ => {
            let amount = controller.strategy().and_then(|it| it.rolling_update.max_unavailable.as_ref());
            amount.map_or(1, |amount| amount.of_rounding_up(desired as u32).max(1) as usize)
        }
    }
}

/// Why a rollout would leave no pod ready for a while.
pub(crate) fn rollout_gap(controller: &Controller, desired: usize, ready: usize) -> Option<&'static str> {
    if controller.updates_by("Recreate") {
        Some("its strategy is Recreate")
    } else if max_unavailable(controller, desired) >= desired {
        match (controller.kind, desired) {
            (Kind::StatefulSet | Kind::DaemonSet, 1) => {
                Some("it has one pod, which must stop before the new one starts")
            }
            _ => Some("its maxUnavailable covers every replica"),
        }
    } else if controller.spec.pod_management_policy == "Parallel" && ready == 1 {
        // Such a StatefulSet updates its highest ordinal whatever the state of the lower ones.
        Some("only one of its pods is ready")
    } else {
        None
    }
}

/// Whether the workload's next rollout would leave no pod ready for a while.
pub(super) fn has_gap(cluster: &Cluster, workload: &Workload, controller: &Controller) -> bool {
    let pods = || workload.pods.iter().map(|&pod| &cluster[pod]);
    let desired = match controller.kind {
        Kind::DaemonSet => pods().filter(|pod| !pod.is_finished()).count(),
        _ => controller.replicas() as usize,
    };
    rollout_gap(controller, desired, pods().filter(|pod| pod.is_ready()).count()).is_some()
}
