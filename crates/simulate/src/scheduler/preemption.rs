//! Makes room for a pod by removing pods of lower priority. Follows upstream's
//! `pkg/scheduler/framework/plugins/defaultpreemption/default_preemption.go`.

use std::cmp::Reverse;

use cluster::{NodeId, WorkloadType};

use super::SAMPLE;
use super::filters::Prepared;
use super::schedule_one::ALL_ARE_SCORED;
use crate::draw::draw;
use crate::state::{PodRef, PodToSchedule, State, World};

pub(super) fn may_preempt(world: &World, template: &PodToSchedule) -> bool {
    world.model.has_pods_below(template.priority())
        && template.spec.preemption_policy != "Never"
        && !template.skips_the_scheduler()
}

/// The node to clear, and the pods that must go. It changes nothing.
pub(super) fn select_victims(
    world: &mut World,
    template: &PodToSchedule,
    prepared: &Prepared,
    seed: u64,
) -> Option<(NodeId, Vec<PodRef>)> {
    if !may_preempt(world, template) {
        return None;
    }
    let mut nodes = Prepared::ignoring_other_pods(world, template).feasible.open;
    nodes.remove_all(world.down());
    let (start, enough) = match nodes.len() > ALL_ARE_SCORED {
        true => (seed as usize % world.model.cluster.nodes.len(), SAMPLE),
        false => (0, ALL_ARE_SCORED),
    };
    let candidates =
        nodes.iter_from(start).filter_map(|node| Some((node, victims_on(world, node, template, prepared, seed)?)));
    let candidates: Vec<_> = candidates.take(enough).collect();
    candidates.into_iter().min_by_key(|(node, victims)| (harm(world, victims), draw(seed, world.model.node_key(*node))))
}

/// Removes every pod of lower priority, then spares as many as it can, the most important first.
fn victims_on(
    world: &mut World,
    node: NodeId,
    template: &PodToSchedule,
    prepared: &Prepared,
    seed: u64,
) -> Option<Vec<PodRef>> {
    let is_removable = |&pod: &PodRef| {
        priority(world, pod) < template.priority()
            && world.model.cluster[world.pod(pod).workload].r#type != WorkloadType::Static
    };
    let mut lower: Vec<_> = world.pods_on(node).filter(is_removable).collect();
    let mut free = world.free(node).clone();
    for &pod in &lower {
        free.add(world.pod(pod).requests);
    }
    if lower.is_empty() || !template.requests.fits_in(&free) {
        return None;
    }
    lower.sort_by_cached_key(|&pod| {
        let tie = draw(seed, world.model.workload_key(world.pod(pod).workload));
        Reverse((is_protected(world, pod), priority(world, pod), tie))
    });

    let pods_bar_it = !prepared.feasible.open.contains(node) || !template.spec.required_affinity().is_empty();
    let fits = |world: &World| {
        prepared.admits(world, template, node)
            && (!pods_bar_it || Prepared::new(world, template).feasible.open.contains(node))
    };
    world.with_rollback(|world| {
        let states: Vec<_> = lower.iter().map(|&pod| (pod, world.state(pod))).collect();
        for &pod in &lower {
            world.set_state(pod, State::Gone);
        }
        if !fits(world) {
            return None;
        }
        // Put each pod back. It is a victim if the preemptor then no longer fits.
        let mut victims = Vec::new();
        for (pod, state) in states {
            world.set_state(pod, state);
            if !fits(world) {
                world.set_state(pod, State::Gone);
                victims.push(pod);
            }
        }
        Some(victims)
    })
}

/// Upstream's order of preference between nodes.
fn harm(world: &World, victims: &[PodRef]) -> impl Ord + use<> {
    let priorities = || victims.iter().map(|&pod| i64::from(priority(world, pod)));
    let protected = victims.iter().filter(|&&pod| is_protected(world, pod)).count();
    (protected, priorities().max(), priorities().map(|priority| priority + (1 << 31)).sum::<i64>(), victims.len())
}

fn priority(world: &World, pod: PodRef) -> i32 {
    world.pod(pod).spec.priority.unwrap_or(0)
}

/// A budget with nothing to spare makes a pod the last choice, and no more than that.
fn is_protected(world: &World, pod: PodRef) -> bool {
    world.budgets_of(pod).any(|budget| world.budget_status(budget).disruptions_allowed() == 0)
}
