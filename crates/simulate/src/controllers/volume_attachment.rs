//! Volumes that attach to one node at a time. Follows upstream's `pkg/controller/volume/attachdetach/reconciler/reconciler.go`.

use cluster::{Cluster, Kind, PersistentVolume, Text};

use super::replacement_template;
use crate::cause::Cause;
use crate::scheduler::filters::{Doubt, pinning_volumes};
use crate::state::{PodRef, World};

pub fn attaches_to_one_node(cluster: &Cluster, volume: &PersistentVolume) -> bool {
    let attaches = match &volume.spec.csi {
        // Without a CSIDriver object, Kubernetes attaches.
        Some(csi) => cluster.csi_drivers.named(&csi.driver).and_then(|it| it.spec.attach_required).unwrap_or(true),
        None => volume.has_attachable_source(),
    };
    attaches && !volume.spec.access_modes.iter().any(|mode| matches!(mode.as_str(), "ReadWriteMany" | "ReadOnlyMany"))
}

/// The forced detach does not start while the old pod is Terminating, so such a volume is not released.
pub(super) fn held_by(world: &World, pod: PodRef) -> Option<Cause> {
    let (cluster, pod) = (world.model.cluster, world.pod(pod));
    let mut volumes = pod.spec.claim_names().filter_map(|name| Some((name, cluster.volume_of(pod.namespace, name)?)));
    let (claim, volume) = volumes.find(|(_, volume)| attaches_to_one_node(cluster, volume))?;
    Some(match &volume.spec.csi {
        // With no CSIDriver read, a volume that seems to stay attached may need no attaching.
        Some(csi) if cluster.coverage.refused.contains(&Kind::CsiDriver) => {
            Cause::Unmodelled(Doubt::NotRead { kind: Kind::CsiDriver, name: csi.driver.clone() })
        }
        _ => Cause::VolumeAttached(claim.clone()),
    })
}

/// Pods that share such a volume run only on one node, and the scheduler does not know it.
pub(super) fn shared_by(world: &World, pod: PodRef) -> Option<Cause> {
    let (cluster, own, id) = (world.model.cluster, world.pod(pod), world.id_of(pod)?);
    let is_attached =
        |name: &&Text| cluster.volume_of(own.namespace, name).is_some_and(|it| attaches_to_one_node(cluster, it));
    let is_shared = |name: &&Text| {
        let others =
            cluster.node_of(id).into_iter().flat_map(|node| cluster.pods_on(node)).filter(|&&other| other != id);
        others.map(|&other| &cluster[other]).any(|other| {
            other.is_active()
                && other.metadata.namespace == *own.namespace
                && other.spec.claim_names().any(|it| it == *name)
        })
    };
    own.spec.claim_names().filter(is_attached).find(is_shared).map(|claim| Cause::VolumeShared(claim.clone()))
}

pub(super) fn pinned_to_lost_nodes(world: &World, pod: PodRef) -> Option<Cause> {
    let pins = pinning_volumes(world.model, &replacement_template(world, pod));
    let (claim, _) = pins.into_iter().find(|(_, nodes)| nodes.is_subset_of(world.down()))?;
    Some(Cause::VolumePinned(claim.metadata.name.clone()))
}
