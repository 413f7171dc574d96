//! Finds what a name means in one cluster, in any of the forms that kubectl takes.

use cluster::{Cluster, Kind, NodeId, Text, WorkloadId};
use itertools::Itertools;

use super::{NameError, ObjectRef, WorkloadName, fits, node_name, spells};
use crate::words::{close_to, some_of};

/// One way to read a name: a kind, a namespace and a name, of which the first two may be left open.
type Reading<'n> = (Option<&'n str>, Option<&'n str>, &'n str);

impl WorkloadName {
    /// `A/B` is `NAMESPACE/NAME` or `KIND/NAME`. The likelier comes first. `within` is the value of `-n`.
    fn readings<'n>(&'n self, within: Option<&'n str>) -> Vec<Reading<'n>> {
        let (first, name) = (self.namespace.as_str(), self.name.as_str());
        match self.kind.as_deref() {
            kind if first.is_empty() => vec![(kind, within, name)],
            Some(kind) => vec![(Some(kind), Some(first), name)],
            None if within.is_some_and(|it| it != first) => {
                vec![(Some(first), within, name), (None, Some(first), name)]
            }
            None => vec![(None, Some(first), name), (Some(first), within, name)],
        }
    }

    /// Whether any reading of it covers this object.
    pub fn covers(&self, object: &ObjectRef, within: Option<&str>) -> bool {
        self.readings(within).into_iter().any(|reading| covers(reading, &object.kind, &object.namespace, &object.name))
    }

    /// Whether it covers this object, or a pod that the object owns.
    pub fn describes(&self, cluster: &Cluster, object: &ObjectRef) -> bool {
        let owns = |pod| ObjectRef::from(&cluster[cluster.workload_of(pod)]) == *object;
        let pod = ObjectRef { kind: Kind::Pod.name().into(), name: self.name.clone(), ..object.clone() };
        self.covers(object, None)
            || (self.covers(&pod, None) && cluster.pod_named(&pod.namespace, &pod.name).is_some_and(owns))
    }

    /// The workloads that it means, or else the pods; where `services` count, those too. Empty if it means nothing.
    pub fn objects(&self, cluster: &Cluster, within: Option<&str>, services: bool) -> Vec<ObjectRef> {
        let by = |reading: Reading| {
            let is_meant = |it: &ObjectRef| covers(reading, &it.kind, &it.namespace, &it.name);
            // A workload named after its operator also answers to the name of its controller.
            let workloads = cluster.workloads.iter().filter(|it| {
                let controller = it.controller.as_deref();
                covers(reading, &it.kind, &it.namespace, &it.name)
                    || controller.is_some_and(|own| covers(reading, own.kind.name(), &it.namespace, &own.metadata.name))
            });
            let services = cluster.services.iter().filter(|_| services);
            let services = services.map(|it| ObjectRef::new(Kind::Service, &it.metadata)).filter(is_meant);
            let mut found = workloads.map(ObjectRef::from).chain(services).collect_vec();
            if found.is_empty() {
                found.extend(cluster.pods.iter().map(|it| ObjectRef::new(Kind::Pod, &it.metadata)).filter(is_meant));
            }
            Some(found).filter(|it| !it.is_empty())
        };
        self.readings(within).into_iter().find_map(by).unwrap_or_default()
    }

    /// The same as exact names, with each pod's owner in its place. A name that means nothing, or that is ambiguous,
    /// comes back as it is, so that [`Self::find`] can say what is wrong with it.
    pub fn resolved(&self, cluster: &Cluster, within: Option<&str>, services: bool) -> Vec<Self> {
        let exact = |object: &ObjectRef| match workload_of(cluster, object) {
            Some(id) => Self::of(cluster, id),
            None => object.into(),
        };
        let objects = self.objects(cluster, within, services);
        let is_exact = |it: &ObjectRef| it.kind != Kind::Pod.name() && self.matches(&it.kind, &it.namespace, &it.name);
        match &objects[..] {
            [_, ..] if self.is_a_pattern() => objects.iter().map(exact).unique().collect(),
            _ if objects.iter().any(is_exact) => vec![self.clone()],
            [only] => vec![exact(only)],
            // A workload and its Service, or workloads of two kinds.
            [first, ..] if objects.iter().map(ObjectRef::path).all_equal() => vec![Self { kind: None, ..first.into() }],
            [] if self.namespace.is_empty() => {
                vec![Self { namespace: within.unwrap_or_default().into(), ..self.clone() }]
            }
            _ => vec![self.clone()],
        }
    }

    /// The one workload of exactly this name.
    pub fn find(&self, cluster: &Cluster) -> Result<WorkloadId, NameError> {
        match cluster.workload_ids().filter(|&id| self.matches_workload(&cluster[id])).exactly_one() {
            Ok(only) => Ok(only),
            Err(_) => Err(self.fault(cluster, &self.objects(cluster, None, false))),
        }
    }

    /// Why it does not name one workload. `candidates` are those that it could mean.
    pub(crate) fn fault(&self, cluster: &Cluster, candidates: &[ObjectRef]) -> NameError {
        if candidates.len() > 1 {
            return NameError::Ambiguous { name: self.clone(), choices: some_of(candidates.iter().map(Self::from)) };
        }
        let closest = close_to(&self.name, cluster.workloads.iter().map(|it| &it.name));
        let similar = cluster.workloads.iter().filter(|it| it.name.contains(&*self.name) || Some(&it.name) == closest);
        let hint = match some_of(similar.map(|it| Self::from(&ObjectRef::from(it)))) {
            none if none.is_empty() => none,
            names => format!("; similar: {names}"),
        };
        NameError::NotFound { name: self.clone(), hint }
    }

    /// Whether it is that of a workload or a Service, as it stands.
    pub fn exists_in(&self, cluster: &Cluster) -> bool {
        let is_a_service = self.matches(Kind::Service.name(), &self.namespace, &self.name)
            && cluster.services.get(&self.namespace, &self.name).is_some();
        is_a_service || cluster.workloads.iter().any(|it| self.matches_workload(it))
    }
}

/// The workload itself, or a pod's owner.
fn workload_of(cluster: &Cluster, object: &ObjectRef) -> Option<WorkloadId> {
    let pod = || cluster.pod_named(&object.namespace, &object.name).filter(|_| object.kind == Kind::Pod.name());
    object.workload(cluster).or_else(|| pod().map(|pod| cluster.workload_of(pod)))
}

/// `NAME`, `node/NAME` or a pattern.
pub(crate) fn nodes_called(cluster: &Cluster, text: &str) -> Vec<NodeId> {
    let name: Text = node_name(text).into();
    match cluster.node_named(&name) {
        Some(node) => vec![node],
        None => cluster.node_ids().filter(|&node| fits(&name, cluster[node].name())).collect(),
    }
}

fn covers((own_kind, own_namespace, own_name): Reading, kind: &str, namespace: &str, name: &str) -> bool {
    fits(own_name, name)
        && own_namespace.is_none_or(|it| !namespace.is_empty() && fits(it, namespace))
        && own_kind.is_none_or(|it| spells(it, kind))
}
