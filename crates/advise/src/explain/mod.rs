//! Why a pod has no node, or is never created: every objection of every node, and of the API server.

mod admission;
pub mod near_miss;
mod remedy;
mod storage_class;
mod subject;
mod wording;

use cluster::{Cluster, LabelSelector, PodId, Text, WorkloadId, WorkloadType, keys};
use itertools::Itertools;
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::Serialize;
use simulate::controllers::daemon_set;
use simulate::{PodToSchedule, State, World, filters};

use admission::Admission;
pub use admission::RefusalAnswer;
pub use remedy::Remedy;
use subject::Subject;
pub(crate) use wording::gist_of_no_node;
pub use wording::{Wording, doubt};

use crate::{NameError, ObjectRef, Survey, WorkloadName};

#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Explanation {
    /// With no target: the pods that wait for a node, and then the templates whose pods are refused.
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
    /// Whether it would be created, and any node would take it; null where the model cannot tell.
    pub fits: Option<bool>,
    /// Why the API server would not create it, or, if it exists, its replacement.
    pub refusals: Vec<RefusalAnswer>,
    /// What the API server last told its controller, where that has the condition `ReplicaFailure`.
    pub replica_failure: Option<Text>,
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
    /// Whether some pod certainly fits nowhere, or is certainly refused.
    pub fn has_a_stuck_pod(&self) -> bool {
        self.pods.iter().any(|pod| pod.fits == Some(false) || pod.is_refused())
    }
}

impl PodAnswer {
    pub fn is_refused(&self) -> bool {
        self.refusals.iter().any(|refusal| refusal.certain)
    }
}

/// Every pod that waits for a node or cannot be created, in one namespace or in all.
pub fn pending(survey: &Survey, namespace: Option<&str>) -> Explanation {
    let (cluster, model) = (survey.cluster, survey.model());
    let (mut world, admission) = (World::new(model), Admission::new(model));
    let is_wanted = |own: &Text| namespace.is_none_or(|namespace| own == namespace);
    let waits = |&pod: &PodId| cluster[pod].is_waiting_for_a_node() && is_wanted(&cluster[pod].metadata.namespace);
    let waiting: Vec<_> = cluster.pod_ids().filter(waits).collect();
    let pods = waiting.par_iter().map(|&pod| answer(survey, &world, &admission, &Subject::existing(model, pod)));

    let unknown = survey.why_no_pods().into_iter().map(str::to_owned).collect();
    let mut explanation = Explanation { pods: pods.collect(), daemon_sets: Vec::new(), unknown };
    for id in cluster.workload_ids().filter(|&id| is_wanted(&cluster[id].namespace)) {
        if let Some(subject) = never_created(&world, &admission, id) {
            explanation.pods.push(answer_once_gone(survey, &mut world, &admission, &subject));
        } else if cluster[id].r#type == WorkloadType::DaemonSet
            && cluster[id].pods.is_empty()
            && let Some(subject) = Subject::next(&world, id)
            && daemon_set::wanted_nodes(&world, &subject.template).is_empty()
        {
            explanation.daemon_sets.push(answer(survey, &world, &admission, &subject));
        }
    }
    explanation
}

/// What to explain.
pub struct Targets<'t> {
    pub names: &'t [WorkloadName],
    /// Of pods, which stand for their workloads.
    pub selector: Option<&'t LabelSelector>,
    /// The value of `-n`.
    pub namespace: Option<&'t str>,
    /// Where to look first without `-n`. `None` under `-A`, where a name may mean something in each namespace.
    pub home: Option<&'t str>,
}

/// For each target: one pod, a workload's pending pods, or else the next pod that its template would give.
pub fn targets(survey: &Survey, targets: &Targets) -> Result<Explanation, NameError> {
    let (cluster, model) = (survey.cluster, survey.model());
    let (mut world, admission) = (World::new(model), Admission::new(model));
    let mut objects = targets
        .names
        .iter()
        .map(|name| objects_called(cluster, name, targets))
        .flatten_ok()
        .collect::<Result<Vec<_>, _>>()?;
    let selected = targets.selector.iter().flat_map(|selector| cluster.select_pods(targets.namespace, selector));
    objects.extend(selected.map(|pod| ObjectRef::from(&cluster[cluster.workload_of(pod)])));
    let subjects = objects.iter().unique().flat_map(|object| match object.workload(cluster) {
        Some(id) => subjects_of(&world, &admission, id),
        None => {
            Vec::from_iter(cluster.pod_named(&object.namespace, &object.name).map(|pod| Subject::existing(model, pod)))
        }
    });
    let subjects = subjects.collect_vec();
    let pods = subjects.iter().map(|subject| answer_once_gone(survey, &mut world, &admission, subject)).collect();
    Ok(Explanation { pods, ..Explanation::default() })
}

fn objects_called(cluster: &Cluster, name: &WorkloadName, targets: &Targets) -> Result<Vec<ObjectRef>, NameError> {
    let mut found = name.objects(cluster, targets.namespace, false);
    let means_one = targets.home.is_some() && !name.is_a_pattern();
    if means_one && found.iter().any(|it| Some(&*it.namespace) == targets.home) {
        found.retain(|it| Some(&*it.namespace) == targets.home);
    }
    match found.len() {
        1 => Ok(found),
        2.. if !means_one => Ok(found),
        _ => Err(name.resolved(cluster, targets.namespace, false)[0].fault(cluster, &found)),
    }
}

fn subjects_of(world: &World, admission: &Admission, id: WorkloadId) -> Vec<Subject> {
    let (model, workload) = (world.model, &world.model.cluster[id]);
    let is_one_pod = matches!(workload.r#type, WorkloadType::Bare | WorkloadType::Static);
    let pods = workload.pods.iter().filter(|&&pod| is_one_pod || model.cluster[pod].is_waiting_for_a_node());
    let mut subjects: Vec<_> = pods.map(|&pod| Subject::existing(model, pod)).collect();
    subjects.extend(if subjects.is_empty() { Subject::next(world, id) } else { never_created(world, admission, id) });
    subjects
}

/// The pod that a workload lacks, if the API server is the cause. A StatefulSet may only be waiting for its turn.
fn never_created(world: &World, admission: &Admission, id: WorkloadId) -> Option<Subject> {
    if !subject::lacks_a_pod(world, id) {
        return None;
    }
    let is_recorded = subject::replica_failure(&world.model.cluster[id]).is_some();
    Subject::next(world, id).filter(|subject| is_recorded || !admission.refusals(subject).is_empty())
}

/// A pod must not stand in its own way, nor in that of its replacement.
fn answer_once_gone(survey: &Survey, world: &mut World, admission: &Admission, subject: &Subject) -> PodAnswer {
    world.with_rollback(|world| {
        for &pod in &subject.gone {
            world.set_state(pod.into(), State::Gone);
        }
        answer(survey, world, admission, subject)
    })
}

fn answer(survey: &Survey, world: &World, admission: &Admission, subject: &Subject) -> PodAnswer {
    let template = &subject.template;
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
    let mut answer = PodAnswer {
        kind,
        namespace: template.namespace.clone(),
        name,
        fits,
        refusals: admission.refusals(subject),
        replica_failure: subject::replica_failure(workload).filter(|_| subject.is_missing).cloned(),
        nodes,
        unknown: verdict.doubts.iter().map(doubt).chain(no_pods).collect(),
        notes: notes(world, template, fits),
        smallest_change: (fits == Some(false)).then(remedy).flatten(),
    };
    if template.existing.is_none() {
        heed_refusals(&mut answer, subject);
    }
    answer
}

/// A pod that is never created fits nowhere, whatever the nodes say.
fn heed_refusals(answer: &mut PodAnswer, subject: &Subject) {
    if answer.is_refused() {
        answer.fits = Some(false);
    } else if !answer.refusals.is_empty() && answer.fits == Some(true) {
        answer.fits = None;
        answer.unknown.push("the API server may refuse to create it".to_owned());
    }
    let note = match (answer.refusals.is_empty(), subject.is_missing) {
        (true, true) if answer.replica_failure.is_some() => {
            "That cause has gone. The controller tries again after a pause, which grows to about 17 minutes."
        }
        (true, _) => return,
        (false, true) => "The workload lacks a pod today. One that was never created does not show as Pending.",
        (false, false) if subject.is_surge => {
            "No pod is missing today: this is the pod that its next rollout creates beside the old ones."
        }
        (false, false) => "No pod is missing today: this shows when it next needs one.",
    };
    answer.notes.push(note.to_owned());
}

fn notes(world: &World, template: &PodToSchedule, fits: Option<bool>) -> Vec<String> {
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
