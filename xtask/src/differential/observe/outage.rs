//! Lets nodes fail, and the real node controller react.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;
use serde_json::Value;

use super::census::{is_deleted, withstands};
use super::stage::{Before, Stage};
use crate::differential::case::{Failure, Loss, items, name_of, short_name};
use crate::differential::record::Observed;
use crate::lab::{PATIENCE, text, wait_for};

const CONTROLLERS: &str = "kube-controller-manager";
const UNREACHABLE: &str = "node.kubernetes.io/unreachable";
const NOT_READY: &str = "node.kubernetes.io/not-ready";
const A_FEW_PASSES: Duration = Duration::from_secs(2);

pub fn observe(stage: &mut Stage, before: &Before, loss: &Loss) -> Result<(Vec<String>, Observed)> {
    let nodes = stage.struck_by(loss)?;
    let is_struck = |pod: &&Value| !is_deleted(pod) && nodes.iter().any(|node| pod["spec"]["nodeName"] == **node);
    let struck: Vec<_> = before.census.pods().filter(is_struck).collect();
    // A node that was not ready before may still have pods that are marked as ready.
    stage.failed.lost = loss.nodes.iter().cloned().collect();
    let has_stalled = stage.lose(loss)?;
    let mut aftermath = stage.aftermath(before)?;
    aftermath.has_stalled = has_stalled;
    let after = stage.census(&[])?;
    for pod in struck {
        let remains = after.pods().any(|now| now["metadata"]["uid"] == pod["metadata"]["uid"] && !is_deleted(now));
        aftermath.evicted.insert(short_name(&pod["metadata"]), !remains);
    }

    let mut arguments = vec!["outage".to_owned()];
    match &loss.zone {
        Some(zone) => arguments.push(format!("--zone={zone}")),
        None => arguments.extend(loss.nodes.iter().map(|node| format!("--node={node}"))),
    }
    arguments.extend((loss.failure != Failure::PowerOff).then(|| "--not-ready".to_owned()));
    Ok((arguments, Observed::Outage(aftermath)))
}

impl Stage {
    /// A node that reports a failure already can still lose its power. One that is silent can report nothing.
    fn struck_by(&self, loss: &Loss) -> Result<Vec<String>> {
        let can_fail = |node: &Value| {
            let is_silent = failure_taint(node, "NoSchedule").is_some_and(|taint| taint["key"] == UNREACHABLE);
            !self.failed.down.contains(name_of(node)) || (loss.failure == Failure::PowerOff && !is_silent)
        };
        let nodes = self.lab.list("/api/v1/nodes")?;
        let names = nodes.iter().filter(|node| can_fail(node)).map(|node| name_of(node).to_owned());
        Ok(names.filter(|name| loss.nodes.contains(name)).collect())
    }

    /// Returns once the evictions are over, with whether the node controller says that it has stopped evicting.
    pub fn lose(&mut self, loss: &Loss) -> Result<bool> {
        let names = self.struck_by(loss)?;
        self.failed.down.extend(names.iter().cloned());
        let lost = || -> Result<Vec<Value>> {
            let nodes = self.lab.list("/api/v1/nodes")?.into_iter();
            Ok(nodes.filter(|node| names.iter().any(|name| *name == name_of(node))).collect())
        };
        let logged = self.lab.log(CONTROLLERS).len();
        let has_stalled = || is_a_zone_partly_disrupted(self.lab.log(CONTROLLERS).get(logged..).unwrap_or_default());
        // A zone that fails whole is partly disrupted for a moment, if its nodes are noticed in two passes.
        let stays_stalled = || {
            has_stalled() && {
                std::thread::sleep(A_FEW_PASSES);
                has_stalled()
            }
        };
        self.while_holding_the_scheduler(|| {
            for node in &names {
                match loss.failure {
                    Failure::PowerOff => self.lab.kubelets().power_off(node),
                    Failure::DeadRuntime => self.lab.kubelets().report_not_ready(node),
                    Failure::NoNetwork => self.lab.kubelets().report_no_network(node),
                }
            }
            let key = if loss.failure == Failure::PowerOff { UNREACHABLE } else { NOT_READY };
            let has = |node: &Value, effect| failure_taint(node, effect).is_some_and(|taint| taint["key"] == key);
            let all_have = |effect| Ok(lost()?.iter().all(|node| has(node, effect)));
            wait_for("the nodes to fail", PATIENCE, || all_have("NoSchedule"))?;
            wait_for("eviction to start or stall", PATIENCE, || Ok(all_have("NoExecute")? || stays_stalled()))?;
            self.catch_up()?;
            for node in lost()? {
                if let Some(taint) = failure_taint(&node, "NoExecute") {
                    self.wait_for_evictions(name_of(&node), taint, loss.failure == Failure::NoNetwork)?;
                }
            }
            Ok(has_stalled())
        })
    }

    /// Where the kubelet can stop them, the evicted pods must also be gone.
    pub fn wait_for_evictions(&self, node: &str, taint: &Value, stops_pods: bool) -> Result<()> {
        wait_for(&format!("pods to leave {node}"), PATIENCE, || {
            let is_done = |pod: &Value| withstands(pod, taint) || (is_deleted(pod) && !stops_pods);
            Ok(self.pods_on(node)?.iter().all(is_done))
        })
    }

    pub fn pods_on(&self, node: &str) -> Result<Vec<Value>> {
        self.lab.list(&format!("/api/v1/pods?fieldSelector=spec.nodeName={node}"))
    }
}

/// By the last state that the node controller has logged for each zone.
fn is_a_zone_partly_disrupted(log: &str) -> bool {
    let states: BTreeMap<_, _> =
        log.lines().filter_map(|line| line.split_once("zone=")?.1.split_once("newState")).collect();
    states.values().any(|state| state.contains("PartialDisruption"))
}

fn failure_taint<'a>(node: &'a Value, effect: &str) -> Option<&'a Value> {
    let is_of_failure = |taint: &Value| matches!(text(&taint["key"]), UNREACHABLE | NOT_READY);
    items(&node["spec"]["taints"]).iter().find(|taint| is_of_failure(taint) && taint["effect"] == effect)
}
