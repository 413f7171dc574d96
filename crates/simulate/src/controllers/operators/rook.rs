//! Rook. Follows its `design/ceph/ceph-managed-disruptionbudgets.md`, and the placements of its resources.

use cluster::{LabelSelector, Labels};

use super::profile::*;
use crate::state::{PodRef, World};

pub(super) static PROFILE: Profile =
    Profile { name: "Rook", groups: &["ceph.rook.io", "csi.ceph.io"], eviction, tolerations, ..Profile::PLAIN };

const OSD: &str = "rook-ceph-osd";

fn tolerations(subject: &Subject) -> Option<TolerationsField> {
    let placement = |daemon: &str| subject.field(&format!("spec.placement.{daemon}.tolerations"));
    Some(match (subject.kind, subject.label("app").unwrap_or_default()) {
        ("CephCluster", OSD) => match subject.label("ceph.rook.io/DeviceSet") {
            Some(set) => subject.field("spec.storage.storageClassDeviceSets[].placement.tolerations").in_entry(set),
            None => placement("osd"),
        },
        ("CephCluster", "rook-ceph-osd-prepare") => placement("prepareosd"),
        ("CephCluster", "rook-ceph-mon") => placement("mon"),
        ("CephCluster", "rook-ceph-mgr") => placement("mgr"),
        ("CephFilesystem", _) => subject.field("spec.metadataServer.placement.tolerations"),
        ("CephObjectStore", _) => subject.field("spec.gateway.placement.tolerations"),
        ("Driver", _) if subject.controller_name().ends_with("-nodeplugin") => {
            subject.field("spec.nodePlugin.tolerations")
        }
        ("Driver", _) if subject.controller_name().ends_with("-ctrlplugin") => {
            subject.field("spec.controllerPlugin.tolerations")
        }
        _ => return None,
    })
}

/// One budget allows one OSD to go. Once that is down, the rest of its failure domain may follow, and no other OSD.
/// The domain is taken to be the host, which is the default and the smallest.
fn eviction(world: &World, pod: PodRef) -> Answer {
    let (cluster, own) = (world.model.cluster, world.pod(pod));
    if !own.labels.is("app", OSD) || refusing_budget(world, pod)? != OSD {
        return None;
    }
    let osds = LabelSelector::from(Labels::default().with("app", OSD));
    let stored = cluster.select_pods(Some(own.namespace), &osds).filter(|&it| cluster[it].is_active());
    let mut elsewhere = stored.filter(|&it| cluster.node_of(it) != world.node_of(pod));
    if elsewhere.all(|it| world.ready_pods(cluster.workload_of(it)) > 0) {
        granted(Reaction::WholeFailureDomain)
    } else {
        None
    }
}
