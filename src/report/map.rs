//! The drawing of zones, nodes and pods, before and after isolation. Both sides draw the same nodes.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashSet};

use advise::plan::Plan;
use advise::{ObjectRef, Survey};
use cluster::{Cluster, NodeId, NodeSet, PodId, Text, WorkloadId};
use itertools::Itertools;

use super::Few;

const MOST_ZONES: usize = 12;
/// Shared among the zones. Each zone also draws so many control-plane nodes.
const MOST_WORKERS: usize = 24;
const MOST_CONTROL_PLANE_NODES: usize = 7;
const MOST_CHIPS: usize = 14;
const MOST_DOTS: usize = 40;

pub struct Map {
    pub title: &'static str,
    pub zones: Few<Zone>,
    pub without_a_node: Few<Chip>,
}

pub struct Zone {
    pub name: Option<Text>,
    pub nodes: Few<Node>,
    pub pods_not_drawn: usize,
}

pub struct Node {
    pub name: Text,
    pub is_control_plane: bool,
    /// Such as `tainted` and `cordoned`.
    pub states: Vec<&'static str>,
    pub taints: String,
    pub pods: usize,
    pub chips: Few<Chip>,
    /// The names of the pods that the plan does not concern.
    pub dots: Few<String>,
}

/// The pods of one workload that share a place and a mark.
pub struct Chip {
    pub mark: Mark,
    pub workload: ObjectRef,
    pub pods: usize,
}

/// What isolation does to a pod, worst first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Mark {
    Stranded,
    AtRisk,
    Removed,
    Moves,
    Stays,
    Waiting,
}

impl Mark {
    pub fn class(self) -> &'static str {
        match self {
            Self::Stranded => "stranded",
            Self::AtRisk => "at-risk",
            Self::Removed => "removed",
            Self::Moves => "moves",
            Self::Stays => "stays",
            Self::Waiting => "waiting",
        }
    }

    pub fn meaning(self) -> &'static str {
        match self {
            Self::Stranded => "finds no node",
            Self::AtRisk => "its workload breaks, or may",
            Self::Removed => "goes, and is not replaced",
            Self::Moves => "moves",
            Self::Stays => "stays on the control plane",
            Self::Waiting => "has no node already",
        }
    }

    /// Those that the maps use, for the legend.
    pub fn used_in(maps: &[Map]) -> BTreeSet<Self> {
        let nodes = maps.iter().flat_map(|map| &map.zones.shown).flat_map(|zone| &zone.nodes.shown);
        let trays = nodes.map(|node| &node.chips).chain(maps.iter().map(|map| &map.without_a_node));
        trays.flat_map(|chips| &chips.shown).map(|chip| chip.mark).collect()
    }
}

pub fn before_and_after(today: &Survey, isolated: Option<&Cluster>, plan: &Plan) -> Vec<Map> {
    let at_risk = plan.workloads.iter().filter(|it| it.outcome.blocks()).map(|it| &it.workload).collect();
    let (before, after) = (today.cluster, isolated.unwrap_or(today.cluster));
    let artist =
        Artist { before, after, is_isolated: isolated.is_some(), control_plane: &today.control_plane.nodes, at_risk };
    let zones = artist.zones();
    let sides = [("Today", before)].into_iter().chain(isolated.map(|after| ("After isolation", after)));
    sides.map(|(title, cluster)| artist.map(title, cluster, &zones)).collect()
}

/// The two clusters have the same nodes, and a pod that is replaced keeps its name.
struct Artist<'a> {
    before: &'a Cluster,
    after: &'a Cluster,
    is_isolated: bool,
    control_plane: &'a NodeSet,
    at_risk: HashSet<&'a ObjectRef>,
}

/// A zone's nodes: those to draw, and the others.
struct Selection {
    zone: Option<Text>,
    drawn: Vec<NodeId>,
    others: Vec<NodeId>,
}

impl Artist<'_> {
    /// Where there is no room for all, the control plane comes first, and then the workers that change most.
    fn zones(&self) -> Few<Selection> {
        let mut zones = BTreeMap::<_, Vec<_>>::new();
        self.before.node_ids().for_each(|node| zones.entry(self.before[node].zone()).or_default().push(node));
        let zones = zones.into_iter().map(|(zone, nodes)| {
            let (control_plane, workers): (Vec<_>, Vec<_>) =
                nodes.into_iter().partition(|&node| self.control_plane.contains(node));
            (zone.cloned(), control_plane, workers)
        });
        let zones = Few::new(MOST_ZONES, zones.sorted_by_key(|(_, control_plane, _)| control_plane.is_empty()));
        let all_fit = self.before.nodes.len() - self.control_plane.len() <= MOST_WORKERS;
        let share = if all_fit { MOST_WORKERS } else { MOST_WORKERS / 2 / zones.shown.len() };
        zones.map(|(zone, mut drawn, mut workers)| {
            let mut others = drawn.split_off(drawn.len().min(MOST_CONTROL_PLANE_NODES));
            workers.sort_by_cached_key(|&node| Reverse(self.changes_on(node)));
            others.extend(workers.split_off(workers.len().min(share)));
            drawn.extend(workers.into_iter().sorted_by_key(|&node| (self.before[node].name().len(), node)));
            Selection { zone, drawn, others }
        })
    }

    fn changes_on(&self, node: NodeId) -> usize {
        let marked = |cluster| running_on(cluster, node).filter(|&pod| self.mark(cluster, pod).is_some()).count();
        marked(self.before) + marked(self.after)
    }

    fn map(&self, title: &'static str, cluster: &Cluster, zones: &Few<Selection>) -> Map {
        let zone = |Selection { zone, drawn, others }: &Selection| Zone {
            name: zone.clone(),
            nodes: Few { shown: drawn.iter().map(|&node| self.node(cluster, node)).collect(), more: others.len() },
            pods_not_drawn: others.iter().map(|&node| running_on(cluster, node).count()).sum(),
        };
        let waiting = cluster.pod_ids().filter(|&pod| cluster[pod].is_waiting_for_a_node());
        Map {
            title,
            zones: Few { shown: zones.shown.iter().map(zone).collect(), more: zones.more },
            without_a_node: self.chips(cluster, waiting),
        }
    }

    fn node(&self, cluster: &Cluster, id: NodeId) -> Node {
        let node = &cluster[id];
        let states = [
            ("not ready", !node.is_ready()),
            ("cordoned", node.spec.unschedulable),
            ("tainted", !node.spec.taints.is_empty()),
        ];
        let unmarked = running_on(cluster, id).filter(|&pod| self.mark(cluster, pod).is_none());
        Node {
            name: node.name().clone(),
            is_control_plane: self.control_plane.contains(id),
            states: states.into_iter().filter_map(|(state, applies)| applies.then_some(state)).collect(),
            taints: node.spec.taints.iter().join(", "),
            pods: running_on(cluster, id).count(),
            chips: self.chips(cluster, running_on(cluster, id)),
            dots: Few::new(MOST_DOTS, unmarked).map(|pod| cluster[pod].metadata.path()),
        }
    }

    fn chips(&self, cluster: &Cluster, pods: impl Iterator<Item = PodId>) -> Few<Chip> {
        let marked = pods.filter_map(|pod| Some((self.mark(cluster, pod)?, cluster.workload_of(pod))));
        let chip =
            |(pods, (mark, id)): (usize, (Mark, WorkloadId))| Chip { mark, workload: (&cluster[id]).into(), pods };
        Few::new(MOST_CHIPS, marked.sorted().dedup_with_count()).map(chip)
    }

    /// `None` for a pod of a worker that the plan leaves alone. `pod` is of `cluster`, which is either side.
    fn mark(&self, cluster: &Cluster, pod: PodId) -> Option<Mark> {
        let metadata = &cluster[pod].metadata;
        let node_in = |side: &Cluster| side.pod_named(&metadata.namespace, &metadata.name).map(|pod| side.node_of(pod));
        let Some(from) = node_in(self.before).flatten() else { return Some(Mark::Waiting) };
        let mark = match node_in(self.after) {
            Some(None) => return Some(Mark::Stranded),
            None => Mark::Removed,
            Some(Some(to)) if to != from => Mark::Moves,
            Some(Some(_)) if self.is_isolated && self.control_plane.contains(from) => Mark::Stays,
            Some(Some(_)) => return None,
        };
        let workload = ObjectRef::from(&cluster[cluster.workload_of(pod)]);
        Some(if self.at_risk.contains(&workload) { Mark::AtRisk } else { mark })
    }
}

fn running_on(cluster: &Cluster, node: NodeId) -> impl Iterator<Item = PodId> {
    cluster.pods_on(node).iter().copied().filter(|&pod| cluster[pod].is_active())
}
