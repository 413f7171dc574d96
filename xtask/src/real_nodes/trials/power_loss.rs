//! Whether a node that loses power loses the predicted pods, at the predicted times.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::{Table, items};
use crate::lab::text;
use crate::real_nodes::cluster::{Cluster, LONG};
use crate::real_nodes::node::WORKERS;
use crate::real_nodes::workloads::{self, Workload};

const UNREACHABLE: &str = "node.kubernetes.io/unreachable";
/// A single time counts from the last heartbeat, which may be 10 s old. The controller looks every 5 s, and taints on its
/// next look.
const HEARTBEAT_SECONDS: u64 = 10;
const TWO_LOOKS_SECONDS: u64 = 10;

pub fn run(cluster: &mut Cluster, table: &mut Table) -> Result<()> {
    let tolerating = |name, more: &[Value]| {
        let role = json!({"key": "node-role.kubernetes.io/control-plane", "operator": "Exists"});
        Workload { tolerations: json!([&[role], more].concat()), ..Workload::new(name, 1) }
    };
    let unreachable = |seconds: Option<u64>| json!({"key": UNREACHABLE, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": seconds});
    let workloads = [
        tolerating("usual", &[]),
        tolerating("hasty", &[unreachable(Some(5))]),
        tolerating("stays", &[unreachable(None)]),
    ];
    for (role, is_leader) in [("a worker", false), ("the leader", true)] {
        let name = if is_leader { leader(cluster)? } else { WORKERS[0].to_owned() };
        workloads::deploy(cluster, &workloads, &name, &name)?;
        lose(cluster, table, &name, role)?;
        cluster.power_on(&name)?;
        cluster.settle()?;
    }
    Ok(())
}

fn leader(cluster: &Cluster) -> Result<String> {
    let lease =
        cluster.api.get("/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/kube-controller-manager")?;
    Ok(text(&lease["spec"]["holderIdentity"]).split_once('_').context("the Lease has no holder")?.0.to_owned())
}

fn lose(cluster: &mut Cluster, table: &mut Table, name: &str, role: &str) -> Result<()> {
    let predicted = cluster.quarterdeck(&format!("outage --node {name}"))?["scenarios"][0].take();
    let noticed = items(&predicted["timeline"]).iter().find(|it| text(&it["event"]).contains(UNREACHABLE));
    let noticed =
        noticed.and_then(|it| Time::of(&it["afterSeconds"], &it["range"])).context("no taint is predicted")?;
    let eviction = |pod: &Value| Time::of(&pod["evictedAfterSeconds"], &pod["evictedAfterRange"]);
    let pods: BTreeMap<_, _> = items(&predicted["pods"]).iter().map(|it| (text(&it["name"]), eviction(it))).collect();
    let end = pods.values().flatten().map(|it| *it.allowed.end()).max().context("no eviction is predicted")? + 5;

    let start = Instant::now();
    cluster.node(name)?.power_off()?;
    let (mut tainted, mut evicted) = (None, BTreeMap::new());
    while start.elapsed().as_secs() < end || (tainted.is_none() && start.elapsed() < LONG) {
        let node = cluster.api.get(&format!("/api/v1/nodes/{name}")).unwrap_or_default();
        if items(&node["spec"]["taints"]).iter().any(|it| it["key"] == UNREACHABLE && it["effect"] == "NoExecute") {
            tainted.get_or_insert(start.elapsed().as_secs());
        }
        let there = cluster.api.list(&format!("/api/v1/pods?fieldSelector=spec.nodeName={name}")).unwrap_or_default();
        for pod in there.iter().filter(|pod| pod["metadata"]["deletionTimestamp"].is_string()) {
            evicted.entry(text(&pod["metadata"]["name"]).to_owned()).or_insert(start.elapsed().as_secs());
        }
        sleep(Duration::from_millis(500));
    }

    let mut row = |what: &str, predicted: Option<&Time>, observed: Option<u64>| {
        let holds = predicted.map_or(observed.is_none(), |time| observed.is_some_and(|it| time.allowed.contains(&it)));
        let seen = observed.map_or(format!("not in {end} s"), |seconds| format!("{seconds} s"));
        table.row(&format!("{role}: {what}"), predicted.map_or("never", |it| &it.words), seen, holds);
    };
    row(&format!("{name} is tainted"), Some(&noticed), tainted);
    for (pod, time) in &pods {
        row(&format!("{pod} is evicted"), time.as_ref(), evicted.remove(*pod));
    }
    evicted.into_iter().for_each(|(pod, seconds)| row(&format!("{pod} is evicted"), None, Some(seconds)));
    Ok(())
}

struct Time {
    words: String,
    allowed: RangeInclusive<u64>,
}

impl Time {
    /// A range is held to as it stands.
    fn of(single: &Value, range: &Value) -> Option<Self> {
        let seconds = single.as_u64()?;
        Some(match range["earliestSeconds"].as_u64().zip(range["latestSeconds"].as_u64()) {
            Some((earliest, latest)) => Self { words: format!("{earliest} to {latest} s"), allowed: earliest..=latest },
            None => Self {
                words: format!("{seconds} s"),
                allowed: seconds.saturating_sub(HEARTBEAT_SECONDS)..=seconds + TWO_LOOKS_SECONDS,
            },
        })
    }
}
