//! The zone labels of a pod's volumes.
//! Follows upstream's `pkg/scheduler/framework/plugins/volumezone/volume_zone.go`.

use cluster::{NodeSet, PersistentVolume, Text, keys};

use super::claims::Claims;
use super::{FeasibleNodes, Reason};
use crate::{Model, PodToSchedule, World};

/// Each label that places a volume, with the node label that stands in where a node lacks it.
const PLACES: [(&str, &str); 4] = [
    (keys::BETA_ZONE, keys::ZONE),
    (keys::BETA_REGION, keys::REGION),
    (keys::ZONE, keys::ZONE),
    (keys::REGION, keys::REGION),
];

/// Unlike the other volume filters, this one overlooks the claims of ephemeral volumes.
pub(super) fn restrict(world: &World, template: &PodToSchedule, claims: &Claims, feasible: &mut FeasibleNodes) {
    let is_named = |name: &Text| template.spec.claim_names().any(|own| own == name);
    for (claim, volume) in claims.bound.iter().filter(|(claim, _)| is_named(&claim.metadata.name)) {
        for (key, wanted, allowed) in zones_of(world.model, volume) {
            let claim = &claim.metadata.name;
            feasible.allow_only(&allowed, || Reason::VolumeZone {
                claim: claim.clone(),
                key: key.into(),
                wanted: wanted.clone(),
            });
        }
    }
}

/// Each zone or region label of a volume, with its value and the nodes that it allows.
pub(super) fn zones_of<'a>(
    model: &'a Model,
    volume: &'a PersistentVolume,
) -> impl Iterator<Item = (&'static str, &'a Text, NodeSet)> {
    PLACES.iter().filter_map(|&(key, fallback)| {
        let wanted = volume.metadata.labels.get(key)?;
        let places = || wanted.split("__").map(str::trim);
        if places().any(str::is_empty) {
            return None;
        }
        let mut allowed = model.domains(fallback).with_values(places());
        allowed.remove_all(&model.domains(key).labelled);
        allowed.add_all(&model.domains(key).with_values(places()));
        // A node with none of these labels is taken to be in a cluster of one zone.
        let mut unplaced = model.all_nodes.clone();
        PLACES.iter().for_each(|(key, _)| unplaced.remove_all(&model.domains(key).labelled));
        allowed.add_all(&unplaced);
        Some((key, wanted, allowed))
    })
}
