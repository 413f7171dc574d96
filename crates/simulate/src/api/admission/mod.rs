//! What the API server does as a pod is created: the defaults that it adds, and the plugins that may refuse the pod.
//!
//! [`refusals`] has the plugins that look only at the pod and at the cluster's settings. Two depend on what else runs,
//! and so are asked for each pod: [`Quotas`], and [`webhooks`]. A pod that exists is never admitted again.

pub(crate) mod defaults;
mod limit_ranger;
mod namespace_lifecycle;
mod pod_security;
mod priority;
mod quota;
mod refusal;
mod runtime_class;
mod service_account;
pub mod webhooks;

use cluster::{Cluster, Kind, Labels, Pod, PodSpec};

pub use limit_ranger::{Bound, Breach, Side};
pub use pod_security::{Control, Level, Violation};
pub use quota::{Charge, Quotas, Shortfall};
pub use refusal::Refusal;

/// Why the server would refuse a pod made from a template, in the order in which it finds out.
///
/// `spec` is the template's, before any default. `twin` is a pod that was made from the same template, where there is
/// one: it shows what mutating webhooks, which we cannot run, do to such a pod.
pub fn refusals(
    cluster: &Cluster,
    namespace: &str,
    labels: &Labels,
    spec: &PodSpec,
    twin: Option<&PodSpec>,
) -> Vec<Refusal> {
    let may_be_mutated = || webhooks::may_mutate(cluster, namespace, labels);
    let mut refusals = Vec::new();
    refusals.extend(namespace_lifecycle::refusal(cluster, namespace));
    refusals.extend(service_account::refusal(cluster, namespace, spec));
    refusals.extend(priority::refusal(cluster, spec));
    refusals.extend(runtime_class::refusals(cluster, spec));
    refusals.extend(pod_security::refusal(cluster, namespace, spec, twin, may_be_mutated));

    let mut of_resources = resource_refusals(cluster, namespace, labels, spec);
    if !of_resources.is_empty() {
        // A twin that passes got its resources from a webhook, or from a LimitRange that is gone or was not read.
        let twin_passes = twin.is_some_and(|twin| resource_refusals(cluster, namespace, labels, twin).is_empty());
        let has_unseen_defaults = match twin {
            Some(_) => twin_passes && !cluster.has_read(Kind::LimitRange),
            None => may_be_mutated() || cluster.coverage.refused.contains(&Kind::LimitRange),
        };
        if twin_passes && may_be_mutated() {
            of_resources.clear();
        } else if has_unseen_defaults {
            of_resources.iter_mut().for_each(Refusal::doubt);
        }
    }
    refusals.append(&mut of_resources);
    refusals.sort();
    refusals
}

/// The same for a pod whose template we cannot see, such as an operator's: would one just like it be created?
pub fn refusals_of_copy(cluster: &Cluster, pod: &Pod) -> Vec<Refusal> {
    if pod.is_static() {
        return Vec::new();
    }
    // Admission set these, and would set them afresh.
    let (priority, preemption_policy, overhead) = Default::default();
    let spec = PodSpec { priority, preemption_policy, overhead, ..PodSpec::clone(&pod.spec) };
    refusals(cluster, &pod.metadata.namespace, &pod.metadata.labels, &spec, Some(&pod.spec))
}

/// What LimitRanges and quotas demand of a pod's requests and limits.
fn resource_refusals(cluster: &Cluster, namespace: &str, labels: &Labels, spec: &PodSpec) -> Vec<Refusal> {
    let has_ranges = cluster.limit_ranges.in_namespace(namespace).next().is_some();
    if !has_ranges && cluster.quotas.in_namespace(namespace).next().is_none() {
        return Vec::new();
    }
    let mut admitted = spec.clone();
    defaults::admit(cluster, namespace, labels, &mut admitted);
    let mut refusals = limit_ranger::refusals(cluster, namespace, spec, &admitted);
    refusals.extend(quota::unspecified(cluster, namespace, &admitted));
    refusals
}
