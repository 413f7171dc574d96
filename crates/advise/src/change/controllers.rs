//! Writes the objects that stand for pods, and tells whether their templates change.

use std::sync::Arc;

use cluster::read::manifests::Hook;
use cluster::{Autoscaler, Cluster, Controller, Edit, Kind, Pod, PodSpec, Record, keys};
use simulate::scenario::change::{Change, Turn};

use super::{Entry, merged_metadata};
use crate::ObjectRef;

/// A new bare pod is played as a Job of one pod, and so passes admission. No real name ends like this.
const STAND_IN: &str = " (pod)";

pub(super) struct Target {
    pub controller: ObjectRef,
    pub has_a_new_template: bool,
    pub turn: Turn,
}

/// `None` where no controller will act on it.
pub(super) fn write(
    cluster: &Cluster,
    record: &Record,
    live: Option<&Record>,
    entry: &mut Entry,
    edits: &mut Vec<Edit>,
) -> Option<Target> {
    // A hook runs each time: its last run is deleted first.
    let hook = entry.manifest.hook.filter(|_| matches!(record.kind(), Kind::Job | Kind::Pod));
    if let (Some(_), Some(live)) = (hook, live) {
        edits.extend(removal(cluster, live));
        entry.is_new = true;
    }
    let (mut controller, live) = match (record, live.filter(|_| hook.is_none())) {
        (Record::Pod(pod), None) => (stand_in(pod), None),
        (Record::Controller(new), None) => (Controller { status: Default::default(), ..Controller::clone(new) }, None),
        (Record::Controller(new), Some(Record::Controller(old))) => (updated(old, new), Some(&**old)),
        (Record::Pod(new), Some(Record::Pod(old))) => {
            let placement = |pod: &Pod| (pod.spec.node_selector.clone(), requests(&pod.spec));
            let has_changed = placement(new) != placement(old) && !requests(&new.spec).iter().all(|it| it.is_empty());
            entry.doubt = has_changed.then(|| "the pod exists, and its spec cannot be changed".to_owned());
            return None;
        }
        _ => return None,
    };
    let has_a_new_template = live.is_some_and(|old| !has_the_same_template(old, &controller));
    if let Some(old) = live {
        refuse_immutable_fields(cluster, old, &controller, entry);
    }
    if has_a_new_template {
        // These tie the pods that exist to the template that is gone.
        controller.status.update_revision = "next".into();
        controller.metadata.annotations = controller.metadata.annotations.with(keys::DAEMON_SET_GENERATION, "next");
    }
    let turn = match hook {
        Some(Hook::Before) => Turn::Before,
        _ if hook.is_some() || controller.kind == Kind::CronJob => Turn::After,
        _ => Turn::Together,
    };
    let target = Target { controller: ObjectRef::new(controller.kind, &controller.metadata), has_a_new_template, turn };
    edits.push(Edit::Upsert(Record::Controller(Arc::new(controller))));
    Some(target)
}

/// A chart that brings an autoscaler leaves the replicas to it.
pub(super) fn raise_to_the_autoscalers_minimum(settings: &Cluster, new: &mut Arc<Controller>, live: Option<&Record>) {
    let replicas = match live {
        Some(Record::Controller(old)) => new.spec.replicas.unwrap_or(old.replicas()),
        _ => new.replicas(),
    };
    let mut autoscalers = settings.autoscalers.in_namespace(&new.metadata.namespace).map(|it| &it.spec);
    let own = autoscalers
        .find(|it| it.scale_target_ref.kind == new.kind.name() && it.scale_target_ref.name == new.metadata.name);
    if let Some(least) = own.and_then(|it| it.min_replicas).filter(|&least| (1..least).contains(&replicas)) {
        Arc::make_mut(new).spec.replicas = Some(least);
    }
}

/// The controller that an autoscaler would raise to its minimum, unless `is_given` says that it has a manifest itself.
pub(super) fn raised_by(
    cluster: &Cluster,
    autoscaler: &Autoscaler,
    is_given: impl Fn(&ObjectRef) -> bool,
    edits: &mut Vec<Edit>,
) -> Option<Target> {
    let (target, namespace) = (&autoscaler.spec.scale_target_ref, &autoscaler.metadata.namespace);
    let mut controllers = cluster.workloads.iter().filter_map(|it| it.controller.as_deref());
    let own = controllers.find(|it| {
        target.kind == it.kind.name() && (&it.metadata.namespace, &it.metadata.name) == (namespace, &target.name)
    })?;
    let controller = ObjectRef::new(own.kind, &own.metadata);
    let least =
        autoscaler.spec.min_replicas.filter(|&it| (1..it).contains(&own.replicas()) && !is_given(&controller))?;
    let mut raised = own.clone();
    raised.spec.replicas = Some(least);
    edits.push(Edit::Upsert(Record::Controller(raised.into())));
    Some(Target { controller, has_a_new_template: false, turn: Turn::Together })
}

fn requests(spec: &PodSpec) -> Vec<cluster::ResourceList> {
    spec.containers.iter().map(|it| it.resources.requests.clone()).collect()
}

fn removal(cluster: &Cluster, live: &Record) -> Vec<Edit> {
    let (namespace, name) = (&live.metadata().namespace, &live.metadata().name);
    let is_its_pod = |pod: &&Pod| {
        pod.metadata.controlling_owner().is_some_and(|it| it.kind == live.kind().name() && it.name == *name)
    };
    let pods = cluster.pods.in_namespace(namespace).filter(is_its_pod).map(|pod| (Kind::Pod, &pod.metadata.name));
    pods.chain([(live.kind(), name)]).map(|(kind, name)| Edit::Remove(kind, namespace.clone(), name.clone())).collect()
}

fn stand_in(pod: &Pod) -> Controller {
    let mut job = Controller { kind: Kind::Job, metadata: pod.metadata.clone(), ..Controller::default() };
    job.metadata.name = format!("{}{STAND_IN}", pod.metadata.name).into();
    job.spec.backoff_limit = Some(0);
    job.spec.template.metadata.labels = pod.metadata.labels.clone();
    job.spec.template.spec = Arc::new(PodSpec { node_name: pod.node_name.clone(), ..PodSpec::clone(&pod.spec) });
    job
}

/// The manifest's spec replaces the old one. Replicas that it leaves out stay, as they do under an autoscaler.
fn updated(old: &Controller, new: &Controller) -> Controller {
    let mut controller = Controller {
        metadata: merged_metadata(&old.metadata, &new.metadata),
        status: old.status.clone(),
        ..new.clone()
    };
    controller.spec.replicas = new.spec.replicas.or(old.spec.replicas);
    controller.spec.paused |= old.spec.paused;
    controller
}

fn has_the_same_template(old: &Controller, new: &Controller) -> bool {
    let resources = |it: &Controller| {
        let spec = &it.template().spec;
        (spec.all_containers().map(|it| it.resources.clone()).collect::<Vec<_>>(), spec.resources.clone())
    };
    // The digest does not tell an empty selector, which matches everything, from none.
    let (before, after) = (&old.template().spec, &new.template().spec);
    old.template_digest == new.template_digest
        && resources(old) == resources(new)
        && before.affinity == after.affinity
        && before.topology_spread_constraints == after.topology_spread_constraints
}

fn refuse_immutable_fields(cluster: &Cluster, old: &Controller, new: &Controller, entry: &mut Entry) {
    let claims = |it: &Controller| {
        let templates = it.spec.volume_claim_templates.iter();
        templates
            .map(|it| (it.metadata.name.clone(), it.spec.resources.clone(), it.spec.storage_class_name.clone()))
            .collect::<Vec<_>>()
    };
    let is_parallel = |it: &Controller| it.spec.pod_management_policy == "Parallel";
    // The stored selector matches the stored template, so one that does not is another.
    let selector = entry.manifest.selector.as_ref();
    match new.kind {
        _ if selector.is_some_and(|it| !it.matches(&old.template().metadata.labels)) => {
            entry.rejection = Some("its spec.selector cannot be changed; delete it first".to_owned());
        }
        Kind::StatefulSet if claims(old) != claims(new) => {
            entry.rejection = Some("a StatefulSet's volumeClaimTemplates cannot be changed".to_owned());
        }
        Kind::StatefulSet if !new.spec.pod_management_policy.is_empty() && is_parallel(old) != is_parallel(new) => {
            entry.rejection = Some("a StatefulSet's podManagementPolicy cannot be changed".to_owned());
        }
        Kind::Job if !has_the_same_template(old, new) => {
            let cause = "the Job exists, and its template cannot be changed; delete it first, or give it a new name";
            let is_certain = requests(&old.template().spec) != requests(&new.template().spec)
                || (old.template().spec.tolerations != new.template().spec.tolerations
                    && !cluster.coverage.lacks_admission_fields);
            *(if is_certain { &mut entry.rejection } else { &mut entry.doubt }) = Some(cause.to_owned());
        }
        _ => {}
    }
}

/// Makes the settled cluster look as the real one would. `written` is the cluster that `changes` are about.
pub(super) fn tidy(settled: &Cluster, written: &Cluster, changes: &[Change]) -> Vec<Edit> {
    let mut edits = Vec::new();
    for change in changes {
        let workload = &written[change.id];
        let Some(own) = workload.controller.as_deref() else { continue };
        if let Some(name) = own.metadata.name.strip_suffix(STAND_IN) {
            let job = settled.workload_named(&workload.kind, &workload.namespace, &workload.name);
            for &pod in job.iter().flat_map(|&id| &settled[id].pods) {
                let mut bare = settled[pod].clone();
                edits.push(Edit::Remove(Kind::Pod, workload.namespace.clone(), bare.metadata.name));
                (bare.metadata.name, bare.metadata.owner_references) = (name.into(), Box::default());
                edits.push(Edit::Upsert(Record::Pod(Arc::new(bare))));
            }
            edits.push(Edit::Remove(Kind::Job, workload.namespace.clone(), own.metadata.name.clone()));
        }
        // The new pods have taken the places of the old, in their ReplicaSets.
        let has_rolled = change.has_a_new_template && own.kind == Kind::Deployment && !own.spec.paused;
        for child in workload.children.iter().filter(|_| has_rolled) {
            let mut child = Controller::clone(child);
            child.spec.template.spec = own.template().spec.clone();
            child.spec.template.metadata.labels =
                child.template().metadata.labels.merged(&own.template().metadata.labels);
            edits.push(Edit::Upsert(Record::Controller(Arc::new(child))));
        }
    }
    edits
}
