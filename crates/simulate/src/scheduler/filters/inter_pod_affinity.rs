//! Required affinity and anti-affinity between pods.
//! Follows upstream's `pkg/scheduler/framework/plugins/interpodaffinity/filtering.go`.

use std::borrow::Cow;

use cluster::{Kind, LabelSelector, Labels, NodeSet, PodAffinityTerm, Text, Version};

use super::{Doubt, FeasibleNodes, Reason};
use crate::state::index::pod_groups::{IndexedTerm, PodGroup};
use crate::state::terms::term_matches;
use crate::state::{PodRef, PodToSchedule, World};

/// The release that brought kubernetes/kubernetes#141526.
const WIDENS_NAMESPACE_SELECTORS: Version = Version(34);

pub(super) fn restrict(world: &World, template: &PodToSchedule, feasible: &mut FeasibleNodes) {
    require_affinity(world, template, feasible);
    for term in as_applied(world, template.spec.required_anti_affinity()).iter() {
        let reason = |key, other| Reason::AntiAffinity { key, other };
        match world.group(PodGroup::Matching(IndexedTerm::new(term, &template.namespace))) {
            Some(group) => bar_around_group(world, term, &group.hosts, feasible, reason),
            None => bar_around(world, term, world.pods_matching(term, &template.namespace), feasible, reason),
        }
    }
    for (indexed, hosts) in repelling_groups(world) {
        if indexed.matches(world.model.cluster, &template.namespace, &template.labels) {
            bar_around_group(world, indexed.term, hosts, feasible, |key, by| Reason::Repelled { key, by });
        }
    }
    world.each_repeller(&template.labels, |term, namespace, pods| {
        if term_matches(world.model.cluster, term, namespace, &template.namespace, &template.labels) {
            bar_around(world, term, pods, feasible, |key, by| Reason::Repelled { key, by });
        }
    });
}

/// Such a scheduler also tries the incoming pod's namespace selectors on an empty set of labels, so that one made only
/// of `NotIn` and `DoesNotExist` covers every namespace. The terms of bound pods are not affected.
fn as_applied<'t>(world: &World, terms: &'t [PodAffinityTerm]) -> Cow<'t, [PodAffinityTerm]> {
    let is_negative = |selector: &LabelSelector| !selector.is_empty() && selector.matches(&Labels::default());
    let mut applied = Cow::Borrowed(terms);
    for (index, term) in terms.iter().enumerate().filter(|_| world.model.version >= WIDENS_NAMESPACE_SELECTORS) {
        if term.namespace_selector.as_ref().is_some_and(is_negative) {
            applied.to_mut()[index].namespace_selector = Some(LabelSelector::default());
        }
    }
    applied
}

/// Only a pod that matches every term counts.
fn require_affinity(world: &World, template: &PodToSchedule, feasible: &mut FeasibleNodes) {
    let (cluster, terms) = (world.model.cluster, &*as_applied(world, template.spec.required_affinity()));
    let Some((first, others)) = terms.split_first() else { return };
    let matches_all = |terms: &[PodAffinityTerm], namespace, labels| {
        terms.iter().all(|term| term_matches(cluster, term, &template.namespace, namespace, labels))
    };
    let partners = world
        .pods_matching(first, &template.namespace)
        .filter(|&pod| matches_all(others, world.pod(pod).namespace, world.pod(pod).labels));
    let hosts: NodeSet = match world
        .group(PodGroup::Matching(IndexedTerm::new(first, &template.namespace)))
        .filter(|_| others.is_empty())
    {
        Some(group) => group.hosts.clone(),
        None => partners.filter_map(|pod| world.node_of(pod)).collect(),
    };

    // The first pod of a group that is drawn to itself may start anywhere.
    let has_partner = terms.iter().any(|term| hosts.overlaps(&world.model.domains(&term.topology_key).labelled));
    let is_first = !has_partner && matches_all(terms, &template.namespace, &template.labels);
    for term in terms {
        let domains = world.model.domains(&term.topology_key);
        let near = domains.around(&hosts);
        let reason = || Reason::NoAffinePod { key: term.topology_key.clone() };
        feasible.allow_only(if is_first { &domains.labelled } else { &near }, reason);
    }
}

/// Each anti-affinity term that many pods carry, with their nodes.
fn repelling_groups<'w>(world: &'w World) -> impl Iterator<Item = (&'w IndexedTerm<'w>, &'w NodeSet)> {
    world.groups().filter_map(|(group, pods)| match group {
        PodGroup::Repelling(indexed) => Some((indexed, &pods.hosts)),
        _ => None,
    })
}

fn bar_around_group(
    world: &World,
    term: &PodAffinityTerm,
    hosts: &NodeSet,
    feasible: &mut FeasibleNodes,
    reason: impl Fn(Text, Text) -> Reason,
) {
    let near = world.model.domains(&term.topology_key).around(hosts);
    feasible.bar(&near, || reason(term.topology_key.clone(), "such a pod".into()));
}

fn bar_around(
    world: &World,
    term: &PodAffinityTerm,
    pods: impl Iterator<Item = PodRef>,
    feasible: &mut FeasibleNodes,
    reason: impl Fn(Text, Text) -> Reason,
) {
    let domains = world.model.domains(&term.topology_key);
    let mut is_barred = vec![false; domains.count()];
    for (pod, domain) in pods.filter_map(|pod| Some((pod, domains.of(world.node_of(pod)?)?))) {
        if !std::mem::replace(&mut is_barred[domain], true) {
            feasible.bar_domain(domains, domain, || reason(term.topology_key.clone(), world.name_of(pod)));
        }
    }
}

pub(super) fn doubt(world: &World, template: &PodToSchedule) -> Option<Doubt> {
    if world.model.cluster.has_read(Kind::Namespace) {
        return None;
    }
    let needs_labels =
        |term: &PodAffinityTerm| term.namespace_selector.iter().any(LabelSelector::needs_namespace_labels);
    let spec = &template.spec;
    let mut is_in_doubt = spec.required_affinity().iter().chain(spec.required_anti_affinity()).any(needs_labels);
    let may_repel = |term: &PodAffinityTerm| {
        needs_labels(term) && term.label_selector.iter().any(|selector| selector.matches(&template.labels))
    };
    is_in_doubt |= repelling_groups(world).any(|(indexed, hosts)| may_repel(indexed.term) && !hosts.is_empty());
    world.each_repeller(&template.labels, |term, _, pods| is_in_doubt |= may_repel(term) && pods.next().is_some());
    is_in_doubt.then_some(Doubt::NamespaceLabels)
}
