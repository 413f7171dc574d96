//! A pod's `nodeSelector` and required node affinity.
//! Follows upstream's `pkg/scheduler/framework/plugins/nodeaffinity/node_affinity.go`.

use super::{FeasibleNodes, Reason};
use crate::state::{PodToSchedule, World};

pub(super) fn restrict(world: &World, template: &PodToSchedule, feasible: &mut FeasibleNodes) {
    for (key, wanted) in template.spec.node_selector.iter() {
        let reason = || Reason::NodeSelector { key: key.clone(), wanted: wanted.clone() };
        feasible.allow_only(&world.model.nodes_labelled(key, wanted), reason);
    }
    if let Some(required) = template.spec.required_nodes() {
        feasible.allow_only(&world.model.nodes_matching(required), || Reason::NodeAffinity);
    }
}
