//! Follows k8s.io/apiserver, `pkg/admission/plugin/namespace/lifecycle/admission.go`.

use cluster::Cluster;

use super::Refusal;

/// A namespace that the input lacks is no refusal: it holds the workload, so it exists.
pub(super) fn refusal(cluster: &Cluster, namespace: &str) -> Option<Refusal> {
    cluster.namespaces.named(namespace)?.is_terminating().then_some(Refusal::NamespaceTerminating)
}
