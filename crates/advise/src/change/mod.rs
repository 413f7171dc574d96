//! Lays manifests over a cluster, as `kubectl apply` would write them.

mod claims;
mod controllers;
mod quota;

use std::sync::Arc;

use cluster::read::manifests::Manifest;
use cluster::{Cluster, Edit, Kind, Meta, Record, ServiceAccount, Text, WorkloadId};
use itertools::Itertools;
use rustc_hash::FxHashMap;
use simulate::World;
use simulate::scenario::change::{self, Change};

use self::controllers::Target;
use crate::{ObjectRef, Survey};

/// The namespace of the objects that name none.
#[derive(Clone, Debug)]
pub struct Namespace {
    pub name: Text,
    /// Whether `-n` gave it, in which case kubectl refuses an object of another.
    pub is_demanded: bool,
}

#[derive(Debug, thiserror::Error)]
#[error("{file}, line {line}, {object}: {cause}")]
pub struct ChangeError {
    file: String,
    line: usize,
    object: String,
    cause: String,
}

/// The cluster once the objects are stored, and before any controller has acted.
pub(crate) struct Written<'m> {
    pub cluster: Cluster,
    pub entries: Vec<Entry<'m>>,
}

/// What became of one manifest.
pub(crate) struct Entry<'m> {
    pub manifest: &'m Manifest,
    pub object: ObjectRef,
    pub is_new: bool,
    /// Why the API server would not store it.
    pub rejection: Option<String>,
    /// Why it might not.
    pub doubt: Option<String>,
    /// Set for an object that stands for pods.
    pub change: Option<Change>,
}

/// The cluster once the manifests have been applied, and everything has settled. `source` names them.
pub fn applied(
    survey: &Survey,
    manifests: &[Manifest],
    namespace: &Namespace,
    source: &str,
) -> Result<Cluster, ChangeError> {
    let written = write(survey.cluster, manifests, namespace)?;
    if let Some((entry, cause)) = written.entries.iter().find_map(|it| Some((it, it.rejection.as_ref()?))) {
        return Err(error(entry.manifest, format!("the API server would refuse it: {cause}")));
    }
    let mut cluster = written.settled(survey);
    cluster.coverage.supposed.push(format!("{source} applied").into());
    Ok(cluster)
}

/// The cluster with these controllers in place of its own, once everything has settled.
pub(crate) fn rescaled(survey: &Survey, controllers: Vec<(WorkloadId, cluster::Controller)>) -> Cluster {
    let unchanged = |id| Change { id, has_a_new_template: false, turn: change::Turn::Together };
    let changes = controllers.iter().map(|(id, _)| unchanged(*id)).collect_vec();
    let edits = controllers.into_iter().map(|(_, it)| Edit::Upsert(Record::Controller(it.into()))).collect_vec();
    let cluster = survey.cluster.edited(&edits);
    let survey = Survey::new(&cluster, survey.policy);
    let mut world = World::new(survey.model());
    change::settle(&mut world, &changes);
    world.to_cluster()
}

fn error(manifest: &Manifest, cause: String) -> ChangeError {
    let object = format!("{} {}", manifest.kind, manifest.name);
    ChangeError { file: manifest.file.clone(), line: manifest.line, object, cause }
}

pub(crate) fn write<'m>(
    cluster: &Cluster,
    manifests: &'m [Manifest],
    namespace: &Namespace,
) -> Result<Written<'m>, ChangeError> {
    let named: Vec<_> = manifests.iter().map(|it| Ok((it, name_of(it, namespace)?))).try_collect()?;
    // Of an object that is given twice, the later copy stays.
    let mut named = named.into_iter().rev().unique_by(|(it, object)| (&it.api_version, object.clone())).collect_vec();
    named.reverse();
    // Pods and claims depend on the namespaces, classes and quotas that come with them.
    let has_pods =
        |it: &Manifest| it.record.as_ref().is_some_and(|it| it.kind() == Kind::Pod || it.kind().is_controller());
    let is_a_setting = |it: &Manifest| !has_pods(it) && !matches!(it.record, Some(Record::PersistentVolumeClaim(_)));
    let mut edits = Vec::new();
    for (manifest, object) in named.iter().filter(|(it, _)| is_a_setting(it)) {
        edits.extend(record_of(manifest, object).into_iter().flat_map(|record| setting(cluster, record)));
    }
    let settings = with_settings(cluster, &edits);

    let (mut entries, mut targets) = (Vec::new(), Vec::<Option<Target>>::new());
    let (mut usage, mut binder) = (quota::Usage::new(cluster, &settings), claims::Binder::new(&settings));
    let given = named.iter().map(|(_, object)| object.clone()).collect_vec();
    for (manifest, object) in named {
        let mut record = record_of(manifest, &object);
        let live = record.as_ref().and_then(|it| stored(cluster, it));
        if let Some(Record::Controller(own)) = &mut record {
            controllers::raise_to_the_autoscalers_minimum(&settings, own, live);
        }
        let mut entry = Entry { manifest, object, is_new: live.is_none(), rejection: None, doubt: None, change: None };
        let (mut own, mut target) = (Vec::new(), None);
        match &record {
            Some(Record::PersistentVolumeClaim(claim)) if entry.is_new => own = binder.create(claim),
            Some(Record::Autoscaler(autoscaler)) => {
                target = controllers::raised_by(cluster, autoscaler, |it| given.contains(it), &mut own)
            }
            Some(Record::PriorityClass(new)) if matches!(live, Some(Record::PriorityClass(old)) if old.value != new.value) => {
                entry.rejection = Some("a PriorityClass's value cannot be changed".to_owned())
            }
            Some(record) if has_pods(manifest) => {
                target = controllers::write(cluster, record, live, &mut entry, &mut own)
            }
            _ => {}
        }
        if let (Some(record), None) = (&record, &entry.rejection) {
            entry.rejection =
                missing_namespace(&settings, &entry.object.namespace).or_else(|| usage.charge(record, entry.is_new));
        }
        if entry.rejection.is_none() {
            edits.append(&mut own);
        }
        targets.push(target.filter(|_| entry.rejection.is_none()));
        entries.push(entry);
    }

    let cluster = cluster.edited(&edits);
    let controllers = cluster.workload_ids().filter_map(|id| Some((cluster[id].controller.as_deref()?, id)));
    let ids: FxHashMap<_, _> = controllers.map(|(own, id)| (ObjectRef::new(own.kind, &own.metadata), id)).collect();
    for (entry, target) in entries.iter_mut().zip(targets) {
        entry.change = target.and_then(|Target { controller, has_a_new_template, turn }| {
            Some(Change { id: *ids.get(&controller)?, has_a_new_template, turn })
        });
    }
    Ok(Written { cluster, entries })
}

impl Written<'_> {
    pub fn changes(&self) -> Vec<Change> {
        self.entries.iter().filter_map(|entry| entry.change).collect()
    }

    fn settled(&self, today: &Survey) -> Cluster {
        let survey = Survey::new(&self.cluster, today.policy);
        let mut world = World::new(survey.model());
        // A new node gets its DaemonSet pods, and a relabelled one may.
        let has_nodes = self.entries.iter().any(|it| matches!(it.manifest.record, Some(Record::Node(_))));
        let changes = self.changes();
        change::settle(&mut world, &changes);
        let cluster = world.to_cluster();
        let cluster = cluster.edited(&controllers::tidy(&cluster, &self.cluster, &changes));
        if has_nodes { change::with_daemon_pods(&cluster, &survey.model().all_nodes) } else { cluster }
    }
}

fn name_of(manifest: &Manifest, namespace: &Namespace) -> Result<ObjectRef, ChangeError> {
    let (own, kind) = (&manifest.namespace, manifest.record.as_ref().map(Record::kind));
    let is_namespaced = kind.is_some_and(Kind::is_namespaced);
    // Helm, unlike kubectl, lets a chart reach into other namespaces.
    if is_namespaced
        && namespace.is_demanded
        && !own.is_empty()
        && *own != namespace.name
        && manifest.template.is_none()
    {
        return Err(error(manifest, format!("it is in namespace {own}, but -n says {}", namespace.name)));
    }
    let namespace = match kind {
        Some(_) if !is_namespaced => Text::default(),
        Some(_) if own.is_empty() => namespace.name.clone(),
        _ => own.clone(),
    };
    Ok(ObjectRef { kind: manifest.kind.clone(), namespace, name: manifest.name.clone() })
}

/// With none of the identity that a manifest made from a dump brings along.
fn record_of(manifest: &Manifest, object: &ObjectRef) -> Option<Record> {
    let mut record = manifest.record.clone()?;
    let metadata = record.metadata_mut();
    let (name, namespace) = (object.name.clone(), object.namespace.clone());
    let (labels, annotations) = (metadata.labels.clone(), metadata.annotations.clone());
    *metadata = Meta { name, namespace, labels, annotations, ..Meta::default() };
    Some(record)
}

fn stored<'c>(cluster: &'c Cluster, record: &Record) -> Option<&'c Record> {
    fn identity(record: &Record) -> (Kind, &Text, &Text) {
        (record.kind(), &record.metadata().namespace, &record.metadata().name)
    }
    let position = cluster.records().binary_search_by(|other| identity(other).cmp(&identity(record)));
    Some(&cluster.records()[position.ok()?])
}

/// Labels and annotations are merged, and what the server wrote stays.
fn merged_metadata(live: &Meta, given: &Meta) -> Meta {
    let (labels, annotations) = (live.labels.merged(&given.labels), live.annotations.merged(&given.annotations));
    Meta { labels, annotations, ..live.clone() }
}

/// The edits for an object that stands for no pod.
fn setting(cluster: &Cluster, mut record: Record) -> Vec<Edit> {
    let (live, mut more) = (stored(cluster, &record), None);
    if let Some(live) = live {
        *record.metadata_mut() = merged_metadata(live.metadata(), record.metadata());
    }
    match (&mut record, live) {
        (Record::Service(new), Some(Record::Service(old))) => Arc::make_mut(new).status = old.status.clone(),
        (Record::Namespace(new), Some(Record::Namespace(old))) => Arc::make_mut(new).status = old.status.clone(),
        (Record::ResourceQuota(new), Some(Record::ResourceQuota(old))) => {
            Arc::make_mut(new).status = old.status.clone()
        }
        (Record::Node(new), Some(Record::Node(old))) => {
            let node = Arc::make_mut(new);
            node.status = old.status.clone();
            node.spec.unschedulable |= old.spec.unschedulable;
            if node.spec.taints.is_empty() {
                node.spec.taints = old.spec.taints.clone();
            }
        }
        (Record::PersistentVolume(_), Some(_)) | (Record::ConfigMap(_), _) => return Vec::new(),
        (Record::PersistentVolume(new), None) => Arc::make_mut(new).status.phase = "Available".into(),
        (Record::Namespace(new), None) if cluster.has_read(Kind::ServiceAccount) => {
            let metadata = Meta { namespace: new.metadata.name.clone(), name: "default".into(), ..Meta::default() };
            more = Some(Record::ServiceAccount(Arc::new(ServiceAccount { metadata })));
        }
        _ => {}
    }
    more.into_iter().chain([record]).map(Edit::Upsert).collect()
}

/// Only the autoscalers, namespaces, quotas and storage, which costs little however large the cluster is.
fn with_settings(cluster: &Cluster, edits: &[Edit]) -> Cluster {
    use Kind::{Autoscaler, Namespace, PersistentVolume, PersistentVolumeClaim, ResourceQuota, StorageClass};
    let is_needed = |it: &&Record| {
        matches!(
            it.kind(),
            Autoscaler | Namespace | PersistentVolume | PersistentVolumeClaim | ResourceQuota | StorageClass
        )
    };
    Cluster::new(cluster.records().iter().filter(is_needed).cloned().collect(), cluster.coverage.clone()).edited(edits)
}

fn missing_namespace(cluster: &Cluster, name: &str) -> Option<String> {
    let exists = |name| cluster.namespaces.named(name).is_some();
    // Every cluster has these two, so input that lacks one does not have all its namespaces.
    let is_covered = exists("default") && exists("kube-system");
    (is_covered && !name.is_empty() && !exists(name))
        .then(|| format!("there is no namespace {name}; create it first, or give its manifest too"))
}
