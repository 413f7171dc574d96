//! CloudNativePG. Follows its `internal/controller/replicas.go` and `pkg/specs/poddisruptionbudget.go`.

use cluster::{DisruptionBudget, Labels};

use super::profile::*;
use crate::api::eviction::{BudgetStatus, EvictionRefusal, Hold};
use crate::cause::Cause;
use crate::state::{PodRef, State, World};

pub(super) static PROFILE: Profile = Profile {
    name: "CloudNativePG",
    groups: &["postgresql.cnpg.io"],
    recreation: |it| if it.kind == "Cluster" { Ok(Recreation::OnceGone) } else { Err(Cause::UnknownOperator) },
    eviction,
    tolerations,
    ..Profile::PLAIN
};

/// The second is that of releases before 1.21.
const ROLE_LABELS: [&str; 2] = ["cnpg.io/instanceRole", "role"];

fn tolerations(subject: &Subject) -> Option<TolerationsField> {
    match subject.kind {
        "Cluster" => Some(subject.field("spec.affinity.tolerations").spread_at("spec.topologySpreadConstraints").with_caveat(
            "The change restarts every instance, and the primary with no switchover unless primaryUpdateMethod says so.",
        )),
        "Pooler" => Some(subject.field("spec.template.spec.tolerations").spread_beside()),
        _ => None,
    }
}

fn is_primary(labels: &Labels) -> bool {
    ROLE_LABELS.iter().any(|key| labels.is(key, "primary"))
}

/// A switchover swaps the role labels, which a world cannot do. So once the first primary has gone, the oldest ready
/// instance stands for the new one, and the two budgets are applied by role and not by label.
fn eviction(world: &World, pod: PodRef) -> Answer {
    let (cluster, id) = (world.model.cluster, world.pod(pod).workload);
    let stored = || cluster[id].pods.iter().copied().filter(|&it| cluster[it].is_active());
    let first_primary = stored().find(|&it| is_primary(&cluster[it].metadata.labels))?;
    let is_ready = |it: &PodRef| world.state(*it) == State::Ready;
    let has_switched = !world.state(first_primary.into()).is_running();
    let primary = if has_switched { world.pods_of(id).filter(is_ready).min()? } else { first_primary.into() };
    let replicas: Vec<_> = world.pods_of(id).filter(|&it| it != primary).filter(is_ready).collect();
    let budget_of = |role: &str| -> Option<&DisruptionBudget> {
        let labels = ROLE_LABELS.iter().fold(world.pod(pod).labels.clone(), |labels, key| labels.with(key, role));
        let mut budgets = cluster.budgets.in_namespace(&cluster[id].namespace);
        budgets.find(|budget| budget.spec.selector.as_ref().is_some_and(|selector| selector.matches(&labels)))
    };
    // One budget for both roles is the user's own, and a switchover changes nothing for it.
    let (of_primary, of_replicas) = (budget_of("primary")?, budget_of("replica"));
    if of_replicas.is_some_and(|it| std::ptr::eq(it, of_primary)) {
        return None;
    }
    if pod != primary {
        let Some(budget) = of_replicas.filter(|_| is_ready(&pod)) else {
            return has_switched.then_some(Ok(Eviction::Plain));
        };
        let status = BudgetStatus { healthy: replicas.len() as u32, ..world.budget_status(budget) };
        let refusal = EvictionRefusal::Budget { name: budget.metadata.name.clone(), status };
        return has_switched.then_some(if status.healthy > status.desired {
            Ok(Eviction::Plain)
        } else {
            Err(refusal)
        });
    }
    if !is_on_a_cordoned_node(world, pod) || !is_ready(&pod) {
        return None;
    }
    let (name, instances) = (Some(&of_primary.metadata.name), stored().count());
    let elsewhere = replicas.iter().filter(|&&it| world.node_of(it) != world.node_of(pod)).count();
    if instances == 1 {
        held(name, Hold::NoReplica)
    } else if elsewhere + 1 < instances || replicas.iter().all(|&it| is_on_a_cordoned_node(world, it)) {
        held(name, Hold::SwitchoverWaits)
    } else {
        granted(Reaction::Switchover)
    }
}
