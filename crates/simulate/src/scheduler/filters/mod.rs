//! The scheduler's filters, a file each, under upstream's names and in upstream's order.
//!
//! Most filters bar whole sets of nodes at once, in a [`FeasibleNodes`]. The rest look at one node at a time. Placing a pod and
//! explaining it run the same code; explaining also keeps the reasons.

mod claims;
mod inter_pod_affinity;
mod node_affinity;
mod node_declared_features;
mod node_name;
mod node_ports;
mod node_resources_fit;
mod node_unschedulable;
mod node_volume_limits;
mod pod_topology_spread;
mod reason;
mod taint_toleration;
mod volume_binding;
mod volume_restrictions;
mod volume_zone;

use cluster::{NodeId, NodeSet};
use itertools::Itertools;

pub use claims::{class_of_new_claim, pinning_volumes};
pub(crate) use pod_topology_spread::selector_of;
pub use reason::{Doubt, Filter, Reason};
pub use volume_binding::provisions;

use self::claims::Claims;
use crate::state::index::domains::Domains;
use crate::state::{Binding, PodToSchedule, World};

/// The nodes that are still open to a pod.
pub(crate) struct FeasibleNodes {
    pub open: NodeSet,
    /// Kept only when explaining.
    barriers: Option<Vec<(Reason, NodeSet)>>,
    all: usize,
}

impl FeasibleNodes {
    fn bar(&mut self, nodes: &NodeSet, reason: impl FnOnce() -> Reason) {
        self.open.remove_all(nodes);
        if let Some(barriers) = self.barriers.as_mut().filter(|_| !nodes.is_empty()) {
            barriers.push((reason(), nodes.clone()));
        }
    }

    fn allow_only(&mut self, nodes: &NodeSet, reason: impl FnOnce() -> Reason) {
        if self.barriers.is_none() {
            return self.open.keep_only(nodes);
        }
        let mut others = NodeSet::first(self.all);
        others.remove_all(nodes);
        self.bar(&others, reason);
    }

    fn bar_all(&mut self, reason: impl FnOnce() -> Reason) {
        self.allow_only(&NodeSet::default(), reason);
    }

    fn bar_domain(&mut self, domains: &Domains, domain: usize, reason: impl FnOnce() -> Reason) {
        if self.barriers.is_none() {
            return domains.remove_from(&mut self.open, domain);
        }
        let mut nodes = NodeSet::default();
        domains.add_to(&mut nodes, domain);
        self.bar(&nodes, reason);
    }
}

/// The filters, prepared for one pod in one state of the world.
pub(crate) struct Prepared<'m> {
    pub feasible: FeasibleNodes,
    claims: Claims<'m>,
    /// Whether room is all that differs between the open nodes.
    needs_only_room: bool,
}

impl<'m> Prepared<'m> {
    pub fn new(world: &World<'m>, template: &PodToSchedule) -> Self {
        let mut prepared = Self::ignoring_other_pods(world, template);
        prepared.heed_other_pods(world, template);
        prepared
    }

    /// Only the filters that no eviction could satisfy.
    pub fn ignoring_other_pods(world: &World<'m>, template: &PodToSchedule) -> Self {
        Self::begin(world, template, None)
    }

    /// With `barriers`, the reasons are kept.
    fn begin(world: &World<'m>, template: &PodToSchedule, barriers: Option<Vec<(Reason, NodeSet)>>) -> Self {
        let mut feasible =
            FeasibleNodes { open: world.model.all_nodes.clone(), barriers, all: world.model.cluster.nodes.len() };
        let claims = Claims::of(world.model, template);
        node_unschedulable::restrict(world, template, &mut feasible);
        node_name::restrict(world, template, &mut feasible);
        taint_toleration::restrict(world, template, &mut feasible);
        node_affinity::restrict(world, template, &mut feasible);
        volume_binding::restrict(world, &claims, &mut feasible);
        volume_zone::restrict(world, template, &claims, &mut feasible);
        let needs_only_room = template.spec.host_ports().next().is_none()
            && claims.is_empty()
            && !template.spec.volumes.iter().any(volume_restrictions::is_disk);
        Self { feasible, claims, needs_only_room }
    }

    fn heed_other_pods(&mut self, world: &World, template: &PodToSchedule) {
        // The kubelet, which alone judges a pod that names its node, knows none of these.
        if !template.skips_the_scheduler() {
            volume_restrictions::restrict(world, template, &self.claims, &mut self.feasible);
            pod_topology_spread::restrict(world, template, &mut self.feasible);
            inter_pod_affinity::restrict(world, template, &mut self.feasible);
        }
    }

    pub fn needs_only_resources(&self) -> bool {
        self.needs_only_room
    }

    /// Whether a node that is still open passes the other filters.
    #[inline]
    pub fn admits(&self, world: &World, template: &PodToSchedule, node: NodeId) -> bool {
        template.requests.fits_in(world.free(node))
            && (self.needs_only_room || self.objections(world, template, node).is_empty())
    }

    fn objections(&self, world: &World, template: &PodToSchedule, node: NodeId) -> Vec<Reason> {
        let mut reasons = Vec::new();
        node_ports::check(world, template, node, &mut reasons);
        node_resources_fit::check(world, template, node, &mut reasons);
        volume_restrictions::check(world, template, node, &mut reasons);
        node_volume_limits::check(world, &self.claims, node, &mut reasons);
        reasons.extend(volume_binding::bind(world, &self.claims, node).err());
        reasons
    }

    pub fn bindings(&self, world: &World, node: NodeId) -> Vec<Binding> {
        volume_binding::bind(world, &self.claims, node).unwrap_or_default()
    }
}

/// Every objection of every node to one pod.
#[derive(Clone, Debug)]
pub struct Verdict {
    /// By node, each in the order of the filters.
    pub reasons: Vec<Vec<Reason>>,
    pub doubts: Vec<Doubt>,
}

impl Verdict {
    /// `None` where the model cannot tell.
    pub fn fits(&self, node: NodeId) -> Option<bool> {
        let is_refused = !self.reasons[node.index()].is_empty();
        match self.doubts.iter().any(|doubt| !is_refused || doubt.voids_refusals()) {
            true => None,
            false => Some(!is_refused),
        }
    }
}

/// Judges a pod against the pods that are bound, without preemption.
pub fn judge(world: &World, template: &PodToSchedule) -> Verdict {
    let mut prepared = Prepared::begin(world, template, Some(Vec::new()));
    prepared.heed_other_pods(world, template);
    let nodes = world.model.cluster.node_ids();
    let mut reasons: Vec<_> = nodes.map(|node| prepared.objections(world, template, node)).collect();
    for (reason, nodes) in prepared.feasible.barriers.iter().flatten() {
        nodes.iter().for_each(|node| reasons[node.index()].push(reason.clone()));
    }
    reasons.iter_mut().for_each(|reasons| reasons.sort_by_key(Reason::filter));
    Verdict { reasons, doubts: doubts(world, template) }
}

/// What keeps a pod off the nodes `among`, each reason with one node that gives it. A node counts for one reason only,
/// so this stays short, and cheap on any cluster.
pub fn obstacles(world: &World, template: &PodToSchedule, among: &NodeSet) -> Vec<(Reason, NodeId)> {
    let mut prepared = Prepared::begin(world, template, Some(Vec::new()));
    prepared.heed_other_pods(world, template);
    let (mut unexplained, mut found) = (among.clone(), Vec::new());
    let mut barriers = prepared.feasible.barriers.take().unwrap_or_default();
    // What a pod asks for by name says more than the taints of nodes that it could not use anyway.
    barriers.sort_by_key(|(reason, _)| {
        !matches!(reason.filter(), Filter::NodeName | Filter::VolumeBinding | Filter::VolumeZone)
    });
    for (reason, mut nodes) in barriers {
        nodes.keep_only(&unexplained);
        found.extend(nodes.iter().next().map(|node| (reason, node)));
        unexplained.remove_all(&nodes);
    }
    let objections = |node| prepared.objections(world, template, node).into_iter().map(move |reason| (reason, node));
    let sampled = unexplained.iter().take(super::SAMPLE).flat_map(objections);
    found.extend(sampled.unique_by(|(reason, _)| reason.kind()));
    found
}

/// What the input lacks, or the model does not cover, about where this pod may go.
pub fn doubts(world: &World, template: &PodToSchedule) -> Vec<Doubt> {
    let spec = &template.spec;
    let mut doubts = Claims::of(world.model, template).doubts;
    if template.skips_the_scheduler() {
        return doubts;
    }
    if !matches!(spec.scheduler_name.as_str(), "" | "default-scheduler") {
        doubts.push(Doubt::OtherScheduler(spec.scheduler_name.clone()));
    }
    doubts.extend(spec.scheduling_gates.first().map(|gate| Doubt::Gated(gate.name.clone())));
    doubts.extend(spec.resource_claims.first().map(|claim| Doubt::DeviceClaim(claim.name.clone())));
    doubts.extend(spec.scheduling_group.is_some().then_some(Doubt::Gang));
    doubts.extend(node_declared_features::doubt(world, template));
    doubts.extend(world.model.node_of_unknown_size.clone().map(Doubt::NodeSize));
    doubts.extend(inter_pod_affinity::doubt(world, template));
    doubts
}
