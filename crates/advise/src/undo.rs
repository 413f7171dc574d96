//! What `undo` takes back, in which order, and what it leaves.

use std::collections::BTreeMap;

use cluster::{Cluster, Controller, Coverage, Effect, Kind, Pool, Record, Taint, Text};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::control_plane::ControlPlane;
use crate::journal::{Alteration, Change, Edit, FIELD_MANAGER, Journal, Reversal, replaces_pods};
use crate::plan::disruption::rollout_gap;
use crate::words::some_of;
use crate::{ObjectRef, Policy};

#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Undo {
    /// Taints first, so that no pod loses a toleration that it still needs; then fixes; then labels.
    pub reverts: Vec<Revert>,
    /// What others have changed since.
    pub left_alone: Vec<LeftAlone>,
    /// The workloads that `apply` moved. Their pods do not move back.
    pub not_moved_back: Vec<ObjectRef>,
    /// The taints that stay because no journal says that `apply` set them there.
    pub remaining_taints: Vec<RemainingTaint>,
}

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct RemainingTaint {
    pub taint: String,
    pub nodes: Vec<Text>,
}

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Revert {
    #[serde(skip)]
    pub change: Change,
    pub object: ObjectRef,
    pub removes: String,
    /// The taint or label that `apply` replaced.
    pub restores: Option<String>,
    /// Whether it replaces running pods.
    pub restarts: bool,
    pub warning: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct LeftAlone {
    pub object: ObjectRef,
    pub change: String,
    pub reason: String,
}

impl LeftAlone {
    pub fn new(change: &Change, reason: String) -> Self {
        Self { object: change.object.clone(), change: change.alteration.to_string(), reason }
    }
}

/// `objects` holds, as the server sent them, every node and each workload of the journal that still exists.
pub fn undo(journal: &Journal, mut objects: BTreeMap<ObjectRef, Value>) -> Undo {
    let mut changes: Vec<_> = journal.changes.iter().rev().collect();
    changes.sort_by_key(|change| (stage(change), &change.object));
    let mut undo = Undo { not_moved_back: journal.moved.clone(), ..Undo::default() };
    for change in changes {
        match change.reversal(objects.get(&change.object)) {
            Reversal::AsBefore => {}
            Reversal::Overtaken(reason) => undo.left_alone.push(LeftAlone::new(change, reason)),
            Reversal::Edit(edit) => {
                undo.reverts.push(Revert {
                    change: change.clone(),
                    object: change.object.clone(),
                    removes: change.alteration.to_string(),
                    restores: restores(change),
                    restarts: replaces_pods(&change.object.kind, &objects[&change.object]),
                    warning: warning(journal, change, &edit, &objects),
                });
                // An older change to the same field is judged by what this one leaves.
                objects.entry(change.object.clone()).and_modify(|object| edit.make(object));
            }
        }
    }
    if let Some(taint) = &journal.decided.taint {
        let nodes: Vec<_> = nodes_with(&objects, |each| each == taint).collect();
        undo.remaining_taints.extend((!nodes.is_empty()).then(|| RemainingTaint { taint: taint.to_string(), nodes }));
    }
    undo
}

/// Nothing can be reverted, but a lost journal may have left taints: on the control plane, or wherever we wrote.
pub fn without_a_journal(nodes: &BTreeMap<ObjectRef, Value>, policy: &Policy) -> serde_json::Result<Undo> {
    let (pool, mut records) = (Pool::default(), Vec::new());
    for node in nodes.values() {
        records.extend(Record::decode(Kind::Node, node.to_string().as_bytes(), &pool)?);
    }
    let cluster = Cluster::new(records, Coverage::default());
    let control_plane = ControlPlane::find(&cluster, policy.control_plane_selector.as_ref());
    let control_plane = cluster.node_names(&control_plane.nodes);
    let mut remaining = BTreeMap::<String, Vec<Text>>::new();
    for (ObjectRef { name, .. }, node) in nodes {
        let mut managers = node["metadata"]["managedFields"].as_array().into_iter().flatten();
        if control_plane.contains(name) || managers.any(|entry| entry["manager"] == FIELD_MANAGER) {
            for taint in taints_of(node).iter().filter(|taint| !taint.is_automatic()) {
                remaining.entry(taint.to_string()).or_default().push(name.clone());
            }
        }
    }
    let remaining_taints = remaining.into_iter().map(|(taint, nodes)| RemainingTaint { taint, nodes }).collect();
    Ok(Undo { remaining_taints, ..Undo::default() })
}

fn taints_of(node: &Value) -> Vec<Taint> {
    Vec::deserialize(&node["spec"]["taints"]).unwrap_or_default()
}

fn nodes_with(objects: &BTreeMap<ObjectRef, Value>, test: impl Fn(&Taint) -> bool) -> impl Iterator<Item = Text> {
    let nodes = objects.iter().filter(move |(_, object)| taints_of(object).iter().any(&test));
    nodes.map(|(node, _)| node.name.clone())
}

fn stage(change: &Change) -> u8 {
    match change.alteration {
        Alteration::Taint { .. } => 0,
        Alteration::Toleration { .. } | Alteration::HonorTaints { .. } => 1,
        Alteration::Label { .. } => 2,
    }
}

fn restores(change: &Change) -> Option<String> {
    match &change.alteration {
        Alteration::Taint { replaces: Some(taint), .. } => Some(taint.to_string()),
        Alteration::Label { key, replaces: Some(value), .. } => Some(format!("{key}={value}")),
        _ => None,
    }
}

/// `objects` are as the earlier reverts leave them.
fn warning(journal: &Journal, change: &Change, edit: &Edit, objects: &BTreeMap<ObjectRef, Value>) -> Option<String> {
    let needed_for = match &change.alteration {
        Alteration::Taint { replaces: Some(old), .. } if old.effect == Effect::NoExecute => {
            return Some(format!("pods there that do not tolerate {old} are evicted at once"));
        }
        Alteration::Taint { .. } | Alteration::Label { .. } => return None,
        Alteration::Toleration { toleration } => {
            Some(Taint::new(&toleration.key, &toleration.value, toleration.effect))
        }
        Alteration::HonorTaints { .. } => journal.decided.taint.clone(),
    };
    let mut reverted = objects[&change.object].clone();
    edit.make(&mut reverted);
    let kind = Kind::of("", &change.object.kind)?;
    let record = Record::decode(kind, reverted.to_string().as_bytes(), &Pool::default());
    let Ok(Some(Record::Controller(controller))) = record else { return None };
    let closed = needed_for.and_then(|taint| closed_nodes(&taint, &controller, objects));
    let warnings: Vec<_> = closed.into_iter().chain(gap(&controller, &reverted)).collect();
    (!warnings.is_empty()).then(|| warnings.join("; "))
}

/// The taint may stay, or another with its key come back, on nodes that the workload needed the fix for.
fn closed_nodes(needed_for: &Taint, reverted: &Controller, objects: &BTreeMap<ObjectRef, Value>) -> Option<String> {
    let mut taints = objects.values().flat_map(taints_of).filter(|it| it.takes_the_place_of(needed_for));
    let first_untolerated = taints.clone().find(|it| it.is_hard() && !reverted.template().spec.tolerates(it));
    let taint = taints.find(|it| it == needed_for).or(first_untolerated)?;
    let nodes = some_of(nodes_with(objects, |each| *each == taint));
    Some(format!("{taint} stays on {nodes}, as apply did not set it there: new pods may find no node without the fix"))
}

fn gap(controller: &Controller, object: &Value) -> Option<String> {
    let count = |field: &str| object["status"][field].as_u64().unwrap_or(0) as usize;
    let (desired, ready) = match controller.kind {
        Kind::DaemonSet => (count("desiredNumberScheduled"), count("numberReady")),
        _ => (controller.replicas() as usize, count("readyReplicas")),
    };
    if ready == 0 || !replaces_pods(controller.kind.name(), object) {
        return None;
    }
    rollout_gap(controller, desired, ready).map(|cause| format!("no pod is ready until the restart ends: {cause}"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn journal() -> Journal {
        serde_json::from_str(include_str!("../samples/journal-v1.json")).unwrap()
    }

    fn node(name: &str, value: &str) -> (ObjectRef, Value) {
        let metadata = json!({"uid": format!("{name}-uid"), "labels": {"tier": "control"}});
        let spec = json!({"taints": [{"key": "dedicated", "value": value, "effect": "NoSchedule"}]});
        (ObjectRef::node(name), json!({"metadata": metadata, "spec": spec}))
    }

    fn postgres() -> (ObjectRef, Value) {
        let tolerations = json!([{"key": "dedicated", "value": "cp", "effect": "NoSchedule"}]);
        let spec = json!({"template": {"spec": {"tolerations": tolerations}}});
        (
            journal().changes[0].object.clone(),
            json!({"metadata": {"name": "postgres", "uid": "postgres-uid"}, "spec": spec}),
        )
    }

    fn removed(undo: &Undo) -> Vec<&str> {
        undo.reverts.iter().map(|revert| revert.removes.as_str()).collect()
    }

    #[test]
    fn taints_go_first_and_labels_last() {
        let undo = undo(&journal(), [node("cp-1", "cp"), postgres()].into());
        let expected = ["taint dedicated=cp:NoSchedule", "toleration of dedicated=cp:NoSchedule", "label tier=control"];
        assert_eq!(removed(&undo), expected);
        assert_eq!(undo.reverts[0].restores.as_deref(), Some("dedicated=old:NoSchedule"));
        assert!(undo.reverts[1].restarts && undo.remaining_taints.is_empty());
        assert_eq!(undo.left_alone[0].reason, "it has been deleted");
    }

    #[test]
    fn a_taint_that_stays_is_named_beside_the_fix_that_needs_it() {
        let undo = undo(&journal(), [node("cp-1", "cp"), node("cp-2", "cp"), postgres()].into());
        assert!(undo.reverts[1].warning.as_ref().unwrap().contains("stays on cp-2,"));
        assert_eq!(undo.remaining_taints[0].nodes, ["cp-2"]);
    }

    #[test]
    fn a_revert_that_would_stop_a_workload_has_a_warning() {
        let warning = |replicas: u32, nodes: &[(ObjectRef, Value)]| {
            let (name, mut postgres) = postgres();
            sketch::merge(
                &mut postgres,
                json!({"spec": {"replicas": replicas}, "status": {"readyReplicas": replicas}}),
            );
            let undo = undo(&journal(), nodes.iter().cloned().chain([(name.clone(), postgres)]).collect());
            undo.reverts.into_iter().find(|revert| revert.object == name).unwrap().warning
        };
        assert_eq!(warning(2, &[]), None);
        assert!(warning(1, &[]).unwrap().starts_with("no pod is ready until the restart ends: it has one pod"));
        assert!(warning(2, &[node("cp-1", "cp")]).unwrap().starts_with("dedicated=old:NoSchedule stays on cp-1,"));
    }

    #[test]
    fn two_changes_to_one_taint_unwind_in_turn_even_if_the_second_was_never_made() {
        let mut journal = journal();
        let [taint, replaces] = ["dedicated=newer:NoSchedule", "dedicated=cp:NoSchedule"].map(|t| t.parse().unwrap());
        let alteration = Alteration::Taint { taint, replaces: Some(replaces) };
        journal.record(&Change { alteration, ..journal.changes[1].clone() });
        let expected = ["taint dedicated=newer:NoSchedule", "taint dedicated=cp:NoSchedule", "label tier=control"];
        assert_eq!(removed(&undo(&journal, [node("cp-1", "newer")].into())), expected);
        assert_eq!(removed(&undo(&journal, [node("cp-1", "cp")].into())), expected[1..]);
    }
}
