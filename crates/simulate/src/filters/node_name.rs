use super::{Gate, Reason};
use crate::{Template, World};

pub(super) fn restrict(world: &World, template: &Template, gate: &mut Gate) {
    let cluster = world.model.cluster;
    let name = template.only_node.map_or(&template.spec.node_name, |node| cluster[node].name());
    if !name.is_empty() {
        gate.allow_only(&cluster.node_named(name).into_iter().collect(), || Reason::OtherNodeNamed(name.clone()));
    }
}
