//! Each pool's requests and use against its room.

use cluster::{NodeId, NodeSet};
use itertools::Itertools;
use simulate::scenario::room;
use simulate::{Resources, World};

use super::trial::Trial;
use super::{Amounts, Load, PoolLoad};
use crate::Survey;
use crate::usage::Usage;
use crate::workers::{Addition, Search};

/// `subject` is `today`, but for its autoscaled workloads. `addition` is what isolation needs.
pub(super) fn pools(
    today: &Survey,
    subject: &Survey,
    search: &Search,
    trial: &Trial,
    addition: &Addition,
) -> Vec<PoolLoad> {
    let after = |addition: &Addition| {
        search.with(addition, |survey| trial.isolate(survey, |_, it| of_each_pool(search, addition, &it.world, true)))
    };
    let before = of_each_pool(search, &Addition::default(), &World::new(today.model()), false);
    let (isolated, grown) = (after(&Addition::default()), (addition.total() > 0).then(|| after(addition)));
    let pool = |(index, pool): (usize, &crate::workers::Pool)| {
        let grown = grown.as_ref().map(|loads| &loads[index]);
        PoolLoad {
            name: pool.name.clone(),
            like: subject.cluster[pool.like].name().clone(),
            today: before[index].0.clone(),
            isolated: isolated[index].0.clone(),
            with_workers: grown.filter(|_| addition.total_of(index) > 0).map(|(load, _)| load.clone()),
            largest_pod: grown.unwrap_or(&isolated[index]).1,
        }
    };
    search.pools.iter().enumerate().map(pool).collect()
}

/// Each load with the largest pod that still fits. `world` has the workers of `addition`.
fn of_each_pool(
    search: &Search,
    addition: &Addition,
    world: &World,
    counts_pending: bool,
) -> Vec<(Load, Option<Amounts>)> {
    let cluster = world.model.cluster;
    let mut members = search.members(cluster, addition);
    for nodes in &mut members {
        nodes.remove_all(world.down());
        nodes.remove_all(world.cordoned());
    }
    let usage = Usage::of(cluster);
    let (mut requested, mut used) =
        (vec![Resources::default(); members.len()], vec![Resources::default(); members.len()]);
    let pending = if counts_pending { room::pending(world) } else { Vec::new() };
    for replicas in pending.chunk_by(std::sync::Arc::ptr_eq) {
        if let Some(pool) = search.pool_for(&replicas[0]) {
            replicas.iter().for_each(|pod| requested[pool].add(&pod.requests));
            usage
                .iter()
                .cartesian_product(replicas)
                .for_each(|(usage, pod)| used[pool].add(&usage.of_a_replica(pod.workload, &pod.requests)));
        }
    }
    let load = |((nodes, mut requested), mut used): ((&NodeSet, Resources), Resources)| {
        let mut allocatable = Resources::default();
        for node in nodes.iter() {
            allocatable.add(world.model.allocatable(node));
            requested.add(world.model.allocatable(node));
            requested.subtract(world.free(node));
            usage.iter().for_each(|usage| used.add(&usage.on(world, node)));
        }
        // With the nodes' metrics alone, nothing says what a pod that moves takes along.
        let is_known = usage.as_ref().is_some_and(|usage| usage.knows_pods() || !counts_pending);
        let used = is_known.then(|| Amounts { pods: requested.pods, ..(&used).into() });
        (
            Load { nodes: nodes.len(), allocatable: (&allocatable).into(), requested: (&requested).into(), used },
            largest_pod(world, nodes, &allocatable),
        )
    };
    members.iter().zip(requested).zip(used).map(load).collect()
}

/// What is free on the node whose scarcer resource is least scarce.
fn largest_pod(world: &World, nodes: &NodeSet, all: &Resources) -> Option<Amounts> {
    let share = |&node: &NodeId| {
        let free = world.free(node);
        (free.cpu as f64 / all.cpu.max(1) as f64).min(free.memory as f64 / all.memory.max(1) as f64)
    };
    let roomiest =
        nodes.iter().filter(|&node| world.free(node).pods > 0).max_by(|a, b| share(a).total_cmp(&share(b)))?;
    Some(Amounts { pods: 1, ..world.free(roomiest).into() })
}
