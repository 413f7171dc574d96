//! The pods that controllers would create.

use std::sync::Arc;

use cluster::{
    Controller, InclusionPolicy, Labels, NodeId, Pod, PodId, PodSpec, Taint, Text, Volume, Workload, WorkloadId,
    WorkloadType, keys,
};

use crate::api::admission::defaults::{add_tolerations, admit};
use crate::api::admission::{self, Refusal};
use crate::queue::ordinal;
use crate::{Amounts, Model, daemon};

/// A pod as the scheduler would see it.
#[derive(Clone, Debug)]
pub struct Template {
    pub workload: WorkloadId,
    pub namespace: Text,
    pub labels: Labels,
    pub spec: Arc<PodSpec>,
    pub requests: Amounts,
    /// The pod itself, where it exists already.
    pub existing: Option<PodId>,
    /// A DaemonSet's pod is made for one node.
    pub only_node: Option<NodeId>,
    /// Why the API server would not create it, whatever else runs. Empty for a pod that exists.
    pub refusals: Vec<Refusal>,
}

/// A change to a workload's pod template.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum TemplateFix {
    HonorTaints,
    Tolerate(Taint),
}

impl TemplateFix {
    pub fn apply(&self, spec: &mut PodSpec) {
        match self {
            Self::Tolerate(taint) => add_tolerations(spec, [taint.toleration()]),
            Self::HonorTaints => {
                let hard = spec.topology_spread_constraints.iter_mut().filter(|constraint| constraint.is_hard());
                hard.for_each(|constraint| constraint.node_taints_policy = Some(InclusionPolicy::Honor));
            }
        }
    }
}

impl Template {
    /// A pod exactly as it is stored.
    pub fn of_pod(model: &Model, id: PodId) -> Self {
        let pod = &model.cluster[id];
        Self {
            workload: model.cluster.workload_of(id),
            namespace: pod.metadata.namespace.clone(),
            labels: pod.metadata.labels.clone(),
            spec: pod.spec.clone(),
            requests: model.requests(id).clone(),
            existing: Some(id),
            only_node: None,
            refusals: Vec::new(),
        }
    }

    /// The pod that takes the place of one that is deleted. Replicas get the same `Arc`.
    pub fn replacing(model: &Model, id: PodId, fix: Option<&TemplateFix>) -> Arc<Self> {
        let (cluster, workload) = (model.cluster, model.cluster.workload_of(id));
        let build = |id, fix| Arc::new(Self::after(model, id, false, fix));
        let is_like = |&other: &PodId| {
            Arc::ptr_eq(&cluster[id].spec, &cluster[other].spec)
                && cluster[id].metadata.labels == cluster[other].metadata.labels
        };
        match sample_pod(model, workload).filter(is_like) {
            Some(sample) if fix.is_none() && cluster[workload].r#type != WorkloadType::DaemonSet => {
                model.usual_replacements[workload.index()].get_or_init(|| build(sample, None)).clone()
            }
            _ => build(id, fix),
        }
    }

    /// The pod that takes the place of this one in the next rollout.
    pub fn updating(model: &Model, id: PodId, fix: Option<&TemplateFix>) -> Self {
        Self::after(model, id, true, fix)
    }

    /// A pod of the workload's next rollout or run. `None` where there is neither a template nor a pod to go by.
    pub fn next(model: &Model, id: WorkloadId, fix: Option<&TemplateFix>) -> Option<Self> {
        if let Some(pod) = sample_pod(model, id) {
            return Some(Self { only_node: None, ..Self::updating(model, pod, fix) });
        }
        let workload = &model.cluster[id];
        let controller = workload.controller.as_deref().or_else(|| newest_child(workload))?;
        Some(Self::of_ordinal(model, id, controller, controller.spec.ordinals.start, fix))
    }

    /// The pods that a StatefulSet wants, each with the claims that it has, whether or not the pod exists now.
    pub fn of_each_ordinal(model: &Model, id: WorkloadId, fix: Option<&TemplateFix>) -> Vec<Self> {
        let workload = &model.cluster[id];
        let Some(controller) = workload.controller.as_deref() else {
            return workload.pods.iter().map(|&pod| Self::updating(model, pod, fix)).collect();
        };
        // No more ordinals can have a claim than there are claims.
        let claims = model.cluster.claims.in_namespace(&workload.namespace).count();
        // One that is scaled to zero keeps its claims for the day when it is scaled up.
        let wanted = Some(controller.replicas() as usize).filter(|&replicas| replicas > 0).unwrap_or(claims);
        let ordinals = (controller.spec.ordinals.start..=u32::MAX).take(wanted.min(claims + workload.pods.len()));
        ordinals.map(|ordinal| Self::of_ordinal(model, id, controller, ordinal, fix)).collect()
    }

    /// Only a StatefulSet's pods differ by ordinal.
    fn of_ordinal(
        model: &Model,
        id: WorkloadId,
        controller: &Controller,
        ordinal: u32,
        fix: Option<&TemplateFix>,
    ) -> Self {
        let mut spec = PodSpec::clone(&controller.template().spec);
        set_claims(&mut spec, claims_of_ordinal(model, controller, ordinal));
        let labels = revised(&model.cluster[id], &controller.template().metadata.labels);
        Self::admitted(model, id, (controller, None), labels, spec, fix)
    }

    fn after(model: &Model, id: PodId, is_rollout: bool, fix: Option<&TemplateFix>) -> Self {
        let (pod, workload_id) = (&model.cluster[id], model.cluster.workload_of(id));
        let workload = &model.cluster[workload_id];
        let (top, owner) = (workload.controller.as_deref(), workload.owner_of(pod));
        let maker = if is_rollout || fix.is_some() { top.or(owner) } else { owner.or(top) };
        let maker =
            maker.filter(|maker| !maker.template().spec.containers.is_empty() && !is_held_back(model, id, maker));
        let only_node = model.cluster.node_of(id).filter(|_| workload.r#type == WorkloadType::DaemonSet);
        let Some(maker) = maker else {
            let mut spec = PodSpec::clone(&pod.spec);
            fix.inspect(|fix| fix.apply(&mut spec));
            if workload.r#type == WorkloadType::DaemonSet {
                daemon::add_tolerations(&mut spec);
            }
            let refusals = admission::refusals_of_copy(model.cluster, pod);
            return Self { spec: Arc::new(spec), existing: None, only_node, refusals, ..Self::of_pod(model, id) };
        };

        let mut spec = PodSpec::clone(&maker.template().spec);
        let mut labels = pod.metadata.labels.merged(&maker.template().metadata.labels);
        if is_rollout {
            labels = revised(workload, &labels);
        }
        let is_claimed =
            |volume: &&Volume| maker.spec.volume_claim_templates.iter().any(|each| each.metadata.name == volume.name);
        set_claims(&mut spec, pod.spec.volumes.iter().filter(is_claimed).cloned().collect());
        // A dump may lack the classes, and then the pod shows what they gave.
        if spec.priority_class_name == pod.spec.priority_class_name || spec.priority_class_name.is_empty() {
            spec.priority = pod.spec.priority;
            spec.preemption_policy = pod.spec.preemption_policy.clone();
        }
        let is_current = is_made_from(pod, owner, maker);
        if is_current {
            inherit_mutations(model, &pod.spec, &mut spec);
        }
        let twin = (is_current || maker.is_current_daemon_pod(pod)).then_some(&*pod.spec);
        let mut template = Self { only_node, ..Self::admitted(model, workload_id, (maker, twin), labels, spec, fix) };
        if is_current {
            template.requests.raise_to(model.requests(id));
        }
        template
    }

    fn admitted(
        model: &Model,
        id: WorkloadId,
        (maker, twin): (&Controller, Option<&PodSpec>),
        labels: Labels,
        mut spec: PodSpec,
        fix: Option<&TemplateFix>,
    ) -> Self {
        let workload = &model.cluster[id];
        let refusals = admission::refusals(model.cluster, &workload.namespace, &labels, &maker.template().spec, twin);
        fix.inspect(|fix| fix.apply(&mut spec));
        let declared = (workload.r#type == WorkloadType::DaemonSet).then(|| spec.clone());
        admit(model.cluster, &workload.namespace, &labels, &mut spec);
        // The DaemonSet controller picks nodes before admission, so a RuntimeClass's tolerations open none to it.
        if let Some(mut declared) = declared {
            daemon::add_tolerations(&mut declared);
            spec.tolerations = declared.tolerations;
        }
        let (namespace, requests) = (workload.namespace.clone(), Amounts::requested_by(&spec));
        Self {
            workload: id,
            namespace,
            labels,
            spec: Arc::new(spec),
            requests,
            existing: None,
            only_node: None,
            refusals,
        }
    }

    pub fn with_fix(&self, fix: &TemplateFix) -> Self {
        let mut fixed = self.clone();
        fix.apply(Arc::make_mut(&mut fixed.spec));
        fixed
    }

    pub fn priority(&self) -> i32 {
        self.spec.priority.unwrap_or(0)
    }

    /// Whether it is a pending pod for which the scheduler is making room by preemption.
    pub(crate) fn is_nominated(&self, cluster: &cluster::Cluster) -> bool {
        self.existing.is_some_and(|pod| !cluster[pod].nominated_node_name.is_empty())
    }

    /// Whether it names its node, and so never meets the scheduler.
    pub fn skips_the_scheduler(&self) -> bool {
        !self.spec.node_name.is_empty()
    }
}

/// The pod that stands for a workload: one that runs, where there is one.
fn sample_pod(model: &Model, workload: WorkloadId) -> Option<PodId> {
    let mut pods = model.cluster[workload].pods.iter().copied();
    let is_running = |&pod: &PodId| model.cluster[pod].is_active() && model.cluster.node_of(pod).is_some();
    pods.clone().find(is_running).or(pods.next_back())
}

fn newest_child(workload: &Workload) -> Option<&Controller> {
    workload.children.iter().map(Arc::as_ref).max_by_key(|child| &child.metadata.creation_timestamp)
}

fn revised(workload: &Workload, labels: &Labels) -> Labels {
    match workload.r#type {
        WorkloadType::Deployment => labels.with(keys::POD_TEMPLATE_HASH, "next"),
        WorkloadType::StatefulSet => labels.with(keys::REVISION_HASH, "next"),
        _ => labels.clone(),
    }
}

/// The claims of one pod of a StatefulSet. One that does not exist yet is made with the pod, as an ephemeral one is.
fn claims_of_ordinal(model: &Model, controller: &Controller, ordinal: u32) -> Vec<Volume> {
    let volume = |template: &cluster::ClaimTemplate| {
        let claim_name: Text = format!("{}-{}-{ordinal}", template.metadata.name, controller.metadata.name).into();
        let mut volume = Volume { name: template.metadata.name.clone(), ..Volume::default() };
        if model.cluster.claims.get(&controller.metadata.namespace, &claim_name).is_some() {
            volume.persistent_volume_claim = Some(cluster::ClaimSource { claim_name });
        } else {
            let volume_claim_template = cluster::EphemeralClaim { spec: template.spec.clone() };
            volume.ephemeral = Some(Box::new(cluster::EphemeralSource { volume_claim_template }));
        }
        volume
    };
    controller.spec.volume_claim_templates.iter().map(volume).collect()
}

/// A StatefulSet's claims replace any volumes of the same names in its template.
fn set_claims(spec: &mut PodSpec, claims: Vec<Volume>) {
    let shared = spec.volumes.iter().filter(|volume| claims.iter().all(|claim| claim.name != volume.name));
    spec.volumes = shared.chain(&claims).cloned().collect();
}

/// Below a StatefulSet's partition a pod comes back from the old revision, of which the pod itself is all that we see.
fn is_held_back(model: &Model, id: PodId, maker: &Controller) -> bool {
    maker.partition() > 0
        && ordinal(model.cluster, id) < maker.spec.ordinals.start.saturating_add(maker.partition())
        && !is_made_from(&model.cluster[id], Some(maker), maker)
}

/// Whether the pod came from the template that `maker` has now, so that any difference is admission's doing.
fn is_made_from(pod: &Pod, owner: Option<&Controller>, maker: &Controller) -> bool {
    match owner.map(|owner| (owner, owner.kind)) {
        Some((owner, cluster::Kind::StatefulSet)) => {
            pod.metadata.labels.is(keys::REVISION_HASH, &owner.status.update_revision)
        }
        Some((owner, cluster::Kind::Job)) => owner.template().spec == maker.template().spec,
        Some((owner, cluster::Kind::ReplicaSet)) => {
            owner.template().metadata.labels.has(keys::POD_TEMPLATE_HASH)
                && owner.template().spec == maker.template().spec
        }
        _ => false,
    }
}

/// Webhooks and admission plugins that we cannot see would change the next pod as they changed this one.
fn inherit_mutations(model: &Model, pod: &PodSpec, spec: &mut PodSpec) {
    spec.node_selector = pod.node_selector.merged(&spec.node_selector);
    if let (None, Some(required)) = (spec.required_nodes(), pod.required_nodes()) {
        spec.affinity.get_or_insert_default().node_affinity.required = Some(required.clone());
    }
    // Other tolerations may have been added to the running pod by hand, and would not come back.
    let has_unseen_class = !spec.runtime_class_name.is_empty() && !model.cluster.has_read(cluster::Kind::RuntimeClass);
    let is_requested = |key: &Text| pod.containers.iter().any(|each| each.resources.requests.get(key).is_some());
    add_tolerations(spec, pod.tolerations.iter().filter(|each| has_unseen_class || is_requested(&each.key)).cloned());
}
