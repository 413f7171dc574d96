//! The default scheduler's scores, which decide how pods are packed. Image locality is left out. Follows the `Score`
//! methods and the weights of upstream's `pkg/scheduler/apis/config/v1/default_plugins.go`.

use cluster::{Effect, NodeId, PodAffinityTerm, Version, WorkloadType, keys};
use itertools::Itertools;

use super::filters::selector_of;
use crate::state::index::domains::Domains;
use crate::state::index::pod_groups::{IndexedTerm, PodGroup};
use crate::state::terms::{preferences, term_matches};
use crate::state::{PodToSchedule, World};

/// Nodes, each with a number of pods.
type Hosts<'a> = &'a mut dyn Iterator<Item = (NodeId, u32)>;

const MAX: i64 = 100;
/// From this release, balance does not count for a pod that requests nothing.
const SKIPS_BALANCE: Version = Version(33);

/// The total score of each node, in order.
pub(crate) fn totals(world: &World, template: &PodToSchedule, nodes: &[NodeId], are_a_sample: bool) -> Vec<i64> {
    let mut totals: Vec<_> = nodes.iter().map(|&node| resources(world, template, node)).collect();
    let scores = [
        (3, soft_taints(world, template, nodes)),
        (2, preferred_nodes(world, template, nodes)),
        (2, soft_spread(world, template, nodes)),
        (2, preferred_pods(world, template, nodes, are_a_sample)),
    ];
    for (weight, scores) in scores {
        totals.iter_mut().zip(scores.into_iter().flatten()).for_each(|(total, score)| *total += weight * score);
    }
    totals
}

/// Least allocated, plus balanced allocation.
fn resources(world: &World, template: &PodToSchedule, node: NodeId) -> i64 {
    let (all, free, wanted) = (world.model.allocatable(node), world.free(node), &template.requests);
    let left = |free: i64, wanted: i64, all: i64| (free.saturating_sub(wanted) as f64 / all.max(1) as f64).max(0.0);
    let percent = |share: f64| (share * MAX as f64) as i64;
    let cpu = percent(left(free.scored_cpu, wanted.scored_cpu, all.cpu));
    let memory = percent(left(free.scored_memory, wanted.scored_memory, all.memory));
    let imbalance = (left(free.cpu, wanted.cpu, all.cpu) - left(free.memory, wanted.memory, all.memory)).abs() / 2.0;
    let skips_balance = world.model.version >= SKIPS_BALANCE && (wanted.cpu, wanted.memory) == (0, 0);
    (cpu + memory) / 2 + if skips_balance { 0 } else { percent(1.0 - imbalance) }
}

fn soft_taints(world: &World, template: &PodToSchedule, nodes: &[NodeId]) -> Option<Vec<i64>> {
    let is_resented =
        |taint: &cluster::Taint| taint.effect == Effect::PreferNoSchedule && !template.spec.tolerates(taint);
    let tainted: Vec<_> = world.taints().filter(|(taint, _)| is_resented(taint)).map(|(_, on)| on).collect();
    tainted.first()?;
    let counts = nodes.iter().map(|&node| tainted.iter().filter(|on| on.contains(node)).count() as i64);
    Some(share_of_highest(counts.collect()).into_iter().map(|share| MAX - share).collect())
}

fn preferred_nodes(world: &World, template: &PodToSchedule, nodes: &[NodeId]) -> Option<Vec<i64>> {
    let terms = &template.spec.affinity.as_ref()?.node_affinity.preferred;
    terms.first()?;
    let weight = |&node: &NodeId| {
        let (name, labels) = (world.model.cluster[node].name(), world.model.labels(node));
        terms.iter().filter(|term| term.preference.matches(name, labels)).map(|term| i64::from(term.weight)).sum()
    };
    Some(share_of_highest(nodes.iter().map(weight).collect()))
}

fn share_of_highest(values: Vec<i64>) -> Vec<i64> {
    let highest = values.iter().copied().max().unwrap_or(0).max(1);
    values.into_iter().map(|value| value * MAX / highest).collect()
}

/// `ScheduleAnyway` constraints, or the default ones that spread the replicas of a pod with no constraint at all.
fn soft_spread(world: &World, template: &PodToSchedule, nodes: &[NodeId]) -> Option<Vec<i64>> {
    let mut crowding = Vec::new();
    let mut weigh = |key: &str, max_skew: i32, hosts: Hosts| {
        let domains = world.model.domains(key);
        if domains.count() == 0 {
            return;
        }
        let distinct = if key == keys::HOSTNAME { nodes.len() } else { domains.count_among(nodes) };
        let weight = ((distinct + 2) as f64).ln();
        crowding.resize(nodes.len(), 0.0);
        for (crowding, count) in crowding.iter_mut().zip(neighbours(domains, nodes, hosts)) {
            *crowding += count.map_or(0.0, |count| f64::from(count) * weight + f64::from(max_skew - 1));
        }
    };
    let (id, constraints) = (template.workload, &template.spec.topology_spread_constraints);
    let r#type = world.model.cluster[id].r#type;
    if constraints.is_empty()
        && matches!(r#type, WorkloadType::Deployment | WorkloadType::ReplicaSet | WorkloadType::StatefulSet)
    {
        let hosts = match world.group(PodGroup::Workload(id)) {
            Some(group) => group.iter().collect_vec(),
            None => world.hosts(world.running_pods_of(id)).collect(),
        };
        weigh(keys::HOSTNAME, 3, &mut hosts.iter().copied());
        weigh(keys::ZONE, 5, &mut hosts.iter().copied());
    }
    for constraint in constraints.iter().filter(|constraint| !constraint.is_hard()) {
        let Some(selector) = selector_of(constraint, template) else { continue };
        weigh(&constraint.topology_key, constraint.max_skew, &mut world.spread_counts(&template.namespace, &selector));
    }
    let crowding: Vec<_> = crowding.into_iter().map(|value: f64| (value + 0.5) as i64).collect();
    let (least, most) = (*crowding.iter().min()?, *crowding.iter().max().filter(|&&most| most > 0)?);
    Some(crowding.into_iter().map(|value| MAX * (most + least - value) / most).collect())
}

/// The pod's own preferences, and those that bound pods have about it.
fn preferred_pods(world: &World, template: &PodToSchedule, nodes: &[NodeId], are_a_sample: bool) -> Option<Vec<i64>> {
    let (cluster, namespace, labels) = (world.model.cluster, &template.namespace, &template.labels);
    let mut pull = Vec::new();
    let mut add = |term: &PodAffinityTerm, weight: i64, hosts: Hosts| {
        pull.resize(nodes.len(), 0);
        for (pull, count) in pull.iter_mut().zip(neighbours(world.model.domains(&term.topology_key), nodes, hosts)) {
            *pull += weight * i64::from(count.unwrap_or(0));
        }
    };
    for (term, weight) in preferences(&template.spec) {
        match world.group(PodGroup::Matching(IndexedTerm::new(term, namespace))) {
            Some(group) => add(term, weight, &mut group.iter()),
            None => add(term, weight, &mut world.hosts(world.pods_matching(term, namespace))),
        }
    }
    // Where chance picks the nodes to score, these would cost much and tell little.
    if !are_a_sample {
        for (group, pods) in world.groups() {
            if let PodGroup::Scoring(indexed, weight) = group
                && indexed.matches(cluster, namespace, labels)
            {
                add(indexed.term, *weight, &mut pods.iter());
            }
        }
        world.each_scorer(labels, |term, weight, home, pods| {
            if term_matches(cluster, term, home, namespace, labels) {
                add(term, weight, &mut world.hosts(pods));
            }
        });
    }
    let least = *pull.iter().min()?;
    Some(share_of_highest(pull.into_iter().map(|value| value - least).collect()))
}

/// For each of `nodes`, how many pods of `hosts` are in its domain; `None` where it is in no domain.
fn neighbours(domains: &Domains, nodes: &[NodeId], hosts: Hosts) -> impl Iterator<Item = Option<u32>> {
    const NO_DOMAIN: u32 = u32::MAX;
    // There are few nodes, and comparing with all of them at once beats a map.
    let own: Vec<_> = nodes.iter().map(|&node| domains.of(node).map_or(NO_DOMAIN, |domain| domain as u32)).collect();
    let mut counts = vec![0; nodes.len()];
    for (domain, pods) in hosts.filter_map(|(host, pods)| Some((domains.of(host)? as u32, pods))) {
        for (count, &own) in counts.iter_mut().zip(&own) {
            *count += if own == domain { pods } else { 0 };
        }
    }
    own.into_iter().zip(counts).map(|(own, count)| (own != NO_DOMAIN).then_some(count))
}
