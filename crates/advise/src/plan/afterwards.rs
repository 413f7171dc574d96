//! The cluster as a forecast leaves it, so that other questions can be asked of it.

use std::sync::Arc;

use cluster::{Cluster, Controller, Effect, Node, Pod, PodId, Record, WorkloadId, WorkloadType};
use rustc_hash::FxHashMap;
use simulate::{PodRef, State, TemplateFix, World};

use super::forecast::{Forecast, Stage};

/// Objects that do not change are shared with the cluster of today.
pub(super) fn cluster(stage: &Stage, forecast: &Forecast) -> Cluster {
    let (today, world) = (stage.survey.cluster, &forecast.isolated.world);
    let mut changed_pods = FxHashMap::default();
    for &id in forecast.isolated.leaving.keys().chain(forecast.isolated.fates.keys()) {
        changed_pods.extend(successors(forecast, world, id).map(|(old, new)| (std::ptr::from_ref(&today[old]), new)));
    }
    let fix_of = |controller: &Controller| {
        let is_its = |id: &WorkloadId| {
            today[*id].children.iter().chain(&today[*id].controller).any(|it| std::ptr::eq(&**it, controller))
        };
        forecast.fixes().iter().find(|(id, _)| is_its(id)).map(|(_, fix)| fix)
    };
    let record = |record: &Record| match record {
        Record::Pod(pod) => match changed_pods.get(&Arc::as_ptr(pod)) {
            Some(successor) => successor.clone().map(|pod| Record::Pod(Arc::new(pod))),
            None => Some(record.clone()),
        },
        Record::Node(node) if today.node_named(node.name()).is_some_and(|id| stage.nodes.contains(id)) => {
            Some(Record::Node(Arc::new(isolated(stage, forecast, node))))
        }
        Record::Controller(own) => {
            Some(fix_of(own).map_or(record.clone(), |fix| Record::Controller(Arc::new(patched(own, fix)))))
        }
        _ => Some(record.clone()),
    };
    Cluster::new(today.records().iter().filter_map(record).collect(), today.coverage.clone())
}

/// Each pod of a workload that is gone, with the pod that takes its place and its name, if any does.
fn successors<'w>(
    forecast: &'w Forecast,
    world: &'w World,
    id: WorkloadId,
) -> impl Iterator<Item = (PodId, Option<Pod>)> + 'w {
    let (cluster, r#type) = (world.model.cluster, world.model.cluster[id].r#type);
    let is_left_alone = r#type == WorkloadType::Bare
        && forecast.taint().effect == Effect::NoSchedule
        && forecast.isolated.leaving.contains_key(&id);
    let is_gone = move |&pod: &PodId| {
        cluster[pod].is_active()
            && cluster.node_of(pod).is_some()
            && matches!(world.state(pod.into()), State::Gone | State::Terminating)
    };
    let mut created: Vec<PodRef> = world.pods_of(id).filter(|&pod| world.id_of(pod).is_none()).collect();
    cluster[id].pods.iter().copied().filter(move |pod| is_gone(pod) && !is_left_alone).map(move |old| {
        let is_heir = |&new: &PodRef| {
            r#type != WorkloadType::StatefulSet || world.pod(new).spec.claim_names().eq(cluster[old].spec.claim_names())
        };
        let heir = created.iter().position(is_heir).map(|index| created.swap_remove(index));
        let placed = heir.and_then(|new| {
            let (spec, node) = (world.template_of(new)?.spec.clone(), cluster[world.node_of(new)?].name().clone());
            Some(cluster[old].replaced(spec, node, world.state(new) == State::Ready))
        });
        let is_recreated = !matches!(r#type, WorkloadType::Bare | WorkloadType::DaemonSet);
        (
            old,
            placed.or_else(|| is_recreated.then(|| cluster[old].replaced(cluster[old].spec.clone(), "".into(), false))),
        )
    })
}

fn isolated(stage: &Stage, forecast: &Forecast, node: &Node) -> Node {
    let mut node = node.clone();
    let others = node.spec.taints.iter().filter(|other| !forecast.taint().takes_the_place_of(other));
    node.spec.taints = others.chain([forecast.taint()]).cloned().collect();
    node.metadata.labels = stage.survey.labels_when_isolated(&node.metadata.labels);
    node
}

fn patched(controller: &Controller, fix: &TemplateFix) -> Controller {
    let mut controller = controller.clone();
    fix.apply(Arc::make_mut(&mut controller.template_mut().spec));
    controller
}
