//! The conditions of `safe`.

use cluster::{Cluster, Kind, PodSpec, WorkloadId};
use simulate::withstands;

use super::forecast::{Forecast, PlanContext};
use super::{Blocker, BlockerCode, Outcome, PlanError, Request};
use crate::traffic::Loss;
use crate::words::some_of;
use crate::{NameError, Survey, WorkloadName};

/// The workloads and Services whose losses the operator has accepted, now or in an earlier run.
pub(super) struct Accepted(pub Vec<WorkloadName>);

impl Accepted {
    /// A flag that matches nothing is a slip. A name in a file may have outlived its workload, and is only noted.
    pub fn gather(survey: &Survey, journalled: &[WorkloadName], notes: &mut Vec<String>) -> Result<Self, PlanError> {
        let cluster = survey.cluster;
        for choice in &survey.choices.accepts {
            let name = &choice.workload;
            match name.find(cluster) {
                Err(NameError::NotFound { .. }) if name.exists_in(cluster) => {}
                Err(NameError::NotFound { .. }) if choice.reason.is_some() => {
                    notes.push(format!("The policy accepts {name}, which is not in the cluster."))
                }
                Err(error) => return Err(error.into()),
                Ok(_) => {}
            }
        }
        Ok(Self(survey.choices.accepts.iter().map(|choice| &choice.workload).chain(journalled).cloned().collect()))
    }

    pub fn workload(&self, cluster: &Cluster, id: WorkloadId) -> bool {
        self.0.iter().any(|name| name.matches_workload(&cluster[id]))
    }

    /// Accepting what happens to every workload behind a loss accepts the loss.
    pub fn loss(&self, cluster: &Cluster, loss: &Loss) -> bool {
        self.0.iter().any(|name| name.matches(&loss.object.kind, &loss.object.namespace, &loss.object.name))
            || (!loss.causes.is_empty() && loss.causes.iter().all(|&id| self.workload(cluster, id)))
    }
}

pub(super) fn find(context: &PlanContext, forecast: &Forecast, accepted: &Accepted, request: &Request) -> Vec<Blocker> {
    let cluster = context.survey.cluster;
    let mut blockers = Vec::new();
    let mut general = |code, message: String| blockers.push(Blocker { code, object: None, message });
    if forecast.taint().is_hard() && !context.has_an_open_worker() {
        let message = match (cluster.nodes.len(), context.workers.len()) {
            (1, _) => {
                "this is the only node, so it must stay open: reserve resources for the control plane, or add a worker"
            }
            (_, 0) => "every node is a control-plane node, so they must stay open until a worker joins",
            _ => "no worker is Ready, uncordoned and free of hard taints, so nothing could be scheduled",
        };
        general(BlockerCode::NoWorker, message.to_owned());
    }
    if !cluster.has_read(Kind::Pod) && !cluster.coverage.refused.contains(&Kind::Pod) {
        general(
            BlockerCode::NoPods,
            "the input has no pod, so nothing is known of what runs on these nodes".to_owned(),
        );
    }
    for &kind in cluster.coverage.refused.iter().filter(|&&kind| could_matter(context, forecast, kind, request)) {
        general(
            BlockerCode::KindRefused,
            format!("the server refused to list {}, which could change the answer", kind.plural()),
        );
    }
    for (&id, verdict) in
        forecast.verdicts.iter().filter(|&(&id, it)| it.outcome.blocks() && !accepted.workload(cluster, id))
    {
        let (code, verb) = match verdict.outcome {
            Outcome::Breaks => (BlockerCode::WorkloadBreaks, "breaks"),
            _ => (BlockerCode::WorkloadUnknown, "may break"),
        };
        let message = format!("{} {verb}: {}", cluster[id].path(), verdict.reasons[0]);
        blockers.push(Blocker { code, object: Some((&cluster[id]).into()), message });
    }
    for loss in forecast.traffic.iter().filter(|loss| loss.is_public() && !accepted.loss(cluster, loss)) {
        let message = format!("{} stops answering on {}: {}", loss.object, some_of(&loss.lost_addresses), loss.reason);
        blockers.push(Blocker { code: BlockerCode::TrafficLost, object: Some(loss.object.clone()), message });
    }
    blockers
}

fn could_matter(context: &PlanContext, forecast: &Forecast, kind: Kind, request: &Request) -> bool {
    let cluster = context.survey.cluster;
    let specs = || cluster.workloads.iter().filter_map(|workload| cluster.spec_of(workload));
    let leaving = forecast.isolated.leaving.values().flatten().map(|&pod| &*cluster[pod].spec);
    let mut shut_out = specs().chain(leaving).filter(|spec| !withstands(spec, forecast.taint()));
    let has_claims =
        |spec: &PodSpec| spec.volumes.iter().any(|it| it.persistent_volume_claim.is_some() || it.ephemeral.is_some());
    let lacks_requests = |spec: &PodSpec| {
        spec.containers
            .iter()
            .any(|container| ["cpu", "memory"].iter().any(|it| container.resources.requests.get(it).is_none()))
    };
    match kind {
        Kind::Pod => true,
        _ if !forecast.taint().is_hard() => false,
        Kind::PersistentVolume | Kind::PersistentVolumeClaim | Kind::StorageClass | Kind::CsiNode | Kind::CsiDriver => {
            shut_out.any(has_claims)
        }
        Kind::LimitRange => shut_out.any(lacks_requests),
        Kind::RuntimeClass => shut_out.any(|spec| !spec.runtime_class_name.is_empty()),
        Kind::PriorityClass => shut_out
            .any(|spec| !spec.priority_class_name.is_empty() && !spec.priority_class_name.starts_with("system-")),
        Kind::Namespace => specs()
            .flat_map(|spec| spec.required_affinity().iter().chain(spec.required_anti_affinity()))
            .any(|term| term.namespace_selector.is_some()),
        Kind::PodDisruptionBudget => request.move_pods,
        _ => kind == Kind::Service || kind.is_controller(),
    }
}
