//! Finds one pod a node: filter, score, break the tie at random. Follows upstream's `pkg/scheduler/schedule_one.go`.

use cluster::{Effect, NodeId, NodeSet, Taint, keys};

use super::filters::Prepared;
use super::score;
use crate::draw::draw;
use crate::state::{PodToSchedule, World};

/// Like upstream, we score every node where no more than this many are open to a pod.
pub(super) const ALL_ARE_SCORED: usize = 100;
/// How many of the nodes that would take a pod are scored, where more are open to it.
pub(crate) const SAMPLE: usize = 24;

pub(super) struct Selection {
    pub node: NodeId,
    /// How many nodes would have done, as far as the search went.
    pub choices: usize,
}

/// `seed` breaks the tie.
pub(super) fn select_node(
    world: &World,
    template: &PodToSchedule,
    prepared: &Prepared,
    seed: u64,
) -> Option<Selection> {
    let is_sampled = prepared.feasible.open.len() > ALL_ARE_SCORED;
    let start = if is_sampled { seed as usize % world.model.cluster.nodes.len() } else { 0 };
    let shunned = world.nodes_shunned_by(template);
    let roomy = world.free_resources.narrow(prepared.feasible.open.clone(), &template.requests);
    let is_usable =
        |&node: &NodeId| prepared.admits(world, template, node) && shunned.is_none_or(|it| !it.contains(node));
    let mut nodes = Vec::with_capacity(SAMPLE);
    nodes.extend(roomy.iter_from(start).filter(is_usable).take(if is_sampled { SAMPLE } else { ALL_ARE_SCORED }));
    let node = match nodes[..] {
        [] => return None,
        [only] => only,
        _ => {
            let scores = score::totals(world, template, &nodes, is_sampled);
            let best = *scores.iter().max()?;
            let tied = nodes.iter().zip(scores).filter(|&(_, score)| score == best).map(|(&node, _)| node);
            tied.min_by_key(|&node| draw(seed, world.model.node_key(node)))?
        }
    };
    Some(Selection { node, choices: nodes.len() })
}

impl World<'_> {
    /// Whether a working node would take the pod now, without preemption.
    pub fn has_room_for(&self, template: &PodToSchedule) -> bool {
        let prepared = Prepared::new(self, template);
        let roomy = self.free_resources.narrow(prepared.feasible.open.clone(), &template.requests);
        roomy.iter().any(|node| !self.down().contains(node) && prepared.admits(self, template, node))
    }

    /// No filter reads the Ready condition, so a pod can land on a dead node. Unless it may stay there for good, it is
    /// evicted and tries again until it lands elsewhere.
    pub(crate) fn nodes_shunned_by(&self, template: &PodToSchedule) -> Option<&NodeSet> {
        let stays_for_good = || {
            let unreachable = Taint::new(keys::UNREACHABLE, "", Effect::NoExecute);
            crate::api::tolerations::seconds_tolerated(&template.spec, [&unreachable]).is_none()
        };
        (!self.down().is_empty() && !stays_for_good()).then(|| self.down())
    }
}
