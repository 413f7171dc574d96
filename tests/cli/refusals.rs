//! Pods that the API server would not create, through `explain`. The lab compares the rules with the real server.

use serde_json::{Value, json};
use sketch::*;

use crate::support::{Home, run_on};

fn web() -> WorkloadSketch {
    deployment("shop/web").on(&["worker-1", "worker-1"]).requests("500m", "1Gi")
}

/// A StatefulSet that wants a pod and has none.
fn db() -> WorkloadSketch {
    stateful_set("shop/db").patch(json!({"spec": {"replicas": 1}}))
}

fn cluster() -> Sketch {
    Sketch::with_nodes(0, 1).with(pod("other/idle").on(&["worker-1"]))
}

fn enforcing(level: &str) -> Sketch {
    cluster().with(namespace("shop", json!({"pod-security.kubernetes.io/enforce": level})))
}

/// The plugins that refuse the pods of `explain TARGET`, each with a `?` if that is not certain.
fn plugins(sketch: &Sketch, target: &str) -> Vec<String> {
    let answer = run_on(sketch, format!("explain -o json {target}").trim()).exits(0).json();
    let refusals = answer["pods"].as_array().unwrap().iter().flat_map(|pod| pod["refusals"].as_array().unwrap());
    refusals
        .map(|it| format!("{}{}", it["by"].as_str().unwrap(), if it["certain"] == true { "" } else { "?" }))
        .collect()
}

const NONE: [&str; 0] = [];

#[test]
fn the_baseline_forbids_a_host_port_and_no_other() {
    let with = |port: Value| {
        let containers = json!({"containers": [{"name": "a", "ports": [port]}, {"name": "b"}]});
        plugins(&enforcing("baseline").with(db().pod_spec(containers)), "shop/db")
    };
    assert_eq!(with(json!({"containerPort": 80})), NONE);
    assert_eq!(with(json!({"containerPort": 80, "hostPort": 80})), ["PodSecurity"]);
}

#[test]
fn a_full_quota_refuses_a_surge_pod_and_not_a_replacement() {
    let full = cluster().with(quota("shop/team", json!({"requests.cpu": "1"})));
    let sketch = full.clone().with(web());
    run_on(&sketch, "explain shop/web --exit-code")
        .exits(1)
        .says("REFUSED: the template of Deployment shop/web")
        .says("requests.cpu has 1 of 1 in use, and the pod needs 500m")
        .says("raise requests.cpu to 1500m in ResourceQuota team");
    assert_eq!(plugins(&sketch, "shop/web-5d8f7c9b4-0"), NONE);
    run_on(&sketch, "explain --exit-code").exits(0);
    let recreated = web().patch(json!({"spec": {"strategy": {"type": "Recreate"}}}));
    assert_eq!(plugins(&full.with(recreated), "shop/web"), NONE);
}

#[test]
fn a_quota_counts_terminating_pods_and_those_that_only_its_status_knows() {
    let sketch = cluster().with(quota("shop/team", json!({"pods": "1"}))).with(db());
    assert_eq!(plugins(&sketch, ""), NONE);
    let counted = |pods| json!({"status": {"used": {"pods": pods}}});
    assert_eq!(plugins(&sketch.clone().patched("ResourceQuota", "", counted("1")), ""), ["ResourceQuota"]);

    let dying =
        pod("shop/old").on(&["worker-1"]).pods(json!({"metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"}}));
    let sketch = sketch.with(dying);
    assert_eq!(plugins(&sketch, ""), ["ResourceQuota"]);
    // It has outstayed its grace period.
    assert_eq!(plugins(&sketch.patched("ResourceQuota", "", counted("0")), ""), NONE);
}

#[test]
fn an_account_is_missing_only_where_the_namespaces_accounts_were_read() {
    let sketch = cluster().with(db().pod_spec(json!({"serviceAccountName": "runner"})));
    assert_eq!(plugins(&sketch, ""), NONE);
    assert_eq!(plugins(&sketch.clone().with(service_account("other/default")), ""), NONE);
    let sketch = sketch.with(service_account("shop/default"));
    run_on(&sketch, "explain --exit-code").exits(1).says("kubectl create serviceaccount runner -n shop");
    assert_eq!(plugins(&sketch.with(service_account("shop/runner")), ""), NONE);
}

#[test]
fn a_running_pod_stays_and_its_replacement_is_refused() {
    let sketch = enforcing("baseline").with(web().host_path("logs", "/var/log"));
    run_on(&sketch, "explain --exit-code").exits(0);
    run_on(&sketch, "explain shop/web-5d8f7c9b4-0 --exit-code")
        .exits(1)
        .says("FITS 1 of 1 node")
        .says("Its replacement would be refused by PodSecurity")
        .says("hostPath volumes (logs)");
    assert_eq!(plugins(&enforcing("baseline").with(pod("shop/once").host_path("logs", "/var/log")), ""), NONE);
}

#[test]
fn what_a_webhook_may_set_is_no_certain_refusal() {
    let injector = webhook("Mutating", "tools/injector", json!({"failurePolicy": "Ignore"}));
    let sketch = cluster().with(quota("shop/team", json!({"limits.memory": "9Gi"})));
    assert_eq!(plugins(&sketch.clone().with(db()), ""), ["ResourceQuota"]);
    let sketch = sketch.with(injector.clone());
    assert_eq!(plugins(&sketch.clone().with(db()), ""), ["ResourceQuota?"]);
    run_on(&sketch.clone().with(db()), "explain --exit-code").exits(0).says("UNKNOWN");

    let limited = json!({"spec": {"containers": [{"name": "main", "resources": {"limits": {"memory": "1Gi"}}}]}});
    assert_eq!(plugins(&sketch.with(web().pods(limited)), "shop/web"), NONE);
    assert_eq!(plugins(&enforcing("restricted").with(injector).with(db()), ""), ["PodSecurity?"]);
}

#[test]
fn a_default_limit_below_the_request_is_limit_rangers_refusal() {
    let sketch = cluster().with(limit_range("shop/limits", json!({"default": {"cpu": "200m"}}))).with(web());
    run_on(&sketch, "explain shop/web").says("by LimitRanger").says("a cpu limit of at least 500m");
}

#[test]
fn a_fail_closed_webhook_refuses_while_it_has_no_ready_backend() {
    let with = |node, patch| {
        let backend = deployment("tools/policy").on(&[node]);
        let parts = vec![webhook("Validating", "tools/policy", patch), service("tools/policy", json!({}))];
        plugins(&cluster().with(db()).with(backend).with(parts), "shop/db")
    };
    assert_eq!(with("", json!({})), ["ValidatingAdmissionWebhook"]);
    assert_eq!(with("", json!({"matchConditions": [{"name": "some"}]})), ["ValidatingAdmissionWebhook?"]);
    assert_eq!(with("worker-1", json!({})), NONE);
    assert_eq!(with("", json!({"failurePolicy": "Ignore"})), NONE);
    assert_eq!(with("", json!({"namespaceSelector": {"matchLabels": {"policy": "on"}}})), NONE);
}

#[test]
fn a_namespace_whose_pods_the_input_leaves_out_lacks_no_pod() {
    let sketch = enforcing("restricted").with(db());
    assert_eq!(plugins(&sketch, ""), ["PodSecurity"]);
    assert_eq!(plugins(&sketch.patched("StatefulSet", "", json!({"status": {"replicas": 1}})), ""), NONE);
}

fn failing(message: &str) -> WorkloadSketch {
    let message = format!("pods \"quota-web-x\" is forbidden: {message}");
    let condition: Value =
        json!({"type": "ReplicaFailure", "status": "True", "reason": "FailedCreate", "message": message});
    web().patch(json!({"status": {"conditions": [condition]}}))
}

#[test]
fn a_replica_failure_shows_what_is_not_modelled_until_its_cause_has_gone() {
    let denied = cluster().with(failing("admission webhook \"policy.example.com\" denied the request: no quota label"));
    assert_eq!(plugins(&denied, ""), ["ValidatingAdmissionWebhook"]);
    run_on(&denied, "explain --exit-code").exits(1).says("no quota label");
    assert_eq!(plugins(&cluster().with(failing("something new")), ""), ["Unknown"]);

    let exceeded = cluster().with(failing("exceeded quota: team"));
    assert_eq!(plugins(&exceeded, ""), ["ResourceQuota"]);
    let raised = exceeded.with(quota("shop/team", json!({"pods": "10"})));
    run_on(&raised, "explain --exit-code").exits(0).says("That cause has gone");
}

#[test]
fn a_snapshot_keeps_refusals_and_one_without_security_contexts_makes_none_up() {
    let home = Home::new();
    let refused = |snapshot: &Value| {
        home.write("a.json", snapshot.to_string());
        home.run("explain -f a.json -o json").exits(0).json()["pods"].as_array().unwrap().len()
    };
    let mut snapshot = run_on(&enforcing("restricted").with(db()), "snapshot").exits(0).json();
    assert_eq!(refused(&snapshot), 1);
    snapshot["quarterdeck"].as_object_mut().unwrap().remove("hasAdmissionFields").unwrap();
    assert_eq!(refused(&snapshot), 0);
}
