//! kubectl writes objects in the order given, and controllers act at once. So a workload's first pods may be created
//! before a LimitRange or a quota that comes after it.

use std::collections::BTreeMap;

use cluster::{Kind, WorkloadId};
use itertools::Itertools;
use simulate::World;
use simulate::scenario::change::{self, Played, Turn};

use crate::change::{ChangeError, Entry, Namespace, write};
use crate::{ObjectRef, Survey};

/// The workloads that admission refuses, and that would run without the later rules, each with those rules.
pub(super) fn find<'e>(
    today: &Survey,
    entries: &'e [Entry],
    played: &Played,
    namespace: &Namespace,
) -> Result<BTreeMap<WorkloadId, Vec<&'e ObjectRef>>, ChangeError> {
    let is_refused =
        |id| played.fates.get(&id).and_then(|it| it.stuck.as_ref()).is_some_and(|it| it.cause.is_a_refusal());
    let mut refused = BTreeMap::<_, Vec<_>>::new();
    for (place, entry) in entries.iter().enumerate() {
        if let Some(change) = entry.change.filter(|it| it.turn != Turn::After && is_refused(it.id)) {
            let later = (place..entries.len()).filter(|&other| is_a_rule_for(&entries[other], entry)).collect_vec();
            refused.entry(later).or_default().push((change.id, &entry.object));
        }
    }
    let mut races = BTreeMap::new();
    for (later, workloads) in refused.into_iter().filter(|(later, _)| !later.is_empty()) {
        let others = entries.iter().enumerate().filter(|(place, _)| !later.contains(place));
        let manifests = others.map(|(_, it)| it.manifest.clone()).collect_vec();
        let written = write(today.cluster, &manifests, namespace)?;
        let survey = Survey::new(&written.cluster, today.policy);
        let played = change::play(&mut World::new(survey.model()), &written.changes());
        let may_run = |object: &ObjectRef| {
            let change = written.entries.iter().find(|it| it.object == *object).and_then(|it| it.change);
            change.and_then(|it| played.fates.get(&it.id)).is_some_and(|it| it.orders_stuck < played.orders)
        };
        let rules = later.iter().map(|&place| &entries[place].object).collect_vec();
        races.extend(workloads.into_iter().filter(|(_, object)| may_run(object)).map(|(id, _)| (id, rules.clone())));
    }
    Ok(races)
}

/// Whether admission consults `rule` for the pods of `workload`. A namespace's labels set its Pod Security level.
fn is_a_rule_for(rule: &Entry, workload: &Entry) -> bool {
    match rule.manifest.record.as_ref().map(|it| it.kind()) {
        Some(Kind::LimitRange | Kind::ResourceQuota) => rule.object.namespace == workload.object.namespace,
        Some(Kind::Namespace) => !rule.is_new && rule.object.name == workload.object.namespace,
        Some(Kind::MutatingWebhooks | Kind::ValidatingWebhooks) => true,
        _ => false,
    }
}
