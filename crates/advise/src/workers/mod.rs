//! Workers that the cluster does not have yet: what they are like, and how many it takes.

mod flag;
mod pending;
mod pools;
mod search;

use std::sync::Arc;

use cluster::{Cluster, Edit, Labels, Node, NodeId, NodeSet, Record, Text, joined_like, keys};
use itertools::Itertools;
use simulate::scenario::change::with_daemon_pods;

pub use flag::{NewWorkers, Size};
pub(crate) use pending::{Pending, for_pending_pods};
pub(crate) use pools::{Pool, Pools};
pub use search::MoreWorkers;
pub(crate) use search::{Addition, Need, Search, Trouble, Troubles, is_excused};

use crate::Survey;
use crate::control_plane::{OLD_ROLE_LABELS, ROLE_LABELS};
use crate::words::{amount, count, some_of};

/// The most that Kubernetes supports in one cluster.
const MOST_NODES: usize = 5_000;

#[derive(Debug, thiserror::Error)]
pub enum WorkerError {
    #[error("there is no node {name:?} to copy: choose from {choices}")]
    NoSuchNode { name: Text, choices: String },
    #[error("the input has no node to copy")]
    NoNode,
}

/// Some workers that are alike.
struct Batch {
    like: NodeId,
    zone: Option<Text>,
    size: Size,
    count: usize,
}

/// The cluster once these workers have joined, and run their DaemonSet pods.
pub fn added(survey: &Survey, workers: &NewWorkers) -> Result<Cluster, WorkerError> {
    let pools = Pools::find(survey);
    let like = match &workers.like {
        Some(name) => node_named(survey.cluster, name)?,
        None => pools.0.first().ok_or(WorkerError::NoNode)?.like,
    };
    let batch = |(zone, count)| Batch { like, zone, size: workers.size, count };
    let batches = match (&workers.zone, &workers.like) {
        (None, None) => {
            let pool = &pools.0[0];
            pool.spread(survey.cluster, &pool.own_zones(survey.cluster), workers.count).into_iter().map(batch).collect()
        }
        (zone, _) => vec![batch((zone.clone(), workers.count))],
    };
    Ok(grown(survey, &batches))
}

fn node_named(cluster: &Cluster, name: &Text) -> Result<NodeId, WorkerError> {
    let (name, names) = (crate::node_name(name), || cluster.nodes.iter().map(Node::name));
    let hint = || crate::words::nearest(name, names()).map(|it| format!(". The nearest is {it}")).unwrap_or_default();
    let unknown = || WorkerError::NoSuchNode { name: name.into(), choices: format!("{}{}", some_of(names()), hint()) };
    cluster.node_named(name).ok_or_else(unknown)
}

fn new_names(cluster: &Cluster) -> impl Iterator<Item = Text> {
    (1..).map(|it| Text::from(format!("new-worker-{it}"))).filter(|it| cluster.node_named(it).is_none())
}

/// Its workloads keep their ids.
fn grown(survey: &Survey, batches: &[Batch]) -> Cluster {
    let cluster = survey.cluster;
    let mut free_names = new_names(cluster);
    let (mut edits, mut names) = (Vec::new(), Vec::new());
    for batch in batches {
        for name in free_names.by_ref().take(batch.count) {
            edits.push(Edit::CloneNode { like: cluster[batch.like].name().clone(), name: name.clone() });
            edits.push(Edit::Upsert(Record::Node(Arc::new(worker(survey, batch, &name)))));
            names.push(name);
        }
    }
    let joined = cluster.edited(&edits);
    let nodes: NodeSet = names.iter().filter_map(|name| joined.node_named(name)).collect();
    let has_daemon_sets = joined.workloads.iter().any(|it| it.r#type == cluster::WorkloadType::DaemonSet);
    let mut grown = if has_daemon_sets { with_daemon_pods(&joined, &nodes) } else { joined };
    for alike in batches.chunk_by(|a, b| (a.like, a.size) == (b.like, b.size)) {
        grown.coverage.supposed.push(describe(cluster, alike).into());
    }
    grown
}

/// Such as "2 more workers like w-1 (4 CPU, 8Gi): 1 in zone a, 1 in zone b".
fn describe(cluster: &Cluster, alike: &[Batch]) -> String {
    let (like, total) = (&cluster[alike[0].like], alike.iter().map(|it| it.count).sum::<usize>());
    let size = simulate::Resources::of(&alike[0].size.over(like.allocatable()));
    let zones = alike.iter().filter_map(|it| Some((it.count, it.zone.as_ref().or(like.zone())?))).collect_vec();
    let place = match &zones[..] {
        [] => String::new(),
        [(_, zone)] => format!(" in zone {zone}"),
        _ => format!(": {}", zones.iter().map(|(count, zone)| format!("{count} in zone {zone}")).format(", ")),
    };
    let (cpu, memory) = (amount("cpu", size.cpu), amount("memory", size.memory));
    format!("{} like {} ({cpu} CPU, {memory}){place}", count(total, "more worker"), like.name())
}

fn worker(survey: &Survey, batch: &Batch, name: &Text) -> Node {
    let (cluster, like) = (survey.cluster, &survey.cluster[batch.like]);
    let mut node = joined_like(like, name);
    if survey.control_plane.nodes.contains(batch.like) {
        let kept = node.metadata.labels.iter().filter(|(key, _)| !marks_the_control_plane(survey, key));
        node.metadata.labels = kept.map(|(key, value)| (key.clone(), value.clone())).collect();
        node.spec.taints = Box::default();
    }
    if let Some(zone) = batch.zone.as_ref().filter(|&zone| like.zone() != Some(zone)) {
        // Storage drivers name the zone in labels of their own.
        let moved =
            node.metadata.labels.iter().filter(|(key, value)| key.contains("zone") && like.zone() == Some(value));
        let neighbour = cluster.nodes.iter().find(|it| it.zone() == Some(zone));
        let region =
            neighbour.iter().flat_map(|it| it.metadata.labels.iter()).filter(|(key, _)| key.ends_with("/region"));
        let place = moved.map(|(key, _)| (key, zone)).chain(region).map(|(key, value)| (key.clone(), value.clone()));
        node.metadata.labels = node.metadata.labels.merged(&place.collect::<Labels>()).with(keys::ZONE, zone);
    }
    node.status.allocatable = batch.size.over(like.allocatable());
    node.status.capacity = batch.size.over(&like.status.capacity);
    node
}

fn marks_the_control_plane(survey: &Survey, key: &str) -> bool {
    let selector = survey.policy.control_plane_selector.as_ref();
    key.starts_with("node-role.kubernetes.io/")
        || ROLE_LABELS.iter().chain(&OLD_ROLE_LABELS).chain(&[keys::EXCLUDE_FROM_LOAD_BALANCERS]).any(|it| *it == key)
        || survey.policy.labels.has(key)
        || selector.is_some_and(|it| it.match_labels.has(key) || it.match_expressions.iter().any(|it| it.key == key))
}
