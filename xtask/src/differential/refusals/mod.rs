//! Compares the refusals of `explain` with those of the real API server, which is asked by a dry run.

mod generate;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use anyhow::{Context, Result, bail};
use serde_json::{Value, json};

use super::Product;
use crate::lab::{Api, Lab, LabOptions, collection_path, path_of, text, wait_for};
use generate::Tenant;

/// Words of each plugin's message. What a LimitRange's defaults make invalid counts as LimitRanger's.
const PLUGINS: [(&str, &str); 10] = [
    ("being terminated", "NamespaceLifecycle"),
    ("violates PodSecurity", "PodSecurity"),
    ("looking up service account", "ServiceAccount"),
    ("no PriorityClass", "Priority"),
    ("priority admission controller", "Priority"),
    ("untimeClass", "RuntimeClass"),
    ("exceeded quota", "ResourceQuota"),
    ("failed quota", "ResourceQuota"),
    (" per ", "LimitRanger"),
    ("than or equal to", "LimitRanger"),
];
const ADMITTED: &str = "admitted";

#[derive(Default)]
pub struct Refusals {
    /// How many pods the server refused by each plugin, and how many it admitted.
    pub outcomes: BTreeMap<&'static str, usize>,
    pub wrong: Vec<String>,
}

/// A cluster, and the server's answer to one pod of each of its Deployments.
pub struct DryRuns {
    objects: Vec<Value>,
    /// By `namespace/name`: the plugin that refused, and its message.
    answers: BTreeMap<String, (&'static str, String)>,
}

impl DryRuns {
    pub fn observe(seed: u64, pods: usize, version: &str) -> Result<Self> {
        // The Deployment controller must not run, or it would create the pods.
        let lab = Lab::start(LabOptions {
            version: version.into(),
            service_account_admission: true,
            controllers_only: Some("resourcequota"),
            ..LabOptions::api_only()
        })?;
        let api: &Api = &lab;
        let (shared, tenants) = generate::cluster(seed, pods, version);
        for object in shared.iter().chain(tenants.iter().flat_map(|tenant| &tenant.objects)) {
            let created = api.create(object)?;
            if let Some(status) = object.get("status") {
                api.patch(&format!("{}/status", path_of(&created)), &json!({"status": status}))?;
            }
        }
        lab.start_controllers()?;
        wait_for("the quotas to be counted", crate::lab::PATIENCE, || {
            Ok(api.list("/api/v1/resourcequotas")?.iter().all(is_counted))
        })?;
        for Tenant { namespace, .. } in &tenants {
            let path = path_of(namespace);
            api.patch(&path, &json!({"metadata": {"labels": namespace["metadata"]["labels"]}}))?;
            if namespace["status"]["phase"] == "Terminating" {
                api.delete(&path)?;
            }
        }

        // Admission reads caches, which follow a write by a moment. Two rounds that agree have seen them settle.
        let deployments = api.list("/apis/apps/v1/deployments")?;
        let round =
            || deployments.iter().map(|deployment| dry_run(api, deployment)).collect::<Result<BTreeMap<_, _>>>();
        let mut answers = round()?;
        loop {
            let before = std::mem::replace(&mut answers, round()?);
            if before.values().map(|(by, _)| by).eq(answers.values().map(|(by, _)| by)) {
                break;
            }
        }
        let objects = api.dump()?["items"].as_array().context("the dump has no items")?.clone();
        Ok(Self { objects, answers })
    }

    /// The server stops at its first refusal, which must be the first of ours.
    pub fn compare(&self, product: &dyn Product, refusals: &mut Refusals) -> Result<()> {
        let explanation = product.answer(&self.objects, &["explain".into()])?;
        let mut predicted = BTreeMap::new();
        for pod in explanation["pods"].as_array().into_iter().flatten().filter(|pod| pod["kind"] == "Deployment") {
            predicted.insert(format!("{}/{}", text(&pod["namespace"]), text(&pod["name"])), &pod["refusals"]);
        }
        for (name, (by, message)) in &self.answers {
            *refusals.outcomes.entry(by).or_default() += 1;
            let ours = predicted.get(name).copied().unwrap_or(&Value::Null);
            if ours[0]["by"].as_str().unwrap_or(ADMITTED) != *by {
                refusals.wrong.push(format!("{name}: the server says {by} ({message}), and we say {ours}"));
            }
        }
        Ok(())
    }
}

fn is_counted(quota: &Value) -> bool {
    let names =
        |list: &Value| list.as_object().into_iter().flatten().map(|(name, _)| name.clone()).collect::<BTreeSet<_>>();
    names(&quota["status"]["used"]) == names(&quota["spec"]["hard"])
}

fn dry_run(api: &Api, deployment: &Value) -> Result<(String, (&'static str, String))> {
    let (metadata, mut pod) = (&deployment["metadata"], deployment["spec"]["template"].clone());
    (pod["apiVersion"], pod["kind"]) = ("v1".into(), "Pod".into());
    (pod["metadata"]["namespace"], pod["metadata"]["name"]) = (metadata["namespace"].clone(), metadata["name"].clone());
    let reply =
        api.request("POST", &format!("{}?dryRun=All", collection_path(&pod)), Some(("application/json", &pod)))?;
    let (name, message) =
        (format!("{}/{}", text(&metadata["namespace"]), text(&metadata["name"])), text(&reply.body["message"]));
    let by = match PLUGINS.iter().find(|(words, _)| message.contains(words)) {
        _ if reply.status < 300 => ADMITTED,
        Some((_, plugin)) => plugin,
        None => bail!("{name} is refused by no plugin that we know: {message}"),
    };
    Ok((name, (by, message.to_owned())))
}

impl fmt::Display for Refusals {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "Dry runs: {}, wrong: {}", self.outcomes.values().sum::<usize>(), self.wrong.len())?;
        for (outcome, pods) in &self.outcomes {
            writeln!(f, "  {outcome}: {pods}")?;
        }
        self.wrong.iter().try_for_each(|wrong| writeln!(f, "{wrong}"))
    }
}
