use std::collections::BTreeMap;

use cluster::{LabelSelector, Webhook, WorkloadId};
use itertools::Itertools;
use simulate::api::admission::webhooks::fail_closed;

use crate::check::context::CheckContext;
use crate::check::notes::{Case, Notes, Words};
use crate::check::{Rule, Severity};
use crate::words::some_of;

pub const RULE: Rule = Rule {
    code: "single-replica-webhook",
    severity: Severity::Warning,
    title: "A fail-closed admission webhook has one replica",
    why: "While that pod is away, as after the loss or the drain of its node, the API server refuses all that the \
          webhook matches. It is a warning where that includes new pods, and otherwise information. A cluster of \
          one node is not reported.",
    remedy: "Run two replicas on different nodes, or set `failurePolicy: Ignore`.",
    run,
};

fn run(context: &CheckContext, notes: &mut Notes) {
    let cluster = context.cluster;
    if cluster.nodes.len() < 2 {
        return;
    }
    let on_pods = fail_closed(cluster);
    let configurations = cluster.mutating_webhooks.iter().chain(cluster.validating_webhooks.iter());
    // For each backend, the webhook of it that matters most.
    let mut backends = BTreeMap::<WorkloadId, (Severity, &str)>::new();
    for webhook in configurations.flat_map(|it| &it.webhooks).filter(|it| it.failure_policy != "Ignore") {
        let Some(id) = only_backend(context, webhook) else { continue };
        let stops_pods = on_pods.iter().any(|it| std::ptr::eq(it.webhook, webhook));
        let found = (if stops_pods { Severity::Warning } else { Severity::Info }, webhook.name.as_str());
        backends.entry(id).and_modify(|worst| *worst = found.max(*worst)).or_insert(found);
    }
    for (severity, refused) in [(Severity::Warning, "new pods"), (Severity::Info, "the changes that it checks")] {
        let cases = backends.iter().filter(|(_, it)| it.0 == severity);
        notes.group(severity, cases.map(|(&id, (_, name))| Case::new(&cluster[id], (*name).to_owned())), |cases| {
            Words::new(
                format!("While a webhook's only pod is away, {refused} are refused: {}.", some_of(cases)),
                "Run 2 replicas on different nodes, or set failurePolicy: Ignore.",
            )
        });
    }
}

fn only_backend(context: &CheckContext, webhook: &Webhook) -> Option<WorkloadId> {
    let (cluster, name) = (context.cluster, webhook.client_config.service.as_ref()?);
    let service = cluster.services.get(&name.namespace, &name.name).filter(|it| !it.spec.selector.is_empty())?;
    let selector = LabelSelector::from(service.spec.selector.clone());
    let pods = cluster.select_pods(Some(&name.namespace), &selector).filter(|&pod| cluster[pod].is_active());
    let id = cluster.workload_of(pods.exactly_one().ok()?);
    cluster[id].controller.as_ref().is_none_or(|it| it.replicas() <= 1).then_some(id)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};
    use sketch::{Sketch, deployment, service, webhook};

    use super::*;

    fn served_on(nodes: &[&str], patch: Value) -> Sketch {
        let sketch = Sketch::with_nodes(1, 2).with(deployment("policy/gate").on(nodes));
        sketch.with(service("policy/gate", json!({}))).with(webhook("Validating", "policy/gate", patch))
    }

    #[test]
    fn it_is_a_warning_only_where_pods_are_refused() {
        RULE.finds(&served_on(&["worker-1"], json!({})), Severity::Warning, &["gate"]).says("gate.example.com");
        let of_ingresses =
            json!({"rules": [{"apiGroups": ["*"], "operations": ["CREATE"], "resources": ["ingresses"]}]});
        RULE.finds(&served_on(&["worker-1"], of_ingresses), Severity::Info, &["gate"]);
    }

    #[test]
    fn two_replicas_or_failing_open_is_spared() {
        RULE.spares(&served_on(&["worker-1", "worker-2"], json!({})));
        RULE.spares(&served_on(&["worker-1"], json!({"failurePolicy": "Ignore"})));
    }
}
