//! Requests against what a node has left.
//! Follows upstream's `pkg/scheduler/framework/plugins/noderesources/fit.go`.

use cluster::NodeId;

use super::Reason;
use crate::state::{PodToSchedule, World};

pub(super) fn check(world: &World, template: &PodToSchedule, node: NodeId, reasons: &mut Vec<Reason>) {
    let free = world.free(node);
    if template.requests.fits_in(free) {
        return;
    }
    for (resource, requested) in template.requests.iter() {
        let free = free.get(resource).max(0);
        if requested > free {
            reasons.push(Reason::Insufficient { resource: resource.into(), requested, free });
        }
    }
}
