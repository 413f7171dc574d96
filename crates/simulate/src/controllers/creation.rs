//! What stands between a controller that wants a pod and a pod that exists: its own order, and then admission.

use cluster::{LabelSelector, Labels, Text};

use super::stateful_set::unready_predecessor;
use crate::api::admission::Refusal;
use crate::api::admission::webhooks::{self, FailClosedWebhook};
use crate::cause::Cause;
use crate::state::{PodToSchedule, State, Waiting, World};

pub(crate) fn may_create(world: &World, waiting: &Waiting) -> Result<(), Cause> {
    let template = &waiting.template;
    if waiting.waits_for_lower_ordinals
        && let Some(predecessor) = unready_predecessor(world, template)
    {
        return Err(Cause::WaitsForOrdinal(predecessor));
    }
    if let Some(refusal) = template.refusals.iter().max_by_key(|refusal| refusal.is_certain()) {
        return Err(Cause::Refused(refusal.clone()));
    }
    if !waiting.has_passed_webhooks
        && let Some(refusal) = webhook_refusal(world, template)
    {
        return Err(Cause::Refused(refusal));
    }
    check_quota(world, template)
}

/// The refusal of a fail-closed webhook that matches the pod and has no ready backend.
pub(crate) fn webhook_refusal(world: &World, template: &PodToSchedule) -> Option<Refusal> {
    refusal_by(world, &world.model.webhooks, &template.namespace, &template.labels)
}

/// The same for the Eviction of a pod, an object that has no labels.
pub(crate) fn eviction_webhook_refusal(world: &World, namespace: &str) -> Option<Refusal> {
    refusal_by(world, &world.model.eviction_webhooks, namespace, &Labels::default())
}

fn refusal_by(world: &World, hooks: &[FailClosedWebhook], namespace: &str, labels: &Labels) -> Option<Refusal> {
    let has_backend = |namespace: &Text, selector: &LabelSelector| {
        world.select(Some(namespace), selector).any(|pod| world.state(pod) == State::Ready)
    };
    webhooks::refusals(world.model.cluster, hooks, namespace, labels, has_backend)
        .into_iter()
        .max_by_key(Refusal::is_certain)
}

fn check_quota(world: &World, template: &PodToSchedule) -> Result<(), Cause> {
    let quotas = &world.model.quotas;
    let charge = quotas.charge(&template.namespace, &template.spec);
    let Err(refusal) = quotas.check(world.quota_used(), &charge) else { return Ok(()) };
    Err(match quotas.check(&world.quota_used_after_a_resync(), &charge) {
        Ok(()) => Cause::QuotaHeldByTerminatingPod(refusal),
        Err(_) => Cause::Refused(refusal),
    })
}
