use cluster::{Amount, DisruptionBudget, Kind, NodeSet, PodId};
use simulate::api::eviction::{EvictionRefusal, Hold};
use simulate::controllers::operators::profile_of;
use simulate::scenario::drain::pods_to_evict;
use simulate::{Action, Cause, Interleaving, Pods, World};

use super::budget_blocks_move;
use crate::check::context::CheckContext;
use crate::check::notes::{Case, Notes, Words};
use crate::check::{Rule, Severity};
use crate::words::some_of;
use crate::{ObjectRef, causes};

pub const RULE: Rule = Rule {
    code: "budget-never-allows-eviction",
    severity: Severity::Warning,
    title: "A disruption budget can never allow an eviction",
    why: "It spares no pod even while every replica is ready, as with `maxUnavailable: 0` or one replica under \
          `minAvailable: 1`. So every drain of those pods' nodes waits for ever. A budget that its operator clears \
          after a cordon is not reported, nor one that `budget-blocks-move` reports.",
    remedy: "Add a replica, or give the budget `maxUnavailable: 1`. `quarterdeck drain` gives the smallest change.",
    run,
};

fn run(context: &CheckContext, notes: &mut Notes) {
    let cluster = context.cluster;
    let (reported, mut world) =
        (budget_blocks_move::blocked(context), std::cell::LazyCell::new(|| context.world.clone()));
    let cases = cluster.budgets.iter().filter_map(|budget| {
        let pod =
            pod_that_it_keeps(context, budget).filter(|&pod| !reported.contains_key(&cluster.workload_of(pod)))?;
        let refusal = match profile_of(cluster, cluster.workload_of(pod)) {
            Some(_) => despite_its_operator(&mut world, pod)?,
            None => EvictionRefusal::Budget {
                name: budget.metadata.name.clone(),
                status: context.world.budget_status(budget),
            },
        };
        let why = causes::eviction_refusal(&refusal);
        let why = why.split_once("no eviction: ").map_or(why.as_str(), |(_, why)| why).to_owned();
        Some(Case::new(ObjectRef::new(Kind::PodDisruptionBudget, &budget.metadata), why))
    });
    notes.group(Severity::Warning, cases, |cases| {
        Words::new(
            format!("These disruption budgets never allow an eviction, so a drain waits for ever: {}.", some_of(cases)),
            "Add a replica, or give the budget maxUnavailable: 1. `quarterdeck drain` gives the smallest change.",
        )
    });
}

/// A pod that a drain would evict, if the budget could spare none with every replica ready.
fn pod_that_it_keeps(context: &CheckContext, budget: &DisruptionBudget) -> Option<PodId> {
    let (cluster, status) = (context.cluster, context.world.budget_status(budget));
    if status.disruptions_allowed() > 0 || !status.is_certain || cluster.lacks_pods_of(&budget.metadata.namespace) {
        return None;
    }
    let selected: Vec<_> =
        cluster.select_pods(Some(&budget.metadata.namespace), budget.spec.selector.as_ref()?).collect();
    let is_drained = |&pod: &PodId| {
        let node = cluster.node_of(pod).filter(|_| cluster[pod].is_ready());
        node.is_some_and(|node| pods_to_evict(&context.world, &NodeSet::from_iter([node])).contains(&pod.into()))
    };
    let pod = selected.iter().copied().find(is_drained)?;
    // A whole number as minAvailable counts the pods that exist, and more may be on their way.
    let counts_pods =
        budget.spec.max_unavailable.is_none() && matches!(budget.spec.min_available, Some(Amount::Count(_)));
    let wanted = cluster[cluster.workload_of(pod)].controller.as_ref().map_or(0, |it| it.replicas());
    let active = selected.iter().filter(|&&pod| cluster[pod].is_active()).count() as u32;
    let at_best = if counts_pods { wanted.max(active) } else { status.expected };
    (at_best <= status.desired).then_some(pod)
}

/// The refusal that is left once the operator has seen the cordon, unless it passes as other pods leave.
fn despite_its_operator(world: &mut World, pod: PodId) -> Option<EvictionRefusal> {
    let cluster = world.model.cluster;
    let script =
        [Action::Cordon(cluster.node_of(pod).into_iter().collect()), Action::Evict(Pods::These(vec![pod.into()]))];
    let mut trace = world.with_rollback(|world| simulate::run(world, &script, &Interleaving::nth(0)));
    match trace.workloads.remove(&cluster.workload_of(pod))?.not_evicted.pop()?.1 {
        Cause::EvictionRefused(it @ EvictionRefusal::Budget { .. })
        | Cause::EvictionRefused(it @ EvictionRefusal::Operator { hold: Hold::NoReplica, .. }) => Some(it),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use sketch::{Sketch, budget, daemon_set, deployment};

    use super::*;

    fn guarded(nodes: &[&str], min_available: u32) -> Sketch {
        Sketch::with_nodes(1, 2).with(deployment("shop/pay").on(nodes)).with(budget("shop/pay", min_available))
    }

    #[test]
    fn a_budget_that_wants_every_replica_is_reported() {
        RULE.finds(&guarded(&["worker-1"], 1), Severity::Warning, &["pay"]).says("it wants 1 ready, and has 1");
        let none_spare = json!({"spec": {"minAvailable": null, "maxUnavailable": 0}});
        let sketch = guarded(&["worker-1", "worker-2"], 0).patched("PodDisruptionBudget", "", none_spare);
        RULE.finds(&sketch, Severity::Warning, &["pay"]);
    }

    #[test]
    fn one_that_is_only_spent_or_reported_already_or_never_asked_is_spared() {
        RULE.spares(&guarded(&["worker-1", "worker-2"], 1));
        RULE.spares(&guarded(&["worker-1", ""], 1));
        RULE.spares(&guarded(&["cp-1"], 1));
        RULE.spares(
            &Sketch::with_nodes(1, 1).with(daemon_set("shop/pay").on(&["worker-1"])).with(budget("shop/pay", 1)),
        );
    }
}
