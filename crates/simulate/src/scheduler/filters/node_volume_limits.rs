//! How many volumes a node can attach.
//! Follows upstream's `pkg/scheduler/framework/plugins/nodevolumelimits/csi.go`.

use cluster::{Claim, Cluster, NodeId, Text};
use rustc_hash::FxHashSet;

use super::Reason;
use super::claims::{Claims, class_of_new_claim};
use crate::state::World;

/// A driver, and what tells one of its volumes from the others.
type Attachment<'a> = (&'a Text, String);

/// A node attaches only so many distinct volumes of each CSI driver.
pub(super) fn check(world: &World, claims: &Claims, node: NodeId, reasons: &mut Vec<Reason>) {
    let cluster = world.model.cluster;
    let Some(csi_node) = cluster.csi_nodes.named(cluster[node].name()).filter(|_| !claims.is_empty()) else { return };
    let fresh = claims.waiting.iter().filter(|waiting| waiting.claim.is_none());
    let fresh = fresh.map(|waiting| (&waiting.class.provisioner, format!("new {}", waiting.name)));
    let wanted: FxHashSet<_> = claims.existing().filter_map(|claim| attachment(cluster, claim)).chain(fresh).collect();
    let attached = attached(world, node);
    for driver in &csi_node.spec.drivers {
        let Some(limit) = driver.allocatable.count else { continue };
        let is_of_driver = |attachment: &&Attachment| *attachment.0 == driver.name;
        let new = wanted.difference(&attached).filter(is_of_driver).count();
        if new > 0 && attached.iter().filter(is_of_driver).count() + new > limit as usize {
            reasons.push(Reason::AttachLimit { driver: driver.name.clone(), limit });
        }
    }
}

fn attached<'w>(world: &'w World, node: NodeId) -> FxHashSet<Attachment<'w>> {
    let cluster = world.model.cluster;
    let mut attached = FxHashSet::default();
    for pod in world.pods_on(node) {
        let resident = world.pod(pod);
        let of_claim = |name: &str| attachment(cluster, cluster.claims.get(resident.namespace, name)?);
        attached.extend(resident.spec.claim_names().filter_map(|name| of_claim(name)));
        for (volume, source) in resident.spec.volumes.iter().filter_map(|each| Some((each, each.ephemeral.as_ref()?))) {
            let class = class_of_new_claim(cluster, &source.volume_claim_template.spec);
            attached.extend(match world.id_of(pod) {
                Some(id) => of_claim(&format!("{}-{}", cluster[id].metadata.name, volume.name)),
                None => class.map(|class| (&class.provisioner, format!("{pod:?} {}", volume.name))),
            });
        }
    }
    attached
}

fn attachment<'a>(cluster: &'a Cluster, claim: &'a Claim) -> Option<Attachment<'a>> {
    match cluster.volumes.named(&claim.spec.volume_name) {
        Some(volume) => volume.spec.csi.as_ref().map(|csi| (&csi.driver, csi.volume_handle.to_string())),
        None => Some((&cluster.storage_classes.named(claim.class_name()?)?.provisioner, claim.metadata.path())),
    }
}
