//! Questions about one pod, which leave the world as it was.

use super::pending_pods::waiting_pods;
use super::trace::{stuck, why_unschedulable};
use super::{Action, Interleaving, Pods, Stuck, run};
use crate::cause::Cause;
use crate::controllers::replacement_template;
use crate::state::{PodRef, PodToSchedule, State, World};

/// Whether the pod would come back if it alone were restarted, and if not, why.
pub fn restart_alone(world: &mut World, pod: PodRef) -> Result<(), Box<Stuck>> {
    let (id, template) = (world.pod(pod).workload, replacement_template(world, pod));
    world.with_rollback(|world| {
        // Other pods that wait are a matter of order, and this asks about room and rules alone.
        world.set_waiting(Default::default());
        let trace = run(world, &[Action::Restart(Pods::These(vec![pod])), Action::Settle], &Interleaving::nth(0));
        let withheld = trace.workloads.get(&id).and_then(|own| own.causes.iter().find(|it| it.is_certain()));
        if let Some(cause) = withheld {
            return Err(Stuck { template, replaces: world.original_of(pod), cause: cause.clone() }.into());
        }
        let waiting = waiting_pods(world);
        let pending = waiting.pending().find(|it| it.template.workload == id).map(|it| stuck(world, it, true));
        let refused = || waiting.wanted.iter().find(|it| it.template.workload == id).map(|it| stuck(world, it, false));
        pending.or_else(refused).map_or(Ok(()), |stuck| Err(stuck.explained(world).into()))
    })
}

/// Whether the pod would have a node if it were the only one of its workload, and if not, why.
pub fn starts_alone(world: &mut World, template: &PodToSchedule) -> Result<(), Cause> {
    world.with_rollback(|world| {
        for pod in world.pods_of(template.workload).collect::<Vec<_>>() {
            world.set_state(pod, State::Gone);
        }
        if world.has_room_for(template) { Ok(()) } else { Err(why_unschedulable(world, template)) }
    })
}
