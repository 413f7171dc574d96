//! `--add-node` and `--with`.

use serde_json::json;
use sketch::{Sketch, daemon_set, local_volume, node, pod};

use super::{app, closed, manifest, nodes, run_with, zoned};
use crate::plan::{TAINT, plan};
use crate::support::{Home, named, run_on};

#[test]
fn an_added_node_runs_its_daemon_set_pods() {
    let agent = daemon_set("app/agent").on(&["cp-1", "worker-1"]).requests("1", "64Mi").tolerates_everything();
    let with = |cpu| nodes(1).with(agent.clone()).with(app("web", cpu, &["cp-1", "worker-1"]));
    assert_eq!(plan(&with("3"), "")["safe"], false);
    assert_eq!(plan(&with("3"), "--add-node count=1")["safe"], true);
    assert_eq!(plan(&with("3"), "--add-node cpu=3500m")["safe"], false, "the agent takes 1 of its CPUs");
    run_on(&with("3"), "check --add-node").says("WHAT IF: 1 more worker like worker-1 (4 CPU, 8Gi).");
}

#[test]
fn an_added_node_is_like_the_commonest_worker_and_has_no_local_volume() {
    let sketch = closed(2).with(node("a-large").size("16", "64Gi")).with(local_volume("app/data", "worker-1"));
    let sketch = sketch.with(app("db", "1", &["worker-1"]).claim("data"));
    let answer = run_on(&sketch, "explain app/db --add-node count=2 -o json").json();
    assert_eq!(answer["cluster"]["whatIf"], json!(["2 more workers like worker-1 (4 CPU, 8Gi)"]));
    assert_eq!(named(&answer["pods"][0]["nodes"], "new-worker-2")["reasons"][0]["filter"], "VolumeBinding");
}

#[test]
fn workers_spread_over_the_zones_unless_one_is_named() {
    let said = |flag: &str| {
        run_on(&zoned(&["a", "b"]), &format!("outage --zone b {flag} -o json")).json()["scenarios"][0]["lost"].clone()
    };
    assert_eq!(said("--add-node count=2"), json!(["cp-b", "new-worker-2", "w-b"]));
    assert_eq!(said("--add-node count=2,zone=a"), json!(["cp-b", "w-b"]));
    assert_eq!(
        said("--add-node like=w-b --add-node like=cp-a,zone=b"),
        json!(["cp-b", "new-worker-1", "new-worker-2", "w-b"])
    );
}

#[test]
fn a_cluster_with_no_worker_gets_one_like_its_control_plane() {
    let sketch = Sketch::with_nodes(1, 0).with(app("web", "1", &["cp-1"]));
    let answer = plan(&sketch, "--add-node count=1");
    assert_eq!((&answer["safe"], &answer["cluster"]["controlPlaneNodes"]), (&json!(true), &json!(["cp-1"])));
}

#[test]
fn a_manifest_is_rolled_out_before_the_question_is_asked() {
    let sketch = nodes(1).with(app("web", "1", &["worker-1"]));
    let pinned = manifest(app("web", "1", &["", ""]).selects(cluster::keys::CONTROL_PLANE, ""));
    let answer = run_with(&sketch, &[pinned], &format!("plan --taint {TAINT} --with change.yaml -o json")).json();
    let web = named(&answer["workloads"], "web");
    assert_eq!((&web["outcome"], &web["readyBefore"], &web["readyAfter"]), (&json!("breaks"), &json!(2), &json!(0)));
}

#[test]
fn a_manifest_that_changes_nothing_moves_nothing_and_keeps_the_replicas_that_it_leaves_out() {
    let web = app("web", "1", &["cp-1", "cp-1", "cp-1"]);
    let mut same = manifest(web.clone());
    sketch::merge(&mut same, json!({"spec": {"replicas": null}}));
    let answer = run_with(&nodes(1).with(web), &[same], "outage --node cp-1 --with change.yaml -o json").json();
    let web = named(&answer["scenarios"][0]["workloads"], "web");
    assert_eq!((&web["readyBefore"], &web["readyDuring"]), (&json!(3), &json!(0)));
}

#[test]
fn a_new_pod_gets_its_namespace_and_its_defaults() {
    let mut shell = manifest(pod("shell").container(json!({"resources": {"limits": {"cpu": "5"}}})));
    sketch::merge(&mut shell, json!({"spec": {"tolerations": null}}));
    let answer = run_with(
        &closed(1).with(app("web", "1", &["worker-1"])),
        &[shell],
        "explain -n app --with change.yaml -o json",
    )
    .json();
    let pending = named(&answer["pods"], "shell");
    assert_eq!((&pending["namespace"], &pending["fits"]), (&json!("app"), &json!(false)));
}

#[test]
fn what_writes_or_saves_refuses_them() {
    for line in
        ["apply", "undo", "drain worker-1 --apply", "controller", "snapshot --demo", "plan --demo --out plan.json"]
    {
        for flag in ["--add-node count=1", "--with change.yaml"] {
            Home::new().run(&format!("{line} {flag}")).exits(2).says("takes neither --add-node nor --with");
        }
    }
}

#[test]
fn a_bad_value_is_named() {
    for (value, words) in [
        ("count=two", "count is a whole number"),
        ("cpus=4", "there is no key \"cpus\""),
        ("memory=16", "such as 16Gi"),
        ("count=1,count=2", "count is given twice"),
        ("2", "is not KEY=VALUE"),
        ("like=worker-9", "there is no node \"worker-9\" to copy"),
    ] {
        Home::new().run(&format!("plan --demo --add-node {value}")).exits(2).says(words);
    }
    Home::new().run("plan -f - --with -").exits(2).says("stdin can be read only once");
}
