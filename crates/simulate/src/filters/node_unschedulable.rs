use cluster::{Effect, Taint, keys};

use super::{Gate, Reason};
use crate::{Template, World};

pub(super) fn restrict(world: &World, template: &Template, gate: &mut Gate) {
    let tolerates_a_cordon = || template.spec.tolerates(&Taint::new(keys::UNSCHEDULABLE, "", Effect::NoSchedule));
    if !world.model.cordoned.is_empty() && !template.skips_the_scheduler() && !tolerates_a_cordon() {
        gate.bar(&world.model.cordoned, || Reason::Cordoned);
    }
}
