//! The default scheduler's scores, which decide how pods are packed. Image locality is left out.

use cluster::{Effect, NodeId, PodAffinityTerm, PodSpec, Version, WorkloadType, keys};
use itertools::Itertools;

use crate::domains::Domains;
use crate::filters::{pods_matching, running_on, selector_of, term_matches};
use crate::{PodRef, Template, World};

const MAX: i64 = 100;
/// From this release, balance does not count for a pod that requests nothing.
const SKIPS_BALANCE: Version = Version(33);

/// The total score of each node, in order.
pub(crate) fn totals(world: &World, template: &Template, nodes: &[NodeId]) -> Vec<i64> {
    let mut totals: Vec<_> = nodes.iter().map(|&node| resources(world, template, node)).collect();
    let scores = [
        (3, soft_taints(world, template, nodes)),
        (2, preferred_nodes(world, template, nodes)),
        (2, soft_spread(world, template, nodes)),
        (2, preferred_pods(world, template, nodes)),
    ];
    for (weight, scores) in scores {
        totals.iter_mut().zip(scores.into_iter().flatten()).for_each(|(total, score)| *total += weight * score);
    }
    totals
}

/// Least allocated, plus balanced allocation.
fn resources(world: &World, template: &Template, node: NodeId) -> i64 {
    let (all, free, wanted) = (world.model.allocatable(node), world.free(node), &template.requests);
    let left = |free: i64, wanted: i64, all: i64| (free.saturating_sub(wanted) as f64 / all.max(1) as f64).max(0.0);
    let percent = |share: f64| (share * MAX as f64) as i64;
    let cpu = percent(left(free.scored_cpu, wanted.scored_cpu, all.cpu));
    let memory = percent(left(free.scored_memory, wanted.scored_memory, all.memory));
    let imbalance = (left(free.cpu, wanted.cpu, all.cpu) - left(free.memory, wanted.memory, all.memory)).abs() / 2.0;
    let skips_balance = world.model.version >= SKIPS_BALANCE && (wanted.cpu, wanted.memory) == (0, 0);
    (cpu + memory) / 2 + if skips_balance { 0 } else { percent(1.0 - imbalance) }
}

fn soft_taints(world: &World, template: &Template, nodes: &[NodeId]) -> Option<Vec<i64>> {
    let is_resented =
        |taint: &cluster::Taint| taint.effect == Effect::PreferNoSchedule && !template.spec.tolerates(taint);
    let tainted: Vec<_> = world.taints().filter(|(taint, _)| is_resented(taint)).map(|(_, on)| on).collect();
    tainted.first()?;
    let counts = nodes.iter().map(|&node| tainted.iter().filter(|on| on.contains(node)).count() as i64);
    Some(share_of_highest(counts.collect()).into_iter().map(|share| MAX - share).collect())
}

fn preferred_nodes(world: &World, template: &Template, nodes: &[NodeId]) -> Option<Vec<i64>> {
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
fn soft_spread(world: &World, template: &Template, nodes: &[NodeId]) -> Option<Vec<i64>> {
    let mut crowding = vec![0.0; nodes.len()];
    let mut weigh = |key: &str, max_skew: i32, hosts: &[NodeId]| {
        let domains = world.model.domains(key);
        if domains.count() == 0 {
            return;
        }
        let distinct = || nodes.iter().map(|&node| domains.of(node)).sorted_unstable().dedup().count();
        let weight = ((if key == keys::HOSTNAME { nodes.len() } else { distinct() } + 2) as f64).ln();
        for (crowding, count) in crowding.iter_mut().zip(neighbours(domains, nodes, hosts.iter().copied())) {
            *crowding += count.map_or(0.0, |count| f64::from(count) * weight + f64::from(max_skew - 1));
        }
    };
    let constraints = &template.spec.topology_spread_constraints;
    if constraints.is_empty() {
        let r#type = world.model.cluster[template.workload].r#type;
        matches!(r#type, WorkloadType::Deployment | WorkloadType::ReplicaSet | WorkloadType::StatefulSet)
            .then_some(())?;
        let hosts: Vec<_> = running_on(world, world.pods_of(template.workload)).collect();
        weigh(keys::HOSTNAME, 3, &hosts);
        weigh(keys::ZONE, 5, &hosts);
    }
    for constraint in constraints.iter().filter(|constraint| !constraint.is_hard()) {
        let Some(selector) = selector_of(constraint, template) else { continue };
        let hosts: Vec<_> = running_on(world, world.select(Some(&template.namespace), &selector)).collect();
        weigh(&constraint.topology_key, constraint.max_skew, &hosts);
    }
    let crowding: Vec<_> = crowding.into_iter().map(|value: f64| value.round() as i64).collect();
    let (least, most) = (*crowding.iter().min()?, *crowding.iter().max().filter(|&&most| most > 0)?);
    Some(crowding.into_iter().map(|value| MAX * (most + least - value) / most).collect())
}

/// The pod's own preferences, and those that bound pods have about it.
fn preferred_pods(world: &World, template: &Template, nodes: &[NodeId]) -> Option<Vec<i64>> {
    let mut pull = Vec::new();
    let mut add = |weight: i64, counts: Vec<Option<u32>>| {
        pull.resize(nodes.len(), 0);
        pull.iter_mut().zip(counts).for_each(|(pull, count)| *pull += weight * i64::from(count.unwrap_or(0)));
    };
    let near = |term: &PodAffinityTerm, pods: &mut dyn Iterator<Item = PodRef>| {
        neighbours(world.model.domains(&term.topology_key), nodes, pods.filter_map(|pod| world.node_of(pod)))
    };
    for (term, weight) in preferences(&template.spec) {
        let counts = match world.crowd_matching(term, &template.namespace) {
            Some(crowd) => neighbours(world.model.domains(&term.topology_key), nodes, crowd.nodes()),
            None => near(term, &mut pods_matching(world, term, &template.namespace)),
        };
        add(weight, counts);
    }
    // Where chance picks the nodes to score, these would cost much and tell little.
    if world.model.scores_every_node() {
        world.each_scorer(&template.labels, |term, weight, home, pods| {
            if term_matches(world.model.cluster, term, home, &template.namespace, &template.labels) {
                add(weight, near(term, pods));
            }
        });
    }
    let least = *pull.iter().min()?;
    Some(share_of_highest(pull.into_iter().map(|value| value - least).collect()))
}

/// Preferred affinity with its weight, and preferred anti-affinity with the negative of its weight.
fn preferences(spec: &PodSpec) -> impl Iterator<Item = (&PodAffinityTerm, i64)> {
    let rules = spec.affinity.iter().flat_map(|both| [(&both.pod_affinity, 1), (&both.pod_anti_affinity, -1)]);
    rules.flat_map(|(rules, sign)| {
        rules.preferred.iter().map(move |preferred| (&preferred.pod_affinity_term, sign * i64::from(preferred.weight)))
    })
}

/// A bound pod also draws the pods that it requires. The weight is only 1, but scores are scaled to the highest.
pub(crate) fn terms_of_a_bound_pod(spec: &PodSpec) -> impl Iterator<Item = (&PodAffinityTerm, i64)> {
    preferences(spec).chain(spec.required_affinity().iter().map(|term| (term, 1)))
}

/// For each of `nodes`, how many of `hosts` are in its domain; `None` where it is in no domain.
fn neighbours(domains: &Domains, nodes: &[NodeId], hosts: impl Iterator<Item = NodeId>) -> Vec<Option<u32>> {
    const NO_DOMAIN: u32 = u32::MAX;
    // There are few nodes, and comparing with all of them at once beats a map.
    let own: Vec<_> = nodes.iter().map(|&node| domains.of(node).map_or(NO_DOMAIN, |domain| domain as u32)).collect();
    let mut counts = vec![0; nodes.len()];
    for domain in hosts.filter_map(|host| domains.of(host)) {
        counts.iter_mut().zip(&own).for_each(|(count, &own)| *count += u32::from(own == domain as u32));
    }
    own.iter().zip(counts).map(|(&own, count)| (own != NO_DOMAIN).then_some(count)).collect()
}
