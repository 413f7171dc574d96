//! Webhooks on the creation of pods, and of their evictions. Follows k8s.io/apiserver, `pkg/admission/plugin/webhook/generic/webhook.go`.
//!
//! We cannot run a webhook. But one that fails closed refuses every pod that it matches while it has no backend.

use cluster::{Cluster, Kind, LabelSelector, Labels, Text, Webhook};

use super::Refusal;

/// The ways in which a rule can name pods, and their evictions.
const PODS: &[&str] = &["pods", "*", "*/*", "pods/*"];
const EVICTIONS: &[&str] = &["pods/eviction", "*/eviction", "*/*", "pods/*"];

/// A fail-closed webhook that is served from inside the cluster.
pub struct FailClosedWebhook<'a> {
    pub webhook: &'a Webhook,
    pub is_mutating: bool,
    /// The namespace of its Service.
    pub namespace: &'a Text,
    /// The selector of its Service. `None` where that Service does not exist.
    pub backends: Option<LabelSelector>,
}

pub fn fail_closed(cluster: &Cluster) -> Vec<FailClosedWebhook<'_>> {
    fail_closed_on(cluster, PODS)
}

pub(crate) fn fail_closed_on_evictions(cluster: &Cluster) -> Vec<FailClosedWebhook<'_>> {
    fail_closed_on(cluster, EVICTIONS)
}

/// Mutating ones come first, as the server calls them. One whose backends the input cannot show is left out.
fn fail_closed_on<'a>(cluster: &'a Cluster, resources: &[&str]) -> Vec<FailClosedWebhook<'a>> {
    let mut found = Vec::new();
    for (configurations, is_mutating) in [(&cluster.mutating_webhooks, true), (&cluster.validating_webhooks, false)] {
        for webhook in configurations.iter().flat_map(|configuration| &configuration.webhooks) {
            let Some(name) = &webhook.client_config.service else { continue };
            if webhook.failure_policy == "Ignore" || !is_on_creation(webhook, resources) {
                continue;
            }
            let has_its_pods = cluster.has_read(Kind::Pod) && !cluster.lacks_pods_of(&name.namespace);
            let backends = match cluster.services.get(&name.namespace, &name.name) {
                Some(service) if !service.spec.selector.is_empty() && has_its_pods => {
                    Some(service.spec.selector.clone().into())
                }
                // Every cluster has this Service. Input without it has only some of the others.
                None if cluster.services.get("default", "kubernetes").is_some() => None,
                _ => continue,
            };
            found.push(FailClosedWebhook { webhook, is_mutating, namespace: &name.namespace, backends });
        }
    }
    found
}

/// Those of `webhooks` that refuse a pod. `has_ready_backend` is given a namespace and a selector of pods.
pub fn refusals(
    cluster: &Cluster,
    webhooks: &[FailClosedWebhook],
    namespace: &str,
    labels: &Labels,
    has_ready_backend: impl Fn(&Text, &LabelSelector) -> bool,
) -> Vec<Refusal> {
    let mut refusals = Vec::new();
    for &FailClosedWebhook { webhook, is_mutating, namespace: home, ref backends } in webhooks {
        if selects(cluster, webhook, namespace, labels)
            && !backends.as_ref().is_some_and(|it| has_ready_backend(home, it))
        {
            // Its `matchConditions` are not evaluated, and may yet let the pod through.
            let knows_namespace =
                cluster.namespaces.named(namespace).is_some() || !webhook.namespace_selector.needs_namespace_labels();
            let is_certain = webhook.match_conditions.is_empty() && knows_namespace;
            refusals.push(Refusal::WebhookDown { name: webhook.name.clone(), is_mutating, is_certain });
        }
    }
    refusals
}

/// Whether a webhook may change the pod before the other plugins judge it.
pub(super) fn may_mutate(cluster: &Cluster, namespace: &str, labels: &Labels) -> bool {
    let mut webhooks = cluster.mutating_webhooks.iter().flat_map(|configuration| &configuration.webhooks);
    webhooks.any(|webhook| is_on_creation(webhook, PODS) && selects(cluster, webhook, namespace, labels))
}

fn is_on_creation(webhook: &Webhook, resources: &[&str]) -> bool {
    let has = |list: &[Text], wanted: &[&str]| list.iter().any(|each| wanted.contains(&each.as_str()));
    webhook.rules.iter().any(|rule| {
        has(&rule.api_groups, &["", "*"])
            && has(&rule.operations, &["CREATE", "*"])
            && has(&rule.resources, resources)
            && rule.scope != "Cluster"
    })
}

fn selects(cluster: &Cluster, webhook: &Webhook, namespace: &str, labels: &Labels) -> bool {
    webhook.object_selector.matches(labels) && webhook.namespace_selector.matches(&cluster.namespace_labels(namespace))
}
