//! What `apply`, `undo` and `plan --out` decide before they reach for a cluster.

use serde_json::Value;
use sketch::{Sketch, cron_job, daemon_set, deployment, local_volume, stateful_set};

use crate::support::{Home, run_on};

#[test]
fn the_commands_that_write_take_only_a_live_cluster() {
    for line in ["apply --demo", "apply -f dump.json", "undo --demo"] {
        Home::new().run(line).exits(2).says("changes a live cluster");
    }
    Home::new().run("undo --yes").exits(2).says("no kubeconfig");
}

#[test]
fn bad_flags_are_named() {
    for (line, cause) in [
        ("apply --force", "unexpected argument"),
        ("apply --timeout soon", "such as 90s"),
        ("apply --timeout 0s", "above zero"),
        ("apply --dry-run=maybe", "possible values"),
        ("apply --wait-for-node ../x", "a node's name"),
        ("apply --wait-for-node ''", "a node's name"),
        ("apply --plan plan.json --move", "cannot be used with"),
        ("apply --plan plan.json --wait-for-node a", "cannot be used with"),
        ("apply --plan plan.json --control-plane-selector a=b", "holds its own policy"),
        ("undo -o sarif", "only check and fit print SARIF"),
    ] {
        Home::new().run(line).exits(2).says(cause);
    }
}

#[test]
fn a_saved_plan_is_the_json_plan_with_its_inputs() {
    let home = Home::new();
    let printed = home.run("plan --demo --fix data/postgres --move --out plan.json -o json").exits(0).json();
    let mut saved: Value = serde_json::from_slice(&std::fs::read(home.path().join("plan.json")).unwrap()).unwrap();
    let mut take = |field| saved.as_object_mut().unwrap().remove(field).unwrap();
    assert_eq!((take("formatVersion"), take("clusterUid")), (1.into(), Value::Null));
    assert_eq!(take("inputs")["fixes"][0], "data/postgres");
    assert_eq!(saved, printed);
    home.run("apply --plan plan.json").exits(2).says("no kubeconfig");
    home.run("apply --plan plan.json --skip library/loans").exits(2).says("no kubeconfig");
    home.run("plan --demo --out missing/plan.json").exits(2).says("missing/plan.json");
}

#[test]
fn a_plan_that_cannot_be_used_is_refused() {
    let home = Home::new();
    home.run("apply --plan plan.json").exits(2).says("cannot read plan.json");
    let printed = home.run("plan --demo -o json").stdout;
    for (contents, cause) in [
        (r#"{"formatVersion": 2}"#, "format version 2"),
        (r#"{"formatVersion": 1}"#, "missing field"),
        (&printed, "no formatVersion"),
        (&printed[..100], "EOF"),
    ] {
        home.write("plan.json", contents);
        home.run("apply --plan plan.json").exits(2).says("plan.json is not a usable plan").says(cause);
    }
}

/// This is also what a run finds that was killed between the taints and its last fixes.
#[test]
fn a_fix_can_be_chosen_when_the_taint_has_done_its_harm() {
    let sketch = Sketch::with_nodes(1, 2)
        .tainted("cp-1", &["node-role.kubernetes.io/control-plane:NoSchedule"])
        .with(stateful_set("a/db").on(&[""]).claim_template("data"))
        .with(cron_job("a/dump").claim("dumps"))
        .with(vec![local_volume("a/data-db-0", "cp-1"), local_volume("a/dumps", "cp-1")])
        .with(daemon_set("a/agent").on(&["worker-1", "worker-2"]))
        .with(deployment("a/spread").on(&["worker-1", "worker-2", ""]).spread(cluster::keys::HOSTNAME))
        .with(deployment("a/well").on(&["worker-1"]));
    assert_eq!(run_on(&sketch, "plan -o json").exits(0).json()["safe"], true);
    for (name, fix) in [("db", "tolerate"), ("dump", "tolerate"), ("agent", "tolerate"), ("spread", "honorTaints")] {
        let plan = run_on(&sketch, &format!("plan -o json --fix a/{name}")).exits(0).json();
        assert_eq!((&plan["safe"], &plan["steps"][0]["fix"]["type"]), (&true.into(), &fix.into()), "{plan:#}");
    }
    run_on(&sketch, "plan --fix a/well").exits(2).says("it needs none");
}
