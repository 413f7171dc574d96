//! Nodes that fail, and come back.

use cluster::{Effect, NodeSet, Taint, keys};
use itertools::Itertools;

use super::Run;
use crate::controllers::{self, Removal, operators};
use crate::scenario::Action;
use crate::state::{Failure, State, Waiting};

impl Run<'_, '_> {
    pub(super) fn reopen(&mut self, nodes: &NodeSet) {
        self.world.set_closed(nodes, false);
        self.events.nodes_changed = true;
    }

    pub(super) fn fail(&mut self, nodes: &NodeSet, failure: Failure) {
        self.world.set_failure(nodes, Some(failure));
        self.act(&Action::Taint(nodes.clone(), Taint::new(failure.taint_key(), "", Effect::NoSchedule)));
        for pod in nodes.iter().flat_map(|node| self.world.pods_on(node)).collect_vec() {
            if self.world.state(pod) == State::Ready {
                self.set_state(pod, State::Unready);
            }
        }
    }

    pub(super) fn recover(&mut self, nodes: &NodeSet) {
        let cluster = self.world.model.cluster;
        self.world.set_failure(nodes, None);
        for (key, effect) in
            [keys::UNREACHABLE, keys::NOT_READY].into_iter().cartesian_product([Effect::NoSchedule, Effect::NoExecute])
        {
            self.world.untaint(nodes, &Taint::new(key, "", effect));
        }
        self.reopen(nodes);
        for (node, pod) in
            nodes.iter().flat_map(|node| self.world.pods_on(node).map(move |pod| (node, pod))).collect_vec()
        {
            // The pods of a node that is down today are unready for that reason.
            let is_healthy =
                !cluster[node].is_ready() || self.world.original_of(pod).is_none_or(|it| cluster[it].is_ready());
            let state = if is_healthy { State::Ready } else { State::Unready };
            if self.world.state(pod) != State::Terminating {
                self.set_state(pod, state);
                continue;
            }
            self.set_state(pod, State::Gone);
            if controllers::waits_until_it_is_gone(self.world, pod) {
                self.replace(pod, state, Removal::Restarted);
            }
        }
    }

    /// An operator makes a node's own pods again once the node is open.
    pub(super) fn restore_per_node_pods(&mut self, nodes: &NodeSet) {
        let cluster = self.world.model.cluster;
        for (node, &pod) in nodes.iter().flat_map(|node| cluster.pods_on(node).iter().map(move |pod| (node, pod))) {
            let is_missing = cluster[pod].is_active()
                && operators::is_per_node(self.world.model, cluster.workload_of(pod))
                && !self.world.pods_on(node).any(|it| self.world.original_of(it) == Some(pod))
                && !self.waiting.iter().any(|it| it.replaces == Some(pod));
            if is_missing && operators::returns_to(self.world, pod.into(), node) {
                self.want(Waiting::new(controllers::replacement_template(self.world, pod.into()), Some(pod)));
            }
        }
    }
}
