//! What a change that runs may still cost.

use std::cmp::Reverse;

use cluster::{NodeId, NodeSet, WorkloadId, WorkloadType};
use itertools::Itertools;
use simulate::filters::{self, Reason};
use simulate::scenario::change::Turn;
use simulate::scenario::room::after_losing;
use simulate::{Cause, PodToSchedule, Stuck, World};

use super::{Code, Judge};
use crate::causes;
use crate::words::some_of;

/// In a larger cluster only so many losses are played: of the new pods' nodes, and of the fullest.
const MOST_LOSSES: usize = 48;

impl Judge<'_, '_> {
    pub(super) fn warn_of_the_control_plane(&mut self) {
        let (cluster, control_plane) = (self.after.cluster, &self.after.control_plane.nodes);
        if control_plane.len() == cluster.nodes.len() {
            return;
        }
        for (entry, id) in self.entries.iter().filter_map(|it| Some((it, it.change?.id))) {
            let (Some(fate), Some(pod)) =
                (self.played.fates.get(&id), PodToSchedule::next(self.after.model(), id, None))
            else {
                continue;
            };
            if fate.nodes.is_empty()
                || cluster[id].r#type == WorkloadType::DaemonSet
                || self.after.is_add_on(&cluster[id])
            {
                continue;
            }
            let is_closed =
                |&node: &NodeId| cluster[node].spec.taints.iter().any(|it| it.is_hard() && !it.is_automatic());
            let mut usable = self.after.model().nodes_selected_by(&pod.spec);
            usable.remove_all(&self.world.nodes_closed_to(&pod.spec));
            filters::pinning_volumes(self.after.model(), &pod)
                .iter()
                .for_each(|(_, reaching)| usable.keep_only(reaching));
            let invited = control_plane.iter().filter(|&node| usable.contains(node)).filter(is_closed).collect_vec();
            let landed = control_plane.iter().filter(|&node| fate.nodes.contains(node)).collect_vec();
            let names = |nodes: &[NodeId]| some_of(nodes.iter().map(|&node| cluster[node].name()));
            let (message, fix) = match (&invited[..], &landed[..]) {
                ([], []) => continue,
                ([], _) if landed.iter().any(is_closed) => {
                    (format!("its nodeName puts it on the control plane ({})", names(&landed)), "drop nodeName")
                }
                ([], _) => (
                    format!("it can land on the control plane, which is open ({})", names(&landed)),
                    "close the control plane: quarterdeck plan says how",
                ),
                _ => (
                    format!("it tolerates the taint of the control plane, and can land there ({})", names(&invited)),
                    "drop or narrow that toleration",
                ),
            };
            self.find(Code::LandsOnControlPlane, entry, entry.object.clone(), message, Some(fix.to_owned()));
        }
    }

    /// Warns where the loss of a node leaves pods without room after the change, and none today.
    pub(super) fn warn_of_the_margin(&mut self) {
        let (cluster, fates) = (self.after.cluster, &self.played.fates);
        let lasting =
            self.entries.iter().filter_map(|it| Some((it, it.change.filter(|it| it.turn == Turn::Together)?.id)));
        let grown = lasting.filter(|(_, id)| fates.get(id).is_some_and(|it| !it.nodes.is_empty())).collect_vec();
        let demand = |id: WorkloadId| {
            self.world.pods_of(id).map(|pod| self.world.pod(pod).requests.cpu).fold(0, i64::saturating_add)
        };
        let Some(&(largest, _)) = grown.iter().min_by_key(|(_, id)| Reverse(demand(*id))) else { return };

        let hosts: NodeSet = grown
            .iter()
            .flat_map(|(_, id)| self.world.pods_of(*id))
            .filter_map(|pod| self.world.node_of(pod))
            .collect();
        let taken = |&node: &NodeId| {
            Reverse(self.after.model().allocatable(node).cpu.saturating_sub(self.world.free(node).cpu))
        };
        let (own, others): (Vec<_>, Vec<_>) = cluster
            .node_ids()
            .filter(|&node| !self.world.down().contains(node))
            .sorted_by_key(taken)
            .partition(|&node| hosts.contains(node));
        let mut today = std::cell::LazyCell::new(|| World::new(self.today.model()));
        let (mut nodes, mut first) = (Vec::new(), None);
        for node in own.into_iter().interleave(others).take(MOST_LOSSES) {
            let Some((id, reason)) = short_of_room(&mut self.world, node) else { continue };
            let same = self.today.cluster.node_named(cluster[node].name());
            if same.is_none_or(|node| short_of_room(&mut today, node).is_none()) {
                nodes.push(node);
                first.get_or_insert((id, reason));
            }
        }
        let Some((id, reason)) = first else { return };
        let entry = grown.iter().find(|(_, own)| *own == id).map_or(largest, |(entry, _)| entry);
        let message = format!(
            "the cluster could no longer lose {}{}: {} would have no node ({reason})",
            if nodes.len() > 1 { "any one of " } else { "" },
            some_of(nodes.iter().sorted().map(|&node| cluster[node].name())),
            cluster[id].path()
        );
        self.find(
            Code::NodeMarginLost,
            entry,
            entry.object.clone(),
            message,
            Some("quarterdeck capacity --with FILE says how many workers that takes".to_owned()),
        );
    }
}

/// A workload that lacks room once the node is lost, and why. One that a rule or a volume holds back has not lost a margin.
fn short_of_room(world: &mut World, node: NodeId) -> Option<(WorkloadId, String)> {
    let is_of_room =
        |(reason, _): &(Reason, _)| matches!(reason, Reason::Insufficient { .. } | Reason::AttachLimit { .. });
    let lacks_room =
        |stuck: &Stuck| matches!(&stuck.cause, Cause::Unschedulable(obstacles) if obstacles.iter().any(is_of_room));
    world.with_rollback(|world| {
        let mut shortages = after_losing(world, &NodeSet::from_iter([node])).into_iter();
        shortages
            .find(|(_, (_, stuck))| lacks_room(stuck))
            .map(|(id, (_, stuck))| (id, causes::why_stuck(world, &stuck)))
    })
}
