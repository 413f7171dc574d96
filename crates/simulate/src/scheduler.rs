//! Places one pod: filter, score, break the tie at random.

use std::sync::Arc;

use cluster::{Effect, NodeId, NodeSet, Taint, keys};
use fastrand::Rng;

use crate::filters::Prepared;
use crate::{PodRef, State, Template, World, score};

/// How many of the nodes that would take a pod are scored, in a large cluster.
pub(crate) const SAMPLE: usize = 24;

pub(crate) struct Placed {
    pub pod: PodRef,
    /// How many nodes would have done, as far as the search went.
    pub choices: usize,
}

impl World<'_> {
    /// The nodes that would take the pod; in a large cluster, a sample that starts at about node `start`.
    pub(crate) fn feasible(&self, template: &Template, prepared: &Prepared, start: usize) -> Vec<NodeId> {
        let enough = if self.model.scores_every_node() { usize::MAX } else { SAMPLE };
        let shunned = self.nodes_shunned_by(template);
        let usable =
            |&node: &NodeId| prepared.admits(self, template, node) && shunned.is_none_or(|it| !it.contains(node));
        let mut nodes = Vec::with_capacity(SAMPLE);
        self.room.narrow(prepared.gate.open.clone(), &template.requests).iter_from(start).filter(usable).try_for_each(
            |node| {
                nodes.push(node);
                (nodes.len() < enough).then_some(())
            },
        );
        nodes
    }

    /// Whether a working node would take the pod now, without preemption.
    pub fn has_room_for(&self, template: &Template) -> bool {
        let prepared = Prepared::new(self, template);
        let roomy = self.room.narrow(prepared.gate.open.clone(), &template.requests);
        roomy.iter().any(|node| !self.down().contains(node) && prepared.admits(self, template, node))
    }

    /// No filter reads the Ready condition, so a pod can land on a dead node. Unless it may stay there for good, it is
    /// evicted and tries again until it lands elsewhere.
    pub(crate) fn nodes_shunned_by(&self, template: &Template) -> Option<&NodeSet> {
        let stays_for_good = || {
            let unreachable = Taint::new(keys::UNREACHABLE, "", Effect::NoExecute);
            crate::eviction::seconds_tolerated(&template.spec, [&unreachable]).is_none()
        };
        (!self.down().is_empty() && !stays_for_good()).then(|| self.down())
    }

    /// `state` is what the pod reaches on a working node.
    pub(crate) fn place(&mut self, template: &Arc<Template>, state: State, rng: &mut Rng) -> Option<Placed> {
        let prepared = Prepared::new(self, template);
        let nodes = self.feasible(template, &prepared, rng.usize(..self.model.cluster.nodes.len().max(1)));
        let node = match nodes[..] {
            [] => return None,
            [only] => only,
            _ => {
                let scores = score::totals(self, template, &nodes);
                let best = scores.iter().max();
                let tied = || nodes.iter().zip(&scores).filter(|(_, score)| Some(*score) == best);
                *tied().nth(rng.usize(..tied().count()))?.0
            }
        };
        Some(Placed { pod: self.start(template, &prepared, node, state), choices: nodes.len() })
    }

    pub(crate) fn start(
        &mut self,
        template: &Arc<Template>,
        prepared: &Prepared,
        node: NodeId,
        state: State,
    ) -> PodRef {
        prepared.bindings(self, node).into_iter().for_each(|binding| self.bind(binding));
        self.create(template, node, if self.down().contains(node) { State::Unready } else { state })
    }
}
