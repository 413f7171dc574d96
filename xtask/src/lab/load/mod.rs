//! Loads a dump so that the real controllers find nothing to change.

mod prepare;
mod revisions;

use std::collections::{BTreeMap, HashMap};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::kinds::{DUMPED, POD_SECURITY, collection_path, path_of, ready_status, text};
use super::{Api, Kubelets};
use crate::support::lock;
use revisions::Revisions;

const PARALLEL_REQUESTS: usize = 8;

/// Kind, namespace and name.
type Key = (String, String, String);

fn key(kind: &Value, namespace: &Value, name: &Value) -> Key {
    (text(kind).to_owned(), text(namespace).to_owned(), text(name).to_owned())
}

fn key_of(object: &Value) -> Key {
    key(&object["kind"], &object["metadata"]["namespace"], &object["metadata"]["name"])
}

pub struct Loaded {
    /// Whether something names an owner that the dump lacks.
    pub has_missing_owners: bool,
}

pub fn load(api: &Api, kubelets: &Kubelets, objects: &[Value]) -> Result<Loaded> {
    let implied = prepare::implied_objects(objects);
    // Of two objects with one name the later wins, so what the dump holds replaces what it implies.
    let by_key: BTreeMap<_, _> = implied.iter().chain(objects).map(|object| (key_of(object), object)).collect();
    let of_kind = |kind: &'static str| by_key.values().copied().filter(move |object| object["kind"] == kind);
    for node in of_kind("Node") {
        match ready_status(node) {
            Some("Unknown") => kubelets.power_off(text(&node["metadata"]["name"])),
            Some("False") => kubelets.report_not_ready(text(&node["metadata"]["name"])),
            _ => {}
        }
    }
    let revisions = Revisions::of(objects);
    let loader = Loader { api, revisions, uids: Mutex::default(), has_missing_owners: AtomicBool::new(false) };
    for (api_version, kind) in DUMPED {
        in_parallel(of_kind(kind).collect(), |object| {
            let (_, namespace, name) = key_of(object);
            loader.load(api_version, object).with_context(|| format!("cannot load {kind} {namespace}/{name}"))
        })?;
    }
    // Any earlier, it would have been given to the pods that have no class.
    for class in of_kind("PriorityClass").filter(|class| class["globalDefault"] == true) {
        api.patch(&path_of(class), &json!({"globalDefault": true}))?;
    }
    // Any earlier, it would have refused the pods that are older than the label.
    for namespace in of_kind("Namespace") {
        if let Some(level) = namespace["metadata"]["labels"].get(POD_SECURITY) {
            api.patch(&path_of(namespace), &json!({"metadata": {"labels": {POD_SECURITY: level}}}))?;
        }
    }
    Ok(Loaded { has_missing_owners: loader.has_missing_owners.into_inner() })
}

struct Loader<'a> {
    api: &'a Api,
    revisions: Revisions,
    /// The UIDs that the API server has given out.
    uids: Mutex<HashMap<Key, Value>>,
    has_missing_owners: AtomicBool,
}

impl Loader<'_> {
    fn load(&self, api_version: &str, original: &Value) -> Result<()> {
        let mut object = prepare::for_creation(original);
        object["apiVersion"] = api_version.into();
        self.relink(&mut object);
        self.revisions.label_pod(&mut object);
        let created = self.create(&object)?;
        lock(&self.uids).insert(key_of(original), created["metadata"]["uid"].clone());
        if let Some(revision) = self.revisions.for_owner(&created) {
            self.api.create(&revision)?;
        }
        let path = path_of(&object);
        if let Some(status) = prepare::status(original) {
            self.api.patch(&format!("{path}/status"), &json!({"status": status}))?;
        }
        let can_linger = matches!(text(&original["kind"]), "Pod" | "PersistentVolumeClaim");
        if can_linger && original["metadata"]["deletionTimestamp"].is_string() {
            self.api.delete(&path)?;
        }
        Ok(())
    }

    /// What every cluster starts with, such as `kube-system`, only gains the dump's labels.
    fn create(&self, object: &Value) -> Result<Value> {
        let reply = self.api.request("POST", &collection_path(object), Some(("application/json", object)))?;
        let is_built_in = matches!(text(&object["kind"]), "Namespace" | "PriorityClass" | "Service" | "ServiceAccount");
        if reply.status == 409 && is_built_in {
            let labels = object["metadata"].get("labels").cloned().unwrap_or_else(|| json!({}));
            return self.api.patch(&path_of(object), &json!({"metadata": {"labels": labels}}));
        }
        reply.success()
    }

    /// Points references at the new UIDs.
    fn relink(&self, object: &mut Value) {
        let uids = lock(&self.uids);
        let namespace = object["metadata"]["namespace"].clone();
        for owner in prepare::items_at(object, "/metadata/ownerReferences") {
            let scopes = [&namespace, &Value::Null];
            match scopes.iter().find_map(|scope| uids.get(&key(&owner["kind"], scope, &owner["name"]))) {
                Some(uid) => owner["uid"] = uid.clone(),
                None => self.has_missing_owners.store(true, Ordering::SeqCst),
            }
            if text(&owner["uid"]).is_empty() {
                owner["uid"] = "missing".into();
            }
        }
        if let Some(claim) = object.pointer_mut("/spec/claimRef").filter(|claim| claim.is_object())
            && let Some(uid) = uids.get(&key(&json!("PersistentVolumeClaim"), &claim["namespace"], &claim["name"]))
        {
            claim["uid"] = uid.clone();
            claim["resourceVersion"] = Value::Null;
        }
    }
}

pub fn in_parallel(objects: Vec<&Value>, work: impl Fn(&Value) -> Result<()> + Sync) -> Result<()> {
    let share = objects.len().div_ceil(PARALLEL_REQUESTS).max(1);
    thread::scope(|scope| {
        let chunks = objects.chunks(share);
        let workers: Vec<_> = chunks.map(|chunk| scope.spawn(|| chunk.iter().copied().try_for_each(&work))).collect();
        workers.into_iter().try_for_each(|worker| worker.join().unwrap_or_else(|p| std::panic::resume_unwind(p)))
    })
}
