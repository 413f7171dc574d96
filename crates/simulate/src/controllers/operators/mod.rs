//! What operators do that their objects cannot tell. Each profile was read from the operator's source.
//!
//! A profile goes by owners and labels, and by group and kind, never by version.

mod cloudnative_pg;
mod crunchy;
mod eck;
mod kubevirt;
pub mod longhorn;
mod mariadb;
mod profile;
mod prometheus;
mod rabbitmq;
mod rook;
mod strimzi;
mod tigera;
mod zalando;

use cluster::{Cluster, Effect, NodeId, Taint, WorkloadId, WorkloadType};

pub(crate) use profile::Eviction;
pub use profile::{Profile, Reaction, Recreation, TolerationsField};

use self::profile::Subject;
use super::replacement_template;
use crate::api::eviction::EvictionRefusal;
use crate::api::tolerations::withstands;
use crate::cause::Cause;
use crate::state::{Model, PodRef, PodToSchedule, Slot, World};

pub static PROFILES: &[&Profile] = &[
    &cloudnative_pg::PROFILE,
    &strimzi::PROFILE,
    &longhorn::PROFILE,
    &kubevirt::PROFILE,
    &rook::PROFILE,
    &tigera::PROFILE,
    &prometheus::PROFILE,
    &eck::PROFILE,
    &zalando::PROFILE,
    &crunchy::PROFILE,
    &mariadb::PROFILE,
    &rabbitmq::PROFILE,
];

fn find(cluster: &Cluster, id: WorkloadId) -> Option<(&'static Profile, Subject<'_>)> {
    let subject = Subject::new(cluster, id)?;
    let manages = |it: &&&Profile| it.groups.contains(&subject.group) || (it.recognises)(&subject);
    Some((*PROFILES.iter().find(manages)?, subject))
}

/// The profile of the operator that makes this workload.
pub fn profile_of(cluster: &Cluster, id: WorkloadId) -> Option<&'static Profile> {
    find(cluster, id).map(|(profile, _)| profile)
}

/// Where the operator keeps this workload's tolerations.
pub fn tolerations_field(cluster: &Cluster, id: WorkloadId) -> Option<TolerationsField> {
    find(cluster, id).and_then(|(profile, subject)| (profile.tolerations)(&subject))
}

/// How the pods come back that a custom resource owns, or why that is not known. `None` for any other workload.
pub fn recreation(model: &Model, id: WorkloadId) -> Option<Result<Recreation, Cause>> {
    if model.cluster[id].r#type != WorkloadType::Custom {
        return None;
    }
    Some(declared(model, id).map(Ok).unwrap_or_else(|| match find(model.cluster, id) {
        Some((profile, subject)) => (profile.recreation)(&subject),
        None => Err(Cause::UnknownOperator),
    }))
}

/// What the user has said of the workload's operator. It goes before any profile.
pub fn declared(model: &Model, id: WorkloadId) -> Option<Recreation> {
    let subject = Subject::new(model.cluster, id).filter(|it| it.workload.r#type == WorkloadType::Custom)?;
    let said = model.declared_operators.iter().find(|it| it.group == subject.group && it.kind == subject.kind)?;
    Some(if said.is_per_node { Recreation::OnItsNode } else { Recreation::AtOnce })
}

/// Whether an operator runs the workload's pods each for one node, as a DaemonSet does.
pub fn is_per_node(model: &Model, id: WorkloadId) -> bool {
    recreation(model, id) == Some(Ok(Recreation::OnItsNode))
}

/// False where an operator makes no new pod, or none that the scheduler places.
pub fn makes_scheduled_pods(model: &Model, id: WorkloadId) -> bool {
    !matches!(recreation(model, id), Some(Ok(Recreation::OnItsNode | Recreation::Never)))
}

/// Whether the operator would go on making this per-node pod under the taint.
pub(crate) fn outlasts(world: &World, pod: PodRef, taint: &Taint) -> bool {
    let own = withstands(&replacement_template(world, pod).spec, taint);
    let maker = longhorn::manager_of(world.model.cluster, world.pod(pod).workload)
        .and_then(|id| PodToSchedule::of(world.model, id, Slot::Any, &world.revision(id)));
    // The pod names its node, so NoSchedule stops it only by shutting out the agent that makes it.
    maker.map_or(own, |maker| withstands(&maker.spec, taint) && (own || taint.effect != Effect::NoExecute))
}

/// Whether a per-node pod that is gone comes back to `node` as it is now.
pub(crate) fn returns_to(world: &World, pod: PodRef, node: NodeId) -> bool {
    !world.down().contains(node)
        && !world.cordoned().contains(node)
        && world.taints_of(node).filter(|taint| taint.is_hard()).all(|taint| outlasts(world, pod, taint))
}

/// What the Eviction API answers in the end, once the pod's operator has reacted to the request and to any cordon.
pub(crate) fn eviction(world: &World, pod: PodRef) -> Result<Eviction, EvictionRefusal> {
    let by_budgets = world.may_evict(pod);
    let has_a_say = world.state(pod).is_running() && !matches!(by_budgets, Err(EvictionRefusal::SeveralBudgets(_)));
    let profile = profile_of(world.model.cluster, world.pod(pod).workload).filter(|_| has_a_say);
    profile.and_then(|profile| (profile.eviction)(world, pod)).unwrap_or(by_budgets.map(|()| Eviction::Plain))
}
