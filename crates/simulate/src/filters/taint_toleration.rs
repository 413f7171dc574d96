use cluster::Effect;

use super::{Gate, Reason};
use crate::{Template, World};

/// A pod that names its node meets only the kubelet, which ignores `NoSchedule`.
pub(super) fn restrict(world: &World, template: &Template, gate: &mut Gate) {
    for (taint, nodes) in world.taints() {
        let applies = if template.skips_the_scheduler() { taint.effect == Effect::NoExecute } else { taint.is_hard() };
        if applies && !template.spec.tolerates(taint) {
            gate.bar(nodes, || Reason::Taint(taint.clone()));
        }
    }
}
