//! May these nodes go now? For a drainer that reboots one node after another, and looks at nothing itself.

use cluster::{Cluster, Kind, NodeSet, WorkloadId, WorkloadType};
use schemars::JsonSchema;
use serde::Serialize;

use super::quorum::{self, Margin};
use super::{Impact, Judge, Outcome, Request, Scenario};
use crate::ObjectRef;
use crate::plan::holdup;
use crate::words::some_of;

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Gate {
    pub may_go: bool,
    /// Why not.
    pub reasons: Vec<String>,
    pub warnings: Vec<String>,
}

/// What a drain would do to a workload that nobody has agreed to.
#[derive(Clone, Debug)]
pub struct Objection {
    pub workload: ObjectRef,
    pub message: String,
    /// False where it holds the drain up: accepting a loss moves no budget.
    pub can_be_accepted: bool,
}

/// What speaks against a drain, and what is only worth a warning.
pub(super) struct Concerns {
    /// Those that are about no workload.
    pub general: Vec<String>,
    pub objections: Vec<Objection>,
    pub warnings: Vec<String>,
}

pub(super) fn decide(judge: &Judge, request: &Request, nodes: &NodeSet, scenario: &Scenario) -> Gate {
    let impacts = scenario.workloads.iter().filter(|it| !is_the_upgrade(judge, &it.workload));
    let mut concerns = Concerns::of(judge, request, nodes, impacts);
    let silent = scenario.outages(request).map(|loss| {
        let causes = some_of(loss.caused_by.iter().map(ObjectRef::path));
        format!("{} stops answering, with the pods of {causes}: {}", loss.object.path(), loss.reason)
    });
    let reasons = [concerns.reasons(), silent.collect(), not_back_yet(judge, request, nodes)].concat();
    // No wait would spare these, so they do not close the gate.
    let stopping = scenario.workloads.iter().filter(|it| it.stops_with_the_node && !it.is_per_node);
    concerns
        .warnings
        .extend(stopping.map(|it| format!("{} can come back, and stop with the node", it.workload.path())));
    let resting = scenario.silent_once_off.iter();
    concerns.warnings.extend(resting.map(|it| format!("{} answers nowhere while the node is off", it.path())));
    Gate { may_go: reasons.is_empty(), reasons, warnings: concerns.warnings }
}

/// The Job of system-upgrade-controller, in which the gate itself runs, and which its drain leaves alone.
fn is_the_upgrade(judge: &Judge, workload: &ObjectRef) -> bool {
    let cluster = judge.survey.cluster;
    let job = cluster.workload_named(&workload.kind, &workload.namespace, &workload.name).map(|id| &cluster[id]);
    let sample = job.filter(|it| it.r#type == WorkloadType::Job).and_then(|it| cluster.sample_of(it));
    sample.is_some_and(|(labels, _)| labels.has("upgrade.cattle.io/controller"))
}

impl Concerns {
    pub fn of<'i>(
        judge: &Judge,
        request: &Request,
        nodes: &NodeSet,
        impacts: impl IntoIterator<Item = &'i Impact>,
    ) -> Self {
        let general = judge.unknown.iter().map(|cause| format!("the drain cannot be judged: {cause}")).collect();
        let mut concerns = Self { general, objections: Vec::new(), warnings: Vec::new() };
        match judge.margin(nodes) {
            Margin::Kept => concerns.warnings.extend(cordoned_members(judge, nodes)),
            Margin::Warning(warning) => concerns.warnings.push(warning),
            Margin::Lost(reason) => concerns.general.push(reason),
        }
        for impact in impacts {
            let harm = match impact.outcome {
                Outcome::Blocks => "blocks the drain",
                _ if impact.holds_up => "may block the drain",
                _ if impact.never_returns => "would lose a pod for good",
                Outcome::Down if impact.may_stay_down() => "would stay down",
                _ if impact.may_stay_down() => "may stay down",
                _ if let Some(harm) = request.failing_harm(impact) => harm.in_words(),
                _ => continue,
            };
            let why = impact.reasons.first().map(|why| format!(": {why}")).unwrap_or_default();
            concerns.object(request, impact, &format!("{harm}{why}"));
        }
        concerns
    }

    /// `harm` follows the workload's name.
    pub fn object(&mut self, request: &Request, impact: &Impact, harm: &str) {
        let (workload, message) = (impact.workload.clone(), format!("{} {harm}", impact.workload.path()));
        let can_be_accepted = impact.outcome != Outcome::Blocks && impact.pods_left == 0;
        match can_be_accepted && request.accepts(&workload) {
            true => self.warnings.push(format!("accepted: {message}")),
            false => self.objections.push(Objection { workload, message, can_be_accepted }),
        }
    }

    pub fn reasons(&self) -> Vec<String> {
        self.general.iter().chain(self.objections.iter().map(|it| &it.message)).cloned().collect()
    }
}

/// A cordoned member may be about to reboot, or be cordoned for good. The objects do not tell which.
fn cordoned_members(judge: &Judge, nodes: &NodeSet) -> Option<String> {
    let mut others = quorum::control_plane(judge.survey, &judge.datastore);
    if !others.overlaps(nodes) {
        return None;
    }
    others.keep_only(judge.today.cordoned());
    others.remove_all(nodes);
    let mut both = others.clone();
    both.add_all(nodes);
    (!judge.datastore.after_losing(&both).control_plane_works())
        .then(|| format!("the quorum is lost if cordoned {} should go at the same time", some_of(judge.names(&others))))
}

/// The objects do not say which node went last, so every other node and its pods must be ready. Jobs and bare pods
/// are not waited for: nothing brought them back.
fn not_back_yet(judge: &Judge, request: &Request, nodes: &NodeSet) -> Vec<String> {
    let cluster = judge.survey.cluster;
    let mut down = judge.today.down().clone();
    down.remove_all(nodes);
    let waits_for = |id: WorkloadId| {
        let is_a_service =
            !matches!(cluster[id].r#type, WorkloadType::Job | WorkloadType::CronJob | WorkloadType::Bare);
        let is_elsewhere = |&&pod: &&_| cluster.node_of(pod).is_none_or(|it| !nodes.contains(it) && !down.contains(it));
        let holdup = cluster[id].pods.iter().filter(is_elsewhere).find_map(|&pod| holdup(&cluster[pod]));
        let holdup = holdup.or_else(|| missing_pods(cluster, id))?;
        (is_a_service && !request.accepts(&(&cluster[id]).into()))
            .then(|| format!("{} is not back yet: {holdup}", cluster[id].path()))
    };
    let nodes = judge.names(&down).into_iter().map(|node| format!("node {node} is not ready"));
    nodes.chain(cluster.workload_ids().filter_map(waits_for)).collect()
}

/// A pod that admission refuses is never Pending.
fn missing_pods(cluster: &Cluster, id: WorkloadId) -> Option<String> {
    let workload = &cluster[id];
    let has_replicas = matches!(workload.r#type, WorkloadType::Deployment | WorkloadType::StatefulSet);
    let is_known = cluster.has_read(Kind::Pod) && !cluster.lacks_pods_of(&workload.namespace);
    let wanted = workload.controller.as_deref().filter(|_| has_replicas && is_known)?.replicas() as usize;
    let pods = workload.pods.iter().filter(|&&pod| !cluster[pod].is_finished()).count();
    (pods < wanted).then(|| format!("only {pods} of its {wanted} pods exist"))
}
