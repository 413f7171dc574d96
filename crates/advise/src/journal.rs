//! The record of what `apply` changed, kept in the cluster.

mod change;
mod edit;

use cluster::{Cluster, ConfigMap, Taint};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use change::{Alteration, Change, PriorPolicy, Reversal, StaleFix, Wish};
pub use edit::{Edit, FIELD_MANAGER, replaces_pods};

use crate::versioned::{self, FormatError};
use crate::{ObjectRef, WorkloadName};

const FORMAT_VERSION: u64 = 1;

/// What earlier runs decided, which later plans keep to.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Decided {
    pub taint: Option<Taint>,
    pub accepted: Vec<WorkloadName>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Journal {
    #[serde(flatten)]
    pub decided: Decided,
    /// Oldest first. Each is recorded before it is made, so an interrupted run may have left one unmade.
    pub changes: Vec<Change>,
    /// Rollouts and moves that were started, and not seen to end.
    pub unfinished: Vec<Rollout>,
    /// The workloads of which a move was started.
    pub moved: Vec<ObjectRef>,
}

/// A replacement of one workload's pods.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rollout {
    pub cause: Cause,
    pub workload: ObjectRef,
    /// The built-in controller.
    pub target: ObjectRef,
    /// How many pods are ready at its end.
    pub ready: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Cause {
    Fix,
    Restart,
    Eviction,
}

#[derive(Debug, thiserror::Error)]
pub enum JournalError {
    #[error("the journal in ConfigMap kube-system/quarterdeck cannot be read: {0}")]
    Newer(FormatError),
    #[error(
        "the journal in ConfigMap kube-system/quarterdeck cannot be read: {0}. It is kept as it is. Repair it with \
         `kubectl edit configmap quarterdeck -n kube-system`. Or save a copy and delete it: `quarterdeck undo` then \
         names the taints that remain, for you to remove"
    )]
    Damaged(String),
}

pub fn decided(cluster: &Cluster) -> Result<Decided, JournalError> {
    Ok(Journal::of(cluster)?.decided)
}

impl Journal {
    /// The key in the ConfigMap's data.
    pub const KEY: &str = "journal.json";

    pub fn of(cluster: &Cluster) -> Result<Self, JournalError> {
        cluster.journal.as_deref().map_or(Ok(Self::default()), Self::stored_in)
    }

    fn stored_in(config_map: &ConfigMap) -> Result<Self, JournalError> {
        Self::from_document(&document_in(config_map)?)
    }

    /// For whoever is to write it or to undo it. A list of changes that is lost must not pass for an empty one.
    pub fn whole_in(config_map: &ConfigMap) -> Result<Self, JournalError> {
        let document = document_in(config_map)?;
        let journal = Self::from_document(&document)?;
        match document.get("changes") {
            Some(_) => Ok(journal),
            None => Err(JournalError::Damaged("it has no key changes".to_owned())),
        }
    }

    fn from_document(document: &Value) -> Result<Self, JournalError> {
        let journal = Self::deserialize(document).map_err(|error| JournalError::Damaged(error.to_string()))?;
        if let Some(key) = dropped_key(document, &journal.document()) {
            return Err(JournalError::Damaged(format!("it has an unknown key {key:?}")));
        }
        // An empty journal is never stored.
        if journal == Self::default() {
            return Err(JournalError::Damaged("it records nothing".to_owned()));
        }
        Ok(journal)
    }

    fn document(&self) -> Value {
        let mut document = serde_json::json!(self);
        document[versioned::FIELD] = FORMAT_VERSION.into();
        document
    }

    pub fn text(&self) -> String {
        format!("{:#}\n", self.document())
    }

    /// A loss stays accepted until `undo`.
    pub fn decide(&mut self, decided: &Decided) {
        self.decided.taint = decided.taint.clone().or(self.decided.taint.take());
        self.decided.accepted.extend(decided.accepted.iter().cloned());
        self.decided.accepted.sort();
        self.decided.accepted.dedup();
    }

    /// Repeats, and changes to an earlier object of the same name, are dropped: a node may rejoin any number of times.
    /// A value that went back and forth is no repeat, since `undo` must retrace each step.
    pub fn record(&mut self, change: &Change) {
        self.changes.retain(|old| old.object != change.object || old.uid == change.uid);
        if self.changes.iter().rfind(|old| old.has_the_place_of(change)) == Some(change) {
            self.forget(change);
        }
        self.changes.push(change.clone());
    }

    /// Only the latest, where it was made more than once.
    pub fn forget(&mut self, change: &Change) {
        if let Some(position) = self.changes.iter().rposition(|old| old == change) {
            self.changes.remove(position);
        }
    }

    pub fn start(&mut self, rollout: &Rollout) {
        self.finish(rollout);
        self.unfinished.push(rollout.clone());
        if rollout.cause != Cause::Fix && !self.moved.contains(&rollout.workload) {
            self.moved.push(rollout.workload.clone());
        }
    }

    pub fn finish(&mut self, rollout: &Rollout) {
        self.unfinished.retain(|old| old.target != rollout.target);
    }
}

fn document_in(config_map: &ConfigMap) -> Result<Value, JournalError> {
    let Some(text) = config_map.data.get(Journal::KEY) else {
        return Err(JournalError::Damaged(match config_map.data.is_empty() {
            true => "it has no data".to_owned(),
            false => format!("it has no key {}, so something else may own it", Journal::KEY),
        }));
    };
    versioned::parse(text, FORMAT_VERSION).map_err(|error| match error {
        FormatError::Newer { .. } => JournalError::Newer(error),
        _ => JournalError::Damaged(error.to_string()),
    })
}

/// A key of `stored` that would be lost if it were written back as `understood`. serde cannot deny unknown fields
/// beside flattened ones.
fn dropped_key<'a>(stored: &'a Value, understood: &Value) -> Option<&'a str> {
    match stored {
        Value::Object(fields) => fields.iter().find_map(|(key, value)| match understood.get(key) {
            Some(kept) => dropped_key(value, kept),
            None if value.is_null() || value == "" => None,
            None => Some(key.as_str()),
        }),
        Value::Array(items) => items.iter().enumerate().find_map(|(index, item)| dropped_key(item, &understood[index])),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use sketch::Sketch;

    use super::*;

    const VERSION_1: &str = include_str!("../samples/journal-v1.json");

    fn stored(data: serde_json::Value) -> Result<Journal, JournalError> {
        let metadata = json!({"namespace": "kube-system", "name": "quarterdeck"});
        let config_map = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data});
        Journal::of(&Sketch::with_nodes(1, 1).with(config_map).cluster())
    }

    #[test]
    fn a_version_1_journal_opens_and_is_written_back_whole() {
        let journal = stored(json!({Journal::KEY: VERSION_1})).unwrap();
        assert_eq!(journal.decided.taint.as_ref().unwrap().to_string(), "dedicated=cp:NoSchedule");
        assert_eq!(journal.decided.accepted, ["ingress/nginx".parse().unwrap()]);
        assert_eq!((journal.changes.len(), journal.unfinished.len(), journal.moved.len()), (4, 1, 1));
        assert_eq!(stored(json!({Journal::KEY: journal.text()})).unwrap(), journal);
    }

    #[test]
    fn a_newer_damaged_or_foreign_journal_is_refused() {
        for (data, cause) in [
            (json!({Journal::KEY: r#"{"formatVersion": 2, "changes": 7}"#}), "format version 2"),
            (json!({Journal::KEY: "{}"}), "no formatVersion"),
            (json!({Journal::KEY: &VERSION_1[..90]}), "EOF"),
            (json!({Journal::KEY: VERSION_1.replace("\"changes", "\"chnages")}), "unknown key \"chnages\""),
            (json!({Journal::KEY: VERSION_1.replace("\"replaces\": {", "\"replace\": {")}), "key \"replace\""),
            (json!({Journal::KEY: r#"{"formatVersion": 1, "changes": []}"#}), "records nothing"),
            (json!({}), "it has no data. It is kept as it is. Repair it"),
            (json!({"settings": "mine"}), "something else may own it"),
        ] {
            let error = stored(data).unwrap_err().to_string();
            assert!(error.contains(cause), "{error}");
        }
    }

    #[test]
    fn a_value_that_goes_back_and_forth_keeps_every_step() {
        let set = |value: &str, before: Option<&str>| {
            let alteration =
                Alteration::Label { key: "tier".into(), value: value.into(), replaces: before.map(Into::into) };
            Change { object: ObjectRef::node("cp-1"), uid: "1".into(), alteration }
        };
        let steps = [set("a", None), set("b", Some("a")), set("a", Some("b")), set("b", Some("a"))];
        let mut journal = Journal::default();
        steps.iter().for_each(|change| journal.record(change));
        assert_eq!(journal.changes, steps);
        journal.forget(&steps[3]);
        assert_eq!(journal.changes, steps[..3]);
    }

    #[test]
    fn repairs_and_rejoins_do_not_make_it_grow() {
        let mut journal = stored(json!({Journal::KEY: VERSION_1})).unwrap();
        let taint = journal.changes[1].clone();
        journal.record(&taint);
        assert_eq!(journal.changes.len(), 4);
        // The label was on the node that is gone.
        journal.record(&Change { uid: "rejoined".into(), ..taint });
        assert_eq!(journal.changes.len(), 3);
    }
}
