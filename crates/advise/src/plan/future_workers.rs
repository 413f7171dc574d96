//! A cluster that is still being built, as it will be once workers have joined.

use std::sync::Arc;

use cluster::{Cluster, Condition, Edit, Labels, Meta, Node, NodeSet, NodeStatus, Quantity, Record, keys};
use itertools::Itertools;

/// Enough for any workload that fits on a control plane to have a node for each pod.
const WORKERS_PER_ZONE: usize = 12;

/// The cluster with roomy workers, on the platforms and in the zones of `like`. Its workloads keep their ids.
pub(super) fn joined(cluster: &Cluster, like: &NodeSet) -> Cluster {
    const COPIED: [&str; 6] =
        ["kubernetes.io/os", "kubernetes.io/arch", keys::ZONE, keys::REGION, keys::BETA_ZONE, keys::BETA_REGION];
    let place = |node: &Node| -> Labels {
        node.metadata
            .labels
            .iter()
            .filter(|(key, _)| COPIED.contains(&key.as_str()))
            .map(|(key, value)| (key.clone(), value.clone()))
            .collect()
    };
    let places = like.iter().map(|node| place(&cluster[node])).unique();
    let workers = places.flat_map(|labels| std::iter::repeat_n(labels, WORKERS_PER_ZONE)).enumerate();
    let workers =
        workers.map(|(index, labels)| Record::Node(Arc::new(worker(&format!("(future worker {index})"), &labels))));
    cluster.edited(&workers.map(Edit::Upsert).collect_vec())
}

fn worker(name: &str, labels: &Labels) -> Node {
    let plenty =
        ["cpu", "memory", "ephemeral-storage", "pods"].map(|it| (it.into(), Quantity::from_millis(i64::MAX / 4)));
    let ready = Condition { r#type: "Ready".into(), status: "True".into(), ..Condition::default() };
    Node {
        metadata: Meta { name: name.into(), labels: labels.with(keys::HOSTNAME, name), ..Meta::default() },
        status: NodeStatus {
            allocatable: plenty.into_iter().collect(),
            conditions: [ready].into(),
            ..NodeStatus::default()
        },
        ..Node::default()
    }
}
