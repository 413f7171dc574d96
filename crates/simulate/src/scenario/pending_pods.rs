//! The pods that want a node today, and so compete with those that a script displaces.

use std::cell::LazyCell;
use std::sync::Arc;

use cluster::{PodId, WorkloadType};

use crate::api::tolerations::seconds_tolerated;
use crate::draw::key_of;
use crate::scheduler::filters::doubts;
use crate::state::{Model, PodToSchedule, Waiting, WaitingPods, World};

/// Those that a script has left, or else those of today.
pub(super) fn waiting_pods<'w>(world: &'w World) -> &'w WaitingPods {
    world.waiting().unwrap_or_else(|| world.model.waiting_today.get_or_init(|| find(world.model)))
}

/// Only those of which the model can tell. One that is about to get a node anyway is no gain of a what-if, so it is
/// not counted as ready.
fn find(model: &Model) -> WaitingPods {
    let (cluster, world) = (model.cluster, LazyCell::new(|| World::new(model)));
    let waiting = |pod: PodId, template| {
        let key = key_of((&cluster[pod].metadata.namespace, &cluster[pod].metadata.name));
        Waiting { key, turns_ready: false, ..Waiting::new(template, None) }
    };
    let mut pods = WaitingPods::default();
    for pod in cluster.pod_ids().filter(|&pod| cluster[pod].is_waiting_for_a_node()) {
        let template = Arc::new(PodToSchedule::of_pod(model, pod));
        if !doubts(&world, &template).is_empty() {
            continue;
        }
        if template.is_nominated(cluster) || world.has_room_for(&template) {
            pods.active.push(waiting(pod, template));
        } else {
            pods.unschedulable.push(Waiting {
                turns_ready: true,
                is_unschedulable_today: true,
                ..waiting(pod, template)
            });
        }
    }
    for pod in awaiting_eviction(model) {
        let template = PodToSchedule::replacing(model, pod, None);
        if doubts(&world, &template).is_empty() && world.has_room_for(&template) {
            pods.wanted.push(Waiting { takes_over_from: Some(pod), ..waiting(pod, template) });
        }
    }
    pods
}

/// The pods of dead nodes that will be replaced once their tolerations run out.
fn awaiting_eviction<'m>(model: &Model<'m>) -> impl Iterator<Item = PodId> + use<'m> {
    let cluster = model.cluster;
    cluster.node_ids().filter(|&node| !cluster[node].is_ready()).flat_map(move |node| {
        cluster.pods_on(node).iter().copied().filter(move |&pod| {
            matches!(cluster[cluster.workload_of(pod)].r#type, WorkloadType::Deployment | WorkloadType::ReplicaSet)
                && cluster[pod].is_active()
                && seconds_tolerated(&cluster[pod].spec, &cluster[node].spec.taints).is_some()
        })
    })
}
