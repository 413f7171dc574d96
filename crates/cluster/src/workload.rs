//! Groups pods and controllers under their top-level owners.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::{Controller, Kind, Meta, Owner, Pod, PodId, Table, Text, WorkloadId};

/// What creates a workload's pods.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum WorkloadType {
    Deployment,
    /// A ReplicaSet or ReplicationController with no known Deployment.
    ReplicaSet,
    StatefulSet,
    DaemonSet,
    Job,
    CronJob,
    /// A kubelet, from a file.
    Static,
    /// Nothing.
    Bare,
    /// An operator that we do not know.
    Custom,
}

/// A top-level owner with its pods, or a pod with no owner.
#[derive(Debug)]
pub struct Workload {
    pub kind: Text,
    pub namespace: Text,
    pub name: Text,
    pub r#type: WorkloadType,
    /// The highest built-in controller, where the input has it.
    pub controller: Option<Arc<Controller>>,
    /// The controllers below that one: a Deployment's ReplicaSets, a CronJob's Jobs.
    pub children: Vec<Arc<Controller>>,
    /// The custom resource that owns the controller. It names the workload, unless it owns several.
    pub operator: Option<Owner>,
    pub pods: Vec<PodId>,
}

impl Workload {
    /// `namespace/name`.
    pub fn path(&self) -> String {
        format!("{}/{}", self.namespace, self.name)
    }

    /// The controller that owns `pod` directly.
    pub fn owner_of(&self, pod: &Pod) -> Option<&Controller> {
        let owner = pod.metadata.controlling_owner()?;
        let mut candidates = self.children.iter().chain(&self.controller).map(Arc::as_ref);
        candidates.find(|each| each.metadata.name == owner.name && owner.kind == each.kind.name())
    }

    fn new(kind: &str, namespace: &Text, name: &Text, r#type: WorkloadType) -> Self {
        let (kind, namespace, name) = (kind.into(), namespace.clone(), name.clone());
        Self { kind, namespace, name, r#type, controller: None, children: Vec::new(), operator: None, pods: Vec::new() }
    }
}

fn type_of(kind: Option<Kind>) -> WorkloadType {
    match kind {
        Some(Kind::Deployment) => WorkloadType::Deployment,
        Some(Kind::ReplicaSet | Kind::ReplicationController) => WorkloadType::ReplicaSet,
        Some(Kind::StatefulSet) => WorkloadType::StatefulSet,
        Some(Kind::DaemonSet) => WorkloadType::DaemonSet,
        Some(Kind::Job) => WorkloadType::Job,
        Some(Kind::CronJob) => WorkloadType::CronJob,
        _ => WorkloadType::Custom,
    }
}

/// A namespace, a built-in kind or else a custom one, and a name.
type Key<'a> = (&'a str, Result<Kind, &'a str>, &'a str);

#[derive(Default)]
struct Grouping<'a> {
    workloads: Vec<Workload>,
    by_owner: FxHashMap<Key<'a>, usize>,
}

impl<'a> Grouping<'a> {
    fn add_controller(&mut self, controller: &'a Arc<Controller>) {
        let Meta { namespace, name, .. } = &controller.metadata;
        let owner = controller.metadata.controlling_owner();
        let parent = owner.filter(|owner| {
            let kinds = (controller.kind, owner.built_in_controller());
            matches!(kinds, (Kind::ReplicaSet, Some(Kind::Deployment)) | (Kind::Job, Some(Kind::CronJob)))
        });
        let index = if let Some(parent) = parent {
            let index = self.named_by(namespace, parent);
            self.workloads[index].children.push(controller.clone());
            index
        } else {
            let own = (namespace.as_str(), Ok(controller.kind), name.as_str());
            let new = || Workload::new(controller.kind.name(), namespace, name, type_of(Some(controller.kind)));
            let index = self.find_or_add(own, new);
            self.workloads[index].controller = Some(controller.clone());
            self.workloads[index].operator = owner.filter(|owner| owner.built_in_controller().is_none()).cloned();
            index
        };
        self.by_owner.insert((namespace, Ok(controller.kind), name), index);
    }

    fn add_pod(&mut self, id: PodId, pod: &'a Pod) {
        let Meta { namespace, name, owner_references, .. } = &pod.metadata;
        // Some operators own their pods without calling themselves the controller.
        let owner = pod.metadata.controlling_owner().or(owner_references.first());
        let index = match owner {
            Some(owner) if !pod.is_static() => self.named_by(namespace, owner),
            _ => {
                let r#type = if pod.is_static() { WorkloadType::Static } else { WorkloadType::Bare };
                self.workloads.push(Workload::new("Pod", namespace, name, r#type));
                self.workloads.len() - 1
            }
        };
        self.workloads[index].pods.push(id);
    }

    fn named_by(&mut self, namespace: &'a Text, owner: &'a Owner) -> usize {
        let kind = owner.built_in_controller();
        let key = (namespace.as_str(), kind.ok_or(owner.kind.as_str()), owner.name.as_str());
        self.find_or_add(key, || Workload::new(&owner.kind, namespace, &owner.name, type_of(kind)))
    }

    fn find_or_add(&mut self, key: Key<'a>, new: impl FnOnce() -> Workload) -> usize {
        *self.by_owner.entry(key).or_insert_with(|| {
            self.workloads.push(new());
            self.workloads.len() - 1
        })
    }

    fn name_after_sole_operators(&mut self) {
        let key = |workload: &Workload| {
            let owner = workload.operator.as_ref()?;
            Some((workload.namespace.clone(), owner.kind.clone(), owner.name.clone()))
        };
        let mut owned = FxHashMap::<_, u32>::default();
        self.workloads.iter().filter_map(key).for_each(|key| *owned.entry(key).or_default() += 1);
        for workload in &mut self.workloads {
            let Some(key) = key(workload).filter(|key| owned[key] == 1) else { continue };
            if !self.by_owner.contains_key(&(key.0.as_str(), Err(key.1.as_str()), key.2.as_str())) {
                (_, workload.kind, workload.name) = key;
            }
        }
    }
}

/// The workloads in order, and the workload of each pod.
pub(crate) fn group(controllers: &[Arc<Controller>], pods: &Table<Pod>) -> (Vec<Workload>, Vec<WorkloadId>) {
    let mut grouping = Grouping::default();
    controllers.iter().for_each(|controller| grouping.add_controller(controller));
    pods.iter().enumerate().for_each(|(index, pod)| grouping.add_pod(PodId::new(index), pod));
    grouping.name_after_sole_operators();

    let mut workloads = grouping.workloads;
    workloads.sort_by(|a, b| (&a.namespace, &a.name, &a.kind).cmp(&(&b.namespace, &b.name, &b.kind)));
    let mut of_pod = vec![WorkloadId::new(0); pods.len()];
    for (index, workload) in workloads.iter().enumerate() {
        workload.pods.iter().for_each(|pod| of_pod[pod.index()] = WorkloadId::new(index));
    }
    (workloads, of_pod)
}
