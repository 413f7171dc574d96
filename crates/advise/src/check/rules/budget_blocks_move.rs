use std::collections::BTreeMap;

use cluster::{Effect, NodeId, PodSpec, Taint, WorkloadId, WorkloadType, keys};

use crate::causes;
use crate::check::context::{CheckContext, closing_taints};
use crate::check::notes::{Case, Notes, Words};
use crate::check::{Rule, Severity};
use crate::words::some_of;

pub const RULE: Rule = Rule {
    code: "budget-blocks-move",
    severity: Severity::Warning,
    title: "A disruption budget would block moving a pod off the control plane",
    why: "A pod on the control plane does not tolerate the taint, and its PodDisruptionBudget allows no disruption, \
          as with one replica under `minAvailable: 1`, or it is under two budgets. An eviction is refused, and `kubectl drain` waits for ever. \
          Budgets restrain neither a rolling restart, nor a NoExecute taint, nor the loss of a node.",
    remedy: "Add a replica, or move a Deployment with a rolling restart, which starts the new pod first. \
             `quarterdeck plan --move` checks that the extra pod fits.",
    run,
};

fn run(context: &CheckContext, notes: &mut Notes) {
    notes.group(Severity::Warning, blocked(context).into_values(), |cases| {
        Words::new(
            format!("An eviction would be refused, so a drain would not end: {}.", some_of(cases)),
            "Add a replica, or move a Deployment by a rolling restart: `quarterdeck plan --move` checks that the extra \
             pod fits.",
        )
    });
}

pub(super) fn blocked(context: &CheckContext) -> BTreeMap<WorkloadId, Case> {
    let cluster = context.cluster;
    if !context.can_isolate() {
        return BTreeMap::new();
    }
    let mut blocked = BTreeMap::new();
    for (node, pod) in context.active_pods_on(context.control_plane) {
        let id = cluster.workload_of(pod);
        let is_movable = matches!(
            cluster[id].r#type,
            WorkloadType::Deployment | WorkloadType::ReplicaSet | WorkloadType::StatefulSet
        );
        if !is_movable
            || !cluster[pod].is_ready()
            || blocked.contains_key(&id)
            || may_stay(context, &cluster[pod].spec, node)
        {
            continue;
        }
        if let Err(refusal) = context.world.may_evict(pod.into()) {
            let detail = format!("on {}: {}", cluster[node].name(), causes::eviction_refusal(&refusal));
            blocked.insert(id, Case::new(&cluster[id], detail));
        }
    }
    blocked
}

/// A node that is not tainted yet is taken to get the chosen taint, or else the usual one.
fn may_stay(context: &CheckContext, spec: &PodSpec, node: NodeId) -> bool {
    match (context.closed.contains(node), &context.chosen_taint) {
        (true, _) => closing_taints(&context.cluster[node]).all(|taint| spec.tolerates(taint)),
        (false, Some(taint)) => spec.tolerates(taint),
        (false, None) => spec.tolerates(&Taint::new(keys::CONTROL_PLANE, "", Effect::NoSchedule)),
    }
}

#[cfg(test)]
mod tests {
    use sketch::{Sketch, WorkloadSketch, budget, deployment};

    use super::*;
    use crate::check::testing::TAINT;

    fn guarded(nodes: &[&str], change: fn(WorkloadSketch) -> WorkloadSketch) -> Sketch {
        Sketch::with_nodes(1, 1).with(change(deployment("shop/pay").on(nodes))).with(budget("shop/pay", 1))
    }

    #[test]
    fn one_replica_under_min_available_one_cannot_be_evicted() {
        RULE.finds(&guarded(&["cp-1"], |it| it), Severity::Warning, &["pay"])
            .says("on cp-1: disruption budget pay allows no eviction: it wants 1 ready, and has 1");
    }

    #[test]
    fn two_loose_budgets_block_too() {
        let mut second = budget("shop/pay", 0);
        second["metadata"]["name"] = "second".into();
        let sketch = guarded(&["cp-1", "worker-1"], |it| it).with(second);
        RULE.finds(&sketch, Severity::Warning, &["pay"]).says("more than one disruption budget");
    }

    #[test]
    fn a_spare_replica_or_no_need_to_move_is_spared() {
        RULE.spares(&guarded(&["cp-1", "worker-1"], |it| it));
        RULE.spares(&guarded(&["worker-1"], |it| it));
        RULE.spares(&guarded(&["cp-1"], |it| it.tolerates(TAINT)));
    }
}
