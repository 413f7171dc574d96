//! The tests that detection is made of. Each gives its evidence in words.
//!
//! None reads the server's version, which a dump lacks, and none walks the pods.

use cluster::{Cluster, Node, Workload};

use crate::words::count;

pub fn on_nodes(cluster: &Cluster, sign: &str, test: impl Fn(&Node) -> bool) -> Option<String> {
    let nodes = cluster.nodes.iter().filter(|node| test(node)).count();
    (nodes > 0).then(|| format!("{sign} on {}", count(nodes, "node")))
}

pub fn label(cluster: &Cluster, key: &str) -> Option<String> {
    on_nodes(cluster, &format!("label {key}"), |node| node.metadata.labels.has(key))
}

pub fn annotation(cluster: &Cluster, key: &str) -> Option<String> {
    on_nodes(cluster, &format!("annotation {key}"), |node| node.metadata.annotations.has(key))
}

pub fn kubelet_version(cluster: &Cluster, part: &str) -> Option<String> {
    let sign = format!("kubelet version with {part}");
    on_nodes(cluster, &sign, |node| node.status.node_info.kubelet_version.contains(part))
}

pub fn os_image(cluster: &Cluster, part: &str) -> Option<String> {
    on_nodes(cluster, &format!("operating system {part}"), |node| node.status.node_info.os_image.contains(part))
}

pub fn provider(cluster: &Cluster, scheme: &str) -> Option<String> {
    on_nodes(cluster, &format!("provider ID {scheme}"), |node| node.spec.provider_id.starts_with(scheme))
}

pub fn workload(cluster: &Cluster, namespace: &str, name: &str) -> Option<String> {
    find_workload(cluster, namespace, name).map(|found| format!("{} {}", found.kind, found.path()))
}

pub fn find_workload<'a>(cluster: &'a Cluster, namespace: &str, name: &str) -> Option<&'a Workload> {
    let order = |each: &Workload| (each.namespace.as_str(), each.name.as_str()).cmp(&(namespace, name));
    cluster.workloads.binary_search_by(order).ok().map(|index| &cluster.workloads[index])
}

/// The signs that were found.
pub fn any_of(signs: impl IntoIterator<Item = Option<String>>) -> Vec<String> {
    signs.into_iter().flatten().collect()
}

/// The evidence of every group, or none if a group has none.
pub fn all_of<const N: usize>(groups: [Vec<String>; N]) -> Vec<String> {
    if groups.iter().any(Vec::is_empty) { Vec::new() } else { groups.concat() }
}
