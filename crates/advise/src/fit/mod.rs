//! Whether some manifests would run on this cluster.

mod answer;
mod races;
mod verdict;
mod warnings;

use std::collections::BTreeMap;

use cluster::read::manifests::Manifest;
use cluster::{Record, WorkloadId};
use itertools::Itertools;
use simulate::World;
use simulate::scenario::change::{self, Played};

pub use answer::*;

use crate::change::{ChangeError, Entry, Namespace, Written, write};
use crate::words::some_of;
use crate::{ObjectRef, Survey, roles};

/// The change, once it has been played.
struct Judge<'j, 'a> {
    today: &'j Survey<'j>,
    after: &'j Survey<'a>,
    entries: &'j [Entry<'j>],
    played: Played,
    /// The refused workloads that may start before the rules against them are stored, with those rules.
    races: BTreeMap<WorkloadId, Vec<&'j ObjectRef>>,
    /// As one order leaves it.
    world: World<'a>,
    findings: Vec<Finding>,
}

pub fn fit(today: &Survey, manifests: &[Manifest], namespace: &Namespace) -> Result<Fit, ChangeError> {
    let written = write(today.cluster, manifests, namespace)?;
    let (Written { cluster, entries }, changes) = (&written, written.changes());
    let after = Survey::new(cluster, today.policy);
    let mut world = World::new(after.model());
    let played = change::play(&mut world, &changes);
    let races = races::find(today, entries, &played, namespace)?;
    let mut judge = Judge { today, after: &after, entries, played, races, world, findings: Vec::new() };

    let mut workloads = entries.iter().filter_map(|entry| judge.judge(entry)).collect_vec();
    workloads.extend(judge.victims());
    workloads.sort_by_key(|it| it.outcome);
    judge.warn_of_the_control_plane();
    if workloads.iter().all(|it| it.outcome != Outcome::Stalls) {
        judge.warn_of_the_margin();
    }
    let mut findings = judge.findings;
    findings.sort_by_key(|it| it.code);
    let fits = match findings.first().map(|it| it.code) {
        Some(Code::ObjectRejected | Code::WorkloadStalls) => Some(false),
        Some(Code::WorkloadUnknown) => None,
        _ => Some(true),
    };
    let not_judged = entries.iter().filter(|it| it.manifest.record.is_none()).map(|it| NotJudged {
        api_version: it.manifest.api_version.clone(),
        object: it.object.clone(),
        place: it.manifest.into(),
    });
    Ok(Fit {
        fits,
        workloads,
        findings,
        not_judged: not_judged.collect(),
        assumptions: assumptions(today, &written, fits),
    })
}

impl Judge<'_, '_> {
    fn find(&mut self, code: Code, entry: &Entry, object: ObjectRef, message: String, fix: Option<String>) {
        self.findings.push(Finding {
            code,
            severity: code.severity(),
            object,
            message,
            fix,
            place: entry.manifest.into(),
        });
    }

    /// The same workload in the cluster of today.
    fn of_today(&self, id: WorkloadId) -> Option<WorkloadId> {
        let workload = &self.after.cluster[id];
        self.today.cluster.workload_named(&workload.kind, &workload.namespace, &workload.name)
    }
}

fn assumptions(today: &Survey, written: &Written, fits: Option<bool>) -> Vec<String> {
    let mut notes = Vec::new();
    let changed = || written.entries.iter().filter(|it| it.change.is_some_and(|it| it.has_a_new_template));
    let drops_a_rule = |entry: &&Entry| {
        let Some(Record::Controller(new)) = &entry.manifest.record else { return false };
        let ObjectRef { kind, namespace, name } = &entry.object;
        let old = today
            .cluster
            .workload_named(kind, namespace, name)
            .and_then(|id| today.cluster.spec_of(&today.cluster[id]));
        let rules = |it: &cluster::PodSpec| {
            [
                !it.node_selector.is_empty(),
                !it.tolerations.is_empty(),
                it.affinity.is_some(),
                !it.topology_spread_constraints.is_empty(),
            ]
        };
        old.is_some_and(|old| rules(old).into_iter().zip(rules(&new.template().spec)).any(|(had, has)| had && !has))
    };
    let dropping = some_of(changed().filter(drops_a_rule).map(|it| it.object.path()));
    if !dropping.is_empty() {
        notes.push(format!(
            "The tolerations, selectors or affinities that a manifest leaves out are taken to go ({dropping}). kubectl apply \
             keeps those that no earlier manifest had."
        ));
    }
    let waits = |it: &&Entry| it.change.is_some_and(|it| !change::starts_a_rollout(&written.cluster[it.id]));
    let has_pods = |it: &&Entry| matches!(it.object.kind.as_str(), "Deployment" | "StatefulSet" | "DaemonSet");
    let waiting = some_of(changed().filter(has_pods).filter(waits).map(|it| it.object.path()));
    if !waiting.is_empty() {
        notes.push(format!("Paused or OnDelete, so the pods that run keep their old template: {waiting}."));
    }
    let autoscaler = roles::autoscaler(today.cluster).filter(|_| fits != Some(true));
    notes.extend(autoscaler.map(|it| format!("{} may add nodes, which is not modelled.", it.path())));
    notes
}
