//! What `undo` restores and what it leaves, and the question that both commands ask.

use std::io::{Read, Write};
use std::process::{Command, Stdio};

use advise::words::shell_word;
use anyhow::Result;
use serde_json::json;
use sketch::{Sketch, deployment};
use xtask::lab::{LabOptions, path_of};

use super::bench::{Bench, JOURNAL, LEASE, Running, edit_taints, items, text, workload_path};
use crate::support::Ran;

const APPLY: &str = "apply --taint dedicated=cp:NoSchedule --label tier=control --fix shop/pinned";

#[test]
fn undo_reverts_only_what_apply_changed() -> Result<()> {
    let helm = json!({"metadata": {"annotations": {"meta.helm.sh/release-name": "shop"}}});
    let pinned = deployment("shop/pinned").on(&["cp-3"]).selects(cluster::keys::HOSTNAME, "cp-3").patch(helm);
    let pinned = pinned.empty_dir("spool");
    let sketch = Sketch::with_nodes(3, 1).tainted("cp-1", &["dedicated=old:NoSchedule"]).with(pinned);
    let bench = Bench::start(LabOptions::default(), &sketch)?;
    the_question_is_asked_on_a_terminal(&bench)?;
    a_running_controller_is_in_the_way(&bench)?;
    what_others_changed_is_left_alone(&bench)?;
    a_newer_journal_is_not_touched(&bench)
}

/// Runs a command on a terminal, which `script` provides. `answer` is called once the question is there.
fn converse(bench: &Bench, line: &str, answer: impl FnOnce() -> Result<&'static str>) -> Result<Ran> {
    let mut script = Command::new("script");
    let command = format!("{} {line}", shell_word(env!("CARGO_BIN_EXE_quarterdeck")));
    script.args(["--quiet", "--return", "--command", &command, "/dev/null"]).stdin(Stdio::piped());
    script.env("HOME", bench.home.path()).env("KUBECONFIG", bench.kubeconfig());
    let mut running = Running::start(script.env("NO_COLOR", "1").env("SHELL", "/bin/sh"));
    let (mut asked, mut byte) = (Vec::new(), [0]);
    while !asked.ends_with(b"[y/N] ") && running.child().stdout.as_mut().unwrap().read(&mut byte)? == 1 {
        asked.push(byte[0]);
    }
    let asked = String::from_utf8(asked)?;
    assert!(asked.ends_with("[y/N] "), "{asked}");
    let mut keyboard = running.child().stdin.take().unwrap();
    keyboard.write_all(answer()?.as_bytes())?;
    Ok(Ran { stderr: asked, ..running.finish() })
}

fn the_question_is_asked_on_a_terminal(bench: &Bench) -> Result<()> {
    let declined = converse(bench, APPLY, || Ok("\n"))?.exits(1).says("Declined");
    declined.says("context lab").says("cp-1, cp-2, cp-3").says("restarts").says("Helm").says("shop/pinned spool");

    let role = |value| bench.patch("/api/v1/nodes/cp-2", &json!({"metadata": {"labels": {"tier": value}}}));
    let overtaken = converse(bench, APPLY, || role(Some("theirs")).map(|_| "y\n"))?;
    overtaken.exits(1).says("the plan has changed since the question");
    assert!(!bench.exists(JOURNAL)? && !bench.exists(LEASE)?);
    role(None)?;

    converse(bench, APPLY, || Ok("y\n"))?.exits(0).says("Applied");
    assert_eq!(bench.taints("cp-1")?, ["dedicated=cp:NoSchedule"]);
    converse(bench, "undo", || Ok("no\n"))?.exits(1).says("RESTARTS its pods").says("restore dedicated=old:NoSchedule");
    Ok(())
}

fn a_running_controller_is_in_the_way(bench: &Bench) -> Result<()> {
    let metadata = json!({"namespace": "kube-system", "name": "quarterdeck-controller"});
    let spec =
        json!({"holderIdentity": "leader", "leaseDurationSeconds": 15, "renewTime": "2999-01-01T00:00:00.000000Z"});
    let lease = json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": metadata, "spec": spec});
    bench.create(&lease)?;
    bench.run_without_writes("undo --yes")?.exits(1).says("a controller is running").says("leader holds");
    bench.patch(&path_of(&lease), &json!({"spec": {"renewTime": "2001-01-01T00:00:00.000000Z"}}))?;
    bench.run("undo --dry-run").exits(0).says("the server accepted every write");
    assert!(bench.exists(JOURNAL)? && bench.taints("cp-2")?.len() == 1);
    bench.delete(&path_of(&lease)).map(drop)
}

fn what_others_changed_is_left_alone(bench: &Bench) -> Result<()> {
    edit_taints(bench, "cp-2", |taints| taints[0]["value"] = "theirs".into())?;
    edit_taints(bench, "cp-3", |taints| taints.push(json!({"key": "extra", "effect": "PreferNoSchedule"})))?;
    bench.patch("/api/v1/nodes/cp-3", &json!({"metadata": {"labels": {"tier": "theirs"}}}))?;
    let tolerations =
        || anyhow::Ok(bench.workload("deployments/shop/pinned")?["spec"]["template"]["spec"]["tolerations"].take());
    let theirs = json!({"key": "theirs", "operator": "Exists"});
    let both = json!({"spec": {"template": {"spec": {"tolerations": [theirs, tolerations()?[0]]}}}});
    bench.patch(&workload_path("deployments/shop/pinned"), &both)?;

    let report = bench.run("undo --yes -o json").exits(0).json();
    let objects = |list: &str| items(&report[list]).iter().map(|it| text(&it["object"]["name"])).collect::<Vec<_>>();
    assert_eq!(objects("reverts"), ["cp-1", "cp-3", "pinned", "cp-1", "cp-2"]);
    assert_eq!(objects("leftAlone"), ["cp-2", "cp-3"]);
    assert_eq!(bench.taints("cp-1")?, ["dedicated=old:NoSchedule"]);
    assert_eq!(bench.taints("cp-2")?, ["dedicated=theirs:NoSchedule"]);
    assert_eq!(bench.taints("cp-3")?, ["extra:PreferNoSchedule"]);
    assert_eq!(bench.node("cp-3")?["metadata"]["labels"]["tier"], "theirs");
    assert_eq!(tolerations()?, json!([theirs]));
    Ok(())
}

fn a_newer_journal_is_not_touched(bench: &Bench) -> Result<()> {
    let metadata = json!({"namespace": "kube-system", "name": "quarterdeck"});
    let data = json!({"journal.json": r#"{"formatVersion": 2}"#});
    bench.create(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data}))?;
    for command in ["apply --yes", "undo --yes"] {
        bench.run_without_writes(command)?.exits(2).says("format version 2");
    }
    Ok(())
}
