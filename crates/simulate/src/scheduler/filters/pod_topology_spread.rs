//! Spread constraints with `DoNotSchedule`.
//! Follows upstream's `pkg/scheduler/framework/plugins/podtopologyspread/filtering.go`.

use std::borrow::Cow;

use cluster::{InclusionPolicy, LabelSelector, NodeSet, Operator, SpreadConstraint};
use rustc_hash::FxHashMap;

use super::{FeasibleNodes, Reason};
use crate::api::admission::defaults::narrow;
use crate::state::{PodToSchedule, World};

pub(super) fn restrict(world: &World, template: &PodToSchedule, feasible: &mut FeasibleNodes) {
    let constraints = || template.spec.topology_spread_constraints.iter().filter(|constraint| constraint.is_hard());
    for constraint in constraints() {
        let (key, max_skew) = (&constraint.topology_key, constraint.max_skew);
        let domains = world.model.domains(key);
        feasible.allow_only(&domains.labelled, || Reason::SpreadKeyMissing(key.clone()));
        let Some(selector) = selector_of(constraint, template) else { continue };

        let mut eligible = eligible_nodes(world, template, constraint);
        constraints().for_each(|each| eligible.keep_only(&world.model.domains(&each.topology_key).labelled));
        let mut counts = FxHashMap::<usize, usize>::default();
        for (node, pods) in
            world.spread_counts(&template.namespace, &selector).filter(|&(node, _)| eligible.contains(node))
        {
            if let Some(domain) = domains.of(node) {
                *counts.entry(domain).or_default() += pods as usize;
            }
        }

        // The global minimum is 0 if an eligible domain has no matching pod, or there are fewer domains than minDomains.
        for &domain in counts.keys() {
            domains.remove_from(&mut eligible, domain);
        }
        let has_empty_domain = !eligible.is_empty();
        let is_below_min_domains = (counts.len() as i32) < constraint.min_domains.unwrap_or(1);
        let smallest =
            if has_empty_domain || is_below_min_domains { 0 } else { counts.values().copied().min().unwrap_or(0) };
        let itself = usize::from(selector.matches(&template.labels));
        for (&domain, &count) in counts.iter().filter(|&(_, count)| (count + itself - smallest) as i32 > max_skew) {
            let reason =
                || Reason::Skew { key: key.clone(), domain: domains.value(domain).clone(), count, smallest, max_skew };
            feasible.bar_domain(domains, domain, reason);
        }
    }
}

/// By default a tainted or dead node still counts, which holds the smallest count down.
fn eligible_nodes(world: &World, template: &PodToSchedule, constraint: &SpreadConstraint) -> NodeSet {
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
pub(crate) fn selector_of<'a>(
    constraint: &'a SpreadConstraint,
    template: &PodToSchedule,
) -> Option<Cow<'a, LabelSelector>> {
    let mut selector = Cow::Borrowed(constraint.label_selector.as_ref()?);
    if !constraint.match_label_keys.is_empty() {
        narrow(selector.to_mut(), &constraint.match_label_keys, Operator::In, &template.labels);
    }
    (!selector.is_empty()).then_some(selector)
}
