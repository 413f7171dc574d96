//! Which pod stands for a workload, and which of today's pods have gone by the time that it comes.

use cluster::{Cluster, Controller, PodId, Text, Workload, WorkloadId, WorkloadType};
use simulate::controllers::daemon_set::{surges, wanted_nodes};
use simulate::controllers::deployment::surge_and_unavailable;
use simulate::{Model, PodToSchedule, World};

/// A pod to explain.
pub(super) struct Subject {
    pub template: PodToSchedule,
    /// The pods that have left their nodes before it needs one.
    pub gone: Vec<PodId>,
    /// The pod that has gone before it is created. For a pod that exists, that is itself.
    pub replaces: Option<PodId>,
    /// Whether a controller wants this pod today, and has not created it.
    pub is_missing: bool,
    /// Whether a rollout creates it while the old pods are all still there.
    pub is_surge: bool,
}

impl Subject {
    pub fn existing(model: &Model, pod: PodId) -> Self {
        Self {
            template: PodToSchedule::of_pod(model, pod),
            gone: vec![pod],
            replaces: Some(pod),
            is_missing: false,
            is_surge: false,
        }
    }

    /// The pod that a workload lacks, or else the first of its next rollout.
    pub fn next(world: &World, id: WorkloadId) -> Option<Self> {
        let (cluster, template) = (world.model.cluster, PodToSchedule::next(world.model, id, None)?);
        let (workload, is_missing) = (&cluster[id], lacks_a_pod(world, id));
        let old = workload.pods.iter().copied().find(|&pod| cluster[pod].is_active() && cluster.node_of(pod).is_some());
        let (may_surge, may_drop_a_pod) = match (workload.r#type, workload.controller.as_deref()) {
            _ if is_missing => (true, false),
            (WorkloadType::Deployment, Some(deployment)) if !deployment.updates_by("Recreate") => {
                let (surge, unavailable) = surge_and_unavailable(deployment);
                (surge > 0, unavailable > 0)
            }
            (WorkloadType::DaemonSet, Some(daemon_set)) => (surges(daemon_set), true),
            _ => (false, true),
        };
        let gone = match workload.r#type {
            // Its template is judged on every node.
            WorkloadType::DaemonSet => workload.pods.clone(),
            // Its template has the claims of that pod.
            WorkloadType::StatefulSet => Vec::from_iter(old),
            _ if may_drop_a_pod => Vec::from_iter(old),
            _ => Vec::new(),
        };
        let is_surge = may_surge && !is_missing && old.is_some();
        Some(Self { template, gone, replaces: if may_surge { None } else { old }, is_missing, is_surge })
    }
}

/// What the API server last told one of the workload's controllers, if it refused a pod.
pub(super) fn replica_failure(workload: &Workload) -> Option<&Text> {
    workload.controller.iter().chain(&workload.children).find_map(|controller| controller.replica_failure())
}

/// Whether a workload has fewer pods than its controller wants.
pub(super) fn lacks_a_pod(world: &World, id: WorkloadId) -> bool {
    let (cluster, workload) = (world.model.cluster, &world.model.cluster[id]);
    if replica_failure(workload).is_some() {
        return true;
    }
    let Some(controller) = workload.controller.as_deref() else { return false };
    if controller.metadata.is_deleting() || (workload.pods.is_empty() && cluster.lacks_pods_of(&workload.namespace)) {
        return false;
    }
    let mut unfinished = workload.pods.iter().copied().filter(|&pod| !cluster[pod].is_finished());
    match workload.r#type {
        WorkloadType::Deployment | WorkloadType::ReplicaSet => {
            unfinished.filter(|&pod| cluster[pod].is_active()).count() < controller.replicas() as usize
        }
        WorkloadType::StatefulSet => unfinished.count() < controller.replicas() as usize,
        WorkloadType::DaemonSet => PodToSchedule::next(world.model, id, None)
            .is_some_and(|template| unfinished.count() < wanted_nodes(world, &template).len()),
        WorkloadType::Job => is_due(controller) && unfinished.next().is_none(),
        WorkloadType::CronJob => workload.children.iter().any(|job| is_due(job) && !has_a_pod(cluster, workload, job)),
        WorkloadType::Static | WorkloadType::Bare | WorkloadType::Custom => false,
    }
}

fn is_due(job: &Controller) -> bool {
    !job.is_finished_job() && !job.spec.suspend && job.spec.parallelism != Some(0)
}

fn has_a_pod(cluster: &Cluster, workload: &Workload, job: &Controller) -> bool {
    let is_its = |&pod: &PodId| workload.owner_of(&cluster[pod]).is_some_and(|owner| std::ptr::eq(owner, job));
    workload.pods.iter().any(is_its)
}
