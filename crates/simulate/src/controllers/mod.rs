//! What each controller does about its pods. Every replacement and every rollout starts from a match in this file.

pub(crate) mod creation;
pub mod daemon_set;
pub mod deployment;
pub mod job;
pub mod node_lifecycle;
pub mod operators;
mod pod_templates;
mod rollout;
pub(crate) mod scaling;
pub mod stateful_set;
pub(crate) mod taint_eviction;
pub mod volume_attachment;

use std::sync::Arc;

use cluster::{WorkloadId, WorkloadType};

pub(crate) use rollout::{Pace, Rollout, RolloutStep};

use self::operators::Recreation;
use crate::cause::Cause;
use crate::state::{Model, PodRef, PodToSchedule, Revision, Slot, State, Waiting, World};

/// Why a pod goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Removal {
    /// Nothing forces it: this is what its next restart would do, whenever that comes.
    Restarted,
    /// By a taint, the Eviction API or preemption, with so many other pods of its workload.
    Evicted { together: usize },
}

pub(crate) enum Replacement {
    /// With what may yet keep the new pod from running.
    Create(Waiting, Option<Cause>),
    Withheld(Cause),
}

/// What the controller does about a pod that has just been deleted. `was` is the state that the pod had.
pub(crate) fn replacement(world: &World, pod: PodRef, was: State, removal: Removal) -> Replacement {
    let (cluster, id) = (world.model.cluster, world.pod(pod).workload);
    let is_terminating = world.state(pod) == State::Terminating;
    let recreation = operators::recreation(world.model, id);
    let withheld = match cluster[id].r#type {
        _ if recreation == Some(Ok(Recreation::Never)) => Some(Cause::NoController),
        _ if recreation == Some(Ok(Recreation::OnItsNode)) => {
            let returns = world.node_of(pod).is_some_and(|node| operators::returns_to(world, pod, node));
            (!returns).then_some(Cause::TiedToItsNode)
        }
        WorkloadType::Static => Some(Cause::TiedToItsNode),
        WorkloadType::Bare => Some(Cause::NoController),
        WorkloadType::DaemonSet => (!daemon_set::recreates(world, pod)).then_some(Cause::TiedToItsNode),
        _ if is_terminating && waits_until_it_is_gone(world, pod) => {
            Some(volume_attachment::pinned_to_lost_nodes(world, pod).unwrap_or(Cause::StaysTerminating))
        }
        WorkloadType::Job | WorkloadType::CronJob => job::fails(world, pod, removal).then_some(Cause::JobFails),
        WorkloadType::Deployment | WorkloadType::ReplicaSet | WorkloadType::StatefulSet | WorkloadType::Custom => None,
    };
    if let Some(cause) = withheld {
        return Replacement::Withheld(cause);
    }
    let attached = if is_terminating { volume_attachment::held_by(world, pod) } else { None };
    // A pod of a node that this what-if took away is as healthy as it was before.
    let is_on_a_lost_node = world.node_of(pod).is_some_and(|node| world.down().contains(node));
    let was_ready =
        was == State::Ready || (is_on_a_lost_node && world.original_of(pod).is_none_or(|it| cluster[it].is_ready()));
    let waiting = Waiting {
        turns_ready: was_ready && attached.is_none(),
        waits_for_lower_ordinals: stateful_set::is_ordered(&cluster[id]),
        ..Waiting::new(replacement_template(world, pod), world.original_of(pod))
    };
    let doubt = attached.or(recreation.and_then(Result::err));
    Replacement::Create(waiting, doubt.or_else(|| volume_attachment::shared_by(world, pod)))
}

/// Whether each of the workload's pods belongs to one node, and is replaced on no other.
pub fn is_tied_to_nodes(model: &Model, id: WorkloadId) -> bool {
    matches!(model.cluster[id].r#type, WorkloadType::DaemonSet | WorkloadType::Static)
        || operators::is_per_node(model, id)
}

/// Whether its controller makes no replacement while the pod is Terminating.
pub(crate) fn waits_until_it_is_gone(world: &World, pod: PodRef) -> bool {
    match world.model.cluster[world.pod(pod).workload].r#type {
        WorkloadType::StatefulSet => true,
        WorkloadType::Job | WorkloadType::CronJob => job::replaces_only_failed_pods(world, pod),
        _ => operators::recreation(world.model, world.pod(pod).workload) == Some(Ok(Recreation::OnceGone)),
    }
}

/// The pod that would take this one's place.
pub fn replacement_template(world: &World, pod: PodRef) -> Arc<PodToSchedule> {
    let id = world.pod(pod).workload;
    let r#type = world.model.cluster[id].r#type;
    // A CronJob's patch does not reach the run in progress.
    let is_a_run = matches!(r#type, WorkloadType::Job | WorkloadType::CronJob);
    let revision = if is_a_run { Revision::default() } else { world.revision(id) };
    let slot = match (world.template_of(pod), world.node_of(pod)) {
        (Some(own), _) if own.existing.is_none() && revision == Revision::default() => return own.clone(),
        (Some(_), Some(node)) if r#type == WorkloadType::DaemonSet => Slot::Node(node),
        _ => world.slot_of(pod),
    };
    PodToSchedule::of(world.model, id, slot, &revision).expect("a workload that has a pod has a template")
}

/// The rollout to the workload's template in `world`, or its next run. `None` where nothing would create a pod.
pub(crate) fn rollout(world: &World, id: WorkloadId, seed: u64) -> Option<Rollout> {
    let workload = &world.model.cluster[id];
    match (workload.r#type, workload.controller.as_deref()) {
        (WorkloadType::Static | WorkloadType::Bare, _) => None,
        _ if !operators::makes_scheduled_pods(world.model, id) => None,
        (WorkloadType::DaemonSet, _) => Some(daemon_set::rollout(world, id)),
        (WorkloadType::Job | WorkloadType::CronJob, own) => job::run(world, id, own.map_or(1, job::pods_of_a_run)),
        (WorkloadType::Deployment, Some(own)) if own.replicas() > 0 => {
            deployment::Update::begin(world, id, own, seed).map(Rollout::Deployment)
        }
        // One that is scaled to zero is judged as if it were scaled up.
        _ if world.running_pods_of(id).next().is_none() => job::run(world, id, 1),
        _ => Some(stateful_set::rollout(world, id)),
    }
}

/// Whether a change to its template replaces its pods.
pub fn rolls(workload: &cluster::Workload) -> bool {
    matches!(workload.r#type, WorkloadType::Deployment | WorkloadType::StatefulSet | WorkloadType::DaemonSet)
        && workload.controller.as_deref().is_some_and(|own| !own.updates_by("OnDelete"))
}

/// Whether its controller would wait for ever for a pod on a dead node to stop. A `Recreate` rollout first stops all
/// the others.
pub fn waits_for_a_dead_node(world: &World, id: WorkloadId) -> bool {
    let workload = &world.model.cluster[id];
    let waits = workload.r#type == WorkloadType::StatefulSet
        || workload.controller.as_deref().is_some_and(|own| own.updates_by("Recreate"));
    waits && world.pods_of(id).filter_map(|pod| world.node_of(pod)).any(|node| world.unreachable().contains(node))
}
