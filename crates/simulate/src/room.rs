//! What each node has left, indexed so that a large, full cluster refuses a pod without a look at every node.

use cluster::{NodeId, NodeSet};
use itertools::Itertools;

use crate::Amounts;

const MOST_RUNGS: usize = 64;
const INDEXED: [fn(&Amounts) -> i64; 2] = [|amounts| amounts.cpu, |amounts| amounts.memory];

#[derive(Clone)]
pub(crate) struct Room {
    free: Vec<Amounts>,
    /// For each indexed resource, rising amounts with the nodes that have at least that much.
    ladders: [Vec<(i64, NodeSet)>; 2],
}

impl Room {
    /// The index is sharpest for pods like those of `requests`. With none, there is no index.
    pub fn new(free: Vec<Amounts>, requests: &[Amounts]) -> Self {
        let ladder = |of: fn(&Amounts) -> i64| {
            let amounts = requests.iter().map(of).filter(|&amount| amount > 0).sorted_unstable().dedup().collect_vec();
            let with = |least| free.iter().positions(|free| of(free) >= least).map(NodeId::new).collect();
            let rungs = amounts.iter().step_by(amounts.len().div_ceil(MOST_RUNGS).max(1));
            rungs.map(|&least| (least, with(least))).collect()
        };
        Self { ladders: INDEXED.map(ladder), free }
    }

    pub fn free(&self, node: NodeId) -> &Amounts {
        &self.free[node.index()]
    }

    pub fn change(&mut self, node: NodeId, requests: &Amounts, arrives: bool) {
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
    pub fn narrow(&self, mut nodes: NodeSet, requests: &Amounts) -> NodeSet {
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
        let mut amounts = |most| Amounts { cpu: rng.i64(0..most), memory: rng.i64(0..most), ..Amounts::default() };
        let requests: Vec<_> = (0..30).map(|_| amounts(50)).collect();
        let (mut room, all) = (Room::new((0..8).map(|_| amounts(100)).collect(), &requests), NodeSet::first(8));
        for _ in 0..300 {
            room.change(NodeId::new(rng.usize(..8)), &requests[rng.usize(..30)], rng.bool());
            for wanted in &requests {
                let fitting = all.iter().filter(|&node| wanted.fits_in(room.free(node)));
                assert!(room.narrow(all.clone(), wanted).iter().eq(fitting));
            }
        }
    }
}
