use std::sync::Arc;

use serde::Serialize;

use super::meta::holds;
use super::pod_spec::retain;
use crate::{Condition, Kind, Meta, PodSpec, Pool, ResourceList, Resources, Text, keys};

const RESIZE_PENDING: &str = "PodResizePending";
const INFEASIBLE: &str = "Infeasible";

api_enums! {
    pub enum Phase {
        #[default]
        Pending,
        Running,
        Succeeded,
        Failed,
        #[serde(other)]
        Unknown,
    }
}

/// A pod, with what is its own kept apart from the spec that it shares with its replicas.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize)]
#[serde(into = "ApiPod")]
pub struct Pod {
    pub metadata: Meta,
    pub spec: Arc<PodSpec>,
    /// Empty until the pod is bound.
    pub node_name: Text,
    pub nominated_node_name: Text,
    pub phase: Phase,
    ready: bool,
    /// The containers that hold other resources than the spec asks for, during a resize.
    pub resizing: Box<[ContainerStatus]>,
    /// Whether the kubelet has refused that resize for good.
    pub is_resize_refused: bool,
    /// The pod-level `status.resources`, where its requests are not those of `spec.resources`.
    pub pod_level_resize: Option<Box<Resources>>,
}

api_structs! {
    pub(crate) struct ApiPod {
        metadata: Meta,
        spec: PodSpec,
        status: ApiPodStatus,
    }

    struct ApiPodStatus {
        phase: Option<Phase>,
        conditions: Vec<Condition>,
        nominated_node_name: Text,
        container_statuses: Vec<ContainerStatus>,
        init_container_statuses: Vec<ContainerStatus>,
        resources: Option<Box<Resources>>,
    }

    pub struct ContainerStatus {
        pub name: Text,
        pub allocated_resources: ResourceList,
        pub resources: Resources,
    }
}

impl Pod {
    /// Whether it counts as a ready replica.
    pub fn is_ready(&self) -> bool {
        self.ready && self.is_active()
    }

    pub fn is_finished(&self) -> bool {
        matches!(self.phase, Phase::Succeeded | Phase::Failed)
    }

    /// Neither finished nor being deleted.
    pub fn is_active(&self) -> bool {
        !self.is_finished() && !self.metadata.is_deleting()
    }

    pub fn is_waiting_for_a_node(&self) -> bool {
        self.is_active() && self.node_name.is_empty()
    }

    /// The number that ends the name of a StatefulSet's pod.
    pub fn ordinal(&self) -> u32 {
        self.metadata.name.rsplit('-').next().and_then(|number| number.parse().ok()).unwrap_or(0)
    }

    /// Whether it mirrors a static pod, which a kubelet runs from a file.
    pub fn is_static(&self) -> bool {
        let owned_by_node = |owner: &crate::Owner| Kind::of(&owner.api_version, &owner.kind) == Some(Kind::Node);
        self.metadata.annotations.has(keys::MIRROR_POD) || self.metadata.owner_references.iter().any(owned_by_node)
    }

    /// The pod that takes this one's place: on another node, or pending where that is empty.
    pub fn replaced(&self, spec: Arc<PodSpec>, node_name: Text, ready: bool) -> Self {
        let phase = if node_name.is_empty() { Phase::Pending } else { Phase::Running };
        Self { metadata: self.metadata.clone(), spec, node_name, phase, ready, ..Self::default() }
    }

    pub(crate) fn decode(json: &[u8], pool: &Pool) -> serde_json::Result<Self> {
        let ApiPod { metadata, mut spec, mut status } = crate::read::parse(json)?;
        let node_name = std::mem::take(&mut spec.node_name);
        let owner = metadata.controlling_owner().and_then(crate::Owner::built_in_controller);
        if owner == Some(Kind::DaemonSet) && !node_name.is_empty() {
            unpin(&mut spec);
        }
        status.container_statuses.append(&mut status.init_container_statuses);
        let is_resize_refused =
            status.conditions.iter().any(|it| it.reason == INFEASIBLE && it.r#type == RESIZE_PENDING);
        let mut resizing = status.container_statuses.into_boxed_slice();
        retain(&mut resizing, |held| {
            let asked = spec.lasting_containers().find(|container| container.name == held.name);
            let differs = |list: &ResourceList| asked.is_some_and(|asked| asked.resources.requests != *list);
            [&held.allocated_resources, &held.resources.requests].iter().any(|list| !list.is_empty() && differs(list))
        });
        let pod_level_resize = status.resources.filter(|held| {
            spec.resources.requests.iter().any(|(name, asked)| held.requests.get(name).is_some_and(|it| it != asked))
        });
        let ready = holds(&status.conditions, "Ready");
        let (phase, nominated_node_name) = (status.phase.unwrap_or_default(), status.nominated_node_name);
        Ok(Self {
            metadata,
            spec: pool.spec(spec),
            node_name,
            nominated_node_name,
            phase,
            ready,
            resizing,
            is_resize_refused,
            pod_level_resize,
        })
    }
}

fn refused_resize() -> Condition {
    Condition { r#type: RESIZE_PENDING.into(), status: "True".into(), reason: INFEASIBLE.into() }
}

/// The DaemonSet controller ties each pod to its node by name. Once bound, the pod is a better template without that.
fn unpin(spec: &mut PodSpec) {
    let Some(affinity) = &mut spec.affinity else { return };
    let Some(required) = &mut affinity.node_affinity.required else { return };
    for term in &mut required.node_selector_terms {
        retain(&mut term.match_fields, |field| field.key != "metadata.name");
    }
    retain(&mut required.node_selector_terms, |term| *term != Default::default());
    affinity.node_affinity.required.take_if(|required| required.node_selector_terms.is_empty());
}

impl From<Pod> for ApiPod {
    fn from(pod: Pod) -> Self {
        let ready = Condition { r#type: "Ready".into(), status: "True".into(), reason: Text::default() };
        let status = ApiPodStatus {
            phase: Some(pod.phase),
            conditions: pod
                .ready
                .then_some(ready)
                .into_iter()
                .chain(pod.is_resize_refused.then(refused_resize))
                .collect(),
            nominated_node_name: pod.nominated_node_name,
            container_statuses: pod.resizing.into(),
            init_container_statuses: Vec::new(),
            resources: pod.pod_level_resize,
        };
        Self { metadata: pod.metadata, spec: PodSpec { node_name: pod.node_name, ..PodSpec::clone(&pod.spec) }, status }
    }
}
