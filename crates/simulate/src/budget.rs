//! Pod disruption budgets. They restrain the Eviction API, and neither taints nor node loss.

use cluster::{Cluster, DisruptionBudget, PodId, WorkloadType};
use itertools::Itertools;

pub fn covering(cluster: &Cluster, pod: PodId) -> impl Iterator<Item = &DisruptionBudget> {
    let metadata = &cluster[pod].metadata;
    let budgets = cluster.budgets.in_namespace(&metadata.namespace);
    budgets.filter(|budget| budget.spec.selector.as_ref().is_some_and(|selector| selector.matches(&metadata.labels)))
}

/// How many ready pods may be evicted now, worked out from pods because a budget's status can be stale.
pub fn disruptions_allowed(cluster: &Cluster, budget: &DisruptionBudget) -> u32 {
    let Some(selector) = &budget.spec.selector else { return 0 };
    let pods: Vec<_> = cluster.select_pods(Some(&budget.metadata.namespace), selector).collect();
    let healthy = pods.iter().filter(|&&pod| cluster[pod].is_ready()).count() as u32;
    let scale = |id| {
        let workload: &cluster::Workload = &cluster[id];
        let has_scale = !matches!(workload.r#type, WorkloadType::DaemonSet | WorkloadType::Job | WorkloadType::CronJob);
        let active = || workload.pods.iter().filter(|&&pod| cluster[pod].is_active()).count() as u32;
        has_scale.then(|| workload.controller.as_ref().map_or_else(active, |controller| controller.replicas()))
    };
    let expected = || pods.iter().map(|&pod| cluster.workload_of(pod)).unique().map(scale).sum::<Option<u32>>();
    let needed = match (&budget.spec.max_unavailable, &budget.spec.min_available) {
        (Some(spare), _) => expected().map(|total| total.saturating_sub(spare.of_rounding_up(total))),
        (None, Some(cluster::Amount::Count(count))) => Some(*count),
        (None, Some(share)) => expected().map(|total| share.of_rounding_up(total)),
        (None, None) => None,
    };
    needed.map_or(0, |needed| healthy.saturating_sub(needed))
}
