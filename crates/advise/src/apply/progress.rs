//! Tells from a workload's status how far a rollout has come, and what a move has achieved.

use std::collections::BTreeSet;
use std::sync::Arc;

use cluster::{Kind, Pod, Text};

use super::WorkloadStatus;
use crate::journal::{Cause, Rollout};
use crate::plan::DELETED;
use crate::plan::disruption::max_unavailable;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    Underway,
    Complete,
    /// Someone has paused the Deployment before its rollout ended.
    Paused,
    /// A DaemonSet has every pod that it can have, and those that it cannot have use up its `maxUnavailable`.
    HeldByUnavailablePods,
}

#[derive(Debug, PartialEq)]
pub enum MoveResult {
    Moved {
        from: Vec<Text>,
        to: Vec<Text>,
    },
    /// Some of the old pods are still there.
    Remains,
    /// It has no pods any more, for this reason.
    Gone(&'static str),
    /// New pods have gone to these of the nodes that were to be left.
    CameBack(Vec<Text>),
}

impl WorkloadStatus {
    pub fn standing(&self, rollout: &Rollout) -> Standing {
        let (ready, desired) = (self.ready(), self.desired());
        let has_its_pods = match rollout.cause {
            Cause::Fix => ready >= rollout.ready.min(desired),
            // It may have been scaled since the plan.
            Cause::Restart | Cause::Eviction => ready == desired && self.active().count() == desired,
        };
        if !self.is_observed() {
            Standing::Underway
        } else if rollout.cause != Cause::Eviction && self.controller.spec.paused && !self.is_rolled_out() {
            Standing::Paused
        } else if !has_its_pods {
            Standing::Underway
        } else if !self.waits_for_its_template(rollout) || self.is_rolled_out() {
            Standing::Complete
        } else if self.is_held_by_unavailable_pods() {
            Standing::HeldByUnavailablePods
        } else {
            Standing::Underway
        }
    }

    fn waits_for_its_template(&self, rollout: &Rollout) -> bool {
        rollout.cause != Cause::Eviction && self.rolls()
    }

    /// Follows pkg/controller/daemon/update.go. A pod on a dead node is not desired, but counts as unavailable.
    /// A DaemonSet that surges stops no pod first, and is not held by this.
    fn is_held_by_unavailable_pods(&self) -> bool {
        let limit = max_unavailable(&self.controller, self.desired());
        let unavailable = self.desired().max(self.pods.len()) - self.ready();
        self.controller.kind == Kind::DaemonSet && limit > 0 && unavailable >= limit
    }

    pub fn describe(&self, rollout: &Rollout) -> String {
        let mut state = format!("{}/{} ready", self.ready(), self.desired());
        if self.waits_for_its_template(rollout) {
            state += &format!(", {} new", if self.is_observed() { self.updated() } else { 0 });
        }
        if !self.unschedulable.is_empty() {
            state += &format!(", {} Pending", self.unschedulable.len());
        }
        state
    }

    /// The pods on these nodes, highest ordinal first, as a StatefulSet's own rollout goes.
    pub fn in_order_of_eviction(&self, nodes: &[Text]) -> Vec<Arc<Pod>> {
        let mut pods: Vec<_> = self.active_on(nodes).cloned().collect();
        pods.sort_by_key(|pod| std::cmp::Reverse(pod.ordinal()));
        pods
    }

    pub fn nodes_among(&self, nodes: &[Text]) -> Vec<Text> {
        node_names(self.active_on(nodes))
    }

    /// What its pods show of a move off `nodes` that began at `before`, and has come to rest.
    pub fn moved_since(&self, before: &Self, nodes: &[Text]) -> MoveResult {
        let is_new = |pod: &&Arc<Pod>| before.pods.iter().all(|old| old.metadata.uid != pod.metadata.uid);
        let came_back = node_names(self.active_on(nodes).filter(is_new));
        if self.controller.metadata.uid != before.controller.metadata.uid {
            MoveResult::Gone(DELETED)
        } else if !came_back.is_empty() {
            MoveResult::CameBack(came_back)
        } else if self.desired() == 0 {
            MoveResult::Gone("it has been scaled to 0")
        } else if self.active_on(nodes).next().is_none() {
            MoveResult::Moved { from: before.nodes_among(nodes), to: node_names(self.active().filter(is_new)) }
        } else {
            MoveResult::Remains
        }
    }
}

fn node_names<'a>(pods: impl Iterator<Item = &'a Arc<Pod>>) -> Vec<Text> {
    let names: BTreeSet<_> = pods.map(|pod| pod.node_name.clone()).filter(|name| !name.is_empty()).collect();
    names.into_iter().collect()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};
    use sketch::{Part, daemon_set};

    use super::*;
    use crate::ObjectRef;

    #[test]
    fn a_daemon_set_is_held_by_a_pending_or_dead_pod_only_if_that_uses_up_its_max_unavailable() {
        let standing = |other_node: &str, desired: u32, max_unavailable: u32| {
            let strategy = json!({"updateStrategy": {"rollingUpdate": {"maxUnavailable": max_unavailable}}});
            let patch = json!({"spec": strategy, "status": {"desiredNumberScheduled": desired}});
            let mut objects = daemon_set("a/agent").on(&["cp-1", other_node]).patch(patch).objects();
            if other_node == "dead" {
                objects[2]["status"]["conditions"] = Value::Array(Vec::new());
            }
            let target = ObjectRef { kind: "DaemonSet".into(), namespace: "a".into(), name: "agent".into() };
            let rollout = Rollout { cause: Cause::Fix, workload: target.clone(), target, ready: 1 };
            WorkloadStatus::new(objects[0].clone(), &[], &objects[1..]).unwrap().standing(&rollout)
        };
        assert_eq!(standing("", 2, 1), Standing::HeldByUnavailablePods);
        assert_eq!(standing("dead", 1, 1), Standing::HeldByUnavailablePods);
        assert_eq!(standing("", 2, 2), Standing::Underway);
        assert_eq!(standing("worker-1", 2, 1), Standing::Underway);
    }
}
