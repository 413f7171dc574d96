//! Admission webhooks that refuse every pod they match while their backends are gone.

use cluster::{Cluster, LabelSelector, Text, Webhook};

use crate::{State, Template, World};

/// A fail-closed webhook on the creation of pods, served from inside the cluster.
pub(super) struct Gatekeeper<'a> {
    pub webhook: &'a Webhook,
    namespace: &'a Text,
    backends: LabelSelector,
}

/// Those that answer today. One that does not is a fault that exists already.
pub(super) fn gatekeepers<'a>(today: &World<'a>) -> Vec<Gatekeeper<'a>> {
    let cluster = today.model.cluster;
    let gatekeeper = |webhook: &'a Webhook| {
        let has = |list: &[Text], wanted: &[&str]| list.iter().any(|each| wanted.contains(&each.as_str()));
        let guards_pods = webhook.rules.iter().any(|rule| {
            has(&rule.api_groups, &["", "*"])
                && has(&rule.operations, &["CREATE", "*"])
                && has(&rule.resources, &["pods", "*", "*/*", "pods/*"])
        });
        let name =
            webhook.client_config.service.as_ref().filter(|_| guards_pods && webhook.failure_policy != "Ignore")?;
        let service = cluster.services.get(&name.namespace, &name.name).filter(|it| !it.spec.selector.is_empty())?;
        Some(Gatekeeper { webhook, namespace: &name.namespace, backends: service.spec.selector.clone().into() })
    };
    let all = cluster
        .mutating_webhooks
        .iter()
        .chain(cluster.validating_webhooks.iter())
        .flat_map(|configuration| &configuration.webhooks)
        .filter_map(gatekeeper);
    all.filter(|gatekeeper| gatekeeper.answers(today)).collect()
}

impl Gatekeeper<'_> {
    pub fn answers(&self, world: &World) -> bool {
        world.select(Some(self.namespace), &self.backends).any(|pod| world.state(pod) == State::Ready)
    }

    /// Its `matchConditions` are not evaluated, and may yet let the pod through.
    pub fn matches(&self, cluster: &Cluster, template: &Template) -> bool {
        self.webhook.object_selector.matches(&template.labels)
            && self.webhook.namespace_selector.matches(&cluster.namespace_labels(&template.namespace))
    }

    pub fn is_certain(&self, cluster: &Cluster) -> bool {
        let knows_namespaces =
            cluster.has_read(cluster::Kind::Namespace) || !self.webhook.namespace_selector.needs_namespace_labels();
        self.webhook.match_conditions.is_empty() && knows_namespaces
    }
}
