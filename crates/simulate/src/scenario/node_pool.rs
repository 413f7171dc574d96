//! The part of a cluster that a change to some nodes can reach. What lies outside never changes an answer.

use cluster::{NodeSet, WorkloadId, WorkloadType};
use rayon::prelude::*;

use crate::state::World;

/// Some nodes, the workloads that may run on them, the other nodes that those may run on, and so on.
pub(super) struct NodePool {
    pub nodes: NodeSet,
    /// In order.
    pub workloads: Vec<WorkloadId>,
    /// How many pods of those workloads a restart could move.
    pub pods: usize,
}

impl NodePool {
    pub fn around(world: &World, start: &NodeSet) -> Self {
        let cluster = world.model.cluster;
        let reach = |id: WorkloadId| {
            let mut nodes = NodeSet::default();
            if let Some(spec) = cluster.spec_of(&cluster[id]) {
                nodes = world.model.nodes_selected_by(spec);
                nodes.remove_all(&world.nodes_closed_to(spec));
            }
            world.pods_of(id).filter_map(|pod| world.node_of(pod)).for_each(|node| nodes.insert(node));
            nodes
        };
        let can_move = |id: &WorkloadId| match cluster[*id].r#type {
            WorkloadType::DaemonSet | WorkloadType::Static | WorkloadType::Bare => false,
            WorkloadType::Job => world.pods_of(*id).next().is_some(),
            _ => true,
        };
        let mut outside: Vec<_> = cluster.workload_ids().collect();
        let mut pool = Self { nodes: start.clone(), workloads: Vec::new(), pods: 0 };
        loop {
            let (inside, rest): (Vec<_>, Vec<_>) =
                outside.into_par_iter().partition(|&id| reach(id).overlaps(&pool.nodes));
            let size = pool.nodes.len();
            for &id in inside.iter().filter(|id| can_move(id)) {
                pool.pods += world.pods_of(id).count();
                if pool.nodes != world.model.all_nodes {
                    pool.nodes.add_all(&reach(id));
                }
            }
            pool.workloads.extend(inside);
            outside = rest;
            if pool.nodes.len() == size {
                pool.workloads.sort_unstable();
                return pool;
            }
        }
    }

    pub fn has(&self, id: WorkloadId) -> bool {
        self.workloads.binary_search(&id).is_ok()
    }
}
