//! Which labels a node may be given.
//!
//! A kubelet that poses as a control-plane node gains nothing by a taint. A role label would bring it the pods, and so
//! the secrets, that are meant for the control plane. The lists follow upstream's NodeRestriction admission plugin.

use cluster::{LabelSelector, Node, Operator, Text, keys};

use crate::Policy;
use crate::control_plane::{OLD_ROLE_LABELS, ROLE_LABELS};

const RESERVED_DOMAINS: [&str; 2] = ["kubernetes.io", "k8s.io"];
const KUBELET_DOMAINS: [&str; 2] = ["kubelet.kubernetes.io", "node.kubernetes.io"];
const KUBELET_LABELS: [&str; 10] = [
    keys::HOSTNAME,
    keys::ZONE,
    keys::REGION,
    keys::BETA_ZONE,
    keys::BETA_REGION,
    "kubernetes.io/os",
    "kubernetes.io/arch",
    "beta.kubernetes.io/os",
    "beta.kubernetes.io/arch",
    "beta.kubernetes.io/instance-type",
];

/// The policy's labels that a control-plane node lacks.
pub(super) fn missing<'p>(node: &Node, policy: &'p Policy) -> impl Iterator<Item = (&'p Text, &'p Text)> {
    policy.labels.iter().filter(|(key, value)| !node.metadata.labels.is(key, value))
}

pub(super) fn may_have(node: &Node, key: &str, policy: &Policy) -> bool {
    !is_privileged(key) || has_protected_role(node) || policy.control_plane_selector.as_ref().is_some_and(is_proof)
}

/// A role label, or any other that the node could not have given itself.
pub(super) fn is_privileged(key: &str) -> bool {
    is_protected(key) || ROLE_LABELS.contains(&key) || OLD_ROLE_LABELS.contains(&key)
}

/// Whether a kubelet is forbidden to set this label.
fn is_protected(key: &str) -> bool {
    let domain = key.split_once('/').map_or("", |(domain, _)| domain);
    let is_under = |parent: &&str| domain.strip_suffix(parent).is_some_and(|sub| sub.is_empty() || sub.ends_with('.'));
    RESERVED_DOMAINS.iter().any(is_under) && !KUBELET_DOMAINS.iter().any(is_under) && !KUBELET_LABELS.contains(&key)
}

fn has_protected_role(node: &Node) -> bool {
    let labels = &node.metadata.labels;
    ROLE_LABELS.iter().any(|key| is_protected(key) && labels.has(key))
        || OLD_ROLE_LABELS.iter().any(|key| is_protected(key) && labels.is(key, "master"))
}

/// A kubelet must have no say in any condition, and a bare node must not match.
fn is_proof(selector: &LabelSelector) -> bool {
    let (labels, expressions) = (&selector.match_labels, &selector.match_expressions);
    let asks_for_a_label = !labels.is_empty()
        || expressions.iter().any(|each| !matches!(each.operator, Operator::NotIn | Operator::DoesNotExist));
    let mut keys = labels.iter().map(|(key, _)| key).chain(expressions.iter().map(|each| &each.key));
    asks_for_a_label && keys.all(|key| is_protected(key))
}

#[cfg(test)]
mod tests {
    use sketch::{Sketch, node};

    use super::*;

    fn earns(key: &str, labels: &[(&str, &str)], selector: Option<&str>) -> bool {
        let sketched = labels.iter().fold(node("a"), |node, (key, value)| node.label(key, value));
        let cluster = Sketch::default().with(sketched).cluster();
        let policy = Policy { control_plane_selector: selector.map(|it| it.parse().unwrap()), ..Policy::default() };
        may_have(cluster.nodes.named("a").unwrap(), key, &policy)
    }

    #[test]
    fn a_role_label_needs_a_label_that_no_kubelet_can_set() {
        for (label, is_enough) in [
            ((keys::MASTER, "true"), true),
            (("kubernetes.io/role", "master"), true),
            (("kubernetes.io/role", "node"), false),
            (("node-role.kubernetes.io", "master"), false),
            ((keys::MICROK8S_CONTROL_PLANE, "microk8s-controlplane"), false),
        ] {
            assert_eq!(earns(keys::CONTROL_PLANE, &[label], None), is_enough, "{label:?}");
        }
    }

    #[test]
    fn a_selector_counts_only_if_no_kubelet_can_make_it_match() {
        for (selector, is_enough) in [
            ("node-restriction.kubernetes.io/tier=cp", true),
            ("x.k8s.io/cp,!node-role.kubernetes.io/worker", true),
            ("!node-role.kubernetes.io/worker", false),
            ("node-role.kubernetes.io/worker,tier=cp", false),
            ("kubernetes.io/hostname in (a)", false),
            ("my.node.kubernetes.io/cp", false),
            ("notkubernetes.io/cp", false),
        ] {
            assert_eq!(earns(keys::CONTROL_PLANE, &[], Some(selector)), is_enough, "{selector}");
        }
    }

    #[test]
    fn a_label_that_the_node_could_set_itself_needs_no_proof() {
        assert!(earns(keys::EXCLUDE_FROM_LOAD_BALANCERS, &[], None) && earns("example.com/tier", &[], None));
        assert!(!earns("node-restriction.kubernetes.io/tier", &[], None));
    }
}
