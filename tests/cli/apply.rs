//! What `apply`, `undo` and `plan --out` decide before they reach for a cluster.

use serde_json::Value;

use crate::support::Home;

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
        ("undo -o sarif", "only check prints SARIF"),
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
