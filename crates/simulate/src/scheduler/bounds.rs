//! Bounds on the room that is left. They show cheaply which pods fit in any order, so that the search for an unlucky
//! order is spent on the others.

use std::sync::Arc;

use cluster::{NodeId, NodeSet, PodAffinityTerm, Text, WorkloadType, keys};

use super::filters::Prepared;
use crate::resources::Resources;
use crate::state::terms::term_matches;
use crate::state::{PodToSchedule, World};

/// A topology key with more domains than this has too few nodes in each to prove anything.
const MOST_DOMAINS: usize = 16;

/// The nodes that a pod's selectors, tolerations and volumes allow.
pub(crate) fn allowed_nodes(world: &World, template: &PodToSchedule) -> NodeSet {
    Prepared::ignoring_other_pods(world, template).feasible.open
}

/// A DaemonSet's pod has no choice of nodes, so room on the others proves nothing.
fn needs_every_node(world: &World, template: &PodToSchedule) -> bool {
    world.model.cluster[template.workload].r#type == WorkloadType::DaemonSet
}

/// Whether the pod would have a node even if all of `rivals` were placed before it, wherever it hurts most.
pub(crate) fn fits_in_any_order(world: &World, template: &PodToSchedule, rivals: &[&Arc<PodToSchedule>]) -> bool {
    let prepared = Prepared::new(world, template);
    let may_land_on_a_dead_node = world.nodes_shunned_by(template).is_none() && !world.down().is_empty();
    if !prepared.needs_only_resources() || attracting_keys(template).next().is_some() || may_land_on_a_dead_node {
        return false;
    }
    let is_usable = |&node: &NodeId| !world.down().contains(node) && prepared.admits(world, template, node);
    let nodes: Vec<_> = prepared.feasible.open.iter().filter(is_usable).collect();

    let (cluster, mut load, mut lost) = (world.model.cluster, Resources::default(), 0);
    for rival in rivals {
        load.add(&rival.requests);
        for (one, other) in [(template, &***rival), (rival, template)] {
            let repels =
                |term: &&PodAffinityTerm| term_matches(cluster, term, &one.namespace, &other.namespace, &other.labels);
            let mut terms = one.spec.required_anti_affinity().iter().filter(repels).peekable();
            lost += usize::from(terms.peek().is_some());
            if terms.any(|term| term.topology_key != keys::HOSTNAME) {
                return false;
            }
        }
    }
    // The rivals can fill only so many nodes with each resource, the fullest ones first.
    for (resource, wanted) in template.requests.iter().filter(|&(_, wanted)| wanted > 0) {
        let mut spare: Vec<_> = nodes.iter().map(|&node| world.free(node).get(resource) - wanted).collect();
        spare.sort_unstable();
        let mut left = load.get(resource);
        for spare in spare {
            if left <= spare {
                break;
            }
            (left, lost) = (left - spare - 1, lost + 1);
        }
    }
    lost < nodes.len()
}

/// Whether more than `rivals` nodes have room for the pod, in each domain to which its rules may send it. `closed` are
/// nodes that it may have counted on.
pub(crate) fn has_spare_nodes(world: &World, template: &PodToSchedule, rivals: usize, closed: &NodeSet) -> bool {
    let has_enough = |prepared: &Prepared, nodes: NodeSet| {
        let roomy = world.free_resources.narrow(nodes, &template.requests);
        let is_usable = |&node: &NodeId| !world.down().contains(node) && prepared.admits(world, template, node);
        roomy.iter().filter(is_usable).nth(rivals).is_some()
    };
    let prepared = Prepared::new(world, template);
    if needs_every_node(world, template) || !has_enough(&prepared, prepared.feasible.open.clone()) {
        return false;
    }
    let repelling = template.spec.required_anti_affinity().iter().map(|term| &term.topology_key);
    attracting_keys(template).chain(repelling.filter(|&key| key != keys::HOSTNAME)).all(|key| {
        let (domains, allowed) = (world.model.domains(key), allowed_nodes(world, template));
        domains.count() <= MOST_DOMAINS
            && (0..domains.count()).all(|domain| {
                let mut nodes = NodeSet::default();
                domains.add_to(&mut nodes, domain);
                let is_in_use = nodes.overlaps(&allowed) || nodes.overlaps(closed);
                nodes.keep_only(&allowed);
                !is_in_use || has_enough(&prepared, nodes)
            })
    })
}

/// The topology keys of the rules that can send a pod to one domain.
pub(crate) fn attracting_keys(template: &PodToSchedule) -> impl Iterator<Item = &Text> {
    let spreads = template.spec.topology_spread_constraints.iter().filter(|it| it.is_hard());
    spreads.map(|it| &it.topology_key).chain(template.spec.required_affinity().iter().map(|it| &it.topology_key))
}

/// What some nodes would have free if their pods were spread evenly, as restarts tend to spread them.
pub(crate) struct EvenLoad {
    nodes: NodeSet,
    free: Resources,
    allocatable: Resources,
}

impl EvenLoad {
    pub fn of(world: &World, nodes: NodeSet) -> Self {
        let mut load = Self { nodes, free: Resources::default(), allocatable: Resources::default() };
        for node in load.nodes.iter() {
            load.free.add(world.free(node));
            load.allocatable.add(world.model.allocatable(node));
        }
        load
    }

    pub fn leaves_room_for(&self, world: &World, template: &PodToSchedule) -> bool {
        let fits_on = |node| {
            template.requests.iter().all(|(resource, wanted)| {
                let share = self.free.get(resource) as f64 / self.allocatable.get(resource).max(1) as f64;
                wanted == 0 || wanted as f64 <= share * world.model.allocatable(node).get(resource) as f64
            })
        };
        let allowed = allowed_nodes(world, template);
        if needs_every_node(world, template) {
            allowed.iter().filter(|&node| self.nodes.contains(node)).all(fits_on)
        } else {
            allowed.iter().any(fits_on)
        }
    }
}
