//! Large groups of pods that the scheduler asks about. Finding their members for each placement would take quadratic
//! time, so every world keeps a running count of them on each node.

use cluster::{
    Cluster, LabelSelector, Labels, NodeId, NodeSet, PodAffinityTerm, PodId, PodSpec, Text, WorkloadId, WorkloadType,
};
use fixedbitset::FixedBitSet;
use itertools::Itertools;
use rustc_hash::FxHashMap;

use crate::state::terms::{preferences, scoring_terms, sole_namespace, term_matches};

/// Fewer pods than this are quicker to look up.
pub(crate) const SMALLEST_GROUP: usize = 64;
/// Each costs a little at every change to a world. Any further groups are looked up, which is only slower.
const MOST_GROUPS: usize = 256;

/// A term, with the namespace of the pod that carries it where that matters.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct IndexedTerm<'a> {
    pub term: &'a PodAffinityTerm,
    pub home: &'a str,
}

impl<'a> IndexedTerm<'a> {
    /// A term means the same in every namespace, unless it names none and so means the pod's own.
    pub fn new(term: &'a PodAffinityTerm, home: &'a str) -> Self {
        Self { term, home: if term.namespaces.is_empty() && term.namespace_selector.is_none() { home } else { "" } }
    }

    pub fn matches(&self, cluster: &Cluster, namespace: &Text, labels: &Labels) -> bool {
        term_matches(cluster, self.term, self.home, namespace, labels)
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum PodGroup<'a> {
    /// The pods that the term selects.
    Matching(IndexedTerm<'a>),
    /// The pods that have it as required anti-affinity.
    Repelling(IndexedTerm<'a>),
    /// The pods that score other pods' nodes by it, with this weight.
    Scoring(IndexedTerm<'a>, i64),
    /// The pods of a namespace that a spread constraint counts.
    Spread(&'a LabelSelector, &'a str),
    /// The pods that the default spread counts.
    Workload(WorkloadId),
}

impl PodGroup<'_> {
    pub fn counts_terminating_pods(&self) -> bool {
        !matches!(self, Self::Spread(..) | Self::Workload(_))
    }
}

#[derive(Default)]
pub(crate) struct PodGroups<'a> {
    pub all: Vec<PodGroup<'a>>,
    members: Vec<FixedBitSet>,
    positions: FxHashMap<PodGroup<'a>, usize>,
}

impl<'a> PodGroups<'a> {
    /// `runs` are all the pods, in runs that share a spec and a namespace.
    pub fn find(cluster: &'a Cluster, runs: &[&[PodId]]) -> Self {
        let (mut candidates, mut places) = (Vec::<(PodGroup, Vec<PodId>)>::new(), FxHashMap::default());
        for run in runs {
            let (spec, home) = (&*cluster[run[0]].spec, &cluster[run[0]].metadata.namespace);
            let asked = asked_about(spec, home).map(|group| (group, &[][..]));
            for (group, pods) in asked.chain(carried(spec, home).map(|group| (group, *run))) {
                let place = *places.entry(group).or_insert(candidates.len());
                if place == candidates.len() {
                    candidates.push((group, Vec::new()));
                }
                candidates[place].1.extend(pods);
            }
        }
        let is_large = |&id: &WorkloadId| {
            cluster[id].r#type != WorkloadType::DaemonSet && cluster[id].pods.len() >= SMALLEST_GROUP
        };
        candidates.extend(cluster.workload_ids().filter(is_large).map(|id| (PodGroup::Workload(id), Vec::new())));

        let mut groups = Self::default();
        for (group, carriers) in candidates {
            let pods = members(cluster, group).unwrap_or(carriers);
            if pods.len() >= SMALLEST_GROUP && groups.all.len() < MOST_GROUPS {
                groups.positions.insert(group, groups.all.len());
                groups.all.push(group);
                groups.members.push(pods.iter().map(|pod| pod.index()).collect());
            }
        }
        groups
    }

    pub fn position(&self, group: PodGroup) -> Option<usize> {
        self.positions.get(&group).copied()
    }

    pub fn of_pod(&self, pod: PodId) -> impl Iterator<Item = usize> {
        self.members.iter().positions(move |members| members.contains(pod.index()))
    }

    pub fn of_new_pod(&self, cluster: &Cluster, workload: WorkloadId, labels: &Labels, spec: &PodSpec) -> Vec<usize> {
        let namespace = &cluster[workload].namespace;
        let belongs = |group: &PodGroup| match *group {
            PodGroup::Matching(term) => term.matches(cluster, namespace, labels),
            PodGroup::Repelling(..) | PodGroup::Scoring(..) => carried(spec, namespace).any(|own| own == *group),
            PodGroup::Spread(selector, home) => namespace == home && selector.matches(labels),
            PodGroup::Workload(id) => id == workload,
        };
        self.all.iter().positions(belongs).collect()
    }
}

/// `None` for a group of the pods that carry a term.
fn members(cluster: &Cluster, group: PodGroup) -> Option<Vec<PodId>> {
    Some(match group {
        PodGroup::Matching(indexed @ IndexedTerm { term, home }) => {
            let selected =
                term.label_selector.iter().flat_map(|it| cluster.select_pods(sole_namespace(term, home), it));
            let metadata = |pod: PodId| &cluster[pod].metadata;
            selected.filter(|&pod| indexed.matches(cluster, &metadata(pod).namespace, &metadata(pod).labels)).collect()
        }
        PodGroup::Spread(selector, namespace) => cluster.select_pods(Some(namespace), selector).collect(),
        PodGroup::Workload(id) => cluster[id].pods.clone(),
        PodGroup::Repelling(..) | PodGroup::Scoring(..) => return None,
    })
}

/// The groups that the scheduler looks for when it places such a pod.
fn asked_about<'a>(spec: &'a PodSpec, home: &'a str) -> impl Iterator<Item = PodGroup<'a>> {
    let required = spec.required_affinity().iter().chain(spec.required_anti_affinity());
    let terms = required.chain(preferences(spec).map(|(term, _)| term));
    let selectors = spec.topology_spread_constraints.iter().filter_map(|it| it.label_selector.as_ref());
    let matching = terms.map(move |term| PodGroup::Matching(IndexedTerm::new(term, home)));
    matching.chain(selectors.map(move |selector| PodGroup::Spread(selector, home)))
}

/// The groups to which such a pod belongs by its own terms.
fn carried<'a>(spec: &'a PodSpec, home: &'a str) -> impl Iterator<Item = PodGroup<'a>> {
    let repelling = spec.required_anti_affinity().iter().map(move |it| PodGroup::Repelling(IndexedTerm::new(it, home)));
    repelling.chain(scoring_terms(spec).map(move |(it, weight)| PodGroup::Scoring(IndexedTerm::new(it, home), weight)))
}

/// Where one group's pods are.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct PodsPerNode {
    pub hosts: NodeSet,
    on_node: Vec<u32>,
}

impl PodsPerNode {
    pub fn new(nodes: usize) -> Self {
        Self { hosts: NodeSet::default(), on_node: vec![0; nodes] }
    }

    pub fn change(&mut self, node: NodeId, arrives: bool) {
        let count = &mut self.on_node[node.index()];
        *count = if arrives { *count + 1 } else { *count - 1 };
        if *count == 0 { self.hosts.remove(node) } else { self.hosts.insert(node) }
    }

    /// Each node that has any, with their number.
    pub fn iter(&self) -> impl Iterator<Item = (NodeId, u32)> {
        self.hosts.iter().map(|node| (node, self.on_node[node.index()]))
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use cluster::keys::HOSTNAME;
    use sketch::{Sketch, deployment, pod};

    use super::*;
    use crate::{Model, PodToSchedule, State, World, filters};

    #[test]
    fn a_group_bars_its_nodes_in_both_directions_as_pods_come_and_go() {
        let names: Vec<_> = (1..=SMALLEST_GROUP).map(|n| format!("worker-{n}")).collect();
        let cache = deployment("app/cache").on(&names.iter().map(String::as_str).collect_vec()).apart(HOSTNAME);
        let lookalike = pod("app/lookalike").pod_label("app", "cache");
        let cluster = Sketch::with_nodes(1, SMALLEST_GROUP).with(cache).with(lookalike).cluster();
        let model = Model::new(&cluster);
        assert!(model.groups.all.iter().any(|it| matches!(it, PodGroup::Repelling(_))));

        let first = PodId::new(0);
        let replica = PodToSchedule::replacing(&model, first, None);
        let lookalike = Arc::new(PodToSchedule::of_pod(&model, cluster.pod_named("app", "lookalike").unwrap()));
        let open = |world: &World| {
            [&replica, &lookalike].map(|template| {
                let verdict = filters::judge(world, template);
                let nodes = cluster.node_ids().filter(|&node| verdict.fits(node) == Some(true));
                cluster.node_names(&nodes.collect()).join(" ")
            })
        };
        let (mut world, cp) = (World::new(&model), cluster.node_named("cp-1").unwrap());
        world.with_rollback(|world| {
            world.set_state(first.into(), State::Gone);
            world.add_pod(&replica, cp, None, State::Ready);
            assert_eq!(open(world), ["worker-1", "worker-1"]);
        });
        assert_eq!(open(&world), ["cp-1", "cp-1"]);
        world.add_pod(&lookalike, cp, None, State::Ready);
        assert_eq!(open(&world), ["", "cp-1"]);
    }
}
