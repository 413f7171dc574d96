//! What holds a workload on the control plane, other than a lack of room elsewhere.

use std::sync::Arc;

use cluster::{NodeSet, WorkloadId, WorkloadType};
use itertools::Itertools;
use simulate::PodToSchedule;
use simulate::filters::pinning_volumes;

use super::forecast::PlanContext;
use crate::words::some_of;

/// Replicas may differ in their claims.
fn templates(context: &PlanContext, id: WorkloadId) -> Vec<Arc<PodToSchedule>> {
    let (model, workload) = (context.today.model, &context.survey.cluster[id]);
    match workload.r#type {
        WorkloadType::StatefulSet => {
            PodToSchedule::of_each_ordinal(model, id, None).into_iter().map(Arc::new).collect()
        }
        WorkloadType::Custom => workload.pods.iter().map(|&pod| PodToSchedule::replacing(model, pod, None)).collect(),
        _ => PodToSchedule::next(model, id, None).into_iter().map(Arc::new).collect(),
    }
}

/// How to move the volumes that only the control plane reaches, if the workload has any.
pub(super) fn move_data(context: &PlanContext, id: WorkloadId) -> Option<String> {
    let (cluster, templates) = (context.survey.cluster, templates(context, id));
    let pins = templates.iter().flat_map(|template| pinning_volumes(context.today.model, template));
    let (mut claims, mut nodes) = (Vec::new(), NodeSet::default());
    for (claim, reaching) in pins.filter(|(_, it)| !it.is_empty() && it.is_subset_of(&context.nodes)) {
        claims.push(&claim.metadata.name);
        nodes.add_all(&reaching);
    }
    claims.first()?;
    let how = match templates.len() {
        1 => "back it up, stop the pod, and copy it to a volume that a worker reaches",
        _ => "back it up, and copy it to volumes that the workers reach, one replica at a time",
    };
    Some(format!(
        "move the data of {} off {}: {how}. Delete no claim before its copy is in use",
        some_of(claims.iter().unique()),
        some_of(cluster.node_names(&nodes))
    ))
}

/// Whether its own rules would hold it on the control plane however large the workers were.
pub(super) fn has_rules(context: &PlanContext, id: WorkloadId) -> bool {
    let (model, workload) = (context.today.model, &context.survey.cluster[id]);
    let Some(PodToSchedule { spec, .. }) = PodToSchedule::next(model, id, None) else { return false };
    let mut workers = model.nodes_selected_by(&spec);
    workers.keep_only(&context.workers);
    // A Deployment's rollout needs a place for one pod more.
    let places = context.today.pods_of(id).count() + usize::from(workload.r#type == WorkloadType::Deployment);
    let domains = |key: &str| workers.iter().filter_map(|node| model.labels(node).get(key)).unique().count();
    workload.r#type == WorkloadType::DaemonSet
        || workers.is_empty()
        || !spec.required_affinity().is_empty()
        || (spec.host_ports().next().is_some() && workers.len() < places)
        || spec.required_anti_affinity().iter().any(|term| domains(&term.topology_key) < places)
}
