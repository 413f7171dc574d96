//! Follows `plugin/pkg/admission/serviceaccount/admission.go`, without the deprecated check of mountable secrets.

use cluster::{Cluster, Kind, PodSpec};

use super::Refusal;

pub(super) fn refusal(cluster: &Cluster, namespace: &str, spec: &PodSpec) -> Option<Refusal> {
    let exists = |name: &str| cluster.service_accounts.get(namespace, name).is_some();
    // A controller keeps a `default` in every namespace, so input that lacks it does not cover this one's accounts.
    let is_covered = cluster.has_read(Kind::ServiceAccount) && exists("default");
    let name = &spec.service_account_name;
    (is_covered && !name.is_empty() && !exists(name)).then(|| Refusal::NoServiceAccount(name.clone()))
}
