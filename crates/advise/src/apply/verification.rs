//! Where things stand after `apply`, told from pods: status counters look healthy long after they should not.

use std::collections::BTreeMap;

use cluster::{Cluster, Effect, Kind, NodeSet, PodId, Taint, Text, Workload, WorkloadType};
use itertools::Itertools;
use schemars::JsonSchema;
use serde::Serialize;

use crate::ObjectRef;
use crate::plan::{Outcome, Outlook, Plan, Step, When};
use crate::words::some_of;

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Verification {
    /// The nodes that lack the taint or a label after all.
    pub reverted_nodes: Vec<Text>,
    /// Every pod that has no node.
    pub pending: Vec<PendingPod>,
    /// What still runs on the control plane, static pods aside.
    pub remaining: Vec<Remaining>,
    /// What changes when its pods are next created.
    pub later: Vec<Later>,
    pub waiting_for_workers: Vec<ObjectRef>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PendingPod {
    #[serde(flatten)]
    pub pod: ObjectRef,
    /// Whether its workload has more such pods than before the run.
    pub is_new: bool,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Remaining {
    #[serde(flatten)]
    pub workload: ObjectRef,
    pub pods: usize,
    pub reason: String,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Later {
    #[serde(flatten)]
    pub workload: ObjectRef,
    pub outcome: Outcome,
    pub message: String,
}

/// How many pods of each workload have no node.
pub fn pending_counts(cluster: &Cluster) -> BTreeMap<ObjectRef, usize> {
    let mut counts = BTreeMap::new();
    pending(cluster).for_each(|pod| *counts.entry(owner(cluster, pod)).or_default() += 1);
    counts
}

impl Verification {
    /// `cluster` was read after the last step, and `plan` is made from it.
    pub fn new(cluster: &Cluster, plan: &Plan, pending_before: &BTreeMap<ObjectRef, usize>) -> Self {
        let nodes: NodeSet = plan.nodes.iter().filter_map(|name| cluster.node_named(name)).collect();
        let pending_now = pending_counts(cluster);
        let pending = pending(cluster).map(|pod| {
            let owner = owner(cluster, pod);
            let pod = ObjectRef::new(Kind::Pod, &cluster[pod].metadata);
            PendingPod { pod, is_new: pending_now.get(&owner) > pending_before.get(&owner) }
        });
        let reverted = plan.steps.iter().filter_map(|step| match step {
            Step::Taint { node, .. } | Step::Label { node, .. } => Some(node.clone()),
            _ => None,
        });
        let taint = plan.chosen_taint().unwrap_or_default();
        let remaining = cluster.workloads.iter().filter_map(|each| remaining(cluster, &nodes, &taint, plan, each));
        Self {
            reverted_nodes: reverted.unique().collect(),
            pending: pending.collect(),
            remaining: remaining.collect(),
            later: plan.workloads.iter().filter_map(|outlook| later(plan, outlook)).collect(),
            waiting_for_workers: plan.waiting_for_workers.clone(),
        }
    }
}

fn pending(cluster: &Cluster) -> impl Iterator<Item = PodId> {
    cluster.pod_ids().filter(|&pod| cluster[pod].is_waiting_for_a_node())
}

fn owner(cluster: &Cluster, pod: PodId) -> ObjectRef {
    ObjectRef::from(&cluster[cluster.workload_of(pod)])
}

fn remaining(cluster: &Cluster, nodes: &NodeSet, taint: &Taint, plan: &Plan, workload: &Workload) -> Option<Remaining> {
    let is_there = |pod: &PodId| cluster[*pod].is_active() && cluster.node_of(*pod).is_some_and(|n| nodes.contains(n));
    let pods: Vec<_> = workload.pods.iter().copied().filter(is_there).collect();
    if pods.is_empty() || workload.r#type == WorkloadType::Static {
        return None;
    }
    let object = ObjectRef::from(workload);
    let left = plan.left.iter().find(|left| left.workload == object);
    let reason = match workload.r#type {
        _ if pods.iter().all(|&pod| cluster[pod].spec.tolerates(taint)) => "tolerates the taint",
        _ if taint.effect == Effect::PreferNoSchedule => "the taint is only a preference",
        _ if let Some(left) = left => &left.reason,
        WorkloadType::Bare => "nothing would recreate it",
        WorkloadType::DaemonSet => "DaemonSet pods are not moved",
        WorkloadType::Job | WorkloadType::CronJob => "runs to its end",
        _ => "not moved",
    };
    Some(Remaining { workload: object, pods: pods.len(), reason: reason.to_owned() })
}

fn later(plan: &Plan, outlook: &Outlook) -> Option<Later> {
    let Outlook { workload, outcome, ready_before, ready_after_plan, .. } = outlook;
    let when = outlook.when.unwrap_or(When::NextRestart);
    let mut message = match outcome {
        Outcome::Stays => return None,
        Outcome::Moves => format!("leaves the control plane {when}"),
        Outcome::Shrinks => format!("goes from {ready_before} to {ready_after_plan} pods {when}"),
        Outcome::Breaks => format!("breaks {when}"),
        Outcome::Unknown => format!("may break {when}"),
    };
    if let Some(loss) = plan.traffic.iter().find(|loss| loss.object == *workload) {
        message += &format!(", and stops answering on {}", some_of(&loss.lost_addresses));
    }
    Some(Later { workload: workload.clone(), outcome: *outcome, message })
}

#[cfg(test)]
mod tests {
    use sketch::{Sketch, daemon_set, deployment, pod, static_pod};

    use super::*;

    #[test]
    fn it_tells_new_pending_pods_from_old_and_says_why_pods_remain() {
        let before = Sketch::with_nodes(1, 1)
            .with(deployment("a/stuck").on(&[""]))
            .with(daemon_set("a/agent").on(&["cp-1", "worker-1"]).tolerates_everything())
            .with(vec![pod("a/shell").on(&["cp-1"]), static_pod("etcd", "cp-1")]);
        let after = before.clone().with(deployment("a/web").on(&["", "worker-1"])).cluster();
        let plan = Plan { taint: Some("k:NoSchedule".into()), nodes: vec!["cp-1".into()], ..Plan::default() };
        let found = Verification::new(&after, &plan, &pending_counts(&before.cluster()));
        assert_eq!(found.pending.iter().map(|pod| pod.is_new).collect::<Vec<_>>(), [false, true]);
        let remaining: Vec<_> = found.remaining.iter().map(|each| (&*each.workload.name, &*each.reason)).collect();
        assert_eq!(remaining, [("agent", "tolerates the taint"), ("shell", "nothing would recreate it")]);
    }
}
