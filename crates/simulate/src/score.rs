//! The default scheduler's scores, which decide how pods are packed. Image locality is left out.

use cluster::{Effect, NodeId, WorkloadType, keys};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::filters::{count_by_domain, pods_matching, selector_of};
use crate::{Template, World};

const MAX: i64 = 100;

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
    (cpu + memory) / 2 + percent(1.0 - imbalance)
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
    let mut weigh = |key: &str, max_skew: i32, pods: &mut dyn Iterator<Item = crate::PodRef>| {
        let domains = world.model.domains(key);
        let counts = count_by_domain(world, domains, pods, |_| true);
        let distinct = || nodes.iter().map(|&node| domains.of(node)).collect::<FxHashSet<_>>().len();
        let weight = ((if key == keys::HOSTNAME { nodes.len() } else { distinct() } + 2) as f64).ln();
        for (crowding, domain) in crowding.iter_mut().zip(nodes.iter().map(|&node| domains.of(node))) {
            let count = domain.map(|domain| counts.get(&domain).copied().unwrap_or(0));
            *crowding += count.map_or(0.0, |count| count as f64 * weight + f64::from(max_skew - 1));
        }
    };
    let constraints = &template.spec.topology_spread_constraints;
    if constraints.is_empty() {
        let r#type = world.model.cluster[template.workload].r#type;
        matches!(r#type, WorkloadType::Deployment | WorkloadType::ReplicaSet | WorkloadType::StatefulSet)
            .then_some(())?;
        weigh(keys::HOSTNAME, 3, &mut world.pods_of(template.workload));
        weigh(keys::ZONE, 5, &mut world.pods_of(template.workload));
    }
    for constraint in constraints.iter().filter(|constraint| !constraint.is_hard()) {
        let Some(selector) = selector_of(constraint, template) else { continue };
        weigh(&constraint.topology_key, constraint.max_skew, &mut world.select(Some(&template.namespace), &selector));
    }
    let crowding: Vec<_> = crowding.into_iter().map(|value: f64| value.round() as i64).collect();
    let (least, most) = (*crowding.iter().min()?, *crowding.iter().max().filter(|&&most| most > 0)?);
    Some(crowding.into_iter().map(|value| MAX * (most + least - value) / most).collect())
}

fn preferred_pods(world: &World, template: &Template, nodes: &[NodeId]) -> Option<Vec<i64>> {
    let affinity = template.spec.affinity.as_ref()?;
    let attracting = affinity.pod_affinity.preferred.iter().map(|term| (term, 1));
    let mut pull = vec![0; nodes.len()];
    for (preferred, sign) in attracting.chain(affinity.pod_anti_affinity.preferred.iter().map(|term| (term, -1))) {
        let term = &preferred.pod_affinity_term;
        let domains = world.model.domains(&term.topology_key);
        let counts: FxHashMap<_, _> =
            count_by_domain(world, domains, pods_matching(world, term, &template.namespace), |_| true);
        for (pull, &node) in pull.iter_mut().zip(nodes) {
            let count = domains.of(node).and_then(|domain| counts.get(&domain)).copied().unwrap_or(0);
            *pull += sign * i64::from(preferred.weight) * count as i64;
        }
    }
    let least = *pull.iter().min()?;
    Some(share_of_highest(pull.into_iter().map(|value| value - least).collect()))
}
