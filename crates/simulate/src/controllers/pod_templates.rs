//! The pods that controllers would create from their templates. Follows `GetPodFromTemplate` in upstream's
//! `pkg/controller/controller_utils.go`.

use std::sync::{Arc, PoisonError};

use cluster::{Controller, Labels, Pod, PodId, PodSpec, Text, Volume, Workload, WorkloadId, WorkloadType, keys};

use super::{daemon_set, operators};
use crate::api::admission;
use crate::api::admission::defaults::{add_tolerations, admit};
use crate::resources::Resources;
use crate::state::{Model, PodToSchedule, Revision, Slot, TemplateFix};

impl PodToSchedule {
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
            slot: Slot::Like(id),
            refusals: Vec::new(),
        }
    }

    /// The pod that a workload's controller makes for a slot. It is built once, and replicas get the same `Arc`.
    /// `None` where there is neither a template nor a pod to go by.
    pub(crate) fn of(model: &Model, id: WorkloadId, slot: Slot, revision: &Revision) -> Option<Arc<Self>> {
        let key = (shared_slot(model, id, slot, revision), revision.clone());
        let built = || model.templates[id.index()].lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(template) = built().get(&key) {
            return Some(template.clone());
        }
        let template = match key.0 {
            Slot::Any => Self::of_any_replica(model, id, revision)?,
            Slot::Like(pod) => Self::after(model, pod, revision.rollouts > 0, revision),
            Slot::Ordinal(ordinal) => {
                Self::of_ordinal(model, id, model.cluster[id].controller.as_deref()?, ordinal, revision)
            }
            Slot::Node(node) => {
                Self { only_node: Some(node), slot, ..Self::clone(&*Self::of(model, id, Slot::Any, revision)?) }
            }
        };
        Some(built().entry(key).or_insert(Arc::new(template)).clone())
    }

    /// The pod that takes the place of one that is deleted.
    pub fn replacing(model: &Model, id: PodId, fix: Option<&TemplateFix>) -> Arc<Self> {
        Self::of(model, model.cluster.workload_of(id), Slot::Like(id), &patched(fix))
            .expect("the pod is there to go by")
    }

    /// A pod of the workload's next rollout or run. `None` where there is neither a template nor a pod to go by.
    pub fn next(model: &Model, id: WorkloadId, fix: Option<&TemplateFix>) -> Option<Self> {
        Self::of_any_replica(model, id, &patched(fix))
    }

    fn of_any_replica(model: &Model, id: WorkloadId, revision: &Revision) -> Option<Self> {
        let workload = &model.cluster[id];
        let template = match sample_pod(model, id) {
            Some(pod) => Self::after(model, pod, true, revision),
            None => {
                let controller = workload.controller.as_deref().or_else(|| newest_child(workload))?;
                Self::of_ordinal(model, id, controller, controller.spec.ordinals.start, revision)
            }
        };
        let slot = if workload.r#type == WorkloadType::StatefulSet { template.slot } else { Slot::Any };
        Some(Self { only_node: None, slot, ..template })
    }

    /// The pods that a StatefulSet wants, each with the claims that it has, whether or not the pod exists now.
    pub fn of_each_ordinal(model: &Model, id: WorkloadId, fix: Option<&TemplateFix>) -> Vec<Self> {
        let workload = &model.cluster[id];
        let Some(controller) = workload.controller.as_deref() else {
            return workload.pods.iter().map(|&pod| Self::after(model, pod, true, &patched(fix))).collect();
        };
        // No more ordinals can have a claim than there are claims.
        let claims = model.cluster.claims.in_namespace(&workload.namespace).count();
        // One that is scaled to zero keeps its claims for the day when it is scaled up.
        let wanted = Some(controller.replicas() as usize).filter(|&replicas| replicas > 0).unwrap_or(claims);
        let ordinals = (controller.spec.ordinals.start..=u32::MAX).take(wanted.min(claims + workload.pods.len()));
        ordinals.map(|ordinal| Self::of_ordinal(model, id, controller, ordinal, &patched(fix))).collect()
    }

    /// Only a StatefulSet's pods differ by ordinal.
    fn of_ordinal(model: &Model, id: WorkloadId, controller: &Controller, ordinal: u32, revision: &Revision) -> Self {
        let mut spec = PodSpec::clone(&controller.template().spec);
        set_claims(&mut spec, claims_of_ordinal(model, controller, ordinal));
        let labels = revised(&model.cluster[id], &controller.template().metadata.labels, revision);
        Self {
            slot: Slot::Ordinal(ordinal),
            ..Self::admitted(model, id, (controller, None), labels, spec, revision.fix.as_deref())
        }
    }

    fn after(model: &Model, id: PodId, is_rollout: bool, revision: &Revision) -> Self {
        let fix = revision.fix.as_deref();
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
                daemon_set::add_tolerations(&mut spec);
            }
            if operators::is_per_node(model, workload_id) {
                spec.node_name = pod.node_name.clone();
            }
            let refusals = admission::refusals_of_copy(model.cluster, pod);
            return Self { spec: Arc::new(spec), existing: None, only_node, refusals, ..Self::of_pod(model, id) };
        };

        let mut spec = PodSpec::clone(&maker.template().spec);
        let mut labels = pod.metadata.labels.merged(&maker.template().metadata.labels);
        if is_rollout {
            labels = revised(workload, &labels, revision);
        }
        let is_claimed =
            |volume: &&Volume| maker.spec.volume_claim_templates.iter().any(|each| each.metadata.name == volume.name);
        set_claims(&mut spec, pod.spec.volumes.iter().filter(is_claimed).cloned().collect());
        // A dump may lack the classes, and then the pod shows what they gave.
        let is_current = is_made_from(pod, owner, maker);
        let may_be_given = is_current || !model.cluster.has_read(cluster::Kind::PriorityClass);
        if spec.priority_class_name == pod.spec.priority_class_name
            || (spec.priority_class_name.is_empty() && may_be_given)
        {
            spec.priority = pod.spec.priority;
            spec.preemption_policy = pod.spec.preemption_policy.clone();
        }
        if is_current {
            inherit_mutations(model, &pod.spec, &mut spec);
        }
        let twin = (is_current || maker.is_current_daemon_pod(pod)).then_some(&*pod.spec);
        let admitted = Self::admitted(model, workload_id, (maker, twin), labels, spec, fix);
        let mut template = Self { only_node, slot: Slot::Like(id), ..admitted };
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
            daemon_set::add_tolerations(&mut declared);
            spec.tolerations = declared.tolerations;
        }
        let (namespace, requests) = (workload.namespace.clone(), Resources::requested_by(&spec));
        Self {
            workload: id,
            namespace,
            labels,
            spec: Arc::new(spec),
            requests,
            existing: None,
            only_node: None,
            slot: Slot::Any,
            refusals,
        }
    }
}

fn patched(fix: Option<&TemplateFix>) -> Revision {
    Revision { fix: fix.cloned().map(Arc::new), rollouts: 0 }
}

/// Replicas that differ in nothing that we read share a slot, and so a template.
fn shared_slot(model: &Model, id: WorkloadId, slot: Slot, revision: &Revision) -> Slot {
    let (cluster, Slot::Like(pod)) = (model.cluster, slot) else { return slot };
    let is_alike = |&other: &PodId| {
        Arc::ptr_eq(&cluster[pod].spec, &cluster[other].spec)
            && cluster[pod].metadata.labels == cluster[other].metadata.labels
    };
    let has_a_controller = cluster[id].controller.is_some();
    match cluster[id].r#type {
        WorkloadType::StatefulSet => slot,
        WorkloadType::Custom if operators::is_per_node(model, id) => slot,
        WorkloadType::DaemonSet => cluster.node_of(pod).filter(|_| has_a_controller).map_or(slot, Slot::Node),
        WorkloadType::Deployment if has_a_controller && *revision != Revision::default() => Slot::Any,
        _ => sample_pod(model, id).filter(is_alike).map_or(slot, Slot::Like),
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

fn revised(workload: &Workload, labels: &Labels, revision: &Revision) -> Labels {
    let hash = format!("next-{}", revision.rollouts);
    match workload.r#type {
        WorkloadType::Deployment => labels.with(keys::POD_TEMPLATE_HASH, &hash),
        WorkloadType::StatefulSet => labels.with(keys::REVISION_HASH, &hash),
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
        && model.cluster[id].ordinal() < maker.spec.ordinals.start.saturating_add(maker.partition())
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
