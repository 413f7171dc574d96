//! A world as a cluster of its own, so that other questions can be asked of it.

use std::sync::Arc;

use cluster::{
    Cluster, Controller, Edit, Kind, Meta, Node, NodeId, Owner, Pod, PodId, Record, Text, WorkloadId, WorkloadType,
};

use super::{PodToSchedule, Slot, State, World};

impl World<'_> {
    /// With this world's taints, cordons, templates and pods. Objects that have not changed are shared.
    pub fn to_cluster(&self) -> Cluster {
        let cluster = self.model.cluster;
        let mut edits: Vec<_> = cluster.node_ids().filter_map(|node| self.changed_node(node)).collect();
        let mut waiting = vec![Vec::new(); cluster.workloads.len()];
        for pod in self.waiting().into_iter().flat_map(|waiting| waiting.pending()) {
            waiting[pod.template.workload.index()].push(&*pod.template);
        }
        for id in cluster.workload_ids() {
            edits.extend(self.patched_controllers(id));
            self.edit_pods(id, &waiting[id.index()], &mut edits);
        }
        cluster.edited(&edits)
    }

    fn changed_node(&self, id: NodeId) -> Option<Edit> {
        let (old, is_cordoned) = (&self.model.cluster[id], self.cordoned().contains(id));
        let kept = old.spec.taints.iter().filter(|&taint| self.taints_of(id).any(|it| it == taint));
        let taints = kept.chain(self.taints_of(id).filter(|taint| !old.spec.taints.contains(taint))).cloned().collect();
        (taints != old.spec.taints || is_cordoned != old.spec.unschedulable).then(|| {
            let mut node = Node::clone(old);
            (node.spec.taints, node.spec.unschedulable) = (taints, is_cordoned);
            Edit::Upsert(Record::Node(Arc::new(node)))
        })
    }

    fn patched_controllers(&self, id: WorkloadId) -> Vec<Edit> {
        let (workload, Some(fix)) = (&self.model.cluster[id], self.revision(id).fix) else { return Vec::new() };
        let patched = |own: &Arc<Controller>| {
            let mut controller = Controller::clone(own);
            fix.apply(Arc::make_mut(&mut controller.template_mut().spec));
            Edit::Upsert(Record::Controller(Arc::new(controller)))
        };
        workload.children.iter().chain(&workload.controller).map(patched).collect()
    }

    /// A new pod takes the name of one that is gone, so that a StatefulSet's pods keep theirs.
    fn edit_pods(&self, id: WorkloadId, pending: &[&PodToSchedule], edits: &mut Vec<Edit>) {
        let cluster = self.model.cluster;
        let is_gone = |&pod: &PodId| match cluster.node_of(pod) {
            Some(_) => cluster[pod].is_active() && !self.state(pod.into()).is_running(),
            None => cluster[pod].is_waiting_for_a_node() && self.has_dropped(pod, pending),
        };
        let mut gone: Vec<_> = cluster[id].pods.iter().copied().filter(is_gone).collect();
        let bound = self.running_pods_of(id).filter_map(|pod| {
            Some((
                &**self.template_of(pod)?,
                cluster[self.node_of(pod)?].name().clone(),
                self.state(pod) == State::Ready,
            ))
        });
        let unbound = pending.iter().filter(|it| it.existing.is_none()).map(|&it| (it, Text::default(), false));
        for (number, (template, node, is_ready)) in bound.chain(unbound).enumerate() {
            let own_name = gone.iter().position(|&old| template.slot == Slot::Like(old));
            let any_name = || (cluster[id].r#type != WorkloadType::StatefulSet && !gone.is_empty()).then_some(0);
            let old = match own_name.or_else(any_name) {
                Some(index) => cluster[gone.remove(index)].clone(),
                None => self.new_pod(template, number),
            };
            let mut pod = old.replaced(template.spec.clone(), node, is_ready);
            // The hashes of a what-if's revisions are made up, and the old ones still tie the pod to its controller.
            let hashes = old.metadata.labels.iter().filter(|(key, _)| key.ends_with("-hash"));
            pod.metadata.labels = template.labels.merged(&hashes.map(|(key, it)| (key.clone(), it.clone())).collect());
            edits.push(Edit::Upsert(Record::Pod(Arc::new(pod))));
        }
        let removal =
            |pod: PodId| Edit::Remove(Kind::Pod, cluster[id].namespace.clone(), cluster[pod].metadata.name.clone());
        edits.extend(gone.into_iter().map(removal));
    }

    /// Whether a pod that is pending today has been bound, or replaced by a rollout.
    fn has_dropped(&self, pod: PodId, pending: &[&PodToSchedule]) -> bool {
        let is_it = |template: &PodToSchedule| template.existing == Some(pod);
        let waited = self.model.waiting_today.get().is_some_and(|today| today.iter().any(|it| is_it(&it.template)));
        waited && self.waiting().is_some() && !pending.iter().any(|it| is_it(it))
    }

    /// A pod that takes no other's place.
    fn new_pod(&self, template: &PodToSchedule, number: usize) -> Pod {
        let cluster = self.model.cluster;
        let workload = &cluster[template.workload];
        let owner = |controller: &Controller| Owner {
            api_version: controller.kind.api_version().into(),
            kind: controller.kind.name().into(),
            name: controller.metadata.name.clone(),
            controller: Some(true),
        };
        let owner_references = match workload.pods.first() {
            Some(&sibling) => cluster[sibling].metadata.owner_references.clone(),
            None => workload.controller.as_deref().map(owner).into_iter().collect(),
        };
        let stem = workload.controller.as_ref().map_or(&workload.name, |own| &own.metadata.name);
        let name = match (template.slot, template.only_node) {
            (Slot::Ordinal(ordinal), _) => format!("{stem}-{ordinal}"),
            (_, Some(node)) => format!("{stem}-{}", cluster[node].name()),
            _ => (cluster.pods.len()..)
                .map(|it| format!("{stem}-{it}-{number}"))
                .find(|name| cluster.pod_named(&workload.namespace, name).is_none())
                .unwrap_or_default(),
        };
        let mut pod = Pod::default();
        let (namespace, labels) = (template.namespace.clone(), template.labels.clone());
        pod.metadata = Meta { name: name.into(), namespace, labels, owner_references, ..Meta::default() };
        pod
    }
}
