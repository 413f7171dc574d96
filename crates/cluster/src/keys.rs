//! Well-known label, annotation and taint keys, and the syntax of all keys.

pub const HOSTNAME: &str = "kubernetes.io/hostname";
pub const ZONE: &str = "topology.kubernetes.io/zone";
pub const REGION: &str = "topology.kubernetes.io/region";
pub const BETA_ZONE: &str = "failure-domain.beta.kubernetes.io/zone";
pub const BETA_REGION: &str = "failure-domain.beta.kubernetes.io/region";

/// The one label that every namespace has, and that we know without reading it.
pub const NAMESPACE_NAME: &str = "kubernetes.io/metadata.name";

pub const CONTROL_PLANE: &str = "node-role.kubernetes.io/control-plane";
pub const MASTER: &str = "node-role.kubernetes.io/master";
pub const ETCD: &str = "node-role.kubernetes.io/etcd";
pub const MICROK8S_CONTROL_PLANE: &str = "node.kubernetes.io/microk8s-controlplane";
pub const CRITICAL_ADDONS_ONLY: &str = "CriticalAddonsOnly";
pub const EXCLUDE_FROM_LOAD_BALANCERS: &str = "node.kubernetes.io/exclude-from-external-load-balancers";

pub const NOT_READY: &str = "node.kubernetes.io/not-ready";
pub const UNREACHABLE: &str = "node.kubernetes.io/unreachable";
pub const UNSCHEDULABLE: &str = "node.kubernetes.io/unschedulable";

pub const MIRROR_POD: &str = "kubernetes.io/config.mirror";
pub const POD_TEMPLATE_HASH: &str = "pod-template-hash";
pub const REVISION_HASH: &str = "controller-revision-hash";
pub const DEPLOYMENT_REVISION: &str = "deployment.kubernetes.io/revision";
pub const DAEMON_SET_GENERATION: &str = "deprecated.daemonset.template.generation";
pub const SELECTED_NODE: &str = "volume.kubernetes.io/selected-node";

/// Whether the API server accepts this as the key of a label or a taint.
pub fn is_valid_key(key: &str) -> bool {
    let (prefix, name) = key.split_once('/').map_or((None, key), |(prefix, name)| (Some(prefix), name));
    let is_dns_label = |part: &str| {
        !part.is_empty() && has_plain_ends(part) && part.bytes().all(|b| matches!(b, b'a'..=b'z' | b'0'..=b'9' | b'-'))
    };
    !name.is_empty()
        && is_valid_value(name)
        && prefix.is_none_or(|prefix| prefix.len() <= 253 && prefix.split('.').all(is_dns_label))
}

/// Whether the API server accepts this as the value of a label or a taint.
pub fn is_valid_value(value: &str) -> bool {
    value.len() <= 63
        && has_plain_ends(value)
        && value.bytes().all(|b| b.is_ascii_alphanumeric() || b"-_.".contains(&b))
}

fn has_plain_ends(text: &str) -> bool {
    text.bytes().next().into_iter().chain(text.bytes().last()).all(|b| b.is_ascii_alphanumeric())
}
