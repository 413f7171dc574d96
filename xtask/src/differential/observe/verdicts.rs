//! Gets the exact feasible nodes of each pending pod from the real scheduler.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Result;
use serde_json::{Value, json};

use super::census::scheduling_failure;
use super::extender::Extender;
use super::stage::dump;
use crate::differential::case::{items, short_name};
use crate::differential::record::{FORMAT, Observed};
use crate::differential::{Case, Record};
use crate::lab::{Lab, LabOptions, PATIENCE, text, wait_for};
use crate::support::lock;

const PENDING: &str = "/api/v1/pods?fieldSelector=spec.nodeName=";
const FOR_GOOD: Duration = Duration::from_secs(3600);

/// The extender notes the nodes and rejects them all, so nothing binds and every pod meets the same cluster.
pub fn observe(case: &Case) -> Result<Record> {
    let offers = Arc::new(Mutex::new(BTreeMap::<String, BTreeSet<String>>::new()));
    let noted = offers.clone();
    let extender = Extender::start(move |pod, nodes| {
        let nodes = items(nodes).iter().map(|node| text(node).to_owned());
        lock(&noted).insert(short_name(&pod["metadata"]), nodes.collect());
        json!({"NodeNames": []})
    })?;
    // One try for each pod is enough, and preemption has nobody to push out.
    let scheduler_config = json!({
        "extenders": extender.config(), "podInitialBackoffSeconds": 3600, "podMaxBackoffSeconds": 3600,
        "profiles": [{"plugins": {"postFilter": {"disabled": [{"name": "*"}]}}}],
    });
    let options = LabOptions { version: case.version.clone(), node_monitor_grace: FOR_GOOD, ..LabOptions::api_only() };
    let lab = Lab::start(LabOptions { scheduler_config, ..options })?;
    lab.kubelets().set_linger(FOR_GOOD);
    lab.load(&case.objects)?;
    let objects = dump(&lab)?;
    lab.start_scheduler()?;

    let mut pending = Vec::new();
    wait_for("the scheduler to try every pod", PATIENCE, || {
        std::thread::sleep(Duration::from_millis(400));
        pending = lab.list(PENDING)?;
        Ok(pending.iter().filter(|pod| is_for_the_scheduler(pod)).all(|pod| scheduling_failure(pod).is_some()))
    })?;
    // The extender is not asked about a pod that fits nowhere.
    let feasible = |pod: &Value| {
        let name = short_name(&pod["metadata"]);
        let nodes = lock(&offers).remove(&name).unwrap_or_default();
        (name, is_for_the_scheduler(pod).then_some(nodes))
    };
    Ok(Record {
        format: FORMAT,
        kubernetes: case.version.clone(),
        seed: case.seed,
        arguments: vec!["explain".into(), "-A".into()],
        observed: Observed::Fits(pending.iter().map(feasible).collect()),
        items: objects,
    })
}

fn is_for_the_scheduler(pod: &Value) -> bool {
    pod["spec"]["schedulerName"] == "default-scheduler" && items(&pod["spec"]["schedulingGates"]).is_empty()
}
