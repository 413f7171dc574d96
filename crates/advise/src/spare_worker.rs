//! Whether the workers could take over from any one of them.

use std::cmp::Reverse;

use cluster::{NodeId, NodeSet, WorkloadId};
use itertools::Itertools;
use simulate::World;
use simulate::scenario::room::without_room_after_losing;

/// Beyond these, an emptier worker's pods would find room wherever theirs did.
const FULLEST_TRIED: usize = 8;

/// The first of the fullest workers whose loss leaves pods with no room, and their workloads.
pub(crate) fn worker_that_is_missed(world: &World, workers: &NodeSet) -> Option<(NodeId, Vec<WorkloadId>)> {
    let working = || workers.iter().filter(|&node| !world.down().contains(node));
    let fullest = |of: fn(&simulate::Resources) -> i64| {
        let requested = |&node: &NodeId| of(world.model.allocatable(node)).saturating_sub(of(world.free(node)));
        working().k_smallest_by_key(FULLEST_TRIED / 2, move |node| (Reverse(requested(node)), *node)).collect_vec()
    };
    let mut world = world.clone();
    let mut candidates = fullest(|it| it.cpu).into_iter().interleave(fullest(|it| it.memory)).unique();
    candidates.find_map(|node| {
        let short = world.with_rollback(|world| without_room_after_losing(world, &NodeSet::from_iter([node])));
        (!short.is_empty()).then_some((node, short))
    })
}
