//! Cheap proofs that a rollout needs no search, or only part of it.

use cluster::{WorkloadId, WorkloadType};

use super::{NextRollout, RolloutSearch, has_a_rollout};
use crate::controllers::creation::may_create;
use crate::controllers::{deployment, job};
use crate::scenario::interleaving::MOST_COMPETING_PODS;
use crate::scenario::pending_pods::waiting_pods;
use crate::scheduler::bounds::{EvenLoad, allowed_nodes, attracting_keys, has_spare_nodes};
use crate::scheduler::filters::{Doubt, doubts};
use crate::state::{PodToSchedule, Revision, Slot, Waiting, World};

/// How much of the search one workload needs.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Exposure {
    /// The plan takes nothing that it needs.
    None,
    /// Its own pods or rules are concerned, but it has room wherever the other pods go.
    OwnRollout,
    /// Where other workloads' pods land can decide it.
    Contested,
}

impl RolloutSearch<'_, '_> {
    /// How many pods may come to the other nodes because of the plan, or wait for room already.
    pub(super) fn displaced_pods(&self) -> usize {
        let (world, cluster) = (&self.today, self.today.model.cluster);
        let mut closed = world.cordoned().clone();
        closed.keep_only(&self.pool.nodes);
        closed.add_all(&self.isolated.nodes);
        let can_move = |id: WorkloadId| !matches!(cluster[id].r#type, WorkloadType::DaemonSet | WorkloadType::Static);
        let bound = closed.iter().flat_map(|node| world.pods_on(node)).filter(|&pod| can_move(world.pod(pod).workload));
        bound.count() + waiting_pods(world).iter().filter(|it| self.pool.has(it.template.workload)).count()
    }

    /// Finds by bounds on the room left how much of the search a workload needs.
    pub(super) fn screen(
        &self,
        id: WorkloadId,
        even_load: &EvenLoad,
        rivals: usize,
    ) -> Option<(WorkloadId, Exposure, NextRollout)> {
        let (world, isolated) = (&self.drained[0], self.isolated);
        if !has_a_rollout(world, id) {
            return None;
        }
        let template = PodToSchedule::next(world.model, id, isolated.fixes.get(&id))?;
        let doubts = doubts(world, &template);
        let mut next = NextRollout { doubt: doubts.first().cloned(), ..NextRollout::default() };
        if doubts.iter().any(Doubt::voids_refusals) {
            return Some((id, Exposure::None, next));
        }
        let is_in_the_pool = self.pool.has(id);
        let has_spare_nodes =
            is_in_the_pool && has_spare_nodes(world, &template, rivals + pods_at_once(world, id), &isolated.nodes);
        let fits_an_even_load = is_in_the_pool && even_load.leaves_room_for(world, &template);
        let has_own_concerns = isolated.effects.workloads.contains_key(&id)
            || template.spec.claim_names().next().is_some()
            || (!has_spare_nodes
                && (attracting_keys(&template).next().is_some() || !template.spec.required_anti_affinity().is_empty()));
        next.is_cut_short = self.pool.pods > MOST_COMPETING_PODS
            && is_in_the_pool
            && !has_spare_nodes
            && !fits_an_even_load
            && needs_spare_room(world, id)
            && isolated.taint.is_hard()
            && rivals > 0;
        let exposure = if is_in_the_pool && !(has_spare_nodes && fits_an_even_load) {
            Exposure::Contested
        } else if has_own_concerns || may_create(world, &Waiting::new(template.into(), None)).is_err() {
            Exposure::OwnRollout
        } else {
            Exposure::None
        };
        (exposure > Exposure::None || next.doubt.is_some()).then_some((id, exposure, next))
    }
}

/// How many of its new pods must find room together.
fn pods_at_once(world: &World, id: WorkloadId) -> usize {
    let workload = &world.model.cluster[id];
    let is_a_run = matches!(workload.r#type, WorkloadType::Job | WorkloadType::CronJob);
    workload.controller.as_deref().filter(|_| is_a_run).map_or(1, job::pods_of_a_run)
}

/// Whether a new pod starts before an old one has made room for it.
fn needs_spare_room(world: &World, id: WorkloadId) -> bool {
    let workload = &world.model.cluster[id];
    match (workload.r#type, workload.controller.as_deref()) {
        (WorkloadType::Deployment, Some(own)) => own.replicas() > 0 && deployment::surge_and_unavailable(own).1 == 0,
        (WorkloadType::CronJob | WorkloadType::DaemonSet, _) => true,
        _ => false,
    }
}

/// Whether room for one new pod is enough for a whole rollout, as each old pod then makes room for the next new one.
/// This costs far less than a run.
pub(in crate::scenario) fn is_sure_to_finish(world: &World, id: WorkloadId) -> bool {
    let (model, revision) = (world.model, world.revision(id));
    let is_replicated = matches!(model.cluster[id].r#type, WorkloadType::Deployment | WorkloadType::ReplicaSet);
    if !is_replicated || waiting_pods(world).iter().next().is_some() {
        return false;
    }
    let next = Revision { rollouts: revision.rollouts + 1, ..revision };
    let Some(template) = PodToSchedule::of(model, id, Slot::Any, &next) else { return false };
    let spec = &template.spec;
    let replicas = model.cluster[id].controller.as_deref().map_or(0, |own| own.replicas() as usize);
    let is_plain = attracting_keys(&template).next().is_none()
        && spec.required_anti_affinity().iter().all(|term| term.match_label_keys.is_empty())
        && spec.claim_names().next().is_none()
        && world.ready_pods(id) >= replicas
        && (world.down().is_empty() || world.nodes_shunned_by(&template).is_some());
    let every_pod_makes_room = || {
        let allowed = allowed_nodes(world, &template);
        world.pods_of(id).all(|pod| {
            let old = world.pod(pod);
            world.node_of(pod).is_some_and(|node| allowed.contains(node) && !world.down().contains(node))
                && template.requests.fits_in(old.requests)
                && old.spec.host_ports().eq(spec.host_ports())
                && old.spec.required_anti_affinity() == spec.required_anti_affinity()
        })
    };
    // A surge pod that finds no room preempts, and one of several may find none.
    let may_preempt = replicas > 1 && model.has_pods_below(template.priority());
    is_plain
        && !may_preempt
        && every_pod_makes_room()
        && world.has_room_for(&template)
        && may_create(world, &Waiting::new(template, None)).is_ok()
}
