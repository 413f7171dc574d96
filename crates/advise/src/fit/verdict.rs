//! Turns what was played into each workload's outcome, and says why.

use cluster::read::manifests::Hook;
use cluster::{Kind, WorkloadId, WorkloadType};
use itertools::Itertools;
use simulate::controllers::deployment::surge_and_unavailable;
use simulate::controllers::volume_attachment::attaches_to_one_node;
use simulate::filters::{self, Doubt, Reason};
use simulate::scenario::change::{Change, Fate};
use simulate::{Cause, PodToSchedule, Stuck, TemplateFix};

use super::{Code, Judge, Outcome, Prospect};
use crate::change::Entry;
use crate::words::some_of;
use crate::{ObjectRef, causes, explain};

/// Why a workload stalls or may, and what would cure that.
struct Objection {
    is_certain: bool,
    reason: String,
    fix: Option<String>,
}

fn doubt(reason: impl Into<String>) -> Objection {
    Objection { is_certain: false, reason: reason.into(), fix: None }
}

fn unless_it_comes_first(stall: Objection, rules: &[&ObjectRef]) -> Objection {
    let rules = some_of(rules.iter().map(|it| format!("{} {}", it.kind, it.name)));
    let reason =
        format!("{}. It is applied before {rules}, so its first pods may get in, but no later one", stall.reason);
    Objection { is_certain: false, reason, ..stall }
}

impl Judge<'_, '_> {
    /// `None` for an object that stands for no pod.
    pub(super) fn judge(&mut self, entry: &Entry) -> Option<Prospect> {
        let (manifest, ObjectRef { kind, namespace, name }) = (entry.manifest, &entry.object);
        let record = manifest.record.as_ref();
        let has_pods = record.is_some_and(|it| it.kind() == Kind::Pod || it.kind().is_controller());
        let today = entry
            .change
            .and_then(|it| self.of_today(it.id))
            .or_else(|| self.today.cluster.workload_named(kind, namespace, name));
        let ready_before = today.map_or(0, |id| self.today.model().ready_pods(id));
        let replicas = match record {
            Some(cluster::Record::Controller(own)) => own.replicas() as usize,
            _ => 1,
        };
        let fate = entry.change.and_then(|it| self.played.fates.get(&it.id)).cloned();
        let mut prospect = Prospect {
            workload: entry.object.clone(),
            wanted: fate.as_ref().map_or(replicas, |it| it.wanted),
            ready_before,
            ready_after: fate.as_ref().map_or(ready_before, |it| it.ready),
            outcome: Outcome::Runs,
            reasons: Vec::new(),
            is_hook: manifest.hook.is_some(),
            place: manifest.into(),
        };
        if let Some(cause) = &entry.rejection {
            let reason = format!("the API server would refuse it: {cause}");
            self.find(Code::ObjectRejected, entry, entry.object.clone(), reason.clone(), None);
            return has_pods.then_some(Prospect { outcome: Outcome::Stalls, reasons: vec![reason], ..prospect });
        } else if manifest.has_a_pod_template {
            let reason =
                format!("it has a pod template, and what the controller of kind {kind} does with that is not modelled");
            self.find(Code::WorkloadUnknown, entry, entry.object.clone(), reason, None);
        }
        let mut objections = Vec::from_iter(entry.doubt.clone().map(doubt));
        if let Some((change, fate)) = entry.change.zip(fate) {
            objections.extend(self.objections(entry, &change, &fate));
            if kind == "DaemonSet" && fate.wanted == 0 {
                let reason = "no node matches its selector and tolerations, so it gets no pod".to_owned();
                self.find(Code::MatchesNoNode, entry, entry.object.clone(), reason.clone(), None);
                prospect.reasons.push(reason);
            }
        }
        self.conclude(entry, &mut prospect, objections);
        has_pods.then_some(prospect)
    }

    fn conclude(&mut self, entry: &Entry, prospect: &mut Prospect, mut objections: Vec<Objection>) {
        objections.sort_by_key(|it| !it.is_certain);
        prospect.reasons.extend(objections.iter().map(|it| it.reason.clone()));
        if let Some(Objection { is_certain, reason, fix }) = objections.into_iter().next() {
            prospect.outcome = if is_certain { Outcome::Stalls } else { Outcome::Unknown };
            let code = if is_certain { Code::WorkloadStalls } else { Code::WorkloadUnknown };
            self.find(code, entry, prospect.workload.clone(), reason, fix);
        }
    }

    fn objections(&self, entry: &Entry, change: &Change, fate: &Fate) -> Vec<Objection> {
        let mut objections = Vec::from_iter(self.comes_too_early(entry, change));
        if let Some(stuck) = &fate.stuck {
            let what = match self.after.cluster[change.id].r#type {
                _ if entry.manifest.hook.is_some() => "the hook would never finish",
                WorkloadType::CronJob => "its runs would not start",
                _ if fate.is_stuck_rolling => "its rollout would stall",
                _ if fate.ready == 0 => "no pod would run",
                _ => "not every pod would run",
            };
            let stall = self.stall(what, fate, stuck);
            objections.push(match self.races.get(&change.id) {
                Some(rules) => unless_it_comes_first(stall, rules),
                None => stall,
            });
        }
        objections.extend(fate.doubts.iter().map(|it| doubt(explain::doubt(it))));
        objections.extend(self.waits_for_its_own_disk(change, fate));
        if let Some(cause) = self.today.why_no_pods().filter(|_| fate.wanted > 0) {
            objections.push(doubt(format!("{cause}, so the room left on each node is not known")));
        }
        objections
    }

    fn stall(&self, what: &str, fate: &Fate, stuck: &Stuck) -> Objection {
        let is_in_every_order = fate.orders_stuck >= self.played.orders;
        let cause = match &stuck.cause {
            Cause::Unschedulable(obstacles) => causes::why_stuck(
                &self.world,
                &Stuck { cause: Cause::Unschedulable(self.telling(obstacles)), ..stuck.clone() },
            ),
            _ => causes::why_stuck(&self.world, stuck),
        };
        Objection {
            is_certain: is_in_every_order && stuck.cause.is_certain() && !fate.doubts.iter().any(Doubt::voids_refusals),
            reason: match is_in_every_order {
                true => format!("{what}: {cause}"),
                false => format!("at risk: in some orders of scheduling, {what} ({cause})"),
            },
            fix: self.remedy(fate, stuck),
        }
    }

    /// The taint of a closed control plane comes last: what is wrong with the workers says more.
    fn telling(&self, obstacles: &[(Reason, cluster::NodeId)]) -> Vec<(Reason, cluster::NodeId)> {
        let is_closed = |(reason, node): &&(Reason, _)| {
            matches!(reason, Reason::Taint(_)) && self.after.control_plane.nodes.contains(*node)
        };
        obstacles.iter().sorted_by_key(is_closed).cloned().collect()
    }

    fn remedy(&self, fate: &Fate, stuck: &Stuck) -> Option<String> {
        let (Cause::Unschedulable(obstacles), template) = (&stuck.cause, &stuck.template) else {
            return causes::remedy(&stuck.cause, &stuck.template.namespace);
        };
        let (model, control_plane) = (self.after.model(), &self.after.control_plane.nodes);
        let mut usable = model.nodes_selected_by(&template.spec);
        filters::pinning_volumes(model, template).iter().for_each(|(_, reaching)| usable.keep_only(reaching));
        let mut closing = usable
            .iter()
            .flat_map(|node| self.world.taints_of(node))
            .filter(|it| it.is_hard() && !template.spec.tolerates(it));
        let lacks_room = obstacles.iter().any(|(it, _)| matches!(it, Reason::Insufficient { .. }));
        let fix = match closing.next() {
            Some(taint) if usable.is_subset_of(control_plane) => {
                format!("it can run only on the control plane: tolerate {taint}, or let it use a worker")
            }
            _ if obstacles.iter().any(|(it, _)| matches!(it, Reason::Skew { .. }))
                && self.world.has_room_for(&template.with_fix(&TemplateFix::HonorTaints)) =>
            {
                "set nodeTaintsPolicy: Honor on its spread constraints".to_owned()
            }
            _ if fate.is_stuck_rolling && fate.ready >= fate.wanted && self.fits_without_its_old_pods(template) => {
                "let an old pod go first, with maxUnavailable: 1, or add a worker (--add-node count=1 tries that)"
                    .to_owned()
            }
            _ if lacks_room && template.only_node.is_some() => {
                "request less, free room on that node, or give it a priority with which it preempts".to_owned()
            }
            _ if lacks_room => "request less, or add workers (--add-node count=1 tries one)".to_owned(),
            _ => return None,
        };
        Some(fix)
    }

    fn fits_without_its_old_pods(&self, template: &PodToSchedule) -> bool {
        simulate::scenario::starts_alone(&mut self.world.clone(), template).is_ok()
    }

    /// An early hook runs before the chart's other objects exist.
    fn comes_too_early(&self, entry: &Entry, change: &Change) -> Option<Objection> {
        let is_early = |it: &Entry| matches!(it.manifest.hook, Some(Hook::Before | Hook::BeforeAndAfter));
        let spec = self.after.cluster.spec_of(&self.after.cluster[change.id]).filter(|_| is_early(entry))?;
        // ConfigMaps and Secrets are not read. They are likely to be new where every workload is.
        let is_an_install = self.entries.iter().filter(|it| it.change.is_some()).all(|it| it.is_new);
        let is_configuration = |other: &Entry| {
            entry
                .manifest
                .configuration
                .iter()
                .any(|(kind, name)| other.object.kind == *kind && other.object.name == *name)
        };
        let is_needed = |other: &&Entry| match other.manifest.record.as_ref().map(|it| it.kind()) {
            _ if is_configuration(other) => is_an_install,
            Some(kind) if !self.today.cluster.has_read(kind) => false,
            Some(Kind::ServiceAccount) => {
                other.object.name == spec.service_account_name && other.object.name != "default"
            }
            Some(Kind::PersistentVolumeClaim) => spec.claim_names().contains(&other.object.name),
            Some(Kind::PriorityClass) => other.object.name == spec.priority_class_name,
            Some(Kind::RuntimeClass) => other.object.name == spec.runtime_class_name,
            _ => false,
        };
        let comes_later = |it: &&Entry| {
            it.is_new
                && (!is_early(it) || it.manifest.hook_weight > entry.manifest.hook_weight)
                && (it.object.namespace.is_empty() || it.object.namespace == entry.object.namespace)
        };
        let later = self.entries.iter().filter(comes_later).filter(is_needed).min_by_key(|it| is_configuration(it))?;
        let (ObjectRef { kind, name, .. }, is_certain) = (&later.object, !is_configuration(later));
        let unless = if is_certain { "" } else { ", unless it exists already" };
        Some(Objection {
            is_certain,
            reason: format!(
                "the hook would never finish: it needs {kind} {name}, which is created only after it{unless}"
            ),
            fix: Some(format!("make {kind} {name} a hook too, with a lower weight")),
        })
    }

    /// A new pod that starts before the old one stops may get another node, where a disk cannot attach.
    fn waits_for_its_own_disk(&self, change: &Change, fate: &Fate) -> Option<Objection> {
        let (cluster, workload) = (self.after.cluster, &self.after.cluster[change.id]);
        let own = workload.controller.as_deref().filter(|_| workload.r#type == WorkloadType::Deployment)?;
        let overlaps =
            change.has_a_new_template && !workload.pods.is_empty() && surge_and_unavailable(own).1 < fate.wanted;
        let mut nodes = fate.nodes.clone();
        workload.pods.iter().filter_map(|&pod| cluster.node_of(pod)).for_each(|node| nodes.insert(node));
        let is_exclusive = |claim: &&cluster::Text| {
            cluster.volume_of(&workload.namespace, claim).is_some_and(|it| attaches_to_one_node(cluster, it))
        };
        let claim = own
            .template()
            .spec
            .claim_names()
            .find(is_exclusive)
            .filter(|_| nodes.len() > 1 && (overlaps || fate.wanted > 1))?;
        Some(Objection {
            fix: Some("keep it to one replica, with the strategy Recreate".to_owned()),
            ..doubt(format!(
                "at risk: the volume of claim {claim} attaches to one node at a time, so a pod on another would wait for it"
            ))
        })
    }

    /// The workloads outside the change that it preempts.
    pub(super) fn victims(&mut self) -> Vec<Prospect> {
        let entries = self.entries;
        let entry_of = |id: WorkloadId| entries.iter().find(|it| it.change.is_some_and(|it| it.id == id));
        let preempted =
            self.played.fates.iter().filter(|(id, _)| entry_of(**id).is_none()).map(|(&id, it)| (id, it.clone()));
        let mut prospects = Vec::new();
        for (id, fate) in preempted.collect_vec() {
            // A victim's replacement can preempt in its turn.
            let causes = std::iter::successors(fate.preempted_by, |by| self.played.fates.get(by)?.preempted_by);
            let entry = causes.take(self.played.fates.len()).find_map(entry_of);
            let Some(entry) = entry.or_else(|| entries.iter().find(|it| it.change.is_some())) else { continue };
            let (workload, by) = (ObjectRef::from(&self.after.cluster[id]), entry.object.path());
            let mut prospect = Prospect {
                workload: workload.clone(),
                wanted: fate.wanted,
                ready_before: self.after.model().ready_pods(id),
                ready_after: fate.ready.min(self.after.model().ready_pods(id)),
                outcome: Outcome::Runs,
                reasons: Vec::new(),
                is_hook: false,
                place: entry.manifest.into(),
            };
            let what = format!("it would be preempted by {by}, and not come back");
            let objections = Vec::from_iter(
                fate.stuck.as_ref().map(|stuck| Objection { fix: None, ..self.stall(&what, &fate, stuck) }),
            );
            if objections.is_empty() {
                prospect.reasons.push(format!("it can be preempted by {by}, and then finds another node"));
                self.find(
                    Code::Preempts,
                    entry,
                    entry.object.clone(),
                    format!("it can preempt {}, which then finds another node", workload.path()),
                    None,
                );
            }
            self.conclude(entry, &mut prospect, objections);
            prospects.push(prospect);
        }
        prospects
    }
}
