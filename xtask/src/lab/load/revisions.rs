//! Keeps StatefulSets and DaemonSets from rolling after a load.
//!
//! Their controllers replace each pod whose revision label is not that of the ControllerRevision that holds the
//! current template. Dumps have no revisions, so one is made for each owner, under the label that its pods carry.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::{Key, key, key_of};
use crate::lab::kinds::text;

const LABEL: &str = "controller-revision-hash";

/// The current revision's label, for each StatefulSet and DaemonSet.
pub struct Revisions(HashMap<Key, String>);

impl Revisions {
    pub fn of(objects: &[Value]) -> Self {
        let mut labelled: Vec<_> = objects.iter().filter(|pod| pod["metadata"]["labels"][LABEL].is_string()).collect();
        labelled.sort_by_key(|pod| text(&pod["metadata"]["creationTimestamp"]));
        let newest: HashMap<_, _> =
            labelled.iter().filter_map(|pod| Some((owner_of(pod)?, text(&pod["metadata"]["labels"][LABEL])))).collect();
        let owners = objects.iter().filter(|object| matches!(text(&object["kind"]), "StatefulSet" | "DaemonSet"));
        let labels = owners.map(|owner| {
            let key = key_of(owner);
            let known = owner["status"]["updateRevision"].as_str().or_else(|| newest.get(&key).copied());
            let label = known.map_or_else(|| format!("loaded-{:x}", fastrand::u32(..)), str::to_owned);
            (key, label)
        });
        Self(labels.collect())
    }

    /// A pod with no revision label is taken to be current.
    pub fn label_pod(&self, object: &mut Value) {
        if object["kind"] == "Pod"
            && object["metadata"]["labels"].get(LABEL).is_none()
            && let Some(label) = owner_of(object).and_then(|owner| self.0.get(&owner))
        {
            object["metadata"]["labels"][LABEL] = label.as_str().into();
        }
    }

    /// The ControllerRevision for an object as the API server returned it, if it needs one.
    pub fn for_owner(&self, owner: &Value) -> Option<Value> {
        let label = self.0.get(&key_of(owner))?;
        let Value::Object(metadata) = &owner["metadata"] else { return None };
        let mut template = owner["spec"]["template"].clone();
        let mut labels = template["metadata"]["labels"].clone();
        // A StatefulSet's pods carry the revision's name; a DaemonSet's, its label.
        let name = if owner["kind"] == "StatefulSet" {
            label.clone()
        } else {
            labels[LABEL] = label.as_str().into();
            format!("{}-{label}", text(&metadata["name"]))
        };
        template["$patch"] = "replace".into();
        // The controllers compare bytes, and Go writes keys in order.
        template.sort_all_objects();
        let reference = json!({
            "apiVersion": "apps/v1", "kind": owner["kind"], "name": metadata["name"], "uid": metadata["uid"],
            "controller": true,
        });
        Some(json!({
            "apiVersion": "apps/v1", "kind": "ControllerRevision",
            "metadata": {
                "name": name, "namespace": metadata["namespace"], "labels": labels, "ownerReferences": [reference],
            },
            "data": {"spec": {"template": template}},
            "revision": 1,
        }))
    }
}

fn owner_of(pod: &Value) -> Option<Key> {
    let owners = pod["metadata"]["ownerReferences"].as_array()?;
    let owner = owners.iter().find(|owner| owner["controller"] == true)?;
    Some(key(&owner["kind"], &pod["metadata"]["namespace"], &owner["name"]))
}
