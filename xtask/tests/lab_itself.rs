//! Tests of the lab itself. The stages of `the_lab_behaves_like_a_cluster` share one lab, since a start is costly.

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader, Read};
use std::net::TcpStream;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::Result;
use serde_json::{Value, json};
use xtask::lab::{Fault, FaultProxy, Lab, LabOptions, PATIENCE, READY_AFTER, Readiness, is_ready, path_of, wait_for};
use xtask::programs::DEFAULT_VERSION;

const PODS: &str = "/api/v1/namespaces/shop/pods";

/// `LAB_VERSION` picks another Kubernetes version.
#[test]
fn the_lab_behaves_like_a_cluster() -> Result<()> {
    let options = LabOptions {
        version: std::env::var("LAB_VERSION").unwrap_or(DEFAULT_VERSION.into()),
        node_monitor_grace: Duration::from_secs(10),
        users: vec!["reader".into()],
        ..LabOptions::default()
    };
    let lab = Lab::start_with(options, &cluster())?;
    loaded_pods_are_adopted_in_place(&lab)?;
    tokens_have_only_the_rights_granted(&lab)?;
    the_proxy_injects_faults(&lab)?;
    pods_follow_their_settings(&lab)?;
    nodes_fail_and_return(&lab)?;
    lab.restart_api_server()?;
    let pod = lab.create(&bare_pod("after-restart", json!({})))?;
    wait_for("kubelets to resume", PATIENCE, || Ok(is_ready(&lab.get(&path_of(&pod))?)))
}

#[test]
fn a_failed_start_shows_the_log() {
    let options = LabOptions { api_server_flags: vec!["--no-such-flag".into()], ..LabOptions::api_only() };
    let error = format!("{:#}", Lab::start(options).err().expect("the flag is refused"));
    assert!(error.contains("unknown flag: --no-such-flag"), "{error}");
}

#[test]
fn a_killed_lab_leaves_nothing_behind() -> Result<()> {
    let mut parent = Command::new(env!("CARGO_BIN_EXE_xtask")).arg("lab").stdout(Stdio::piped()).spawn()?;
    let mut line = String::new();
    BufReader::new(parent.stdout.take().unwrap()).read_line(&mut line)?;
    let kubeconfig = line.trim().trim_start_matches("export KUBECONFIG=");
    let config = std::fs::read(kubeconfig);
    parent.kill()?;
    parent.wait()?;
    let config: Value = serde_json::from_slice(&config?)?;
    let address = config["clusters"][0]["cluster"]["server"].as_str().unwrap().trim_start_matches("https://");
    wait_for("the API server to end", PATIENCE, || Ok(TcpStream::connect(address).is_err()))?;
    wait_for("the folder to go", PATIENCE, || Ok(!std::fs::exists(kubeconfig)?))
}

fn template(app: &str) -> Value {
    let container = json!({"name": "app", "image": "app:1", "args": ["a && b > c"]});
    json!({"metadata": {"labels": {"app": app}}, "spec": {"containers": [container]}})
}

fn workload(kind: &str, name: &str) -> Value {
    json!({
        "apiVersion": "apps/v1", "kind": kind,
        "metadata": {"name": name, "namespace": "shop", "uid": "old", "labels": {"app": name}},
        "spec": {"selector": {"matchLabels": {"app": name}}, "template": template(name)},
    })
}

fn owned_by(mut object: Value, kind: &str, name: &str) -> Value {
    let owner = json!({"apiVersion": "apps/v1", "kind": kind, "name": name, "uid": "old", "controller": true});
    object["metadata"]["ownerReferences"] = json!([owner]);
    object
}

fn bare_pod(name: &str, labels: Value) -> Value {
    let metadata = json!({"name": name, "namespace": "shop", "labels": labels});
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": template(name)["spec"]})
}

fn running_pod(name: &str, node: &str, kind: &str, app: &str) -> Value {
    let mut pod = owned_by(bare_pod(name, json!({"app": app, "controller-revision-hash": "from-the-dump"})), kind, app);
    pod["spec"]["nodeName"] = node.into();
    pod["status"] = json!({"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]});
    pod
}

fn job_finished_on_an_old_cluster() -> Value {
    let mut template = template("migrate");
    template["spec"]["restartPolicy"] = "Never".into();
    let time = "2022-01-01T00:00:00Z";
    let conditions = [json!({"type": "Complete", "status": "True"})];
    json!({
        "kind": "Job", "metadata": {"name": "migrate", "namespace": "shop"}, "spec": {"template": template},
        "status": {"succeeded": 1, "startTime": time, "completionTime": time, "conditions": conditions},
    })
}

fn cluster() -> Vec<Value> {
    let status = json!({"capacity": {"cpu": "1", "memory": "1Gi", "pods": "20"}});
    let node = |name| json!({"kind": "Node", "metadata": {"name": name}, "status": status});
    let storage = json!({"storage": "1Gi"});
    vec![
        node("a"),
        node("b"),
        job_finished_on_an_old_cluster(),
        workload("Deployment", "web"),
        owned_by(workload("ReplicaSet", "web"), "Deployment", "web"),
        running_pod("web-1", "b", "ReplicaSet", "web"),
        workload("StatefulSet", "db"),
        running_pod("db-0", "a", "StatefulSet", "db"),
        workload("DaemonSet", "agent"),
        running_pod("agent-a", "a", "DaemonSet", "agent"),
        running_pod("agent-b", "b", "DaemonSet", "agent"),
        json!({"kind": "PersistentVolumeClaim", "metadata": {"name": "data", "namespace": "shop", "uid": "old"},
            "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": storage}, "volumeName": "disk"}}),
        json!({"kind": "PersistentVolume", "metadata": {"name": "disk"},
            "spec": {"accessModes": ["ReadWriteOnce"], "capacity": storage, "hostPath": {"path": "/d"},
                "claimRef": {"namespace": "shop", "name": "data", "uid": "old"}}}),
    ]
}

fn loaded_pods_are_adopted_in_place(lab: &Lab) -> Result<()> {
    for (path, field, count) in [
        ("deployments/web", "updatedReplicas", 1),
        ("statefulsets/db", "updatedReplicas", 1),
        ("daemonsets/agent", "updatedNumberScheduled", 2),
    ] {
        let path = format!("/apis/apps/v1/namespaces/shop/{path}");
        wait_for(&path, PATIENCE, || Ok(lab.get(&path)?["status"][field] == count))?;
    }
    let claim = "/api/v1/namespaces/shop/persistentvolumeclaims/data";
    wait_for("the claim to bind", PATIENCE, || Ok(lab.get(claim)?["status"]["phase"] == "Bound"))?;
    let placement = |objects: &[Value]| -> BTreeSet<_> {
        let pods = objects.iter().filter(|object| object["kind"] == "Pod");
        pods.map(|pod| {
            format!(
                "{} {} {}",
                path_of(pod),
                pod["spec"]["nodeName"],
                pod["metadata"]["labels"]["controller-revision-hash"]
            )
        })
        .collect()
    };
    assert_eq!(placement(lab.dump()?["items"].as_array().unwrap()), placement(&cluster()));
    Ok(())
}

fn tokens_have_only_the_rights_granted(lab: &Lab) -> Result<()> {
    let reader = lab.with_token(lab.token("reader")?);
    assert_eq!(reader.request("GET", PODS, None)?.status, 403);
    let grant = ["create", "clusterrolebinding", "reader", "--clusterrole=view", "--user=reader"];
    assert!(lab.command("kubectl")?.args(grant).output()?.status.success());
    wait_for("the binding to count", PATIENCE, || Ok(reader.get(PODS).is_ok()))?;

    lab.create(
        &json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "bot", "namespace": "shop"}}),
    )?;
    let refusal = lab.with_token(&lab.service_account_token("shop", "bot")?).request("GET", PODS, None)?;
    assert!(refusal.body.to_string().contains("system:serviceaccount:shop:bot"), "{refusal:?}");
    Ok(())
}

fn the_proxy_injects_faults(lab: &Lab) -> Result<()> {
    let faults =
        [Fault::TooManyRequests, Fault::ServerError, Fault::Expired, Fault::DropBefore, Fault::Hang, Fault::DropAfter];
    let proxy = FaultProxy::start(lab, move |seen| faults.get(seen.index).copied().unwrap_or(Fault::Pass))?;
    let client = ureq::Agent::config_builder().proxy(None).http_status_as_error(false).build().new_agent();
    let (maps, bearer) = ("/api/v1/namespaces/shop/configmaps", format!("Bearer {}", lab.admin_token()));
    let create = |name: &str, timeout| {
        let request = client.post(proxy.url() + maps).config().timeout_global(Some(timeout)).build();
        let body = json!({"metadata": {"name": name}}).to_string();
        let answer = request.header("authorization", &bearer).content_type("application/json").send(body);
        (answer.ok().map(|answer| answer.status().as_u16()), lab.get(&format!("{maps}/{name}")).is_ok())
    };
    for status in [Some(429), Some(500), Some(410), None] {
        assert_eq!(create("refused", PATIENCE), (status, false));
    }
    assert_eq!(create("hung", Duration::from_secs(2)), (None, false));
    assert_eq!(create("answer-lost", PATIENCE), (None, true));

    let since = lab.get(maps)?["metadata"]["resourceVersion"].as_str().unwrap().to_owned();
    let watch = client.get(format!("{}{maps}?watch=true&resourceVersion={since}", proxy.url()));
    let mut events = BufReader::new(watch.header("authorization", &bearer).call()?.into_body().into_reader());
    assert_eq!(create("passed", PATIENCE), (Some(201), true));
    let mut event = String::new();
    events.read_line(&mut event)?;
    assert!(event.contains(r#""name":"passed""#), "{event}");
    proxy.cut_connections();
    assert!(events.read_to_string(&mut event).is_err());
    assert_eq!(proxy.requests().iter().filter(|seen| seen.is_write()).count(), 7);
    Ok(())
}

fn pods_follow_their_settings(lab: &Lab) -> Result<()> {
    lab.kubelets().set_readiness(Readiness::Never);
    let stuck = path_of(&lab.create(&bare_pod("stuck", json!({})))?);
    let slow = path_of(&lab.create(&bare_pod("slow", json!({READY_AFTER: "1s"})))?);
    wait_for("the slow pod", PATIENCE, || Ok(is_ready(&lab.get(&slow)?)))?;
    wait_for("the stuck pod to run", PATIENCE, || Ok(lab.get(&stuck)?["status"]["phase"] == "Running"))?;
    assert!(!is_ready(&lab.get(&stuck)?));

    lab.kubelets().set_linger(Duration::from_secs(3600));
    lab.delete(&slow)?;
    lab.kubelets().set_readiness(Readiness::AT_ONCE);
    wait_for("the stuck pod", PATIENCE, || Ok(is_ready(&lab.get(&stuck)?)))?;
    assert!(lab.get(&slow)?["metadata"]["deletionTimestamp"].is_string());
    lab.kubelets().set_linger(Duration::ZERO);
    wait_for("the slow pod to go", PATIENCE, || Ok(lab.request("GET", &slow, None)?.status == 404))?;

    lab.kubelets().finish_pod("shop", "stuck", true)?;
    assert_eq!(lab.get(&stuck)?["status"]["phase"], "Succeeded");
    Ok(())
}

fn nodes_fail_and_return(lab: &Lab) -> Result<()> {
    let taints =
        |node: &str| Ok::<_, anyhow::Error>(lab.get(&format!("/api/v1/nodes/{node}"))?["spec"]["taints"].to_string());
    lab.kubelets().add_node("c", &[])?;
    lab.kubelets().power_off("a");
    lab.kubelets().report_not_ready("b");
    wait_for("a to be unreachable", PATIENCE, || Ok(taints("a")?.contains("unreachable")))?;
    wait_for("b to be not ready", PATIENCE, || Ok(taints("b")?.contains("not-ready")))?;
    wait_for("a's pod to be unready", PATIENCE, || Ok(!is_ready(&lab.get(&format!("{PODS}/db-0"))?)))?;
    lab.kubelets().power_on("a");
    lab.kubelets().power_on("b");
    wait_for("the taints to go", PATIENCE, || Ok(taints("a")? == "null" && taints("b")? == "null"))?;
    wait_for("every running pod, with c's agent, to be ready", PATIENCE, || {
        let pods = lab.list(&format!("{PODS}?fieldSelector=status.phase=Running"))?;
        Ok(pods.len() == 5 && pods.iter().all(is_ready))
    })
}
