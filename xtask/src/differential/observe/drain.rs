//! Runs the real `kubectl drain`, with the scheduler running, until it can evict no more.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::budgets::{may_evict, wait_for_budgets};
use super::census::{Census, app_of};
use super::stage::{Before, Stage};
use crate::differential::Product;
use crate::differential::case::{full_name, items, name_of};
use crate::differential::record::{Batch, Drained, Drains, Observed};
use crate::lab::{PATIENCE, in_parallel, path_of, text};

/// Marks the pods that were on the nodes at first. One patient `kubectl drain` lists them once, so it would not see
/// a replacement that tolerates the cordon and comes back.
const TO_DRAIN: &str = "lab.invalid/to-drain";
/// kubectl sleeps 5 s after a refusal, whatever its timeout. Starting it again is quicker.
const STALLED: Duration = Duration::from_millis(700);
const POLL: Duration = Duration::from_millis(100);

pub fn observe(stage: &Stage, before: &Before, nodes: &[String]) -> Result<(Vec<String>, Observed)> {
    let batches = vec![drain(stage, &before.census, nodes)?];
    let drains = Drains { has_ample_capacity: before.has_ample_capacity, batches };
    Ok(([&["drain".to_owned()], nodes].concat(), Observed::Drain(drains)))
}

/// Drains batch after batch in the order that the product gives, up to the first that is stuck.
pub fn observe_upgrade(
    stage: &Stage,
    before: &Before,
    max_unavailable: usize,
    product: &dyn Product,
) -> Result<(Vec<String>, Observed)> {
    let arguments = ["drain", "--rolling", "--max-unavailable", &max_unavailable.to_string()].map(str::to_owned);
    let mut batches = Vec::new();
    for scenario in items(&product.answer(&before.dump, &arguments)?["scenarios"]) {
        let nodes: Vec<_> = items(&scenario["nodes"]).iter().map(|node| text(node).to_owned()).collect();
        ensure!(!nodes.is_empty(), "a batch has no nodes");
        let batch = drain(stage, &stage.settle()?, &nodes)?;
        let completes = batch.completes;
        batches.push(batch);
        if !completes {
            break;
        }
        set_cordon(stage, &nodes, false)?;
    }
    let drains = Drains { has_ample_capacity: before.has_ample_capacity, batches };
    Ok((arguments.into(), Observed::Drain(drains)))
}

fn drain(stage: &Stage, before: &Census, nodes: &[String]) -> Result<Batch> {
    let on_the_nodes = before.pods().filter(|pod| nodes.iter().any(|node| pod["spec"]["nodeName"] == *node));
    let mark = json!({"metadata": {"labels": {TO_DRAIN: nodes[0]}}});
    in_parallel(on_the_nodes.collect(), |pod| stage.lab.patch(&path_of(pod), &mark).map(drop))?;
    let drainer = Drainer { stage, nodes, selector: format!("{TO_DRAIN}={}", nodes[0]) };
    // kubectl would do this itself, but a busy scheduler might place the first replacement before it had heard.
    set_cordon(stage, nodes, true)?;
    let after = loop {
        while drainer.can_evict()? {
            drainer.run_kubectl()?;
        }
        let census = stage.settle()?;
        wait_for_budgets(&stage.lab, &census)?;
        if !drainer.can_evict()? {
            break census;
        }
    };
    let left = drainer.pods_left()?;
    if left.is_empty() {
        // This time it runs to its end, and must agree.
        drainer.run_kubectl()?;
    }
    let drained = |workload: &Value| Drained {
        ready_before: before.ready(workload),
        ready_after: after.ready(workload),
        pods_left: left.iter().filter(|pod| app_of(pod) == app_of(workload)).count() as u64,
    };
    let workloads = stage.workloads.iter().map(|each| (full_name(&each["kind"], &each["metadata"]), drained(each)));
    Ok(Batch { nodes: nodes.to_vec(), completes: left.is_empty(), workloads: workloads.collect() })
}

fn set_cordon(stage: &Stage, nodes: &[String], is_cordoned: bool) -> Result<()> {
    for node in nodes {
        stage.lab.patch(&format!("/api/v1/nodes/{node}"), &json!({"spec": {"unschedulable": is_cordoned}}))?;
    }
    stage.catch_up()
}

struct Drainer<'a> {
    stage: &'a Stage,
    nodes: &'a [String],
    selector: String,
}

impl Drainer<'_> {
    /// The marked pods that kubectl has yet to evict.
    fn pods_left(&self) -> Result<Vec<Value>> {
        let mut pods = self.stage.lab.list(&format!("/api/v1/pods?labelSelector={}", self.selector))?;
        pods.retain(|pod| {
            pod["metadata"]["deletionTimestamp"].is_null()
                && pod["metadata"]["ownerReferences"][0]["kind"] != "DaemonSet"
        });
        Ok(pods)
    }

    fn can_evict(&self) -> Result<bool> {
        for pod in self.pods_left()? {
            if may_evict(&self.stage.lab, &pod)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Runs kubectl until it ends or stalls. It takes nodes in turn, so those that are only stuck are left out.
    fn run_kubectl(&self) -> Result<()> {
        let (lab, pods) = (&self.stage.lab, self.pods_left()?);
        let mut nodes = BTreeSet::new();
        for pod in &pods {
            let node = text(&pod["spec"]["nodeName"]);
            if !nodes.contains(node) && may_evict(lab, pod)? {
                nodes.insert(node);
            }
        }
        if pods.is_empty() {
            nodes.extend(self.nodes.iter().map(String::as_str));
        } else if nodes.is_empty() {
            return Ok(());
        }
        let log = lab.folder().join("kubectl.log");
        let output = File::create(&log)?;
        let mut command = lab.command("kubectl")?;
        command.arg("drain").args(nodes).args(["--ignore-daemonsets", "--delete-emptydir-data", "--force"]);
        command.args(["--pod-selector", &self.selector]).stdout(output.try_clone()?).stderr(output);
        let mut kubectl = command.spawn().context("cannot run kubectl")?;
        let watched = self.watch(&mut kubectl, &pods);
        let _ = kubectl.kill();
        kubectl.wait()?;
        watched.with_context(|| format!("kubectl drain printed:\n{}", fs::read_to_string(&log).unwrap_or_default()))
    }

    fn watch(&self, kubectl: &mut std::process::Child, pods: &[Value]) -> Result<()> {
        let (start, mut left, mut last_eviction) = (Instant::now(), pods.len(), None);
        loop {
            sleep(POLL + start.elapsed() / 20);
            let (ended, now) = (kubectl.try_wait()?, self.pods_left()?.len());
            if now < left {
                (left, last_eviction) = (now, Some(Instant::now()));
            }
            if let Some(status) = ended {
                // It also fails for a pod under two budgets, which is no fault of the lab.
                ensure!(
                    status.success() || last_eviction.is_some(),
                    "it failed, and evicted none of {:?}",
                    names(pods)
                );
                return Ok(());
            }
            if last_eviction.is_some_and(|last| left == 0 || last.elapsed() > STALLED) {
                return Ok(());
            }
            // The budget that allowed an eviction a moment ago may have been behind.
            if !pods.is_empty() && start.elapsed() > 10 * STALLED && !self.can_evict()? {
                return Ok(());
            }
            ensure!(start.elapsed() < PATIENCE, "it evicts none of {:?}", names(pods));
        }
    }
}

fn names(pods: &[Value]) -> Vec<&str> {
    pods.iter().map(name_of).collect()
}
