//! Whether a controller replaces a pod that was evicted from a lost node.

use cluster::{Cluster, Kind, PersistentVolume, PodId, Text, WorkloadType};

use super::Failure;
use crate::filters::{self, Doubt};
use crate::job::fails_by_eviction;
use crate::{Template, World};

/// Why a pod of a lost node is not, or may not be, running elsewhere in the end.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Hold {
    /// Its node never gets the `NoExecute` taint.
    EvictionStalls,
    ToleratesForGood,
    TiedToItsNode,
    NoController,
    /// A StatefulSet, and some Jobs, wait until the old pod is gone, which a dead kubelet never confirms.
    StaysTerminating,
    JobFails,
    /// Only lost nodes reach this claim's volume, so releasing the old pod would not help.
    Pinned(Text),
    /// The replacement waits for this claim's volume, which stays attached to the dead node.
    Attached(Text),
    Webhook {
        name: Text,
        is_certain: bool,
    },
    Operator,
    Doubt(Doubt),
}

impl Hold {
    pub fn is_certain(&self) -> bool {
        !matches!(self, Self::Operator | Self::Doubt(_) | Self::Webhook { is_certain: false, .. })
    }
}

/// What keeps the controller from creating a replacement. `evicted` counts the pods that this pod's owner loses.
pub(super) fn refusal(cluster: &Cluster, id: PodId, failure: Failure, evicted: impl FnOnce() -> usize) -> Option<Hold> {
    let workload = &cluster[cluster.workload_of(id)];
    let lingers = failure == Failure::Unreachable;
    match workload.r#type {
        WorkloadType::DaemonSet | WorkloadType::Static => Some(Hold::TiedToItsNode),
        WorkloadType::Bare => Some(Hold::NoController),
        WorkloadType::StatefulSet => lingers.then_some(Hold::StaysTerminating),
        WorkloadType::Job | WorkloadType::CronJob => {
            let job = workload.owner_of(&cluster[id])?;
            if lingers && (job.spec.pod_failure_policy.is_some() || job.spec.pod_replacement_policy == "Failed") {
                return Some(Hold::StaysTerminating);
            }
            fails_by_eviction(job, evicted()).then_some(Hold::JobFails)
        }
        WorkloadType::Deployment | WorkloadType::ReplicaSet | WorkloadType::Custom => None,
    }
}

pub(super) fn pin(world: &World, id: PodId) -> Option<Hold> {
    let pins = filters::pinning_volumes(world.model, &Template::of_pod(world.model, id));
    let (claim, _) = pins.into_iter().find(|(_, nodes)| nodes.is_subset_of(world.down()))?;
    Some(Hold::Pinned(claim.metadata.name.clone()))
}

/// The forced detach does not start while the old pod is Terminating, so such a volume is not released.
pub(super) fn attached_claim(cluster: &Cluster, id: PodId) -> Option<Text> {
    let pod = &cluster[id];
    let is_held = |name: &&Text| {
        cluster.volume_of(&pod.metadata.namespace, name).is_some_and(|it| attaches_to_one_node(cluster, it))
    };
    pod.spec.claim_names().find(is_held).cloned()
}

fn attaches_to_one_node(cluster: &Cluster, volume: &PersistentVolume) -> bool {
    let spec = &volume.spec;
    let attaches = match &spec.csi {
        // Without a CSIDriver object, Kubernetes attaches.
        Some(csi) => cluster.csi_drivers.named(&csi.driver).and_then(|it| it.spec.attach_required).unwrap_or(true),
        None => {
            spec.gce_persistent_disk.is_some() || spec.aws_elastic_block_store.is_some() || spec.azure_disk.is_some()
        }
    };
    attaches && !spec.access_modes.iter().any(|mode| matches!(mode.as_str(), "ReadWriteMany" | "ReadOnlyMany"))
}

/// With no CSIDriver read, a volume that seems to stay attached may need no attaching.
pub(super) fn attachment_doubt(cluster: &Cluster, id: PodId, claim: &str) -> Option<Doubt> {
    let csi = cluster.volume_of(&cluster[id].metadata.namespace, claim)?.spec.csi.as_ref()?;
    cluster
        .coverage
        .refused
        .contains(&Kind::CsiDriver)
        .then(|| Doubt::NotRead { kind: Kind::CsiDriver, name: csi.driver.clone() })
}
