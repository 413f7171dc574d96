//! Groups the workers that are open to the same pods.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use cluster::{Cluster, NodeId, NodeSet, PodId, Text, WorkloadType, keys};
use itertools::Itertools;
use simulate::Resources;

use crate::Survey;

/// Workers with the same taints, and the same values of the labels by which workloads select nodes.
#[derive(Clone)]
pub(crate) struct Pool {
    /// What sets it apart from the other pools.
    pub name: String,
    pub nodes: NodeSet,
    /// One of its commonest size, among those that hold the largest pods of the control plane. Where there is no worker, it is a control-plane node.
    pub like: NodeId,
}

/// The pool of the commonest worker comes first, unless that is tainted and another is not.
pub(crate) struct Pools(pub Vec<Pool>);

impl Pools {
    pub fn find(survey: &Survey) -> Self {
        let (cluster, selected) = (survey.cluster, selected_keys(survey.cluster));
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for node in cluster.node_ids().filter(|&node| !survey.control_plane.nodes.contains(node)) {
            let labels = cluster[node].metadata.labels.iter().filter(|(key, _)| selected.contains(key));
            let taints = cluster[node]
                .spec
                .taints
                .iter()
                .filter(|it| it.is_hard() && !it.key.starts_with("node.kubernetes.io/"));
            let marks: (BTreeSet<_>, BTreeSet<_>) = (
                labels.map(|(key, value)| format!("{key}={value}")).collect(),
                taints.map(ToString::to_string).collect(),
            );
            groups.entry(marks).or_default().push(node);
        }
        let is_shared = |label: &&String| groups.keys().all(|(labels, _)| labels.contains(*label));
        let mut pools = Vec::new();
        for ((labels, taints), nodes) in &groups {
            let labels = labels.iter().filter(|it| !is_shared(it));
            let name = labels.chain(taints).join(", ");
            let name = if !name.is_empty() {
                name
            } else if groups.len() == 1 {
                "workers".into()
            } else {
                "other workers".into()
            };
            let Some((alike, like)) = commonest(cluster, large_enough(survey, nodes).into_iter()) else { continue };
            pools.push((
                (!taints.is_empty(), Reverse(alike), like),
                Pool { name, nodes: nodes.iter().copied().collect(), like },
            ));
        }
        let mut pools = pools.into_iter().sorted_by_key(|(rank, _)| *rank).map(|(_, pool)| pool).collect_vec();
        if pools.is_empty() {
            let like = commonest(cluster, cluster.node_ids());
            pools.extend(like.map(|(_, like)| Pool { name: "workers".into(), nodes: NodeSet::default(), like }));
        }
        Self(pools)
    }
}

/// Those that DaemonSets select by are left out, as are those that name a node or its zone.
fn selected_keys(cluster: &Cluster) -> BTreeSet<&Text> {
    let movable =
        cluster.workloads.iter().filter(|it| !matches!(it.r#type, WorkloadType::DaemonSet | WorkloadType::Static));
    let mut keys = BTreeSet::new();
    for spec in movable.filter_map(|workload| cluster.spec_of(workload)) {
        let terms = spec.required_nodes().into_iter().flat_map(|it| &it.node_selector_terms);
        keys.extend(spec.node_selector.iter().map(|(key, _)| key));
        keys.extend(terms.flat_map(|term| &term.match_expressions).map(|it| &it.key));
    }
    keys.retain(|key| ![keys::HOSTNAME, keys::ZONE, keys::BETA_ZONE].contains(&key.as_str()));
    keys
}

/// Those of a pool's nodes that are too small for the fewest of the pods that may have to leave the control plane.
fn large_enough(survey: &Survey, nodes: &[NodeId]) -> Vec<NodeId> {
    let (cluster, model) = (survey.cluster, survey.model());
    let may_leave = |&&pod: &&PodId| {
        cluster[pod].is_active() && !simulate::controllers::is_tied_to_nodes(model, cluster.workload_of(pod))
    };
    let pods = survey.control_plane.nodes.iter().flat_map(|node| cluster.pods_on(node)).filter(may_leave);
    let requests = pods.map(|&pod| model.requests(pod)).dedup().collect_vec();
    nodes
        .iter()
        .copied()
        .min_set_by_key(|&node| requests.iter().filter(|it| !it.fits_in(model.allocatable(node))).count())
}

/// The first node of the commonest size, and how many have that. Equal machines differ by a little memory.
fn commonest(cluster: &Cluster, nodes: impl Iterator<Item = NodeId>) -> Option<(usize, NodeId)> {
    let size = |&node: &NodeId| {
        let all = Resources::of(cluster[node].allocatable());
        (all.cpu, all.memory.saturating_add(1 << 27) >> 28, all.pods)
    };
    let sizes = nodes.into_group_map_by(size).into_values();
    sizes.map(|alike| (alike.len(), alike[0])).min_by_key(|&(count, first)| (Reverse(count), first))
}

impl Pool {
    /// `None` stands for the zone of a node that has none.
    pub fn own_zones(&self, cluster: &Cluster) -> Vec<Option<Text>> {
        match self.nodes.is_empty() {
            true => self.possible_zones(cluster),
            false => self.zones_among(cluster, self.nodes.iter()),
        }
    }

    /// Those that only other nodes are in, too.
    pub fn possible_zones(&self, cluster: &Cluster) -> Vec<Option<Text>> {
        self.zones_among(cluster, cluster.node_ids())
    }

    fn zones_among(&self, cluster: &Cluster, nodes: impl Iterator<Item = NodeId>) -> Vec<Option<Text>> {
        match cluster[self.like].zone() {
            Some(own) => {
                nodes.filter_map(|node| cluster[node].zone()).chain([own]).sorted().dedup().cloned().map(Some).collect()
            }
            None => vec![None],
        }
    }

    /// Puts each of so many new workers in the zone where the pool then has least CPU.
    pub fn spread(&self, cluster: &Cluster, zones: &[Option<Text>], workers: usize) -> Vec<(Option<Text>, usize)> {
        let cpu = |node: NodeId| cluster[node].allocatable().get("cpu").map_or(0, |it| it.millis());
        let room = |zone: &Option<Text>| {
            let there =
                self.nodes.iter().filter(|&node| cluster[node].is_ready() && cluster[node].zone() == zone.as_ref());
            (there.map(cpu).fold(0, i64::saturating_add), 0)
        };
        let mut shares = zones.iter().map(room).collect_vec();
        for _ in 0..workers {
            if let Some((room, added)) = shares.iter_mut().min_by_key(|(room, _)| *room) {
                (*room, *added) = (room.saturating_add(cpu(self.like).max(1)), *added + 1);
            }
        }
        zones
            .iter()
            .cloned()
            .zip(shares)
            .map(|(zone, (_, added))| (zone, added))
            .filter(|(_, added)| *added > 0)
            .collect()
    }
}
