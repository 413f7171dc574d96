//! The smallest change with which a budget lets a workload's pods go.

use cluster::{Amount, WorkloadId, WorkloadType};
use simulate::api::eviction::EvictionRefusal;
use simulate::{Cause, State, Stuck};

use super::impact::Aftermath;
use crate::causes;
use crate::words::{count, shell_word};

/// `stuck` is a replacement that never runs. `None` where its own remedy is the change.
pub(super) fn smallest_change(
    aftermath: &Aftermath,
    id: WorkloadId,
    refusal: &Cause,
    stuck: Option<&Stuck>,
) -> Option<String> {
    let cluster = aftermath.survey.cluster;
    let workload = &cluster[id];
    let (name, status) = match refusal {
        Cause::EvictionRefused(EvictionRefusal::Budget { name, status })
            if !status.is_sync_failed && status.expected > 0 =>
        {
            (name, status)
        }
        _ => return causes::remedy(refusal, &workload.namespace),
    };
    let pods = aftermath.pods(id);
    let mut left = pods.iter().filter(|&&(pod, _)| aftermath.world.state(pod).is_running()).peekable();
    if left.peek().is_some() && left.all(|&(_, was)| was == State::Unready) {
        return Some(format!(
            "set unhealthyPodEvictionPolicy: AlwaysAllow on budget {name}, as the pod is not ready anyway"
        ));
    }
    if let Some(stuck) = stuck {
        let change = format!(
            "its volumes keep {} here, and budget {name} would have to spare them all",
            count(pods.len(), "pod")
        );
        return aftermath.is_pinned(stuck).then_some(change);
    }
    // Under a whole number as minAvailable, `expected` counts only the pods that have a node.
    let wanted = workload.controller.as_ref().map_or(0, |own| own.replicas()).max(status.expected);
    if wanted > status.desired {
        let missing = (status.desired + 1).saturating_sub(status.healthy);
        return Some(format!("get {} more ready under budget {name}", count(missing, "pod")));
    }

    let budget = cluster.budgets.get(&workload.namespace, name)?;
    let counts_pods =
        budget.spec.max_unavailable.is_none() && matches!(budget.spec.min_available, Some(Amount::Count(_)));
    // A second pod on the same volume or the same data is no replica.
    let is_stateless = workload.r#type == WorkloadType::Deployment
        && cluster.spec_of(workload).is_some_and(|spec| spec.claim_names().next().is_none())
        && workload.controller.as_ref().is_some_and(|own| !own.updates_by("Recreate"));
    Some(if workload.r#type == WorkloadType::Custom || workload.operator.is_some() {
        format!("add a replica through its {}, whose operator may also own budget {name}", workload.kind)
    } else if counts_pods && is_stateless {
        let (namespace, deployment) =
            (shell_word(&workload.namespace), shell_word(&format!("deployment/{}", workload.name)));
        format!("add a replica: kubectl -n {namespace} scale {deployment} --replicas={}", status.desired + 1)
    } else if status.healthy <= 1 {
        format!(
            "give it a second replica, and budget {name} maxUnavailable: 1; with one replica, any eviction is a gap"
        )
    } else {
        format!("give budget {name} maxUnavailable: 1, in place of its present limit")
    })
}
