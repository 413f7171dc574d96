//! A pod that is meant for one node.
//! Follows upstream's `pkg/scheduler/framework/plugins/nodename/node_name.go`.

use super::{FeasibleNodes, Reason};
use crate::state::{PodToSchedule, World};

pub(super) fn restrict(world: &World, template: &PodToSchedule, feasible: &mut FeasibleNodes) {
    let cluster = world.model.cluster;
    let name = template.only_node.map_or(&template.spec.node_name, |node| cluster[node].name());
    if !name.is_empty() {
        feasible.allow_only(&cluster.node_named(name).into_iter().collect(), || Reason::OtherNodeNamed(name.clone()));
    }
}
