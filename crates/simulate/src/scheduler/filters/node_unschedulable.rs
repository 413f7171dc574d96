//! Cordoned nodes.
//! Follows upstream's `pkg/scheduler/framework/plugins/nodeunschedulable/node_unschedulable.go`.

use cluster::{Effect, Taint, keys};

use super::{FeasibleNodes, Reason};
use crate::state::{PodToSchedule, World};

pub(super) fn restrict(world: &World, template: &PodToSchedule, feasible: &mut FeasibleNodes) {
    let tolerates_a_cordon = || template.spec.tolerates(&Taint::new(keys::UNSCHEDULABLE, "", Effect::NoSchedule));
    if !world.cordoned().is_empty() && !template.skips_the_scheduler() && !tolerates_a_cordon() {
        feasible.bar(world.cordoned(), || Reason::Cordoned);
    }
}
