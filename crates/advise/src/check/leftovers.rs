//! What becomes of the pods that still run on tainted nodes, once they are replaced.

use cluster::{NodeSet, PodId, Taint, WorkloadType};
use simulate::scenario::isolation::{Fixes, Isolated, isolate};
use simulate::withstands;

use super::context::{CheckContext, closes};

/// The leftovers under one taint.
pub(super) struct Leftovers<'a> {
    pub nodes: NodeSet,
    pub once_replaced: Isolated<'a>,
}

pub(super) fn find<'a>(context: &CheckContext<'a>) -> Vec<Leftovers<'a>> {
    let taints = context.world.taints().filter(|(taint, _)| closes(taint));
    let under = |(taint, nodes)| {
        let nodes = Some(nodes_with_leftovers(context, taint, nodes)).filter(|nodes| !nodes.is_empty())?;
        Some(Leftovers { once_replaced: isolate(&context.world, &nodes, taint, &Fixes::new()), nodes })
    };
    taints.filter_map(under).collect()
}

/// Spares the simulation for the usual tainted node, on which every pod belongs.
fn nodes_with_leftovers(context: &CheckContext, taint: &Taint, nodes: &NodeSet) -> NodeSet {
    let cluster = context.cluster;
    let is_leftover = |pod: PodId| {
        let workload = &cluster[cluster.workload_of(pod)];
        let mut specs = cluster.spec_of(workload).into_iter().chain([&*cluster[pod].spec]);
        workload.r#type != WorkloadType::Static && specs.any(|spec| !withstands(spec, taint))
    };
    context.active_pods_on(nodes).filter(|&(_, pod)| is_leftover(pod)).map(|(node, _)| node).collect()
}
