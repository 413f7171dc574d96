//! Stands in for upstream's `pkg/scheduler/framework/plugins/nodedeclaredfeatures/nodedeclaredfeatures.go`, which infers
//! from a pod's fields which features it needs. We know only that it needs none that its present nodes lack.

use cluster::{NodeId, Text};

use super::Doubt;
use crate::state::{PodToSchedule, World};

pub(super) fn doubt(world: &World, template: &PodToSchedule) -> Option<Doubt> {
    let (model, cluster) = (world.model, world.model.cluster);
    let declares = |node: NodeId, feature: &Text| cluster[node].status.declared_features.contains(feature);
    let hosts = || cluster[template.workload].pods.iter().filter_map(|&pod| cluster.node_of(pod));
    model.uneven_features.iter().filter(|it| hosts().all(|node| declares(node, it))).find_map(|feature| {
        let mut open = model.nodes_selected_by(&template.spec);
        open.remove_all(&world.nodes_closed_to(&template.spec));
        let is_candidate = |node| template.only_node.is_none_or(|only| only == node) && !world.down().contains(node);
        let node = open.iter().find(|&node| is_candidate(node) && !declares(node, feature))?;
        Some(Doubt::NodeFeature { node: cluster[node].name().clone(), feature: feature.clone() })
    })
}
