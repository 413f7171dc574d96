//! The published schemas. The lab's tests hold `apply` and `undo` to theirs.

use serde_json::{Value, json};
use sketch::Sketch;

use crate::support::schema::{assert_valid, violations};
use crate::support::{Home, generated, run_on};

#[test]
fn the_published_copies_are_up_to_date() {
    let home = Home::new();
    let refusal = home.run("schema nonsense").exits(2).stderr;
    let (_, choices) = refusal.split_once("possible values: ").unwrap();
    let names: Vec<_> = choices.split_once(']').unwrap().0.split(',').map(str::trim).collect();
    for name in &names {
        let schema = home.run(&format!("schema {name}")).exits(0).stdout;
        generated::assert_up_to_date(&format!("schemas/{name}.json"), &schema);
    }
    assert_eq!(std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/schemas")).unwrap().count(), names.len());
}

#[test]
fn every_answer_matches_its_schema() {
    let lines = [
        "check",
        "plan",
        "plan --move --label a=b --fix library/search --fix data/postgres",
        "capacity --fix library/search",
        "explain",
        "explain data/postgres",
        "outage",
        "outage --zone rack-a --zone rack-b",
        "drain",
        "drain cp-2 cp-3 --exit-code",
        "drain --rolling",
        "quorum --to 5",
        "quorum --replace cp-2",
        "quorum --layout 2,2,1",
        "export",
        "export --for kubeadm",
    ];
    let home = Home::new();
    for line in lines {
        assert_valid(line.split(' ').next().unwrap(), &home.run(&format!("{line} --demo -o json")).json());
    }
    // Here nearly everything that can be null is.
    for command in ["check", "plan", "explain", "outage", "drain", "quorum"] {
        assert_valid(command, &run_on(&Sketch::with_nodes(0, 1), &format!("{command} -o json")).json());
    }
    assert_valid("finding-help", &home.run("check --explain blanket-toleration -o json").json());
}

#[test]
fn a_schema_refuses_what_we_would_not_print() {
    let plan = Home::new().run("plan --demo -o json").json();
    for (field, value) in [("/kind", "Check"), ("/apiVersion", "v2"), ("/safe", "no"), ("/workloads/0/outcome", "fine")]
    {
        let mut wrong = plan.clone();
        *wrong.pointer_mut(field).unwrap() = json!(value);
        assert!(violations("plan", &wrong)[0].starts_with(field));
    }
    let mut incomplete = plan;
    incomplete.as_object_mut().unwrap().remove("taint");
    assert!(violations("plan", &incomplete)[0].contains("taint"));
}

#[test]
fn the_schema_and_the_reader_agree_on_policies() {
    let example =
        include_str!("../../docs/policy.md").split("```").find_map(|block| block.strip_prefix("yaml")).unwrap();
    let policies = [
        (serde_saphyr::from_str::<Value>(example).unwrap(), true),
        (json!({"distribution": "k3s", "controlPlaneSelector": "a=b"}), true),
        (json!({"taints": "a:NoSchedule"}), false),
        (json!({"apiVersion": "quarterdeck/v2"}), false),
        (json!({"labels": {"a": true}}), false),
        (json!({"accept": [{"workload": "data/postgres"}]}), false),
        (json!({"ignore": [{"code": "blanket-toleration", "objects": [], "reason": "Known."}]}), false),
    ];
    for (policy, is_valid) in policies {
        let home = Home::new();
        home.write("policy.json", policy.to_string());
        home.run("plan --demo --policy policy.json").exits(if is_valid { 0 } else { 2 });
        assert_eq!(violations("policy", &policy).is_empty(), is_valid, "{policy}");
    }
}
