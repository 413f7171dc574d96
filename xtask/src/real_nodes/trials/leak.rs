//! Whether the exported kubelet flags keep an API server answering while a pod beside it leaks memory.

use std::fs;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::Result;
use serde_json::json;

use super::{Table, items, while_measuring};
use crate::lab::{Api, text};
use crate::real_nodes::cluster::Cluster;
use crate::real_nodes::guest::{EXTRA_FLAGS, LEAK_MEBIBYTES_A_SECOND};
use crate::real_nodes::images::APPLICATION;
use crate::real_nodes::workloads::{self, NAMESPACE, PODS};

const NODE: &str = "cp-3";
const STALL: Duration = Duration::from_secs(1);
const FINDING: &str = "eviction-threshold-too-low";

pub fn run(cluster: &mut Cluster, table: &mut Table) -> Result<()> {
    workloads::clear(cluster)?;
    let exported = cluster.exported_join()?;
    let flags = items(&exported["nodeRegistration"]["kubeletExtraArgs"]).iter();
    let flags: String = flags.map(|it| format!("--{}={}\n", text(&it["name"]), text(&it["value"]))).collect();
    for (how, flags) in [("without", ""), ("with", flags.as_str())] {
        // After a boot, the pages of the node's programs count against its own memory, as on a real one.
        fs::write(cluster.node(NODE)?.home.join(EXTRA_FLAGS), flags)?;
        cluster.node(NODE)?.power_off()?;
        cluster.power_on(NODE)?;
        let api = cluster.api_of(NODE, Duration::from_secs(60))?;
        cluster.until("its API server to be ready", |_| api.get("/readyz").map(|_| true))?;
        cluster.settle()?;
        // A server that has just started is slow for reasons of its own.
        sleep(Duration::from_secs(15));

        let checked = cluster.quarterdeck("check --fail-on never")?;
        let is_reported = items(&checked["findings"])
            .iter()
            .any(|it| it["code"] == FINDING && items(&it["objects"]).iter().any(|node| node["name"] == NODE));
        let (end, slowest) = while_measuring(|| leak(cluster), |goes_on| slowest_answer(&api, goes_on))?;
        let what = format!("{LEAK_MEBIBYTES_A_SECOND} MiB/s on {NODE}, {how} our export");
        let predicted = if is_reported { format!("stalls: {FINDING}") } else { "answers within 1 s".to_owned() };
        let observed = format!("slowest answer {:.2} s; the pod was {end}", slowest.as_secs_f64());
        table.row(&what, predicted, observed, is_reported == flags.is_empty() && is_reported == (slowest >= STALL));
        cluster.until("the pod to go", |api| api.delete(&format!("{PODS}/leak")).map(|_| true))?;
        cluster.settle()?;
    }
    // The kubelet keeps its taint for five minutes after the pressure has gone, unless it starts again.
    cluster.node(NODE)?.power_off()?;
    cluster.power_on(NODE)
}

/// Runs a pod with no limit until something ends it, and says what did.
fn leak(cluster: &Cluster) -> Result<String> {
    let resources = json!({"requests": {"cpu": "10m", "memory": "32Mi"}});
    cluster.api.create(&json!({
        "apiVersion": "v1", "kind": "Pod", "metadata": {"namespace": NAMESPACE, "name": "leak"},
        "spec": {"nodeName": NODE, "restartPolicy": "Never", "containers": [
            {"name": "app", "image": APPLICATION, "args": ["leak"], "resources": resources},
        ]},
    }))?;
    let mut end = String::new();
    cluster.until("the leak to end", |api| {
        let status = api.get(&format!("{PODS}/leak"))?["status"].take();
        let of_container = &status["containerStatuses"][0]["state"]["terminated"]["reason"];
        status["reason"].as_str().unwrap_or(text(of_container)).clone_into(&mut end);
        Ok(status["phase"] == "Failed")
    })?;
    anyhow::ensure!(["Evicted", "OOMKilled"].contains(&end.as_str()), "the leaking pod ended as {end}");
    sleep(Duration::from_secs(10));
    Ok(end)
}

/// A request that fails is made again, and counts until it is answered.
fn slowest_answer(api: &Api, goes_on: &dyn Fn() -> bool) -> Duration {
    let (mut asked, mut slowest) = (None, Duration::ZERO);
    while goes_on() {
        let since = *asked.get_or_insert_with(Instant::now);
        if api.get("/api/v1/namespaces/default").is_ok() {
            asked = None;
        }
        slowest = slowest.max(since.elapsed());
        sleep(Duration::from_millis(100));
    }
    slowest
}
