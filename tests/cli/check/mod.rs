//! `check` as a command. Each finding has its own tests next to its rule.

mod healthy;
mod reference;
mod sarif;

use advise::check::RULES;
use serde_json::Value;
use sketch::{Sketch, demo, deployment};

use crate::support::{Home, Ran, run_on};

pub const TAINT: &str = "node-role.kubernetes.io/control-plane:NoSchedule";

/// The first finding with this code.
#[track_caller]
pub fn finding<'a>(report: &'a Value, code: &str) -> &'a Value {
    let found = report["findings"].as_array().and_then(|all| all.iter().find(|finding| finding["code"] == code));
    found.unwrap_or_else(|| panic!("no {code} in {:#}", report["findings"]))
}

/// One field of each item of a JSON list.
pub fn each<'a>(list: &'a Value, field: &str) -> Vec<&'a str> {
    list.as_array().unwrap().iter().map(|item| item[field].as_str().unwrap()).collect()
}

/// Runs `check` on the demo cluster, under a policy with these `ignore` entries.
fn ignoring(entries: &str, flags: &str) -> Ran {
    let home = Home::new();
    home.write("policy.yaml", format!("ignore: [{entries}]"));
    home.run(&format!("check --demo --policy policy.yaml {flags}"))
}

#[test]
fn the_page_has_findings_what_is_in_order_and_the_next_step() {
    let ran = Home::new().run("check --demo").exits(1);
    ran.says("FAIL The control plane is not tainted")
        .says("WARN kube-system/coredns has 1 replica, on cp-1: losing that node stops cluster DNS.")
        .says("FAILS: 1 failure, 6 warnings, 2 in order.")
        .says("Next: quarterdeck plan --demo");
    Home::new().run("check --demo -v").says("OK dqlite has 3 voters, and survives losing 1. Assumed:");
}

#[test]
fn json_keeps_the_contract_with_the_worst_first() {
    let report = run_on(&demo(), "check -o json").exits(1).json();
    assert_eq!((&report["apiVersion"], &report["kind"]), (&"quarterdeck/v1".into(), &"Check".into()));
    assert_eq!(each(&report["findings"], "severity")[..2], ["error", "warning"]);
    let data = finding(&report, "data-on-control-plane");
    assert_eq!(each(&data["objects"], "kind"), ["CronJob", "StatefulSet"]);
    assert_eq!(each(&data["objects"], "namespace"), ["data", "data"]);
    assert_eq!(each(&data["objects"], "name"), ["nightly-dump", "postgres"]);
    assert!(data["message"].as_str().unwrap().contains("data/postgres (cp-2)"));
    assert!(data["fix"].as_str().unwrap().contains("Do not delete the claim"));
}

#[test]
fn fail_on_sets_the_severity_that_gives_status_1() {
    let tainted = |servers| Sketch::with_nodes(servers, 1).tainted("cp-", &[TAINT]);
    let worst = [Sketch::with_nodes(3, 1), tainted(2), Sketch::with_nodes(3, 0), tainted(3)];
    for (flag, statuses) in [
        ("", [1, 0, 0, 0]),
        ("--fail-on warning", [1, 1, 0, 0]),
        ("--fail-on info", [1, 1, 1, 0]),
        ("--fail-on never", [0, 0, 0, 0]),
    ] {
        assert_eq!(worst.each_ref().map(|sketch| run_on(sketch, &format!("check {flag}")).status), statuses, "{flag}");
    }
    Home::new().run("check --demo --fail-on fatal").exits(2).says("error, warning, info, never");
}

#[test]
fn explain_needs_no_cluster_and_lists_the_codes_for_a_wrong_one() {
    let home = Home::new();
    let mut wrong = home.run("check --explain nonsense").exits(2);
    for rule in RULES {
        home.run(&format!("check --explain {}", rule.code)).exits(0).says(rule.why).says(rule.remedy);
        wrong = wrong.says(rule.code);
    }
    assert_eq!(home.run("check --explain single-member -o json").exits(0).json()["severity"], "warning");
}

#[test]
fn an_ignored_finding_is_counted_and_listed_with_its_reason() {
    let entry = "{code: control-plane-untainted, reason: a test cluster}";
    ignoring(entry, "").exits(0).says("0 failures").says("1 ignored by the policy");
    let report = ignoring(entry, "-o json").json();
    assert_eq!(each(&report["ignored"], "reason"), ["a test cluster"]);
    assert!(!each(&report["findings"], "code").contains(&"control-plane-untainted"));
}

#[test]
fn ignoring_one_object_leaves_the_others_and_rewords_the_finding() {
    let report =
        ignoring("{code: data-on-control-plane, objects: [data/postgres], reason: it stays}", "-o json").json();
    let left = finding(&report, "data-on-control-plane");
    assert_eq!(each(&left["objects"], "name"), ["nightly-dump"]);
    assert!(!left["message"].as_str().unwrap().contains("postgres"));
    assert_eq!(each(&report["ignored"][0]["objects"], "name"), ["postgres"]);
    ignoring("{code: control-plane-untainted, objects: [cp-1], reason: only this one}", "").exits(1);
}

#[test]
fn ignoring_a_code_that_does_not_exist_is_an_error() {
    ignoring("{code: untainted, reason: a slip}", "").exits(2).says("\"untainted\" is not the code of a finding");
}

#[test]
fn a_thousand_culprits_still_give_a_page_and_json_lists_them_all() {
    let culprit = |n| deployment(&format!("shop/app-{n}")).on(&["cp-1"]).tolerates_everything();
    let sketch = Sketch::with_nodes(3, 1).with((0..1000).map(culprit).collect::<Vec<_>>());
    let page = run_on(&sketch, "check").says("and 995 more").stdout;
    assert!(page.lines().count() < 40, "{page}");
    let report = run_on(&sketch, "check -o json").json();
    assert_eq!(each(&finding(&report, "blanket-toleration")["objects"], "name").len(), 1000);
}

#[test]
fn a_name_cannot_steer_the_terminal() {
    let sketch = Sketch::with_nodes(1, 1).with(deployment("shop/a\u{1b}[2J").on(&["cp-1"]));
    assert!(!run_on(&sketch, "check").says(r"shop/a\u{1b}[2J").stdout.contains('\u{1b}'));
}
