//! A rolling reboot as the manual gives it: the gate, `kubectl drain`, the reboot, `kubectl uncordon`.

use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::Result;
use serde_json::Value;

use super::{Table, items, while_measuring};
use crate::lab::{Api, is_ready, text};
use crate::real_nodes::cluster::{Cluster, kubectl};
use crate::real_nodes::node::{CONTROL_PLANE, WORKERS};
use crate::real_nodes::workloads::{self, PODS, Workload};

/// An election in etcd takes up to twice its timeout of 2.5 s, and one that splits takes another.
const LONGEST_ELECTION: Duration = Duration::from_secs(15);

pub fn run(cluster: &mut Cluster, table: &mut Table) -> Result<()> {
    let workloads = [Workload::new("single", 1), Workload::new("pair", 2), Workload::new("four", 4)];
    workloads::deploy(cluster, &workloads, WORKERS[0], WORKERS[1])?;
    let predicted = cluster.quarterdeck("drain --rolling")?;
    let steps = items(&predicted["scenarios"]);
    let servers = CONTROL_PLANE.iter().map(|name| cluster.api_of(name, Duration::from_secs(1)));
    let servers = servers.collect::<Result<Vec<_>>>()?;
    let upgrade = || steps.iter().try_for_each(|step| reboot(cluster, table, step, &workloads));
    let ((), silence) = while_measuring(upgrade, |goes_on| longest_silence(&servers, goes_on))?;

    let nodes = CONTROL_PLANE.len() + WORKERS.len();
    let gets_through = steps.len() == nodes && steps.iter().all(|step| step["completes"] == true);
    let said = if gets_through { "gets through" } else { "does not get through" };
    table.row("the reboot", said, format!("{} of {nodes} nodes rebooted", steps.len()), gets_through);
    let holds = steps.iter().all(|step| step["costsTheQuorum"] == false);
    let observed = format!("at most {:.1} s without a quorum read", silence.as_secs_f64());
    table.row("the quorum", if holds { "holds" } else { "is lost" }, observed, holds && silence < LONGEST_ELECTION);
    Ok(())
}

fn reboot(cluster: &mut Cluster, table: &mut Table, step: &Value, workloads: &[Workload]) -> Result<()> {
    let (name, start) = (text(&step["nodes"][0]), Instant::now());
    cluster.quarterdeck(&format!("drain {name} --exit-code --wait 5m"))?;
    let waited = start.elapsed().as_secs();
    kubectl(&format!("drain {name} --ignore-daemonsets --delete-emptydir-data --force --timeout 5m"))?;

    // A workload that the step does not list keeps its pods.
    let count = |workload: &Workload| {
        let listed = items(&step["workloads"]).iter().find(|it| it["name"] == workload.name);
        listed.and_then(|it| it["readyAfter"].as_u64()).map_or(workload.replicas, |ready| ready as usize)
    };
    let predicted: Vec<_> = workloads.iter().map(count).collect();
    let mut observed = Vec::new();
    cluster.until("the new pods to start", |api| {
        let pods = api.list(PODS)?;
        let ready = |name| pods.iter().filter(|pod| pod["metadata"]["labels"]["app"] == name && is_ready(pod)).count();
        observed = workloads.iter().map(|it| ready(it.name)).collect();
        let is_starting = |pod: &Value| pod["spec"]["nodeName"].is_string() && !is_ready(pod);
        let is_unjudged = |pod: &Value| items(&pod["status"]["conditions"]).is_empty();
        Ok(!pods.iter().any(|pod| is_starting(pod) || is_unjudged(pod)))
    })?;
    let what = format!("{name}: the gate opens after {waited} s; ready pods");
    table.row(&what, format!("{predicted:?}"), format!("{observed:?}"), predicted == observed);

    cluster.node(name)?.power_off()?;
    cluster.power_on(name)?;
    cluster.until("the uncordon", |_| kubectl(&format!("uncordon {name}")).map(|_| true))
}

/// The longest time in which no API server could read from etcd, which takes a quorum.
fn longest_silence(servers: &[Api], goes_on: &dyn Fn() -> bool) -> Duration {
    let (mut last_answer, mut longest) = (Instant::now(), Duration::ZERO);
    while goes_on() {
        let is_answered = servers.iter().any(|api| api.get("/api/v1/namespaces/default").is_ok());
        longest = longest.max(last_answer.elapsed());
        if is_answered {
            last_answer = Instant::now();
        }
        sleep(Duration::from_millis(200));
    }
    longest
}
