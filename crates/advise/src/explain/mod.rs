//! Why a pod has no node: every objection of every node.

pub mod near_miss;
mod remedy;
mod wording;

use cluster::{Cluster, PodId, Text, WorkloadId, WorkloadType, keys};
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::Serialize;
use simulate::{State, Template, World, daemon, filters};

pub use remedy::Remedy;
pub(crate) use wording::gain;
pub use wording::{Wording, doubt};

use crate::{NameError, Survey, WorkloadName};

#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Explanation {
    pub pods: Vec<PodAnswer>,
    /// With no target: the DaemonSets that match no node, and so have no pod to show.
    pub daemon_sets: Vec<PodAnswer>,
    /// Why it cannot be told which pods are waiting.
    pub unknown: Vec<String>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PodAnswer {
    /// `Pod`, or the kind of the workload whose template is judged.
    pub kind: Text,
    pub namespace: Text,
    pub name: Text,
    /// Whether any node would take it; null where the model cannot tell.
    pub fits: Option<bool>,
    pub nodes: Vec<NodeAnswer>,
    /// Why the model cannot tell.
    pub unknown: Vec<String>,
    pub notes: Vec<String>,
    pub smallest_change: Option<Remedy>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct NodeAnswer {
    pub name: Text,
    /// Null where the model cannot tell.
    pub fits: Option<bool>,
    pub reasons: Vec<Objection>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Objection {
    /// The name of the scheduler's plugin.
    pub filter: String,
    pub message: String,
    /// The message without the node's own figures, by which nodes are grouped.
    #[serde(skip)]
    pub in_general: String,
}

impl Explanation {
    pub fn has_a_pod_that_fits_nowhere(&self) -> bool {
        self.pods.iter().any(|pod| pod.fits == Some(false))
    }
}

/// Every pod that waits for a node, in one namespace or in all.
pub fn pending(survey: &Survey, namespace: Option<&str>) -> Explanation {
    let (cluster, world) = (survey.cluster, World::new(survey.model()));
    let is_wanted = |own: &Text| namespace.is_none_or(|namespace| own == namespace);
    let waits = |&pod: &PodId| cluster[pod].is_waiting_for_a_node() && is_wanted(&cluster[pod].metadata.namespace);
    let pods: Vec<_> = cluster.pod_ids().filter(waits).collect();
    let nowhere = |id: WorkloadId| {
        let workload = &cluster[id];
        (workload.r#type == WorkloadType::DaemonSet && workload.pods.is_empty() && is_wanted(&workload.namespace))
            .then_some(())?;
        let template = Template::next(world.model, id, None)?;
        daemon::wanted_nodes(&world, &template).is_empty().then(|| answer(survey, &world, &template))
    };
    Explanation {
        pods: pods.par_iter().map(|&pod| answer(survey, &world, &Template::of_pod(world.model, pod))).collect(),
        daemon_sets: cluster.workload_ids().filter_map(nowhere).collect(),
        unknown: survey.why_no_pods().into_iter().map(str::to_owned).collect(),
    }
}

/// One pod, a workload's pending pods, or else the next pod that its template would give.
pub fn target(survey: &Survey, name: &WorkloadName) -> Result<Explanation, NameError> {
    let (cluster, model) = (survey.cluster, survey.model());
    let named_pod =
        cluster.pod_named(&name.namespace, &name.name).filter(|_| name.matches("Pod", &name.namespace, &name.name));
    let templates = match (name.find(cluster), named_pod) {
        (Ok(workload), _) => templates_of(model, workload),
        (Err(NameError::NotFound { .. }), Some(pod)) => vec![Template::of_pod(model, pod)],
        (Err(error), _) => return Err(error),
    };
    let mut world = World::new(model);
    let judge = |template: &Template| {
        world.and_back(|world| {
            // A pod must not stand in its own way, nor a DaemonSet in that of its template.
            let workload = &cluster[template.workload];
            let is_daemon_template = template.existing.is_none() && workload.r#type == WorkloadType::DaemonSet;
            let own = if is_daemon_template { &workload.pods } else { template.existing.as_slice() };
            own.iter().for_each(|&pod| world.set_state(pod.into(), State::Gone));
            answer(survey, world, template)
        })
    };
    Ok(Explanation { pods: templates.iter().map(judge).collect(), ..Explanation::default() })
}

fn templates_of(model: &simulate::Model, id: WorkloadId) -> Vec<Template> {
    let workload = &model.cluster[id];
    let is_one_pod = matches!(workload.r#type, WorkloadType::Bare | WorkloadType::Static);
    let pods = workload.pods.iter().filter(|&&pod| is_one_pod || model.cluster[pod].is_waiting_for_a_node());
    let templates: Vec<_> = pods.map(|&pod| Template::of_pod(model, pod)).collect();
    if templates.is_empty() { Template::next(model, id, None).into_iter().collect() } else { templates }
}

/// Reads `NAME`, `KIND/NAME`, `NAMESPACE/NAME` or `KIND/NAMESPACE/NAME`. `namespace` is the one that `-n` gave.
pub fn read_target(
    cluster: &Cluster,
    text: &str,
    namespace: Option<&str>,
    default: &str,
) -> Result<WorkloadName, NameError> {
    let home = namespace.unwrap_or(default);
    let Some((first, name)) = text.split_once('/') else { return format!("{home}/{text}").parse() };
    let mut kinds = cluster
        .workloads
        .iter()
        .map(|workload| workload.kind.as_str())
        .chain(cluster::Kind::listed().map(|it| it.name()));
    let is_namespace =
        namespace.is_none_or(|given| given == first) && cluster.workloads.iter().any(|it| it.namespace == first);
    match !name.contains('/') && !is_namespace && kinds.any(|kind| crate::names::spells(first, kind)) {
        true => format!("{first}/{home}/{name}").parse(),
        false => text.parse(),
    }
}

fn answer(survey: &Survey, world: &World, template: &Template) -> PodAnswer {
    let (cluster, verdict, wording) = (survey.cluster, filters::judge(world, template), Wording { world, template });
    let node_answer = |node: cluster::NodeId| {
        let objection = |reason: &filters::Reason| Objection {
            filter: format!("{:?}", reason.filter()),
            message: wording.in_full(reason, node),
            in_general: wording.in_general(reason, node),
        };
        let reasons = verdict.reasons[node.index()].iter().map(objection).collect();
        // Pods that were not read may fill the node, or repel this one.
        let fits = verdict.fits(node).filter(|&fits| !fits || survey.why_no_pods().is_none());
        NodeAnswer { name: cluster[node].name().clone(), fits, reasons }
    };
    let nodes: Vec<_> = cluster.node_ids().map(node_answer).collect();
    let fits =
        [Some(true), None].into_iter().find(|fits| nodes.iter().any(|node| node.fits == *fits)).unwrap_or(Some(false));
    let workload = &cluster[template.workload];
    let (kind, name) = match template.existing {
        Some(pod) => ("Pod".into(), cluster[pod].metadata.name.clone()),
        None => (workload.kind.clone(), workload.name.clone()),
    };
    let remedy = || remedy::smallest(world, template, &verdict, &survey.control_plane.nodes);
    let no_pods = survey.why_no_pods().filter(|_| fits.is_none());
    let no_pods = no_pods.map(|cause| format!("{cause}, so the room left on each node is not known"));
    PodAnswer {
        kind,
        namespace: template.namespace.clone(),
        name,
        fits,
        nodes,
        unknown: verdict.doubts.iter().map(doubt).chain(no_pods).collect(),
        notes: notes(world, template, fits),
        smallest_change: (fits == Some(false)).then(remedy).flatten(),
    }
}

fn notes(world: &World, template: &Template, fits: Option<bool>) -> Vec<String> {
    let (cluster, mut notes) = (world.model.cluster, Vec::new());
    match template.existing.map(|pod| &cluster[pod]) {
        Some(pod) if !pod.node_name.is_empty() => {
            notes.push(format!("It is bound to {}, and is judged as if it were placed again.", pod.node_name));
        }
        Some(pod) if !pod.nominated_node_name.is_empty() => {
            notes.push(format!(
                "It is nominated for {}, where it waits for preempted pods to stop.",
                pod.nominated_node_name
            ));
        }
        None if fits == Some(false) && cluster[template.workload].r#type == WorkloadType::DaemonSet => {
            notes.push(
                "A DaemonSet creates no pod for a node that it does not match, so none shows as Pending.".to_owned(),
            );
        }
        _ => {}
    }
    for claim in template.spec.claim_names().filter_map(|name| cluster.claims.get(&template.namespace, name)) {
        let chosen = claim.metadata.annotations.get(keys::SELECTED_NODE).and_then(|node| cluster.nodes.named(node));
        let Some(node) = chosen.filter(|_| !claim.is_bound()) else { continue };
        let cause = node.spec.taints.iter().find(|taint| taint.is_hard()).map(|taint| {
            format!(" That node is tainted: the likely cause is that the provisioner's helper pod does not tolerate {taint}.")
        });
        notes.push(format!(
            "It is waiting for a volume: claim {} is being made on {}.{}",
            claim.metadata.name,
            node.name(),
            cause.unwrap_or_default()
        ));
    }
    if let Some(autoscaler) = crate::roles::autoscaler(cluster).filter(|_| fits == Some(false)) {
        notes.push(format!("{} may add a node that takes it.", autoscaler.path()));
    }
    notes
}
