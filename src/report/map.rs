//! The drawing of zones, nodes and pods, before and after isolation. Both sides draw the same nodes.
//!
//! The plan gives each workload its mark and its count. One order of scheduling only says where those pods are.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use advise::plan::{Outcome, Plan};
use advise::{ObjectRef, Survey};
use cluster::{Cluster, NodeId, NodeSet, PodId, Text, WorkloadId, WorkloadType};
use itertools::Itertools;

use crate::account::Few;
use crate::account::plan::Change;

const MOST_ZONES: usize = 12;
/// Shared among the zones. Each zone also draws so many control-plane nodes.
const MOST_WORKERS: usize = 24;
const MOST_CONTROL_PLANE_NODES: usize = 7;
const MOST_CHIPS: usize = 14;
const MOST_WITHOUT_A_NODE: usize = 60;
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
#[derive(Clone)]
pub struct Chip {
    pub mark: Mark,
    pub workload: ObjectRef,
    pub pods: usize,
}

/// Worst first. A pod on a node has the outcome of its workload.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Mark {
    Lost,
    MayBeLost,
    Breaks,
    MayBreak,
    Shrinks,
    Moves,
    Stays,
    Waiting,
}

impl Mark {
    pub fn class(self) -> &'static str {
        match self {
            Self::Lost => "lost-pod",
            Self::MayBeLost => "may-be-lost",
            Self::Breaks => "breaks",
            Self::MayBreak => "may-break",
            Self::Shrinks => "shrinks",
            Self::Moves => "moves",
            Self::Stays => "stays",
            Self::Waiting => "waiting",
        }
    }

    pub fn meaning(self) -> &'static str {
        match self {
            Self::Lost => "does not come back",
            Self::MayBeLost => "may not come back",
            Self::Breaks => "breaks",
            Self::MayBreak => "may break",
            Self::Shrinks => "shrinks",
            Self::Moves => "moves",
            Self::Stays => "stays",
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
    let changes = plan.workloads.iter().map(|it| (&it.workload, Change::new(it))).collect();
    let artist = Artist { today: today.cluster, control_plane: &today.control_plane.nodes, changes };
    let before = artist.side("Today", today.cluster, false);
    let sides = [before].into_iter().chain(isolated.map(|it| artist.side("After isolation", it, true))).collect_vec();
    let zones = artist.zones(&sides);
    sides.iter().map(|side| artist.map(side, &zones)).collect()
}

struct Artist<'a> {
    today: &'a Cluster,
    control_plane: &'a NodeSet,
    changes: HashMap<&'a ObjectRef, Change<'a>>,
}

/// Both sides have the same nodes, and a pod that is replaced keeps its name.
struct Side<'a> {
    title: &'static str,
    cluster: &'a Cluster,
    marks: HashMap<PodId, Mark>,
    /// The pods that got a node in this order, beyond their workload's count at worst.
    lucky: HashSet<PodId>,
    without_a_node: Vec<Chip>,
}

/// A zone's nodes: those to draw, and the others.
struct Selection {
    zone: Option<Text>,
    drawn: Vec<NodeId>,
    others: Vec<NodeId>,
}

impl Artist<'_> {
    fn side<'a>(&self, title: &'static str, cluster: &'a Cluster, is_after: bool) -> Side<'a> {
        let mut side =
            Side { title, cluster, marks: HashMap::new(), lucky: HashSet::new(), without_a_node: Vec::new() };
        // A workload can lose its last pod, and with it its place in the cluster afterwards.
        for today in &self.today.workloads {
            let workload = ObjectRef::from(today);
            let id = cluster.workload_named(&workload.kind, &workload.namespace, &workload.name);
            let (pods, change) = (id.map_or(&[][..], |id| &cluster[id].pods), self.changes.get(&workload));
            let (pending, pending_today) = (waiting(cluster, pods), waiting(self.today, &today.pods));
            let (mut lost, mut may_be_lost) = (pending.saturating_sub(pending_today), 0);
            change.inspect(|change| self.mark(&mut side, pods, change.outlook.outcome));
            if let Some(change) = change.filter(|_| is_after) {
                let ready = pods.iter().copied().filter(|&pod| cluster[pod].is_ready());
                side.lucky.extend(ready.sorted_by_key(|&pod| self.has_moved(cluster, pod)).skip(change.ready_after));
                // The pod that a node no longer gets is not missing.
                if today.r#type != WorkloadType::DaemonSet && change.outlook.outcome != Outcome::Shrinks {
                    lost = lost.max(change.outlook.ready_before.saturating_sub(change.ready_after));
                }
                may_be_lost = match change.outlook.outcome {
                    Outcome::Unknown => lost,
                    _ => change.ready_at_best().map_or(0, |best| lost.min(best - change.ready_after)),
                };
            }
            let counts = [
                (Mark::Lost, lost - may_be_lost),
                (Mark::MayBeLost, may_be_lost),
                (Mark::Waiting, pending.min(pending_today)),
            ];
            let chips = counts.into_iter().filter(|&(_, pods)| pods > 0);
            side.without_a_node.extend(chips.map(|(mark, pods)| Chip { mark, workload: workload.clone(), pods }));
        }
        side.without_a_node.sort_by_key(|chip| chip.mark);
        side
    }

    /// `pods` are those of one workload. Where it comes to no harm, only those that the plan touches are marked.
    fn mark(&self, side: &mut Side, pods: &[PodId], outcome: Outcome) {
        let cluster = side.cluster;
        let is_there = |pod| cluster.node_of(pod).is_some_and(|node| self.control_plane.contains(node));
        let is_touched = |pod: PodId| cluster[pod].is_active() && (is_there(pod) || self.has_moved(cluster, pod));
        // What is only preempted moves with no pod on the control plane.
        let is_preempted = !pods.iter().any(|&pod| is_touched(pod));
        let mark = |pod| match outcome {
            Outcome::Breaks => Some(Mark::Breaks),
            Outcome::Unknown => Some(Mark::MayBreak),
            Outcome::Shrinks => is_there(pod).then_some(Mark::Shrinks),
            Outcome::Moves => (is_preempted || is_touched(pod)).then_some(Mark::Moves),
            Outcome::Stays => is_there(pod).then_some(Mark::Stays),
        };
        side.marks.extend(pods.iter().filter_map(|&pod| Some((pod, mark(pod)?))));
    }

    fn has_moved(&self, cluster: &Cluster, pod: PodId) -> bool {
        let today = self.today.pod_named(&cluster[pod].metadata.namespace, &cluster[pod].metadata.name);
        today.and_then(|pod| self.today.node_of(pod)) != cluster.node_of(pod)
    }

    /// Where there is no room for all, the control plane comes first, and then the workers that change most.
    fn zones(&self, sides: &[Side]) -> Few<Selection> {
        let mut zones = BTreeMap::<Option<&Text>, Vec<_>>::new();
        self.today.node_ids().for_each(|node| zones.entry(self.today[node].zone()).or_default().push(node));
        let zones = zones.into_iter().map(|(zone, nodes)| {
            let (control_plane, workers): (Vec<_>, Vec<_>) =
                nodes.into_iter().partition(|&node| self.control_plane.contains(node));
            (zone.cloned(), control_plane, workers)
        });
        let zones = Few::new(MOST_ZONES, zones.sorted_by_key(|(_, control_plane, _)| control_plane.is_empty()));
        let all_fit = self.today.nodes.len() - self.control_plane.len() <= MOST_WORKERS;
        let share = if all_fit { MOST_WORKERS } else { MOST_WORKERS / 2 / zones.shown.len() };
        zones.map(|(zone, mut drawn, mut workers)| {
            let mut others = drawn.split_off(drawn.len().min(MOST_CONTROL_PLANE_NODES));
            workers.sort_by_cached_key(|&node| {
                Reverse(sides.iter().map(|side| side.marked_on(node).count()).sum::<usize>())
            });
            others.extend(workers.split_off(workers.len().min(share)));
            drawn.extend(workers.into_iter().sorted_by_key(|&node| (self.today[node].name().len(), node)));
            Selection { zone, drawn, others }
        })
    }

    fn map(&self, side: &Side, zones: &Few<Selection>) -> Map {
        let zone = |Selection { zone, drawn, others }: &Selection| Zone {
            name: zone.clone(),
            nodes: Few { shown: drawn.iter().map(|&node| self.node(side, node)).collect(), more: others.len() },
            pods_not_drawn: others.iter().map(|&node| side.pods_on(node).count()).sum(),
        };
        Map {
            title: side.title,
            zones: Few { shown: zones.shown.iter().map(zone).collect(), more: zones.more },
            without_a_node: Few::new(MOST_WITHOUT_A_NODE, side.without_a_node.iter().cloned()),
        }
    }

    fn node(&self, side: &Side, id: NodeId) -> Node {
        let (cluster, node) = (side.cluster, &side.cluster[id]);
        let states = [
            ("not ready", !node.is_ready()),
            ("cordoned", node.spec.unschedulable),
            ("tainted", !node.spec.taints.is_empty()),
        ];
        let chip =
            |(pods, (mark, id)): (usize, (Mark, WorkloadId))| Chip { mark, workload: (&cluster[id]).into(), pods };
        let unmarked = side.pods_on(id).filter(|pod| !side.marks.contains_key(pod));
        Node {
            name: node.name().clone(),
            is_control_plane: self.control_plane.contains(id),
            states: states.into_iter().filter_map(|(state, applies)| applies.then_some(state)).collect(),
            taints: node.spec.taints.iter().join(", "),
            pods: side.pods_on(id).count(),
            chips: Few::new(MOST_CHIPS, side.marked_on(id).sorted().dedup_with_count()).map(chip),
            dots: Few::new(MOST_DOTS, unmarked).map(|pod| cluster[pod].metadata.path()),
        }
    }
}

impl Side<'_> {
    fn pods_on(&self, node: NodeId) -> impl Iterator<Item = PodId> {
        let pods = self.cluster.pods_on(node).iter().copied();
        pods.filter(|&pod| self.cluster[pod].is_active() && !self.lucky.contains(&pod))
    }

    fn marked_on(&self, node: NodeId) -> impl Iterator<Item = (Mark, WorkloadId)> {
        self.pods_on(node).filter_map(|pod| Some((*self.marks.get(&pod)?, self.cluster.workload_of(pod))))
    }
}

fn waiting(cluster: &Cluster, pods: &[PodId]) -> usize {
    pods.iter().filter(|&&pod| cluster[pod].is_waiting_for_a_node()).count()
}
