use std::borrow::Cow;

use cluster::{InclusionPolicy, LabelSelector, NodeId, NodeSet, Operator, SpreadConstraint};
use rustc_hash::FxHashMap;

use super::{Gate, Reason};
use crate::api::admission::defaults;
use crate::{PodRef, State, Template, World};

pub(super) fn restrict(world: &World, template: &Template, gate: &mut Gate) {
    let constraints = || template.spec.topology_spread_constraints.iter().filter(|constraint| constraint.is_hard());
    for constraint in constraints() {
        let (key, max_skew) = (&constraint.topology_key, constraint.max_skew);
        let domains = world.model.domains(key);
        gate.allow_only(&domains.labelled, || Reason::SpreadKeyMissing(key.clone()));
        let Some(selector) = selector_of(constraint, template) else { continue };

        let mut eligible = eligible_nodes(world, template, constraint);
        constraints().for_each(|each| eligible.keep_only(&world.model.domains(&each.topology_key).labelled));
        let pods = world.select(Some(&template.namespace), &selector);
        let mut counts = FxHashMap::<usize, usize>::default();
        let hosts = running_on(world, pods).filter(|&node| eligible.contains(node));
        hosts.filter_map(|node| domains.of(node)).for_each(|domain| *counts.entry(domain).or_default() += 1);

        // Whatever stays eligible is in a domain with no matching pod.
        counts.keys().for_each(|&domain| domains.remove_from(&mut eligible, domain));
        let has_enough_domains = counts.len() as i32 >= constraint.min_domains.unwrap_or(1);
        let smallest = counts.values().min().filter(|_| eligible.is_empty() && has_enough_domains).map_or(0, |&n| n);
        let itself = usize::from(selector.matches(&template.labels));
        for (&domain, &count) in counts.iter().filter(|&(_, count)| (count + itself - smallest) as i32 > max_skew) {
            let reason =
                || Reason::Skew { key: key.clone(), domain: domains.value(domain).clone(), count, smallest, max_skew };
            gate.bar_domain(domains, domain, reason);
        }
    }
}

/// By default a tainted or dead node still counts, which holds the smallest count down.
fn eligible_nodes(world: &World, template: &Template, constraint: &SpreadConstraint) -> NodeSet {
    let mut nodes = match constraint.node_affinity_policy {
        Some(InclusionPolicy::Ignore) => world.model.all_nodes.clone(),
        _ => match template.only_node {
            Some(node) => NodeSet::from_iter([node]),
            None => world.model.nodes_selected_by(&template.spec),
        },
    };
    if constraint.node_taints_policy == Some(InclusionPolicy::Honor) {
        nodes.remove_all(&world.nodes_closed_to(&template.spec));
    }
    nodes
}

/// `None` where it counts nothing: unlike elsewhere, an empty selector matches no pod here.
pub(crate) fn selector_of<'a>(constraint: &'a SpreadConstraint, template: &Template) -> Option<Cow<'a, LabelSelector>> {
    let mut selector = Cow::Borrowed(constraint.label_selector.as_ref()?);
    if !constraint.match_label_keys.is_empty() {
        defaults::narrow(selector.to_mut(), &constraint.match_label_keys, Operator::In, &template.labels);
    }
    (!selector.is_empty()).then_some(selector)
}

/// The node of each pod. Terminating pods do not count for spread.
pub(crate) fn running_on(world: &World, pods: impl Iterator<Item = PodRef>) -> impl Iterator<Item = NodeId> {
    pods.filter(|&pod| world.state(pod) != State::Terminating).filter_map(|pod| world.node_of(pod))
}
