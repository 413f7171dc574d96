//! Whether a node that joins with the exported file is ever open, and whether the chart's controller keeps it closed.

use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result};
use serde_json::Value;

use super::{Table, items};
use crate::lab::{is_ready, text};
use crate::real_nodes::cluster::{Cluster, LONG, kubectl};
use crate::real_nodes::node::{CONTROL_PLANE, LATECOMER};
use crate::real_nodes::{kubeadm, workloads};
use crate::{image, support};

const TAINT: &str = "node-role.kubernetes.io/control-plane";

pub fn run(cluster: &mut Cluster, table: &mut Table) -> Result<()> {
    workloads::clear(cluster)?;
    // The controller comes afterwards, so that only the file can have closed the node.
    join(cluster, table)?;

    let chart = support::checkout().join("deploy/chart");
    let mut helm = Command::new("helm");
    helm.args(["install", "quarterdeck"]).arg(chart).args(["--namespace", "quarterdeck", "--create-namespace"]);
    support::output(helm.args(["--wait", "--timeout", "5m"]))?;
    let pods = cluster.api.list("/api/v1/namespaces/quarterdeck/pods")?;
    let runs_our_image = |pod: &&Value| is_ready(pod) && pod["status"]["containerStatuses"][0]["image"] == image::NAME;
    let ready = pods.iter().filter(runs_our_image).count();
    table.row(
        "the chart, with the image of cargo xtask image",
        "2 replicas ready",
        format!("{ready} ready"),
        ready == 2,
    );

    cluster.until("the controller to keep the taint", |api| {
        let has_journal = api.get("/api/v1/namespaces/kube-system/configmaps/quarterdeck").is_ok();
        Ok(has_journal && is_closed(&api.get(&format!("/api/v1/nodes/{}", CONTROL_PLANE[0]))?))
    })?;
    kubectl(&format!("taint node {LATECOMER} {TAINT}:NoSchedule-"))?;
    let start = Instant::now();
    let is_back =
        cluster.until("the taint", |api| Ok(is_closed(&api.get(&format!("/api/v1/nodes/{LATECOMER}"))?))).is_ok();
    let observed =
        format!("{} after {:.2} s", if is_back { "back" } else { "not back" }, start.elapsed().as_secs_f64());
    table.row(&format!("the taint is removed from {LATECOMER}"), "it comes back", observed, is_back);
    Ok(())
}

/// Afterwards, a watch replays every version of the Node from its first.
fn join(cluster: &mut Cluster, table: &mut Table) -> Result<()> {
    let exported = cluster.exported("kubeadm", "kubeadm-join.yaml")?;
    let before = cluster.api.get("/api/v1/nodes")?;
    kubeadm::join(cluster.add_node(LATECOMER)?, exported)?;
    cluster.settle()?;
    let path = format!(
        "/api/v1/nodes?watch=1&timeoutSeconds=3&fieldSelector=metadata.name={LATECOMER}&resourceVersion={}",
        text(&before["metadata"]["resourceVersion"])
    );
    let events = cluster.api_of(CONTROL_PLANE[0], LONG)?.stream::<Value>(&path)?.collect::<Result<Vec<_>>>()?;
    events.first().filter(|it| it["type"] == "ADDED").context("the watch missed the node's first version")?;
    let closed = events.iter().filter(|it| is_closed(&it["object"])).count();
    let observed = format!("tainted in {closed} of its {} versions", events.len());
    let what = format!("{LATECOMER} joins with the exported file");
    table.row(&what, "closed from its first moment", observed, closed == events.len());
    Ok(())
}

fn is_closed(node: &Value) -> bool {
    items(&node["spec"]["taints"]).iter().any(|taint| taint["key"] == TAINT && taint["effect"] == "NoSchedule")
}
