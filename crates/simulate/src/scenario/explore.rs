//! Runs a script in as many orders as could end differently. A workload that does not end the same in all is at risk.

use std::sync::Arc;

use cluster::{NodeSet, WorkloadId};
use itertools::Itertools;

use super::interleaving::{Contest, ENOUGH_ORDERS, MOST_COMPETING_PODS};
use super::pending_pods::waiting_pods;
use super::{Action, Effects, Interleaving, Trace, run};
use crate::cause::Cause;
use crate::scheduler::SAMPLE;
use crate::scheduler::bounds::{allowed_nodes, fits_in_any_order};
use crate::scheduler::filters::{Prepared, doubts};
use crate::state::{PodToSchedule, World};

/// Leaves `world` as the first order does.
pub fn explore(world: &mut World, script: &[Action]) -> Effects {
    explore_at_most(world, script, usize::MAX)
}

/// The same in no more than so many orders.
pub(super) fn explore_at_most(world: &mut World, script: &[Action], most_orders: usize) -> Effects {
    let orders =
        |world: &World, first: &Trace| if most_orders == 1 { 1 } else { orders(world, first).min(most_orders) };
    explore_with(world, script, orders, |_| false)
}

/// The same, but it tries no more orders once `is_bad_enough`, since the worst order ends no better.
pub(super) fn explore_until(world: &mut World, script: &[Action], is_bad_enough: impl Fn(&Effects) -> bool) -> Effects {
    explore_with(world, script, orders, is_bad_enough)
}

/// The same in a fixed, small number of orders, for a script that moves one workload and is one of many.
pub fn explore_briefly(world: &mut World, script: &[Action]) -> Effects {
    explore_with(world, script, |_, _| ENOUGH_ORDERS, |_| false)
}

fn orders(world: &World, first: &Trace) -> usize {
    let uncontested = if first.has_retried { ENOUGH_ORDERS } else { 1 };
    contest(world, first).map_or(uncontested, Contest::orders)
}

/// `orders` sees how the first one ended, and says how many to try.
fn explore_with(
    world: &mut World,
    script: &[Action],
    orders: impl FnOnce(&World, &Trace) -> usize,
    is_bad_enough: impl Fn(&Effects) -> bool,
) -> Effects {
    let (start, mut effects) = (world.mark(), Effects::default());
    let first = run(world, script, &Interleaving::nth(0));
    let orders = orders(world, &first);
    let arrivals = first.arrivals.iter().unique_by(|it| Arc::as_ptr(it)).cloned().collect_vec();
    let is_cut_short = orders < ENOUGH_ORDERS && first.arrivals.len() > MOST_COMPETING_PODS;
    effects.add(first, world, |_| 0);
    if orders > 1 && !is_bad_enough(&effects) {
        world.roll_back(start);
        let ready_before = world.ready_counts().to_vec();
        for number in 1..orders {
            world.with_rollback(|world| {
                let trace = run(world, script, &Interleaving::nth(number));
                effects.add(trace, world, |id| ready_before[id.index()] as usize);
            });
            if is_bad_enough(&effects) {
                break;
            }
        }
        run(world, script, &Interleaving::nth(0));
    }
    for template in &arrivals {
        for doubt in doubts(world, template) {
            effects.note(world, template.workload, Cause::Unmodelled(doubt));
        }
    }
    if is_cut_short {
        suspect_those_without_spare_room(world, &arrivals, &mut effects);
    }
    effects
}

/// `None` where every order ends as this one did.
fn contest(world: &World, trace: &Trace) -> Option<Contest> {
    let waiting = waiting_pods(world);
    let refused = waiting.wanted.iter().map(|it| &it.template).filter(|it| it.refusals.is_empty());
    let pods = trace.arrivals.iter().chain(refused).collect_vec();
    if pods.len() < 2 && !trace.has_conflicts {
        return None;
    }
    // More choices than this cannot all be taken by the other pods.
    let ample = pods.len().clamp(2, SAMPLE);
    let has_ample_choices = |template: &PodToSchedule| {
        let choices = trace.workloads.get(&template.workload).map_or(usize::MAX, |own| own.fewest_choices);
        (ample..usize::MAX).contains(&choices)
            && (world.down().is_empty() || world.nodes_shunned_by(template).is_some())
    };
    if !trace.has_conflicts && waiting.wanted.is_empty() && pods.iter().all(|it| has_ample_choices(it)) {
        return None;
    }
    if pods.len() > MOST_COMPETING_PODS {
        return Some(Contest {
            pods: pods.len(),
            workloads: trace.workloads.len(),
            nodes: world.model.all_nodes.len(),
        });
    }

    // Pods compete only with those that may use the same nodes.
    let mut groups = Vec::<(NodeSet, Vec<&Arc<PodToSchedule>>)>::new();
    for replicas in pods.chunk_by(|a, b| Arc::ptr_eq(a, b)) {
        let nodes = allowed_nodes(world, replicas[0]);
        match groups.iter_mut().find(|(others, _)| *others == nodes) {
            Some((_, pods)) => pods.extend(replicas),
            None => groups.push((nodes, replicas.to_vec())),
        }
    }
    let rivals_on = |nodes: &NodeSet| {
        groups.iter().filter(|(others, _)| others.overlaps(nodes)).flat_map(|(_, pods)| pods).copied().collect_vec()
    };
    let is_held_up = |id: WorkloadId| {
        waiting.wanted.iter().any(|it| it.template.workload == id)
            || trace.workloads.get(&id).is_some_and(|own| own.preempted_by.is_some() || !own.not_evicted.is_empty())
    };
    let mut contested = NodeSet::default();
    for (nodes, pods) in groups.iter().filter(|(nodes, _)| !nodes.is_empty()) {
        let rivals = rivals_on(nodes);
        let is_safe = |template: &&Arc<PodToSchedule>| {
            !is_held_up(template.workload)
                && (has_ample_choices(template) || fits_in_any_order(world, template, &rivals))
        };
        if !pods.iter().copied().unique_by(|it| Arc::as_ptr(it)).all(|it| is_safe(&it)) {
            contested.add_all(nodes);
        }
    }
    let rivals = rivals_on(&contested);
    let workloads = rivals.iter().map(|it| it.workload).unique().count();
    let has_losers = trace.workloads.values().any(|own| own.preempted_by.is_some() || !own.not_evicted.is_empty());
    (!rivals.is_empty() || has_losers).then_some(Contest { pods: rivals.len(), workloads, nodes: contested.len() })
}

/// Where orders are too dear to try, any pod that would find no room by coming last is at risk.
fn suspect_those_without_spare_room(world: &World, arrivals: &[Arc<PodToSchedule>], effects: &mut Effects) {
    let lacks_only_room = |template: &PodToSchedule| {
        let open = Prepared::new(world, template).feasible.open;
        let has_room = |node| template.requests.fits_in(world.free(node));
        open.len() > 1 && !world.free_resources.narrow(open, &template.requests).iter().any(has_room)
    };
    for template in arrivals {
        let Some(effect) = effects.workloads.get_mut(&template.workload) else { continue };
        if effect.ready > effect.lowest_ready && lacks_only_room(template) {
            (effect.depends_on_order, effect.ready) = (true, effect.lowest_ready);
            effect.causes.push(Cause::SearchCutShort);
        }
    }
}
