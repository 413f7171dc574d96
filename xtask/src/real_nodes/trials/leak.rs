//! Whether the exported kubelet flags keep an API server answering while a pod beside it leaks memory.

use std::fs;
use std::process::{Child, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use serde_json::json;

use super::{Table, items, while_measuring};
use crate::lab::{Api, text};
use crate::real_nodes::cluster::Cluster;
use crate::real_nodes::guest::{EXTRA_FLAGS, LEAK_MEBIBYTES_A_SECOND};
use crate::real_nodes::images::APPLICATION;
use crate::real_nodes::workloads::{self, NAMESPACE, PODS};
use crate::{programs, support};

const NODE: &str = "cp-3";
const STALL: Duration = Duration::from_secs(1);
/// The kubelet looks at memory every 10 s, so it may catch one leak in time by luck.
const LEAKS: usize = 3;
const COMPONENTS: [&str; 2] = ["etcd", "kube-apiserver"];

/// One way to run the API server and etcd.
struct Hosting {
    name: &'static str,
    /// One that runs them so, whose export and findings apply.
    distribution: &'static str,
    finding: &'static str,
    /// The kubelet's flags in that export, as `name=value`.
    exported: Vec<String>,
    /// Empty for static pods.
    command_lines: Vec<Vec<String>>,
}

pub fn run(cluster: &mut Cluster, table: &mut Table) -> Result<()> {
    workloads::clear(cluster)?;
    let join = cluster.exported("kubeadm", "kubeadm-join.yaml")?;
    let flags = items(&join["nodeRegistration"]["kubeletExtraArgs"]).iter();
    let static_pods = Hosting {
        name: "static pods",
        distribution: "kubeadm",
        finding: "eviction-threshold-too-low",
        exported: flags.map(|it| format!("{}={}", text(&it["name"]), text(&it["value"]))).collect(),
        command_lines: Vec::new(),
    };
    let host_processes = Hosting {
        name: "host processes",
        distribution: "k3s",
        finding: "too-little-reserved",
        exported: serde_json::from_value(cluster.exported("k3s", "config.yaml")?["kubelet-arg"].take())?,
        command_lines: COMPONENTS.iter().map(|name| copy_to_the_host(cluster, name)).collect::<Result<_>>()?,
    };
    [false, true].into_iter().try_for_each(|is_exported| play(cluster, table, &static_pods, is_exported))?;

    let home = cluster.node(NODE)?.home.clone();
    let manifests = COMPONENTS.map(|name| format!("{name}.yaml"));
    let places = manifests.map(|file| (home.join("etc/kubernetes/manifests").join(&file), home.join(file)));
    cluster.node(NODE)?.power_off()?;
    places.iter().try_for_each(|(own, aside)| fs::rename(own, aside))?;
    [false, true].into_iter().try_for_each(|is_exported| play(cluster, table, &host_processes, is_exported))?;

    cluster.node(NODE)?.power_off()?;
    places.iter().try_for_each(|(own, aside)| fs::rename(aside, own))?;
    fs::remove_file(home.join(EXTRA_FLAGS))?;
    cluster.power_on(NODE)
}

/// Puts the program on the node's own disk, and returns the command line of its static pod.
fn copy_to_the_host(cluster: &mut Cluster, name: &str) -> Result<Vec<String>> {
    let mut pod = cluster.api.get(&format!("/api/v1/namespaces/kube-system/pods/{name}-{NODE}"))?;
    let mut line: Vec<String> = serde_json::from_value(pod["spec"]["containers"][0]["command"].take())?;
    line[0] = format!("/var/lib/{name}-program");
    let program = programs::on_path(name).with_context(|| format!("{name} is missing"))?;
    support::output(cluster.node(NODE)?.command("cp")?.arg(program).arg(&line[0]))?;
    // Dirty pages would outlast the power-off in the machine's cache, where no leak reaches them.
    support::output(cluster.node(NODE)?.command("sync")?.arg(&line[0]))?;
    Ok(line)
}

fn play(cluster: &mut Cluster, table: &mut Table, hosting: &Hosting, is_exported: bool) -> Result<()> {
    let flags: String = hosting.exported.iter().filter(|_| is_exported).map(|flag| format!("--{flag}\n")).collect();
    // After a boot, the pages of the node's programs count against its own memory, as on a real one.
    let node = cluster.node(NODE)?;
    fs::write(node.home.join(EXTRA_FLAGS), flags)?;
    node.power_off()?;
    node.power_on()?;
    let start = |line: &Vec<String>| {
        Ok(node.command(&line[0])?.args(&line[1..]).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?)
    };
    // They end with the node's power.
    let _processes = hosting.command_lines.iter().map(start).collect::<Result<Vec<Child>>>()?;
    // The kubelet reports to the API server of its own node, so that had to start first.
    cluster.wait_for_its_kubelet(NODE)?;
    let api = cluster.api_of(NODE, Duration::from_secs(60))?;
    cluster.until("its API server to be ready", |_| api.get("/readyz").map(|_| true))?;
    // A server that has just started is slow for reasons of its own.
    sleep(Duration::from_secs(20));

    let checked = cluster.quarterdeck(&format!("check --fail-on never --distribution {}", hosting.distribution))?;
    let is_reported = items(&checked["findings"])
        .iter()
        .any(|it| it["code"] == hosting.finding && items(&it["objects"]).iter().any(|node| node["name"] == NODE));
    let (mut ends, mut slowest) = (Vec::new(), Duration::ZERO);
    while ends.len() < LEAKS && slowest < STALL {
        let (end, took) = while_measuring(|| leak(cluster), |goes_on| slowest_answer(&api, goes_on))?;
        ends.push(end);
        slowest = slowest.max(took);
        cluster.until("the pod to go", |api| api.delete(&format!("{PODS}/leak")).map(|_| true))?;
        workloads::clear(cluster)?;
    }
    let how = if is_exported { "with" } else { "without" };
    let what = format!("{LEAK_MEBIBYTES_A_SECOND} MiB/s beside {}, {how} our export", hosting.name);
    let predicted = if is_reported { format!("stalls: {}", hosting.finding) } else { "answers within 1 s".to_owned() };
    let observed = format!("slowest answer {:.2} s; the pod was {}", slowest.as_secs_f64(), ends.join(", "));
    table.row(&what, predicted, observed, is_reported != is_exported && is_reported == (slowest >= STALL));
    Ok(())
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
