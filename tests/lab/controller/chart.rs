//! The life of one installation, from `helm install` to `undo`.

use anyhow::{Result, ensure};
use itertools::Itertools;
use serde_json::json;
use sketch::{Sketch, deployment};
use xtask::lab::{LabOptions, PATIENCE, is_ready, wait_for};

use super::replica::Replica;
use super::{LEASE, gets_event, gets_taint, join, untaint};
use crate::apply::bench::{Bench, JOURNAL, items, text};

const DEPLOY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/deploy");
/// None of the usual ones, so that only the policy can make the pods tolerate it.
const TAINT: &str = "example.com/dedicated=cp:NoSchedule";
const PODS: &str = "/api/v1/namespaces/quarterdeck/pods";

#[test]
fn the_installed_controller_keeps_the_control_plane_closed() -> Result<()> {
    let sketch = Sketch::with_nodes(1, 0).with(deployment("shop/web").on(&["cp-1"]));
    let bench = &Bench::start(LabOptions::default(), &sketch)?;
    let (token, line) = install(bench)?;
    both_pods_run_on(bench, "cp-1")?;
    the_account_may_do_no_more(bench, &token)?;

    let kubeconfig = bench.kubeconfig_for(&token, bench.url())?;
    let leader = Replica::start(bench, &kubeconfig, &line)?;
    leader.reports("leader", 1)?;
    let standby = Replica::start(bench, &kubeconfig, &line)?;
    one_node_is_left_alone_until_a_worker_joins(bench, &leader)?;
    the_taint_stays_when_the_workers_fail(bench, &leader)?;
    bench.stop_scheduler();
    bench.stop_controllers();
    join_rejoin_and_drift_are_repaired(bench, &leader)?;
    the_alerts_use_metrics_that_exist(&leader)?;
    assert_eq!((standby.metric("leader")?, standby.metric("taints_set_total")?), (Some(0), Some(0)));
    assert_eq!(leader.log()?.iter().find(|line| text(&line["cause"]).contains("forbidden")), None);
    bench.run("undo --yes").exits(1).says("a controller is running");

    drop(leader);
    untaint(bench, "cp-1")?;
    println!("after the leader was killed: {:?}", gets_taint(bench, "cp-1", TAINT)?);
    standby.reports("leader", 1)?;
    it_outlives_the_api_server(bench, &standby)?;

    standby.stop()?;
    assert!(!bench.exists(LEASE)?);
    tool(bench, "helm", "uninstall quarterdeck --namespace quarterdeck")?;
    assert_eq!(bench.taints("cp-2")?, [TAINT]);
    bench.run("undo --yes").exits(0);
    for node in ["cp-1", "cp-2", "cp-3"] {
        assert_eq!(bench.taints(node)?, [""; 0]);
    }
    tool(bench, "kubectl", "apply -f quarterdeck.yaml")
}

fn tool(bench: &Bench, program: &str, line: &str) -> Result<()> {
    let output = bench.command(program)?.args(line.split(' ')).current_dir(DEPLOY).output()?;
    ensure!(output.status.success(), "{program} {line}: {}", String::from_utf8_lossy(&output.stderr));
    Ok(())
}

/// Gives the account's token and the container's command line, with the policy put where that expects it.
fn install(bench: &Bench) -> Result<(String, String)> {
    let metadata = json!({"name": "quarterdeck", "labels": {"pod-security.kubernetes.io/enforce": "restricted"}});
    bench.create(&json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}))?;
    tool(bench, "helm", &format!("install quarterdeck ./chart --namespace quarterdeck --set policy.taint={TAINT}"))?;
    let policy = bench.get("/api/v1/namespaces/quarterdeck/configmaps/quarterdeck-policy")?;
    bench.home.write("etc/quarterdeck/policy.yaml", text(&policy["data"]["policy.yaml"]));
    let pod = bench.workload("deployments/quarterdeck/quarterdeck")?["spec"]["template"]["spec"].take();
    let arguments = items(&pod["containers"][0]["args"]).iter().map(text);
    let line = arguments.filter(|it| !it.starts_with("--listen")).join(" ").replace("=/etc", "=etc");
    Ok((bench.service_account_token("quarterdeck", &text(&pod["serviceAccountName"]))?, line))
}

fn both_pods_run_on(bench: &Bench, node: &str) -> Result<()> {
    wait_for("two ready pods", PATIENCE, || {
        let pods = bench.list(PODS)?;
        let running = pods.iter().filter(|pod| is_ready(pod) && pod["metadata"]["deletionTimestamp"].is_null());
        Ok(running.map(|pod| text(&pod["spec"]["nodeName"])).eq([node, node]))
    })
}

fn the_account_may_do_no_more(bench: &Bench, token: &str) -> Result<()> {
    for (method, path) in [
        ("GET", "/api/v1/secrets"),
        ("GET", "/api/v1/namespaces/quarterdeck/secrets"),
        ("GET", "/api/v1/namespaces/kube-system/configmaps"),
        ("GET", "/api/v1/namespaces/kube-system/configmaps/kube-root-ca.crt"),
        ("PUT", "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/kube-scheduler"),
        ("PATCH", "/apis/apps/v1/namespaces/shop/deployments/web"),
        ("POST", "/api/v1/namespaces/shop/pods/web/eviction"),
        ("DELETE", "/api/v1/namespaces/shop/pods/web"),
        ("DELETE", "/api/v1/nodes/cp-1"),
    ] {
        let reply = bench.with_token(token).request(method, path, Some(("application/json", &json!({}))))?;
        assert_eq!(reply.status, 403, "{method} {path}");
    }
    Ok(())
}

fn one_node_is_left_alone_until_a_worker_joins(bench: &Bench, leader: &Replica) -> Result<()> {
    leader.waits_because("NoWorker")?;
    gets_event(bench, "cp-1", "NoWorker", "the only node")?;
    assert!(bench.taints("cp-1")?.is_empty() && !bench.exists(JOURNAL)?);

    bench.kubelets().add_node("worker-1", &[])?;
    println!("first isolation: {:?}", gets_taint(bench, "cp-1", TAINT)?);
    gets_event(bench, "cp-1", "Tainted", TAINT)?;
    leader.reports("isolated_nodes", 1)?;
    leader.reports("applications_on_control_plane", 1)?;
    leader.reports("waiting{reason=\"NoWorker\"}", 0)?;
    assert_eq!(bench.ready_on("shop/web")?, ["cp-1"]);
    Ok(())
}

fn the_taint_stays_when_the_workers_fail(bench: &Bench, leader: &Replica) -> Result<()> {
    let path = "/api/v1/nodes/worker-1";
    bench.patch(path, &json!({"spec": {"unschedulable": true}}))?;
    bench.kubelets().report_not_ready("worker-1");
    wait_for("the worker to fail", PATIENCE, || Ok(!is_ready(&bench.get(path)?)))?;
    bench.delete(PODS)?;
    both_pods_run_on(bench, "cp-1")?;
    assert_eq!(bench.taints("cp-1")?, [TAINT]);

    // Whoever opens the control plane now has nowhere else to run anything.
    untaint(bench, "cp-1")?;
    leader.waits_because("NoWorker")?;
    assert!(bench.taints("cp-1")?.is_empty());
    bench.kubelets().add_node("worker-2", &[])?;
    gets_taint(bench, "cp-1", TAINT).map(drop)
}

fn join_rejoin_and_drift_are_repaired(bench: &Bench, leader: &Replica) -> Result<()> {
    join(bench, "cp-2")?;
    println!("join: {:?}", gets_taint(bench, "cp-2", TAINT)?);
    bench.delete("/api/v1/nodes/cp-2")?;
    join(bench, "cp-2")?;
    println!("rejoin: {:?}", gets_taint(bench, "cp-2", TAINT)?);
    untaint(bench, "cp-1")?;
    println!("drift: {:?}", gets_taint(bench, "cp-1", TAINT)?);
    leader.reports("isolated_nodes", 2)?;
    assert!(bench.taints("worker-2")?.is_empty());
    Ok(())
}

fn the_alerts_use_metrics_that_exist(replica: &Replica) -> Result<()> {
    let (alerts, (_, metrics)) = (include_str!("../../../deploy/chart/alerts.yaml"), replica.get("/metrics")?);
    let words = |text: &str| text.split(|it: char| !it.is_alphanumeric() && it != '_').map(str::to_owned).collect_vec();
    let quoted =
        alerts.lines().filter(|line| line.contains("expr:")).flat_map(|line| line.split('"').skip(1).step_by(2));
    let names = words(alerts).into_iter().filter(|word| word.starts_with("quarterdeck_"));
    for word in names.chain(quoted.flat_map(words)) {
        assert!(words(&metrics).contains(&word), "no {word} in:\n{metrics}");
    }
    Ok(())
}

fn it_outlives_the_api_server(bench: &Bench, leader: &Replica) -> Result<()> {
    bench.stop_api_server();
    leader.answers("/readyz", 503)?;
    leader.answers("/healthz", 200)?;
    bench.restart_api_server()?;
    // The connections of the lab's own client have died too.
    wait_for("a new node", PATIENCE, || Ok(join(bench, "cp-3").is_ok()))?;
    println!("after the API server came back: {:?}", gets_taint(bench, "cp-3", TAINT)?);
    leader.answers("/readyz", 200)?;
    leader.reports("isolated_nodes", 3)?;
    leader.reports("watches_failing", 0)?;
    leader.reports("quorum_margin", 1)
}
