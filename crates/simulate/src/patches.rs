//! What patched templates do to the pods that exist.

use std::sync::Arc;

use cluster::{PodId, Taint, WorkloadId, WorkloadType};
use fastrand::Rng;

use crate::queue::Waiting;
use crate::{PodRef, State, Template, TemplateFix, World, drift};

impl World<'_> {
    /// The pod that takes the place of one that is deleted. A CronJob's patch does not reach the run in progress.
    pub(crate) fn replacement(&self, pod: PodId) -> Arc<Template> {
        let workload = self.model.cluster.workload_of(pod);
        let fix = self.fixes.get(&workload).filter(|_| self.model.cluster[workload].r#type != WorkloadType::CronJob);
        Template::replacing(self.model, pod, fix)
    }
}

/// The pods that a new toleration restarts, each with the taint that it is for. Those of `queue` compete already.
pub(crate) fn restarted<'w>(world: &'w World, queue: &[Waiting]) -> Vec<(PodId, &'w Taint)> {
    let cluster = world.model.cluster;
    let rolls = |id: WorkloadId| {
        matches!(cluster[id].r#type, WorkloadType::Deployment | WorkloadType::StatefulSet)
            && cluster[id].controller.as_ref().is_some_and(|own| !own.updates_by("OnDelete"))
            && !queue.iter().any(|waiting| waiting.template.workload == id)
    };
    let tolerations = world.fixes.iter().filter_map(|(&id, fix)| match fix {
        TemplateFix::Tolerate(taint) if rolls(id) => Some((id, taint)),
        _ => None,
    });
    let pods = tolerations.flat_map(|(id, taint)| cluster[id].pods.iter().map(move |&pod| (pod, taint)));
    pods.filter(|&(pod, _)| cluster[pod].is_ready()).collect()
}

/// Tolerations are added before the taint, so their rollouts find the control plane still full, and may take the room
/// that the pods of `queue` will need.
pub(crate) fn play(world: &mut World, queue: &[Waiting], rng: &mut Rng) {
    let (cluster, restarted) = (world.model.cluster, restarted(world, queue));
    let Some(&(_, taint)) = restarted.first() else { return };
    let nodes = world.taints().filter(|&(other, _)| other == taint).flat_map(|(_, nodes)| nodes.iter());
    let has_left = |&pod: &PodId| cluster[pod].is_active() && world.state(pod.into()) == State::Gone;
    let left: Vec<_> =
        nodes.flat_map(|node| cluster.pods_on(node)).copied().filter(has_left).map(PodRef::from).collect();
    let mut pods: Vec<_> = restarted.into_iter().map(|(pod, _)| pod).collect();
    rng.shuffle(&mut pods);
    pods.sort_by_key(|&pod| cluster.workload_of(pod));

    left.iter().for_each(|&pod| world.set_state(pod, State::Unready));
    for pod in pods {
        let (start, successor) = (world.mark(), world.replacement(pod));
        let is_surge = cluster[successor.workload].r#type == WorkloadType::Deployment && rng.bool();
        if world.state(pod.into()) == State::Ready {
            drift::restart(world, pod.into(), &successor, is_surge, rng);
        }
        // One that was preempted would be replaced twice.
        if left.iter().any(|&pod| world.state(pod) == State::Gone) {
            world.roll_back(start);
        }
    }
    left.iter().for_each(|&pod| world.set_state(pod, State::Gone));
}
