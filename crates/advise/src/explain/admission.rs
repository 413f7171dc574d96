//! Why the API server would not create a pod, by our model and by the controller's own record.

use cluster::{Cluster, Kind, LabelSelector, Text, WorkloadType};
use schemars::JsonSchema;
use serde::Serialize;
use simulate::api::admission::webhooks::{self, FailClosedWebhook};
use simulate::api::admission::{Quotas, Refusal};
use simulate::{Model, PodToSchedule};

use super::subject::{Subject, replica_failure};
use crate::refusals::{message, remedy};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct RefusalAnswer {
    /// The name of the admission plugin.
    pub by: &'static str,
    pub message: String,
    /// False where something that the input does not show may let the pod through.
    pub certain: bool,
    /// Null where only the controller's `ReplicaFailure` shows the refusal.
    pub remedy: Option<String>,
}

/// Words of each plugin's message, and the kind that lets us tell whether it still refuses. A webhook's own text may
/// quote anything, so those come first.
const SIGNS: [(&str, &str, Option<Kind>); 16] = [
    ("ValidatingAdmissionPolicy", "ValidatingAdmissionPolicy", None),
    ("admission webhook", "ValidatingAdmissionWebhook", None),
    ("failed calling webhook", "ValidatingAdmissionWebhook", None),
    ("violates PodSecurity", "PodSecurity", None),
    ("exceeded quota", "ResourceQuota", Some(Kind::ResourceQuota)),
    ("failed quota", "ResourceQuota", Some(Kind::ResourceQuota)),
    ("quota", "ResourceQuota", None),
    ("looking up service account", "ServiceAccount", Some(Kind::ServiceAccount)),
    ("no PriorityClass", "Priority", Some(Kind::PriorityClass)),
    ("priority admission controller", "Priority", None),
    ("RuntimeClass", "RuntimeClass", Some(Kind::RuntimeClass)),
    ("usage per", "LimitRanger", Some(Kind::LimitRange)),
    ("ratio per", "LimitRanger", Some(Kind::LimitRange)),
    ("must be less than or equal to", "LimitRanger", Some(Kind::LimitRange)),
    ("being terminated", "NamespaceLifecycle", None),
    ("security context constraint", "SecurityContextConstraint", None),
];

/// What every pod of one cluster meets today.
pub(super) struct Admission<'a> {
    model: &'a Model<'a>,
    quotas: Quotas,
    webhooks: Vec<FailClosedWebhook<'a>>,
}

impl<'a> Admission<'a> {
    pub fn new(model: &'a Model<'a>) -> Self {
        Self { model, quotas: Quotas::new(model.cluster), webhooks: webhooks::fail_closed(model.cluster) }
    }

    /// For a pod that exists, those of its replacement.
    pub fn refusals(&self, subject: &Subject) -> Vec<RefusalAnswer> {
        let (cluster, template) = (self.model.cluster, &subject.template);
        let workload = &cluster[template.workload];
        let found = match template.existing {
            None => self.modelled(template, subject),
            Some(_) if matches!(workload.r#type, WorkloadType::Bare | WorkloadType::Static) => Vec::new(),
            Some(pod) if cluster[pod].is_finished() => Vec::new(),
            Some(pod) => self.modelled(&PodToSchedule::replacing(self.model, pod, None), subject),
        };
        let answer = |refusal: &Refusal| RefusalAnswer {
            by: refusal.plugin(),
            message: message(refusal, &template.namespace),
            certain: refusal.is_certain(),
            remedy: Some(remedy(refusal, &template.namespace)),
        };
        let mut answers: Vec<_> = found.iter().map(answer).collect();
        if let Some(recorded) = replica_failure(workload).filter(|_| subject.is_missing) {
            add_recorded(cluster, recorded, &mut answers);
        }
        answers
    }

    fn modelled(&self, template: &PodToSchedule, subject: &Subject) -> Vec<Refusal> {
        let (cluster, PodToSchedule { namespace, labels, spec, .. }) = (self.model.cluster, template);
        let mut refusals = template.refusals.clone();

        let has_ready_backend = |namespace: &Text, selector: &LabelSelector| {
            cluster.select_pods(Some(namespace), selector).any(|pod| cluster[pod].is_ready())
        };
        refusals.extend(webhooks::refusals(cluster, &self.webhooks, namespace, labels, has_ready_backend));

        let charge = self.quotas.charge(namespace, spec);
        if !charge.is_empty() {
            let mut used = self.quotas.used();
            if let Some(pod) = subject.replaces {
                self.quotas.held_by(&cluster[pod]).subtract_from(&mut used);
            }
            refusals.extend(self.quotas.check(&used, &charge).err());
        }
        refusals
    }
}

/// The controller's record settles a refusal that we doubt, and adds one that we cannot see.
fn add_recorded(cluster: &Cluster, recorded: &str, answers: &mut Vec<RefusalAnswer>) {
    // The message opens with the pod's name, which may hold any word.
    let cause =
        recorded.split_once("\" is ").filter(|(name, _)| !name.contains(':')).map_or(recorded, |(_, rest)| rest);
    let sign = SIGNS.iter().find(|(words, ..)| cause.contains(words));
    let (mut by, kind) = sign.map_or(("Unknown", None), |&(_, by, kind)| (by, kind));
    let mut mutating = cluster.mutating_webhooks.iter().flat_map(|configuration| &configuration.webhooks);
    if mutating.any(|webhook| cause.contains(&format!("webhook \"{}\"", webhook.name))) {
        by = "MutatingAdmissionWebhook";
    }
    // A controller waits up to a quarter of an hour between tries, so its record outlives the cause.
    let is_over = kind.is_some_and(|kind| cluster.has_read(kind)) && cluster.mutating_webhooks.is_empty();
    match answers.iter_mut().find(|answer| answer.by == by) {
        Some(answer) => answer.certain = true,
        None if is_over => {}
        None => answers.push(RefusalAnswer { by, message: recorded.to_owned(), certain: true, remedy: None }),
    }
}
