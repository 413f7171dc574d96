//! An operator's pod that belongs to one node does not move: it only goes.

use cluster::{Kind, NodeId};
use itertools::Itertools;
use simulate::controllers::operators::longhorn;

use super::{Case, Judge, Verdict};
use crate::plan::{Outcome, When};
use crate::words::some_of;

impl Judge<'_, '_> {
    pub(super) fn judge_per_node_pods(&self, case: &Case, verdict: &mut Verdict) {
        let cluster = self.context.survey.cluster;
        let nodes = case.leaving.iter().filter_map(|&pod| cluster.node_of(pod)).unique().collect_vec();
        let Some(&node) = nodes.first() else { return };
        let (names, when) = (some_of(nodes.iter().map(|&it| cluster[it].name())), self.departure(When::NextRestart));
        let (outcome, effect) = match longhorn::is_instance_manager(cluster, case.id) {
            true => self.effect_on_volumes(node),
            false => (Outcome::Shrinks, "is not replaced elsewhere".to_owned()),
        };
        verdict.needs_a_toleration = true;
        verdict.find_with_gist(
            outcome,
            when,
            format!("it leaves {names}, and {effect}"),
            Some(format!("a pod that belongs to its node leaves the control plane, and {effect}")),
        );
    }

    fn effect_on_volumes(&self, node: NodeId) -> (Outcome, String) {
        let cluster = self.context.survey.cluster;
        let last = longhorn::volumes_kept_only_on(cluster, node, &self.context.nodes);
        let volumes = some_of(last.iter().filter(|it| it.is_healthy()).map(|it| &it.spec.volume_name).unique());
        let has_any = cluster.add_ons.longhorn_replicas.iter().any(|it| it.spec.node_id == *cluster[node].name());
        let effect = if !volumes.is_empty() {
            let effect = format!("no other node has a healthy replica of {volumes}: evict the replicas first");
            return (Outcome::Breaks, effect);
        } else if !cluster.has_read(Kind::LonghornReplica) {
            "takes any volume replicas there out of service; the input has no Replica, so check that every volume \
             has one on a worker"
        } else if has_any {
            "takes the volume replicas there out of service; each volume has another"
        } else {
            "no volume has a replica there"
        };
        (Outcome::Shrinks, effect.to_owned())
    }
}
