//! Longhorn. Follows `instance_manager_controller.go` and `share_manager_controller.go` of its manager.

use cluster::{Cluster, Kind, LonghornReplica, LonghornSetting, NodeId, NodeSet, Text, WorkloadId};

use super::profile::*;
use crate::api::eviction::Hold;
use crate::cause::Cause;
use crate::state::{PodRef, World};

pub const NAME: &str = "Longhorn";
/// The DaemonSet whose pod on each node makes that node's other pods.
pub const MANAGER: &str = "longhorn-manager";
const DRIVER: &str = "driver.longhorn.io";

/// What it makes takes its tolerations from a setting, which is a string and no list.
pub(super) static PROFILE: Profile =
    Profile { name: NAME, groups: &["longhorn.io"], recognises, recreation, eviction, ..Profile::PLAIN };

fn recognises(subject: &Subject) -> bool {
    let (namespace, name) = (&subject.workload.namespace, subject.controller_name());
    (["csi-attacher", "csi-provisioner", "csi-resizer", "csi-snapshotter", "longhorn-csi-plugin"].contains(&name)
        || name.starts_with("engine-image-"))
        && (*namespace == "longhorn-system"
            || subject.cluster.workload_named("DaemonSet", namespace, MANAGER).is_some())
}

fn recreation(subject: &Subject) -> Result<Recreation, Cause> {
    match subject.kind {
        "InstanceManager" | "BackingImageManager" => Ok(Recreation::OnItsNode),
        // The manager deletes it by force from a node that is down.
        "ShareManager" => Ok(Recreation::AtOnce),
        _ => Err(Cause::UnknownOperator),
    }
}

/// The DaemonSet that makes this workload's pods, if it is one of Longhorn's.
pub fn manager_of(cluster: &Cluster, id: WorkloadId) -> Option<WorkloadId> {
    Subject::new(cluster, id).filter(|subject| subject.group == "longhorn.io")?;
    cluster.workload_named("DaemonSet", &cluster[id].namespace, MANAGER)
}

/// Whether the workload's pod serves the volume replicas of its node.
pub fn is_instance_manager(cluster: &Cluster, id: WorkloadId) -> bool {
    Subject::new(cluster, id).is_some_and(|it| it.group == "longhorn.io" && it.kind == "InstanceManager")
}

/// The volumes that have data on `node`, and no healthy replica outside `closed`, which includes it.
pub fn volumes_kept_only_on<'c>(cluster: &'c Cluster, node: NodeId, closed: &NodeSet) -> Vec<&'c LonghornReplica> {
    let replicas = &cluster.add_ons.longhorn_replicas;
    let is_outside = |it: &LonghornReplica| cluster.node_named(&it.spec.node_id).is_some_and(|it| !closed.contains(it));
    let is_kept_outside = |own: &LonghornReplica| {
        replicas.iter().any(|it| it.spec.volume_name == own.spec.volume_name && it.is_healthy() && is_outside(it))
    };
    let has_started = |it: &LonghornReplica| !it.spec.healthy_at.is_empty() || !it.spec.failed_at.is_empty();
    let here = replicas.iter().filter(|it| it.spec.node_id == *cluster[node].name() && has_started(it));
    here.filter(|it| !is_kept_outside(it)).collect()
}

/// Each instance manager has a budget that allows nothing, and that is deleted once its cordoned node can be spared.
fn eviction(world: &World, pod: PodRef) -> Answer {
    let (cluster, own, node) = (world.model.cluster, world.pod(pod), world.node_of(pod)?);
    if !is_instance_manager(cluster, own.workload) || !is_on_a_cordoned_node(world, pod) {
        return None;
    }
    let budget = refusing_budget(world, pod)?;
    if let Some(user) = world.pods_on(node).find(|&other| keeps_a_volume_attached(world, other)) {
        return held(Some(&budget), Hold::VolumeInUse(world.name_of(user)));
    }
    let setting = cluster.add_ons.longhorn_settings.get(own.namespace, LonghornSetting::DRAIN_POLICY);
    let policy = setting.map_or("", |setting| setting.value.as_str());
    let mut closed = world.cordoned().clone();
    closed.add_all(world.down());
    let is_in_the_way = |replica: &&LonghornReplica| match policy {
        // The last two rebuild the replica on another node first.
        "always-allow" | "block-for-eviction" | "block-for-eviction-if-contains-last-replica" => false,
        "allow-if-replica-is-stopped" => replica.spec.desire_state != "stopped" && is_in_use(world, replica),
        _ => true,
    };
    match volumes_kept_only_on(cluster, node, &closed).into_iter().find(is_in_the_way) {
        Some(replica) => held(Some(&budget), Hold::LastReplica(replica.spec.volume_name.clone())),
        None => {
            let has_read_replicas = cluster.has_read(Kind::LonghornReplica) || policy == "always-allow";
            granted(Reaction::BudgetRemoved { has_read_replicas })
        }
    }
}

/// A shared volume is attached where its share manager runs, and not where it is mounted.
fn keeps_a_volume_attached(world: &World, pod: PodRef) -> bool {
    let (cluster, own) = (world.model.cluster, world.pod(pod));
    let is_attached = |claim: &Text| {
        cluster.volume_of(own.namespace, claim).is_some_and(|volume| {
            volume.spec.csi.as_ref().is_some_and(|csi| csi.driver == DRIVER)
                && !volume.spec.access_modes.iter().any(|mode| *mode == "ReadWriteMany")
        })
    };
    cluster[own.workload].kind == "ShareManager" || own.spec.claim_names().any(is_attached)
}

/// A replica stops when no pod has its volume any more.
fn is_in_use(world: &World, replica: &LonghornReplica) -> bool {
    let cluster = world.model.cluster;
    let mounts_it = |pod: PodRef| {
        let own = world.pod(pod);
        let mut volumes = own.spec.claim_names().filter_map(|claim| cluster.volume_of(own.namespace, claim));
        volumes.any(|it| it.spec.csi.as_ref().is_some_and(|csi| csi.volume_handle == replica.spec.volume_name))
    };
    cluster.node_ids().any(|node| world.pods_on(node).any(mounts_it))
}
