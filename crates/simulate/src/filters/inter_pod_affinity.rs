use std::borrow::Cow;

use cluster::{Cluster, Kind, LabelSelector, Labels, NodeSet, PodAffinityTerm, Text, Version};

use super::{Doubt, Gate, Reason};
use crate::{PodRef, Template, World};

/// The release that brought kubernetes/kubernetes#141526.
const WIDENS_NAMESPACE_SELECTORS: Version = Version(34);

pub(super) fn restrict(world: &World, template: &Template, gate: &mut Gate) {
    require_affinity(world, template, gate);
    for term in as_applied(world, template.spec.required_anti_affinity()).iter() {
        let reason = |key, other| Reason::AntiAffinity { key, other };
        match world.crowd_matching(term, &template.namespace) {
            Some(crowd) => bar_around_crowd(world, term, &crowd.hosts, gate, reason),
            None => bar_around(world, term, pods_matching(world, term, &template.namespace), gate, reason),
        }
    }
    for (term, namespace, hosts) in world.repelling_crowds() {
        if term_matches(world.model.cluster, term, namespace, &template.namespace, &template.labels) {
            bar_around_crowd(world, term, hosts, gate, |key, by| Reason::Repelled { key, by });
        }
    }
    world.each_repeller(&template.labels, |term, namespace, pods| {
        if term_matches(world.model.cluster, term, namespace, &template.namespace, &template.labels) {
            bar_around(world, term, pods, gate, |key, by| Reason::Repelled { key, by });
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
fn require_affinity(world: &World, template: &Template, gate: &mut Gate) {
    let (cluster, terms) = (world.model.cluster, &*as_applied(world, template.spec.required_affinity()));
    let Some((first, others)) = terms.split_first() else { return };
    let matches_all = |terms: &[PodAffinityTerm], namespace, labels| {
        terms.iter().all(|term| term_matches(cluster, term, &template.namespace, namespace, labels))
    };
    let partners = pods_matching(world, first, &template.namespace)
        .filter(|&pod| matches_all(others, world.pod(pod).namespace, world.pod(pod).labels));
    let hosts: NodeSet = match world.crowd_matching(first, &template.namespace).filter(|_| others.is_empty()) {
        Some(crowd) => crowd.hosts.clone(),
        None => partners.filter_map(|pod| world.node_of(pod)).collect(),
    };

    // The first pod of a group that is drawn to itself may start anywhere.
    let has_partner = terms.iter().any(|term| hosts.overlaps(&world.model.domains(&term.topology_key).labelled));
    let is_first = !has_partner && matches_all(terms, &template.namespace, &template.labels);
    for term in terms {
        let domains = world.model.domains(&term.topology_key);
        let near = domains.around(&hosts);
        let reason = || Reason::NoAffinePod { key: term.topology_key.clone() };
        gate.allow_only(if is_first { &domains.labelled } else { &near }, reason);
    }
}

fn bar_around_crowd(
    world: &World,
    term: &PodAffinityTerm,
    hosts: &NodeSet,
    gate: &mut Gate,
    reason: impl Fn(Text, Text) -> Reason,
) {
    let near = world.model.domains(&term.topology_key).around(hosts);
    gate.bar(&near, || reason(term.topology_key.clone(), "such a pod".into()));
}

fn bar_around(
    world: &World,
    term: &PodAffinityTerm,
    pods: impl Iterator<Item = PodRef>,
    gate: &mut Gate,
    reason: impl Fn(Text, Text) -> Reason,
) {
    let domains = world.model.domains(&term.topology_key);
    let mut is_barred = vec![false; domains.count()];
    for (pod, domain) in pods.filter_map(|pod| Some((pod, domains.of(world.node_of(pod)?)?))) {
        if !std::mem::replace(&mut is_barred[domain], true) {
            gate.bar_domain(domains, domain, || reason(term.topology_key.clone(), world.name_of(pod)));
        }
    }
}

/// The bound pods that a term selects. `home` is the namespace of the pod that carries it.
pub(crate) fn pods_matching<'w>(
    world: &'w World,
    term: &'w PodAffinityTerm,
    home: &'w Text,
) -> impl Iterator<Item = PodRef> + 'w {
    let only = sole_namespace(term, home);
    let pods = term.label_selector.iter().flat_map(move |selector| world.select(only, selector));
    pods.filter(move |&pod| only.is_some() || covers(world.model.cluster, term, home, world.pod(pod).namespace))
}

/// `None` for a term that may cover several.
pub(crate) fn sole_namespace<'a>(term: &'a PodAffinityTerm, home: &'a str) -> Option<&'a str> {
    match (&*term.namespaces, &term.namespace_selector) {
        ([], None) => Some(home),
        ([only], None) => Some(only),
        _ => None,
    }
}

pub(crate) fn term_matches(
    cluster: &Cluster,
    term: &PodAffinityTerm,
    home: &Text,
    namespace: &Text,
    labels: &Labels,
) -> bool {
    covers(cluster, term, home, namespace) && term.label_selector.as_ref().is_some_and(|each| each.matches(labels))
}

fn covers(cluster: &Cluster, term: &PodAffinityTerm, home: &Text, namespace: &Text) -> bool {
    let selects = |selector: &LabelSelector| selector.matches(&cluster.namespace_labels(namespace));
    match &term.namespace_selector {
        None if term.namespaces.is_empty() => namespace == home,
        selector => {
            term.namespaces.contains(namespace) || selector.as_ref().is_some_and(|it| it.is_empty() || selects(it))
        }
    }
}

pub(super) fn doubt(world: &World, template: &Template) -> Option<Doubt> {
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
    is_in_doubt |= world.repelling_crowds().any(|(term, _, hosts)| may_repel(term) && !hosts.is_empty());
    world.each_repeller(&template.labels, |term, _, pods| is_in_doubt |= may_repel(term) && pods.next().is_some());
    is_in_doubt.then_some(Doubt::NamespaceLabels)
}
