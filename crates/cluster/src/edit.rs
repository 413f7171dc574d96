//! What-ifs about which objects exist.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::cluster::identity;
use crate::{Cluster, Condition, CsiNode, Kind, Labels, Meta, Node, Pool, Record, Text, keys};

/// A change to one object. No controller acts on it: nothing creates, moves or collects a pod.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Edit {
    /// Adds the object, or replaces the one of its kind and name, whatever their resource versions.
    Upsert(Record),
    /// A kind, a namespace (empty where the kind has none) and a name.
    Remove(Kind, Text, Text),
    /// Adds a node that has just joined, with the size, labels, taints and CSI drivers of another.
    CloneNode { like: Text, name: Text },
    /// Sets these labels on a node, and keeps its others.
    Label { node: Text, labels: Labels },
}

impl Cluster {
    /// The cluster after `edits`, in their order. One that names an object which is not there does nothing.
    ///
    /// Unchanged records are shared. Ids are not stable across it: compare by name.
    pub fn edited(&self, edits: &[Edit]) -> Cluster {
        let mut draft = Draft { before: self, changed: BTreeMap::new() };
        let pool = Pool::default();
        for edit in edits {
            match edit {
                Edit::Upsert(record) => draft.put(record.clone().normalized(&pool)),
                Edit::Remove(kind, namespace, name) => draft.remove(*kind, namespace, name),
                Edit::CloneNode { like, name } => draft.clone_node(like, name),
                Edit::Label { node, labels } => draft.label(node, labels),
            }
        }
        let mut edited = Cluster::new(draft.into_records(), self.coverage.clone());
        // One added object does not make its kind complete, and one added kubelet does not upgrade the control plane.
        edited.coverage = self.coverage.clone();
        if edited.version() != self.version() {
            edited.coverage.server_version = Some(format!("v{}", self.version()).into());
        }
        edited
    }
}

struct Draft<'a> {
    before: &'a Cluster,
    /// By kind, namespace and name. `None` is a removal.
    changed: BTreeMap<(Kind, Text, Text), Option<Record>>,
}

impl Draft<'_> {
    fn put(&mut self, record: Record) {
        let (kind, namespace, name) = identity(&record);
        self.changed.insert((kind, namespace.clone(), name.clone()), Some(record));
    }

    fn remove(&mut self, kind: Kind, namespace: &Text, name: &Text) {
        self.changed.insert((kind, namespace.clone(), name.clone()), None);
    }

    fn position_before(&self, kind: Kind, namespace: &Text, name: &Text) -> Option<usize> {
        self.before.records().binary_search_by(|record| identity(record).cmp(&(kind, namespace, name))).ok()
    }

    /// For kinds that have no namespace.
    fn named(&self, kind: Kind, name: &Text) -> Option<Record> {
        match self.changed.get(&(kind, Text::default(), name.clone())) {
            Some(changed) => changed.clone(),
            None => Some(self.before.records()[self.position_before(kind, &Text::default(), name)?].clone()),
        }
    }

    fn label(&mut self, name: &Text, labels: &Labels) {
        let Some(Record::Node(node)) = self.named(Kind::Node, name) else { return };
        let mut node = Arc::unwrap_or_clone(node);
        node.metadata.labels = node.metadata.labels.merged(labels);
        self.put(Record::Node(Arc::new(node)));
    }

    fn clone_node(&mut self, like: &Text, name: &Text) {
        let Some(Record::Node(node)) = self.named(Kind::Node, like) else { return };
        self.put(Record::Node(Arc::new(joined_like(&node, name))));
        if let Some(Record::CsiNode(drivers)) = self.named(Kind::CsiNode, like) {
            let metadata = Meta { name: name.clone(), ..Meta::default() };
            self.put(Record::CsiNode(Arc::new(CsiNode { metadata, spec: drivers.spec.clone() })));
        }
    }

    fn into_records(self) -> Vec<Record> {
        let mut records: Vec<_> = self.before.records().iter().cloned().map(Some).collect();
        for ((kind, namespace, name), record) in &self.changed {
            match self.position_before(*kind, namespace, name) {
                Some(position) => records[position] = record.clone(),
                None => records.push(record.clone()),
            }
        }
        records.into_iter().flatten().collect()
    }
}

/// Ready and uncordoned, whatever state `like` is in, and with none of its identity.
pub fn joined_like(like: &Node, name: &Text) -> Node {
    // Storage drivers tie a volume to its node by a label of their own, whose value is the node's name.
    let is_its_name = |value: &Text| value == like.name() || like.metadata.labels.is(keys::HOSTNAME, value);
    let renamed = |(key, value): (&Text, &Text)| (key.clone(), if is_its_name(value) { name } else { value }.clone());
    let labels: Labels = like.metadata.labels.iter().map(renamed).collect();

    let mut node = like.clone();
    node.metadata = Meta { name: name.clone(), labels: labels.with(keys::HOSTNAME, name), ..Meta::default() };
    // These taints follow the node's conditions and its cordon.
    node.spec.taints =
        like.spec.taints.iter().filter(|it| !it.key.starts_with("node.kubernetes.io/")).cloned().collect();
    node.spec.unschedulable = false;
    node.spec.provider_id = Text::default();
    node.status.addresses = Box::default();
    node.status.conditions =
        [Condition { r#type: "Ready".into(), status: "True".into(), ..Condition::default() }].into();
    node
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::{Coverage, ServiceAccount, Version};

    fn record(object: Value) -> Record {
        Record::from_value(&object, &Pool::default()).unwrap().unwrap()
    }

    fn web(replicas: u32, version: &str) -> Record {
        let metadata = json!({"name": "web", "resourceVersion": version});
        record(json!({"kind": "Deployment", "metadata": metadata, "spec": {"replicas": replicas}}))
    }

    fn cluster() -> Cluster {
        let labels = json!({keys::HOSTNAME: "host-a", "lvm.example/node": "a", keys::ZONE: "east"});
        let taints =
            json!([{"key": keys::UNSCHEDULABLE, "effect": "NoSchedule"}, {"key": "gpu", "effect": "NoSchedule"}]);
        let node = json!({
            "kind": "Node", "metadata": {"name": "a", "labels": labels},
            "spec": {"unschedulable": true, "taints": taints},
            "status": {
                "allocatable": {"cpu": "4"}, "nodeInfo": {"kubeletVersion": "v1.30.1"},
                "addresses": [{"type": "InternalIP", "address": "192.0.2.1"}],
            },
        });
        let drivers = json!({"kind": "CSINode", "metadata": {"name": "a"}, "spec": {"drivers": [{"name": "lvm"}]}});
        Cluster::new(vec![record(node), record(drivers), web(1, "900")], Coverage::default())
    }

    #[test]
    fn an_upsert_beats_a_newer_object_and_the_rest_is_shared() {
        let before = cluster();
        let after = before.edited(&[Edit::Upsert(web(3, "")), Edit::Upsert(web(5, "1"))]);
        assert_eq!(after.workloads[0].controller.as_ref().unwrap().replicas(), 5);
        assert_eq!(after.records().len(), before.records().len());
        assert!(std::ptr::eq(after.nodes.named("a").unwrap(), before.nodes.named("a").unwrap()));
    }

    #[test]
    fn an_upsert_gets_a_namespace_and_does_not_make_its_kind_complete() {
        let account = ServiceAccount { metadata: Meta { name: "ci".into(), ..Meta::default() } };
        let after = cluster().edited(&[Edit::Upsert(Record::ServiceAccount(Arc::new(account)))]);
        assert!(after.service_accounts.get("default", "ci").is_some());
        assert!(!after.has_read(Kind::ServiceAccount));
    }

    #[test]
    fn removing_the_last_node_keeps_the_version_and_the_coverage() {
        let after = cluster().edited(&[Edit::Remove(Kind::Node, "".into(), "a".into())]);
        assert!(after.nodes.is_empty() && after.has_read(Kind::Node));
        assert_eq!(after.version(), Version(30));
    }

    #[test]
    fn a_clone_is_a_fresh_node_with_its_own_name_and_can_be_labelled() {
        let label = Edit::Label { node: "b".into(), labels: Labels::default().with(keys::ZONE, "west") };
        let after = cluster().edited(&[Edit::CloneNode { like: "a".into(), name: "b".into() }, label]);
        let (old, new) = (after.nodes.named("a").unwrap(), after.nodes.named("b").unwrap());
        let expected = "kubernetes.io/hostname=b,lvm.example/node=b,topology.kubernetes.io/zone=west";
        assert_eq!(new.metadata.labels.to_string(), expected);
        assert_eq!(old.zone().unwrap(), "east");
        assert!(new.is_ready() && !new.spec.unschedulable && new.status.addresses.is_empty());
        assert_eq!(new.spec.taints.iter().map(|taint| taint.key.as_str()).collect::<Vec<_>>(), ["gpu"]);
        assert_eq!(new.allocatable(), old.allocatable());
        assert_eq!(after.csi_nodes.named("b").unwrap().spec.drivers[0].name, "lvm");
    }
}
