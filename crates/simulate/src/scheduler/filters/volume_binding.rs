//! Where a pod's claims are bound, or can be.
//! Follows upstream's `pkg/scheduler/framework/plugins/volumebinding/binder.go`.

use cluster::{ClaimSpec, NodeId, PersistentVolume, Quantity, StorageClass, Text, keys};
use itertools::Itertools;

use super::claims::{Claims, Waiting};
use super::{FeasibleNodes, Reason};
use crate::state::{Binding, World};

pub(super) fn restrict(world: &World, claims: &Claims, feasible: &mut FeasibleNodes) {
    let cluster = world.model.cluster;
    claims.faults.iter().for_each(|fault| feasible.bar_all(|| fault.clone()));
    for (claim, volume) in &claims.bound {
        let reason =
            || Reason::VolumeElsewhere { claim: claim.metadata.name.clone(), volume: volume.metadata.name.clone() };
        feasible.allow_only(&world.model.nodes_reaching(volume), reason);
    }
    for waiting in &claims.waiting {
        if let Some(node) = promised_node(world, waiting) {
            let reason = || Reason::ClaimPromised { claim: waiting.name.clone(), node: node.clone() };
            feasible.allow_only(&cluster.node_named(node).into_iter().collect(), reason);
        }
    }
}

/// Finds each waiting claim a volume on this node: the smallest free one that will do, or else a new one.
pub(super) fn bind(world: &World, claims: &Claims, node: NodeId) -> Result<Vec<Binding>, Reason> {
    let mut bindings: Vec<Binding> = Vec::new();
    for waiting in claims.waiting.iter().sorted_by_key(|waiting| size(&waiting.spec)) {
        let claim = identity(waiting);
        if claim.is_some() && world.bindings.iter().any(|earlier| earlier.claim == claim) {
            continue;
        }
        let is_free = |volume: &&PersistentVolume| {
            !world.bindings.iter().chain(&bindings).any(|each| each.volume.as_ref() == Some(&volume.metadata.name))
        };
        let volumes = world.model.cluster.volumes.iter().filter(|volume| suits(volume, waiting)).filter(is_free);
        let volumes: Vec<_> = volumes.filter(|_| promised_node(world, waiting).is_none()).collect();
        // A volume that names the claim is the only choice, even where this node cannot reach it.
        let is_reserved = volumes.iter().any(|volume| volume.spec.claim_ref.is_some());
        let choices = volumes.into_iter().filter(|volume| volume.spec.claim_ref.is_some() == is_reserved);
        let reachable = choices.filter(|volume| world.model.nodes_reaching(volume).contains(node));
        let volume = reachable.min_by_key(|volume| volume.spec.capacity.get("storage"));
        if volume.is_none() && !(provisions(waiting.class) && allows(world, waiting.class, node)) {
            return Err(Reason::NoVolumeToBind(waiting.name.clone()));
        }
        bindings.push(Binding { claim, volume: volume.map(|volume| volume.metadata.name.clone()), node });
    }
    Ok(bindings)
}

pub fn provisions(class: &StorageClass) -> bool {
    !matches!(class.provisioner.as_str(), "" | "kubernetes.io/no-provisioner")
}

fn identity(waiting: &Waiting) -> Option<(Text, Text)> {
    waiting.claim.map(|claim| (claim.metadata.namespace.clone(), claim.metadata.name.clone()))
}

fn promised_node<'w>(world: &'w World, waiting: &'w Waiting) -> Option<&'w Text> {
    let annotated = waiting.claim?.metadata.annotations.get(keys::SELECTED_NODE);
    let earlier = world.bindings.iter().find(|binding| binding.claim == identity(waiting));
    annotated.or(earlier.map(|binding| world.model.cluster[binding.node].name()))
}

fn size(spec: &ClaimSpec) -> Option<Quantity> {
    spec.resources.requests.get("storage")
}

fn suits(volume: &PersistentVolume, waiting: &Waiting) -> bool {
    let (offer, wanted) = (&volume.spec, &waiting.spec);
    let is_open_to_it = || match &offer.claim_ref {
        Some(owner) => {
            identity(waiting).is_some_and(|(namespace, name)| owner.namespace == namespace && owner.name == name)
        }
        None => {
            volume.status.phase == "Available"
                && wanted.selector.as_ref().is_none_or(|selector| selector.matches(&volume.metadata.labels))
                && wanted.access_modes.iter().all(|mode| offer.access_modes.contains(mode))
        }
    };
    offer.storage_class_name == waiting.class.metadata.name
        && is_open_to_it()
        && offer.capacity.get("storage") >= size(wanted)
        && (offer.volume_mode == "Block") == (wanted.volume_mode == "Block")
        && !volume.metadata.is_deleting()
}

fn allows(world: &World, class: &StorageClass, node: NodeId) -> bool {
    let labels = world.model.labels(node);
    let meets = |term: &cluster::TopologyTerm| {
        let mut wanted = term.match_label_expressions.iter();
        wanted.len() > 0 && wanted.all(|each| labels.get(&each.key).is_some_and(|value| each.values.contains(value)))
    };
    class.allowed_topologies.is_empty() || class.allowed_topologies.iter().any(meets)
}
