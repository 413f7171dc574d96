//! What becomes of a new claim before any pod asks for it. Follows upstream's
//! `pkg/controller/volume/persistentvolume/pv_controller.go`.

use std::sync::Arc;

use cluster::{
    Claim, Cluster, CsiSource, Edit, Kind, Meta, NodeSelector, NodeSelectorTerm, ObjectName, Operator,
    PersistentVolume, Record, Requirement, StorageClass, Text, TopologyValues,
};
use simulate::filters::{class_of_new_claim, provisions};

pub(super) struct Binder<'c> {
    cluster: &'c Cluster,
    taken: Vec<&'c Text>,
}

impl<'c> Binder<'c> {
    pub fn new(cluster: &'c Cluster) -> Self {
        Self { cluster, taken: Vec::new() }
    }

    /// Gives it the default class, and binds it unless its class waits for a pod.
    pub fn create(&mut self, claim: &Claim) -> Vec<Edit> {
        let (mut claim, class) = (claim.clone(), class_of_new_claim(self.cluster, &claim.spec));
        // With no class read, a name makes the scheduler's filters say that they cannot tell.
        let unread = (!self.cluster.has_read(Kind::StorageClass)).then(|| "default".into());
        claim.spec.storage_class_name =
            claim.spec.storage_class_name.or(class.map(|it| it.metadata.name.clone())).or(unread);
        claim.status.phase = "Pending".into();
        let waits = class.is_some_and(|class| class.waits_for_a_pod()) && claim.spec.volume_name.is_empty();
        let provisioned =
            || class.filter(|it| provisions(it) && claim.spec.volume_name.is_empty()).map(|it| volume_for(&claim, it));
        let mut volume = if waits { None } else { self.take_a_volume(&claim).or_else(provisioned) };
        if let Some(volume) = &mut volume {
            let Meta { namespace, name, .. } = claim.metadata.clone();
            (volume.spec.claim_ref, volume.status.phase) = (Some(ObjectName { namespace, name }), "Bound".into());
            (claim.spec.volume_name, claim.status.phase) = (volume.metadata.name.clone(), "Bound".into());
        }
        let volume = volume.map(|it| Record::PersistentVolume(Arc::new(it)));
        volume.into_iter().chain([Record::PersistentVolumeClaim(Arc::new(claim))]).map(Edit::Upsert).collect()
    }

    /// The smallest that will do.
    fn take_a_volume(&mut self, claim: &Claim) -> Option<PersistentVolume> {
        let (wanted, metadata) = (&claim.spec, &claim.metadata);
        let suits = |volume: &&PersistentVolume| {
            let (offer, name) = (&volume.spec, &volume.metadata.name);
            let is_open = match &offer.claim_ref {
                Some(owner) => (&owner.namespace, &owner.name) == (&metadata.namespace, &metadata.name),
                None => wanted.selector.as_ref().is_none_or(|selector| selector.matches(&volume.metadata.labels)),
            };
            is_open
                && volume.status.phase == "Available"
                && !self.taken.contains(&name)
                && (wanted.volume_name.is_empty() || wanted.volume_name == *name)
                && offer.storage_class_name == claim.class_name().cloned().unwrap_or_default()
                && offer.capacity.get("storage") >= wanted.resources.requests.get("storage")
                && wanted.access_modes.iter().all(|mode| offer.access_modes.contains(mode))
        };
        let volume = self.cluster.volumes.iter().filter(suits).min_by_key(|it| it.spec.capacity.get("storage"))?;
        self.taken.push(&volume.metadata.name);
        Some(volume.clone())
    }
}

/// Which nodes will reach it is up to the provisioner, and taken to be all that its class allows.
fn volume_for(claim: &Claim, class: &StorageClass) -> PersistentVolume {
    let mut volume = PersistentVolume::default();
    let among =
        |it: &TopologyValues| Requirement { key: it.key.clone(), operator: Operator::In, values: it.values.clone() };
    let terms = class.allowed_topologies.iter().map(|term| NodeSelectorTerm {
        match_expressions: term.match_label_expressions.iter().map(among).collect(),
        ..NodeSelectorTerm::default()
    });
    volume.spec.node_affinity.required =
        (!class.allowed_topologies.is_empty()).then(|| NodeSelector { node_selector_terms: terms.collect() });
    volume.spec.csi = Some(Box::new(CsiSource { driver: class.provisioner.clone(), ..CsiSource::default() }));
    volume.metadata.name = format!("pvc-{}-{}", claim.metadata.namespace, claim.metadata.name).into();
    volume.spec.capacity = claim.spec.resources.requests.clone();
    volume.spec.access_modes = claim.spec.access_modes.clone();
    volume.spec.storage_class_name = claim.class_name().cloned().unwrap_or_default();
    volume
}
