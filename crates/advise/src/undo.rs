//! What `undo` takes back, in which order, and what it leaves.

use std::collections::BTreeMap;

use cluster::{Effect, Kind, Taint};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::ObjectRef;
use crate::journal::{Alteration, Change, Journal, Reversal, replaces_pods};
use crate::words::some_of;

#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Undo {
    /// Taints first, so that no pod loses a toleration that it still needs; then fixes; then labels.
    pub reverts: Vec<Revert>,
    /// What others have changed since.
    pub left_alone: Vec<LeftAlone>,
    /// The workloads that `apply` moved. Their pods do not move back.
    pub not_moved_back: Vec<ObjectRef>,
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
                    warning: warning(journal, change, &objects),
                });
                // An older change to the same field is judged by what this one leaves.
                objects.entry(change.object.clone()).and_modify(|object| edit.make(object));
            }
        }
    }
    undo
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

fn warning(journal: &Journal, change: &Change, objects: &BTreeMap<ObjectRef, Value>) -> Option<String> {
    let needed_for = match &change.alteration {
        Alteration::Taint { replaces: Some(old), .. } if old.effect == Effect::NoExecute => {
            return Some(format!("pods there that do not tolerate {old} are evicted at once"));
        }
        Alteration::Taint { .. } | Alteration::Label { .. } => return None,
        Alteration::Toleration { toleration } => Taint::new(&toleration.key, &toleration.value, toleration.effect),
        Alteration::HonorTaints { .. } => journal.decided.taint.clone()?,
    };
    let carries =
        |node: &Value| Vec::<Taint>::deserialize(&node["spec"]["taints"]).is_ok_and(|all| all.contains(&needed_for));
    let nodes = objects.iter().filter(|(object, node)| object.kind == Kind::Node.name() && carries(node));
    let nodes = some_of(nodes.map(|(object, _)| &object.name));
    (!nodes.is_empty()).then(|| {
        format!(
            "{needed_for} stays on {nodes}, as apply did not set it there: new pods may find no node without the fix"
        )
    })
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
        (journal().changes[0].object.clone(), json!({"metadata": {"uid": "postgres-uid"}, "spec": spec}))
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
        assert!(undo.reverts[1].restarts && undo.reverts[1].warning.is_none());
        assert_eq!(undo.left_alone[0].reason, "it has been deleted");
    }

    #[test]
    fn a_taint_that_stays_is_named_beside_the_fix_that_needs_it() {
        let undo = undo(&journal(), [node("cp-1", "cp"), node("cp-2", "cp"), postgres()].into());
        assert!(undo.reverts[1].warning.as_ref().unwrap().contains("stays on cp-2,"));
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
