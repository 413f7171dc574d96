use super::{Gate, Reason};
use crate::{Template, World};

pub(super) fn restrict(world: &World, template: &Template, gate: &mut Gate) {
    for (key, wanted) in template.spec.node_selector.iter() {
        let reason = || Reason::NodeSelector { key: key.clone(), wanted: wanted.clone() };
        gate.allow_only(&world.model.nodes_labelled(key, wanted), reason);
    }
    if let Some(required) = template.spec.required_nodes() {
        gate.allow_only(&world.model.nodes_matching(required), || Reason::NodeAffinity);
    }
}
