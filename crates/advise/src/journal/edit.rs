//! Edits of API objects as the server sent them. The model drops fields, so it cannot be written back.

use cluster::Kind;
use serde_json::{Value, json};

pub const FIELD_MANAGER: &str = "quarterdeck";

/// A new value for one field. Null removes the field.
#[derive(Clone, Debug, PartialEq)]
pub struct Edit {
    path: Vec<String>,
    value: Value,
}

impl Edit {
    pub(super) fn new(path: &[&str], value: Value) -> Self {
        Self { path: path.iter().map(|&name| name.to_owned()).collect(), value }
    }

    pub(super) fn list(path: &[&str], items: Vec<Value>) -> Self {
        Self::new(path, if items.is_empty() { Value::Null } else { items.into() })
    }

    /// Does what `kubectl rollout restart` does.
    pub fn restart(time: String) -> Self {
        Self::new(&["spec", "template", "metadata", "annotations", "kubectl.kubernetes.io/restartedAt"], time.into())
    }

    /// Gives up our ownership of the object's fields; `None` where there is none to give up.
    ///
    /// A patch makes us the owner of the whole list of tolerations, and the next server-side apply of that list, such
    /// as Helm 4's, would fail on a conflict. Where we are the only manager, nobody applies it that way.
    pub fn disown(object: &Value) -> Option<Self> {
        const PATH: &[&str] = &["metadata", "managedFields"];
        let (ours, theirs): (Vec<_>, Vec<_>) =
            list_at(object, PATH).into_iter().partition(|entry| entry["manager"] == FIELD_MANAGER);
        (!ours.is_empty() && !theirs.is_empty()).then(|| Self::list(PATH, theirs))
    }

    pub fn is_made(&self, object: &Value) -> bool {
        *self.path.iter().fold(object, |parent, name| &parent[name]) == self.value
    }

    /// A merge patch replaces a list whole, so it carries the version that was read: the server then refuses it
    /// if anyone has written since.
    pub fn patch_for(&self, object: &Value) -> Value {
        let mut patch = json!({"metadata": {"resourceVersion": object["metadata"]["resourceVersion"]}});
        self.make(&mut patch);
        patch
    }

    pub fn make(&self, object: &mut Value) {
        *self.path.iter().fold(object, |parent, name| &mut parent[name]) = self.value.clone();
    }
}

pub(super) fn list_at(object: &Value, path: &[&str]) -> Vec<Value> {
    path.iter().fold(object, |parent, name| &parent[name]).as_array().cloned().unwrap_or_default()
}

/// The path of a field of a controller's pod spec.
pub(super) fn in_pod_spec(kind: &str, field: &'static str) -> Vec<&'static str> {
    let job: &[_] = if kind == Kind::CronJob.name() { &["spec", "jobTemplate"] } else { &[] };
    [job, &["spec", "template", "spec", field]].concat()
}

/// Whether a change to this controller's template starts a rollout.
pub fn replaces_pods(kind: &str, object: &Value) -> bool {
    let spec = &object["spec"];
    spec["replicas"] != 0
        && match Kind::of("", kind) {
            Some(Kind::Deployment) => spec["paused"] != true,
            Some(Kind::StatefulSet | Kind::DaemonSet) => spec["updateStrategy"]["type"] != "OnDelete",
            _ => false,
        }
}
