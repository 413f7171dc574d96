//! What a pod affinity term selects. Follows upstream's `pkg/scheduler/framework/types.go`.

use cluster::{Cluster, LabelSelector, Labels, PodAffinityTerm, PodSpec, Text};

/// `None` for a term that may cover several. `home` is the namespace of the pod that carries the term.
pub(crate) fn sole_namespace<'a>(term: &'a PodAffinityTerm, home: &'a str) -> Option<&'a str> {
    match (&*term.namespaces, &term.namespace_selector) {
        ([], None) => Some(home),
        ([only], None) => Some(only),
        _ => None,
    }
}

pub(crate) fn term_matches(
    cluster: &Cluster,
    term: &PodAffinityTerm,
    home: &str,
    namespace: &Text,
    labels: &Labels,
) -> bool {
    term.label_selector.as_ref().is_some_and(|each| each.matches(labels)) && covers(cluster, term, home, namespace)
}

pub(crate) fn covers(cluster: &Cluster, term: &PodAffinityTerm, home: &str, namespace: &Text) -> bool {
    let selects = |selector: &LabelSelector| selector.matches(&cluster.namespace_labels(namespace));
    match &term.namespace_selector {
        None if term.namespaces.is_empty() => namespace == home,
        selector => {
            term.namespaces.contains(namespace) || selector.as_ref().is_some_and(|it| it.is_empty() || selects(it))
        }
    }
}

/// Preferred affinity with its weight, and preferred anti-affinity with the negative of its weight.
pub(crate) fn preferences(spec: &PodSpec) -> impl Iterator<Item = (&PodAffinityTerm, i64)> {
    let rules = spec.affinity.iter().flat_map(|both| [(&both.pod_affinity, 1), (&both.pod_anti_affinity, -1)]);
    rules.flat_map(|(rules, sign)| {
        rules.preferred.iter().map(move |preferred| (&preferred.pod_affinity_term, sign * i64::from(preferred.weight)))
    })
}

/// A bound pod also draws the pods that it requires. The weight is only 1, but scores are scaled to the highest.
pub(crate) fn scoring_terms(spec: &PodSpec) -> impl Iterator<Item = (&PodAffinityTerm, i64)> {
    preferences(spec).chain(spec.required_affinity().iter().map(|term| (term, 1)))
}
