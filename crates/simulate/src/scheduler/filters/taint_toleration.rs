//! Taints that a pod does not tolerate.
//! Follows upstream's `pkg/scheduler/framework/plugins/tainttoleration/taint_toleration.go`.

use cluster::Effect;

use super::{FeasibleNodes, Reason};
use crate::state::{PodToSchedule, World};

/// A pod that names its node meets only the kubelet, which ignores `NoSchedule`.
pub(super) fn restrict(world: &World, template: &PodToSchedule, feasible: &mut FeasibleNodes) {
    for (taint, nodes) in world.taints() {
        let applies = if template.skips_the_scheduler() { taint.effect == Effect::NoExecute } else { taint.is_hard() };
        if applies && !template.spec.tolerates(taint) {
            feasible.bar(nodes, || Reason::Taint(taint.clone()));
        }
    }
}
