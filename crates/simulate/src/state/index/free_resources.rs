//! What each node has left, indexed so that a large, full cluster refuses a pod without a look at every node.

use cluster::{NodeId, NodeSet};
use itertools::Itertools;

use crate::resources::Resources;

/// In a cluster of no more nodes, looking at each is quicker than keeping the index.
const FEW_NODES: usize = 100;
const MOST_RUNGS: usize = 64;
const INDEXED: [fn(&Resources) -> i64; 2] = [|amounts| amounts.cpu, |amounts| amounts.memory];

#[derive(Clone)]
pub(crate) struct FreeResources {
    free: Vec<Resources>,
    /// For each indexed resource, rising amounts with the nodes that have at least that much.
    ladders: [Vec<(i64, NodeSet)>; 2],
}

impl FreeResources {
    /// The index is sharpest for pods like those of `requests`.
    pub fn new(free: Vec<Resources>, requests: &[Resources]) -> Self {
        let requests = if free.len() > FEW_NODES { requests } else { &[] };
        let ladder = |of: fn(&Resources) -> i64| {
            let amounts = requests.iter().map(of).filter(|&amount| amount > 0).sorted_unstable().dedup().collect_vec();
            let with = |least| free.iter().positions(|free| of(free) >= least).map(NodeId::new).collect();
            let rungs = amounts.iter().step_by(amounts.len().div_ceil(MOST_RUNGS).max(1));
            rungs.map(|&least| (least, with(least))).collect()
        };
        Self { ladders: INDEXED.map(ladder), free }
    }

    pub fn of(&self, node: NodeId) -> &Resources {
        &self.free[node.index()]
    }

    pub fn change(&mut self, node: NodeId, requests: &Resources, arrives: bool) {
        let free = &mut self.free[node.index()];
        let before = INDEXED.map(|of| of(free));
        if arrives {
            free.subtract(requests)
        } else {
            free.add(requests)
        }
        for ((ladder, of), before) in self.ladders.iter_mut().zip(INDEXED).zip(before) {
            let (now, lower, higher) = (of(free), before.min(of(free)), before.max(of(free)));
            let first = ladder.partition_point(|&(least, _)| least <= lower);
            for (least, nodes) in ladder[first..].iter_mut().take_while(|(least, _)| *least <= higher) {
                if now >= *least { nodes.insert(node) } else { nodes.remove(node) }
            }
        }
    }

    /// Drops most of the nodes that are too full, and none that has room.
    pub fn narrow(&self, mut nodes: NodeSet, requests: &Resources) -> NodeSet {
        for (ladder, of) in self.ladders.iter().zip(INDEXED) {
            let below = &ladder[..ladder.partition_point(|&(least, _)| least <= of(requests))];
            below.last().inspect(|(_, roomy)| nodes.keep_only(roomy));
        }
        nodes
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn narrowing_keeps_exactly_the_nodes_with_room_as_pods_come_and_go() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut amounts = |most| Resources { cpu: rng.i64(0..most), memory: rng.i64(0..most), ..Resources::default() };
        let requests: Vec<_> = (0..30).map(|_| amounts(50)).collect();
        let (mut room, all) =
            (FreeResources::new((0..128).map(|_| amounts(100)).collect(), &requests), NodeSet::first(128));
        for _ in 0..300 {
            room.change(NodeId::new(rng.usize(..128)), &requests[rng.usize(..30)], rng.bool());
            for wanted in &requests {
                let fitting = all.iter().filter(|&node| wanted.fits_in(room.of(node)));
                assert!(room.narrow(all.clone(), wanted).iter().eq(fitting));
            }
        }
    }
}
