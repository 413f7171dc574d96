//! Volumes that pods cannot share.
//! Follows upstream's `pkg/scheduler/framework/plugins/volumerestrictions/volume_restrictions.go`.

use cluster::{Disk, LabelSelector, NodeId, Volume};

use super::claims::Claims;
use super::{FeasibleNodes, Reason};
use crate::state::{PodToSchedule, World};

/// A ReadWriteOncePod claim that is in use anywhere bars every node.
pub(super) fn restrict(world: &World, template: &PodToSchedule, claims: &Claims, feasible: &mut FeasibleNodes) {
    for claim in claims.existing().filter(|claim| claim.spec.has_mode("ReadWriteOncePod")) {
        let (name, any) = (&claim.metadata.name, LabelSelector::default());
        let uses_it = |&pod: &_| world.pod(pod).spec.claim_names().any(|used| used == name);
        if let Some(holder) = world.select(Some(&template.namespace), &any).find(uses_it) {
            feasible.bar_all(|| Reason::ClaimInUse { claim: name.clone(), holder: world.name_of(holder) });
        }
    }
}

pub(super) fn check(world: &World, template: &PodToSchedule, node: NodeId, reasons: &mut Vec<Reason>) {
    for wanted in template.spec.volumes.iter().filter(|volume| is_disk(volume)) {
        let holds_it = |&pod: &_| world.pod(pod).spec.volumes.iter().any(|held| clash(wanted, held));
        if let Some(holder) = world.pods_on(node).find(holds_it) {
            reasons.push(Reason::DiskInUse { volume: wanted.name.clone(), holder: world.name_of(holder) });
        }
    }
}

pub(super) fn is_disk(volume: &Volume) -> bool {
    [&volume.gce_persistent_disk, &volume.aws_elastic_block_store, &volume.iscsi, &volume.rbd]
        .iter()
        .any(|disk| disk.is_some())
}

/// Two pods of one node may share a disk only to read it, and an EBS volume not at all.
fn clash(a: &Volume, b: &Volume) -> bool {
    let both = |a: &Option<Box<Disk>>, b: &Option<Box<Disk>>, conflict: fn(&Disk, &Disk) -> bool| {
        a.as_deref().zip(b.as_deref()).is_some_and(|(a, b)| conflict(a, b))
    };
    both(&a.aws_elastic_block_store, &b.aws_elastic_block_store, |a, b| a.volume_id == b.volume_id)
        || both(&a.gce_persistent_disk, &b.gce_persistent_disk, |a, b| a.pd_name == b.pd_name && is_written(a, b))
        || both(&a.iscsi, &b.iscsi, |a, b| a.iqn == b.iqn && is_written(a, b))
        || both(&a.rbd, &b.rbd, |a, b| {
            let share_a_monitor = a.monitors.iter().any(|monitor| b.monitors.contains(monitor));
            share_a_monitor && (&a.pool, &a.image) == (&b.pool, &b.image) && is_written(a, b)
        })
}

fn is_written(a: &Disk, b: &Disk) -> bool {
    !(a.read_only && b.read_only)
}
