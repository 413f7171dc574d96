//! The admission guard on a real API server.

use std::process::Command;

use anyhow::Result;
use cluster::{Taint, Toleration, keys};
use serde_json::{Value, json};
use sketch::{Sketch, daemon_set, deployment, node, pod};
use xtask::lab::{LabOptions, PATIENCE, wait_for};

use crate::apply::bench::{Bench, items, text};
use crate::support::Ran;

const TAINT: &str = "dedicated=cp:NoSchedule";
const FILE: &str = "quarterdeck-guard.yaml";

#[test]
fn the_guard_denies_and_allows_the_right_pods() -> Result<()> {
    let sketch = Sketch::with_nodes(2, 1).with(vec![
        // Unquoted, YAML would read these namespaces as a boolean and a number.
        daemon_set("no/agent").tolerates_everything(),
        daemon_set("1e3/agent").tolerates(TAINT),
        deployment("quarterdeck/other").tolerates(TAINT),
        deployment("shop/tolerant").tolerates(TAINT),
        pod("shop/old").on(&["cp-1"]).tolerates_everything(),
        pod("shop/plain").on(&["cp-1"]),
        pod("tools/plain").on(&["worker-1"]),
    ]);
    let bench = &Bench::start(LabOptions::api_only(), &sketch)?;
    let guard = bench.run(&format!("export --for admission --taint {TAINT} -o json")).exits(0).json()["guard"].take();
    assert_eq!(items(&guard["wouldDeny"]).iter().map(|it| text(&it["name"])).collect::<Vec<_>>(), ["old", "tolerant"]);

    install(bench, "")?;
    bench.home.write("pod.json", new_pod(json!({"nodeName": "cp-1"})).to_string());
    wait_for("a warning", PATIENCE, || {
        let created = run(bench, bench.command("kubectl")?, "create -n shop -f pod.json --dry-run=server")?.exits(0);
        Ok(created.stderr.contains("spec.nodeName names"))
    })?;

    install(bench, "--mode deny --except tools")?;
    wait_for("a denial", PATIENCE, || is_denied(bench, "shop", new_pod(json!({"nodeName": "cp-1"}))))?;
    wait_for("the exception", PATIENCE, || Ok(!is_denied(bench, "tools", new_pod(json!({"nodeName": "cp-1"})))?))?;
    tolerations_are_judged_as_the_scheduler_does(bench)?;
    names_namespaces_and_mirror_pods(bench)?;
    existing_pods_can_be_updated(bench)?;
    a_nodes_name_stays_text(bench, sketch)
}

fn run(bench: &Bench, mut command: Command, line: &str) -> Result<Ran> {
    Ok(command.args(line.split(' ')).current_dir(bench.home.path()).output()?.into())
}

fn install(bench: &Bench, flags: &str) -> Result<()> {
    let exported = bench.run(&format!("export --for admission --taint {TAINT} --only {FILE} {flags}")).exits(0);
    bench.home.write(FILE, exported.stdout);
    run(bench, bench.command("kubectl")?, &format!("apply -f {FILE}"))?.exits(0);
    Ok(())
}

fn new_pod(mut spec: Value) -> Value {
    spec["containers"] = json!([{"name": "main", "image": "example.invalid/app"}]);
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "new"}, "spec": spec})
}

/// Any refusal but the guard's own is an error.
fn is_refused<T>(outcome: Result<T>) -> Result<bool> {
    match outcome {
        Err(error) if format!("{error:#}").contains("the control plane is closed") => Ok(true),
        other => other.map(|_| false),
    }
}

fn is_denied(bench: &Bench, namespace: &str, pod: Value) -> Result<bool> {
    is_refused(bench.post(&format!("/api/v1/namespaces/{namespace}/pods?dryRun=All"), &pod))
}

fn tolerations_are_judged_as_the_scheduler_does(bench: &Bench) -> Result<()> {
    let taint: Taint = TAINT.parse()?;
    for (toleration, matches) in [
        (json!({"key": "dedicated", "value": "cp", "effect": "NoSchedule"}), true),
        (json!({"key": "dedicated", "operator": "Equal", "value": "cp"}), true),
        (json!({"key": "dedicated", "operator": "Exists"}), true),
        (json!({"operator": "Exists"}), true),
        (json!({"operator": "Exists", "effect": "NoSchedule"}), true),
        (json!({"operator": "Exists", "effect": "NoExecute"}), false),
        (json!({"key": "dedicated", "value": "gpu"}), false),
        (json!({"key": "dedicated"}), false),
        (json!({"key": "dedicated", "operator": "Exists", "effect": "PreferNoSchedule"}), false),
        (json!({"key": keys::NOT_READY, "operator": "Exists"}), false),
    ] {
        assert_eq!(serde_json::from_value::<Toleration>(toleration.clone())?.tolerates(&taint), matches);
        assert_eq!(is_denied(bench, "shop", new_pod(json!({"tolerations": [toleration]})))?, matches, "{toleration}");
    }
    Ok(())
}

fn names_namespaces_and_mirror_pods(bench: &Bench) -> Result<()> {
    // The server gives each of these the default not-ready and unreachable tolerations.
    for (name, denied) in [("", false), ("worker-1", false), ("cp-2", true)] {
        assert_eq!(is_denied(bench, "shop", new_pod(json!({"nodeName": name})))?, denied, "{name}");
    }
    let mut intruder = new_pod(json!({"nodeName": "cp-1", "tolerations": [{"operator": "Exists"}]}));
    for namespace in ["kube-system", "quarterdeck", "no", "1e3", "tools"] {
        assert!(!is_denied(bench, namespace, intruder.clone())?, "{namespace}");
    }
    intruder["metadata"]["annotations"] = json!({"other": ""});
    assert!(is_denied(bench, "shop", intruder.clone())?);
    intruder["metadata"]["annotations"] = json!({keys::MIRROR_POD: "0"});
    assert!(!is_denied(bench, "shop", intruder)?);
    Ok(())
}

fn existing_pods_can_be_updated(bench: &Bench) -> Result<()> {
    for (name, may_tolerate) in [("old", true), ("plain", false)] {
        let path = format!("/api/v1/namespaces/shop/pods/{name}");
        let pod = bench.patch(&path, &json!({"metadata": {"labels": {"edited": "yes"}}}))?;
        let more = [items(&pod["spec"]["tolerations"]), &[json!({"key": "dedicated", "operator": "Exists"})]].concat();
        assert_eq!(is_refused(bench.patch(&path, &json!({"spec": {"tolerations": more}})))?, !may_tolerate, "{name}");
        bench.delete(&path)?;
    }
    Ok(())
}

fn a_nodes_name_stays_text(bench: &Bench, sketch: Sketch) -> Result<()> {
    let odd = [node("x', 'worker-1").control_plane(), node("\\'\n---\n\"é").control_plane()];
    bench.home.write("dump.json", sketch.with(odd.to_vec()).with(node("cp-9").control_plane()).json());
    install(bench, "--mode deny -f dump.json")?;
    wait_for("the new guard", PATIENCE, || is_denied(bench, "shop", new_pod(json!({"nodeName": "cp-9"}))))?;
    assert!(!is_denied(bench, "shop", new_pod(json!({"nodeName": "worker-1"})))?);
    Ok(())
}
