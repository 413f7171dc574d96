//! The scripts that ask whether there is room enough: for every pod, for every next rollout, and after a loss.
//! Unlike a plan, they do not excuse what has no room today either.

use std::collections::BTreeMap;
use std::sync::Arc;

use cluster::{Effect, NodeSet, Taint, WorkloadId, WorkloadType};
use itertools::Itertools;

use super::change::wanted_pods;
use super::isolation::Isolated;
use super::next_rollout::{RolloutSearch, has_a_rollout};
use super::pending_pods::waiting_pods;
use super::trace::{stuck, stuck_pods};
use super::{Action, Effects, Interleaving, Pods, Stuck, explore, run};
use crate::cause::Cause;
use crate::scheduler::bounds::allowed_nodes;
use crate::scheduler::filters::Reason;
use crate::state::{Failure, PodToSchedule, World};

const ORDERS_OF_A_TIGHT_LOSS: usize = 16;

/// For each workload, how many of its pods have no place in the worst order, and one of them.
pub type Shortages = BTreeMap<WorkloadId, (usize, Stuck)>;

fn of_effects(effects: &Effects) -> Shortages {
    let short = effects.workloads.iter();
    short.filter_map(|(&id, it)| Some((id, (it.stuck.len(), it.first_stuck()?.clone())))).collect()
}

/// The pods that have no place once the control plane is empty, those that are Pending today included.
pub fn without_a_place(isolated: &Isolated) -> Shortages {
    let (world, mut shortages) = (&isolated.world, of_effects(&isolated.effects));
    for waiting in waiting_pods(world).pending().filter(|it| it.is_unschedulable_today) {
        shortages
            .entry(waiting.template.workload)
            .or_insert_with(|| (0, stuck(world, waiting, true).explained(world)))
            .0 += 1;
    }
    for (&id, effect) in &isolated.effects.workloads {
        let at_risk = effect.causes.contains(&Cause::SearchCutShort).then(|| cut_short(world, id)).flatten();
        if let Some(pod) = effect.stall.clone().or(at_risk) {
            shortages.entry(id).or_insert((1, pod));
        }
    }
    shortages
}

/// Every pod that waits for a node in this world.
pub fn pending(world: &World) -> Vec<Arc<PodToSchedule>> {
    waiting_pods(world).pending().map(|it| it.template.clone()).collect()
}

fn cut_short(world: &World, id: WorkloadId) -> Option<Stuck> {
    let template = PodToSchedule::next(world.model, id, None)?.into();
    Some(Stuck { template, replaces: None, cause: Cause::SearchCutShort })
}

/// The next rollouts and runs that may stall then, of the workloads that are not in `short` already.
pub fn stalled_rollouts<'m>(today: &World<'m>, isolated: &Isolated<'m>, short: &Shortages) -> Shortages {
    let (cluster, mut world) = (today.model.cluster, isolated.world.clone());
    let others = cluster.workload_ids().filter(|id| !short.contains_key(id)).collect_vec();
    let will_roll = |id: WorkloadId| {
        cluster[id].r#type != WorkloadType::Job && has_a_rollout(today, id) && wanted_pods(today, id) > 0
    };
    let mut stalls = Shortages::new();
    for (id, next) in RolloutSearch::new(today, isolated).find(&others) {
        let is_at_risk = next.is_cut_short || !next.stranded.is_empty();
        let stall = next.stall.map(|it| it.pod).or(next.stall_today.filter(|_| will_roll(id)));
        stalls.extend(stall.or_else(|| cut_short(&world, id).filter(|_| is_at_risk)).map(|pod| (id, (1, pod))));
    }
    // That search leaves out the workloads which the taint cannot reach.
    for id in others.into_iter().filter(|&id| will_roll(id)) {
        let lacks_room =
            || PodToSchedule::next(world.model, id, isolated.fixes.get(&id)).is_some_and(|it| !world.has_room_for(&it));
        if !stalls.contains_key(&id) && lacks_room() {
            let trace = world.with_rollback(|world| run(world, &[Action::Rollout(id)], &Interleaving::nth(0)));
            stalls.extend(trace.stall_of(id).map(|pod| (id, (1, pod.clone()))));
        }
    }
    stalls
}

/// The nodes' pods are taken to stop, as they do once somebody deletes the Nodes, so a StatefulSet's need room too.
fn losing(lost: &NodeSet) -> [Action; 4] {
    let evicting = Taint::new(Failure::NotReady.taint_key(), "", Effect::NoExecute);
    [
        Action::Fail(lost.clone(), Failure::NotReady),
        Action::Taint(lost.clone(), evicting.clone()),
        Action::Delete(Pods::NotTolerating(lost.clone(), evicting)),
        Action::Settle,
    ]
}

/// The pods that have no place once these nodes are gone. Leaves `world` as one order does.
pub fn after_losing(world: &mut World, lost: &NodeSet) -> Shortages {
    let effects = explore(world, &losing(lost));
    let mut shortages = of_effects(&effects);
    for (&id, _) in effects.workloads.iter().filter(|(_, it)| it.causes.contains(&Cause::SearchCutShort)) {
        if let Some(pod) = cut_short(world, id) {
            shortages.entry(id).or_insert((1, pod));
        }
    }
    shortages
}

/// The workloads that lose a pod with these nodes, and lack only room for its replacement, in one order.
pub fn without_room_after_losing(world: &mut World, lost: &NodeSet) -> Vec<WorkloadId> {
    run(world, &losing(lost), &Interleaving::nth(0));
    let lacks_room = |pod: &Stuck| {
        let is_too_full = |(reason, _): &(Reason, _)| matches!(reason, Reason::Insufficient { .. });
        matches!(pod.clone().explained(world).cause, Cause::Unschedulable(obstacles) if obstacles.iter().any(is_too_full))
    };
    let replacements = stuck_pods(world).filter(|it| it.replaces.is_some()).unique_by(|it| it.template.workload);
    replacements.filter(lacks_room).map(|it| it.template.workload).sorted().collect()
}

/// [`after_losing`] for one of several [`placements`], each of which gets other orders: many only where room is tight.
pub fn after_losing_in_placement(world: &mut World, lost: &NodeSet, placement: usize) -> Shortages {
    let (script, start, first) = (losing(lost), world.mark(), placement * ORDERS_OF_A_TIGHT_LOSS);
    let mut shortages = Shortages::new();
    for number in first..first + ORDERS_OF_A_TIGHT_LOSS {
        world.roll_back(start);
        let trace = run(world, &script, &Interleaving::unkind(number));
        for (id, pods) in stuck_pods(world).into_group_map_by(|it| it.template.workload) {
            let is_worse = shortages.get(&id).is_none_or(|(most, _)| pods.len() > *most);
            if let Some(pod) = pods.iter().min_by_key(|it| it.is_secondary()).filter(|_| is_worse) {
                shortages.insert(id, (pods.len(), pod.clone().explained(world)));
            }
        }
        // Where two more of each pod would fit in the end, no order leaves one without room.
        let has_room_to_spare = |pod: &Arc<PodToSchedule>| {
            let nodes = allowed_nodes(world, pod);
            nodes.len() < 2 || nodes.iter().filter(|&node| pod.requests.fits_in(world.free(node))).nth(1).is_some()
        };
        if number == first && trace.arrivals.iter().all(has_room_to_spare) {
            break;
        }
    }
    shortages
}

/// The worlds that isolation may leave. Where its pods land decides what a later loss takes, so a small cluster has
/// several.
pub fn placements<'m>(isolated: &Isolated<'m>) -> Vec<World<'m>> {
    let moving = !isolated.effects.workloads.is_empty();
    let count =
        if moving { super::interleaving::placements_before_a_loss(isolated.world.model.cluster.pods.len()) } else { 1 };
    let others = (1..count).map(|number| isolated.in_the_end(&Interleaving::nth(number), &[]));
    [isolated.world.clone()].into_iter().chain(others).collect()
}
