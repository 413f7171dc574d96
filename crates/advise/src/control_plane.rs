//! Finds the control-plane nodes, and keeps the evidence.

use cluster::{Cluster, LabelSelector, NodeSet, Pod, PodId, Text, keys};
use schemars::JsonSchema;
use serde::Serialize;

/// Matched by key alone: the value is empty in some distributions and `true` in others.
pub const ROLE_LABELS: [&str; 4] = [keys::CONTROL_PLANE, keys::MASTER, keys::ETCD, keys::MICROK8S_CONTROL_PLANE];

/// Labels of older installers, which name the role in the value.
pub(crate) const OLD_ROLE_LABELS: [&str; 2] = ["kubernetes.io/role", "node-role.kubernetes.io"];

pub(crate) const API_SERVER_ROLE: &str = "node-role.kubernetes.io/api-server";
pub(crate) const ARBITER_ROLE: &str = "node-role.kubernetes.io/arbiter";
pub(crate) const RKE1_ROLE: &str = "node-role.kubernetes.io/controlplane";

/// Labels that a single distribution sets, each with its value where that matters: RKE1, kOps on a node with only an
/// API server, OpenShift on one with only etcd, Typhoon, and k0s.
const RARE_ROLE_LABELS: [(&str, Option<&str>); 5] = [
    (RKE1_ROLE, None),
    (API_SERVER_ROLE, None),
    (ARBITER_ROLE, None),
    ("node.kubernetes.io/controller", None),
    ("node.k0sproject.io/role", Some("control-plane")),
];

#[derive(Clone, Debug, Default)]
pub struct ControlPlane {
    pub nodes: NodeSet,
    pub evidence: Vec<Evidence>,
}

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Evidence {
    pub sign: String,
    pub nodes: Vec<Text>,
}

impl ControlPlane {
    /// A selector replaces every other sign.
    pub fn find(cluster: &Cluster, selector: Option<&LabelSelector>) -> Self {
        let mut found = Self::default();
        if let Some(selector) = selector {
            let nodes = cluster.nodes_where(|node| selector.matches(&node.metadata.labels));
            found.add(cluster, format!("selector {selector}"), &nodes);
            return found;
        }
        for key in ROLE_LABELS {
            found.add(cluster, format!("label {key}"), &cluster.nodes_where(|node| node.metadata.labels.has(key)));
        }
        for key in OLD_ROLE_LABELS {
            let nodes = cluster.nodes_where(|node| node.metadata.labels.is(key, "master"));
            found.add(cluster, format!("label {key}=master"), &nodes);
        }
        for role in RARE_ROLE_LABELS {
            found.add(cluster, format!("label {}", role.0), &cluster.nodes_where(|node| has(node, role)));
        }
        for component in ["kube-apiserver", "etcd"] {
            let nodes = static_pods(cluster, component).filter_map(|pod| cluster.node_of(pod)).collect();
            found.add(cluster, format!("{component} static pod"), &nodes);
        }
        found
    }

    pub fn add(&mut self, cluster: &Cluster, sign: String, nodes: &NodeSet) {
        if !nodes.is_empty() {
            self.nodes.add_all(nodes);
            self.evidence.push(Evidence { sign, nodes: cluster.node_names(nodes) });
        }
    }
}

fn has(node: &cluster::Node, (key, value): (&str, Option<&str>)) -> bool {
    node.metadata.labels.get(key).is_some_and(|own| value.is_none_or(|value| own == value))
}

pub(crate) fn has_role_label(node: &cluster::Node) -> bool {
    let labels = &node.metadata.labels;
    ROLE_LABELS.iter().any(|key| labels.has(key))
        || RARE_ROLE_LABELS.into_iter().any(|role| has(node, role))
        || OLD_ROLE_LABELS.iter().any(|key| labels.is(key, "master"))
}

/// The static pods of `kube-apiserver`, `etcd`, `kube-controller-manager` or `kube-scheduler`.
pub fn static_pods<'a>(cluster: &'a Cluster, component: &'a str) -> impl Iterator<Item = PodId> + 'a {
    let statics = cluster.workloads.iter().filter(|workload| workload.r#type == cluster::WorkloadType::Static);
    statics.flat_map(|workload| &workload.pods).copied().filter(move |&pod| runs(&cluster[pod], component))
}

/// Workers run static pods too, such as `kube-apiserver-proxy` or `haproxy`, so the name must match in full.
fn runs(pod: &Pod, component: &str) -> bool {
    let labels = &pod.metadata.labels;
    let own_name = pod.metadata.name.strip_suffix(&*pod.node_name).and_then(|name| name.strip_suffix('-'));
    let names = ["component", "k8s-app", "app"].iter().filter_map(|key| labels.get(key)).map(Text::as_str);
    names.chain(own_name).any(|name| {
        name == component || (component == "etcd" && (name.starts_with("etcd-manager-") || name == "etcd-member"))
    })
}

#[cfg(test)]
mod tests {
    use sketch::{Sketch, node, static_pod};

    use super::*;

    #[test]
    fn labels_count_by_key_and_only_control_plane_static_pods_count() {
        let cluster = Sketch::default()
            .with(vec![node("a").label(keys::MASTER, "true"), node("b"), node("c"), node("d").label("rack", "1")])
            .with(vec![static_pod("etcd", "b"), static_pod("haproxy", "c"), static_pod("kube-apiserver-proxy", "c")])
            .cluster();
        let names = |selector| cluster.node_names(&ControlPlane::find(&cluster, selector).nodes);
        assert_eq!(names(None), ["a", "b"]);
        assert_eq!(names(Some(&"rack=1".parse().unwrap())), ["d"]);
    }
}
