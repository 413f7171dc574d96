use serde_json::{Value, json};
use sketch::{Sketch, daemon_set, deployment, local_volume, stateful_set};

use crate::check::{TAINT, each, finding};
use crate::support::{Home, Ran, run_on};

fn closed() -> Sketch {
    Sketch::with_nodes(3, 2).tainted("cp-", &[TAINT])
}

fn under(policy: &str, sketch: &Sketch, line: &str) -> Ran {
    let home = Home::new();
    home.write("cluster.json", sketch.json());
    home.write("policy.yaml", policy);
    home.run(&format!("{line} -f cluster.json --policy policy.yaml"))
}

#[test]
fn each_level_of_fail_on_includes_those_before_it() {
    let pair = || deployment("shop/web").on(&["worker-1", "worker-2"]);
    let statuses = |workload, verb: &str| {
        let sketch = closed().with(workload);
        let flags = ["--exit-code", "--fail-on unknown", "--fail-on pending", "--fail-on reduced", "--fail-on gap"];
        flags.map(|flag| run_on(&sketch, &format!("{verb} {flag}")).status)
    };
    for verb in ["outage worker-1", "outage -l kubernetes.io/hostname=worker-1", "drain worker-1", "drain"] {
        assert_eq!(statuses(pair(), verb), [0; 5], "{verb}");
        assert_eq!(statuses(deployment("shop/web").on(&["worker-1"]), verb), [0, 0, 0, 0, 1], "{verb}");
        assert_eq!(statuses(pair().requests("3", "1Gi"), verb), [0, 0, 1, 1, 1], "{verb}");
    }
    assert_eq!(statuses(stateful_set("shop/db").on(&["worker-1", "worker-2"]), "outage worker-1"), [0, 0, 0, 1, 1]);
    let single = closed().with(deployment("shop/web").on(&["worker-1"]));
    run_on(&single, "drain worker-1 --fail-on gap").exits(1).says("shop/web would have no ready pod for a while");
    for verb in ["drain worker-1", "drain"] {
        run_on(&single, &format!("{verb} --fail-on gap --accept deploy/web")).exits(0);
    }
}

fn stranded() -> Sketch {
    closed()
        .with(stateful_set("data/db").on(&["cp-1"]).claim_template("data"))
        .with(local_volume("data/data-db-0", "cp-1"))
        .with(daemon_set("edge/proxy").on(&["cp-1", "worker-1"]))
}

#[test]
fn one_fault_is_one_finding() {
    let report = run_on(&stranded(), "check -o json").json();
    assert_eq!(finding(&report, "leftover-pods")["objects"][0]["name"], "db");
    assert!(!each(&report["findings"], "code").contains(&"data-on-control-plane"));
}

#[test]
fn an_ignore_that_is_limited_to_warnings_leaves_the_error() {
    let severities = |policy: &str| {
        let report = under(policy, &stranded(), "check -o json").json();
        let findings = report["findings"].as_array().unwrap().iter().filter(|it| it["code"] == "leftover-pods");
        findings.map(|it| it["severity"].clone()).collect::<Value>()
    };
    assert_eq!(severities("kind: Policy"), json!(["error", "warning"]));
    assert_eq!(severities("ignore: [{code: leftover-pods, severity: warning, reason: known}]"), json!(["error"]));
    assert_eq!(severities("ignore: [{code: leftover-pods, reason: known}]"), json!([]));
    assert_eq!(severities("ignore: [{code: leftover-pods, objects: [db-0, 'ds/prox*'], reason: known}]"), json!([]));
    under("ignore: [{code: leftover-pods, severity: mild, reason: x}]", &stranded(), "check").exits(2).says("mild");
}

#[test]
fn an_entry_that_matches_nothing_is_named_on_stderr_and_changes_no_status() {
    let policy = "accept: [{workload: data/bd, reason: x}, {workload: 'edge/*', reason: x}]\nignore:\n\
                  - {code: single-member, reason: x}\n- {code: leftover-pods, objects: [data/db, data/gone], reason: x}";
    let ran = under(policy, &stranded(), "check -o json").exits(0);
    let notes: Vec<_> = ran.stderr.lines().collect();
    assert_eq!(notes.len(), 3, "{notes:#?}");
    for (note, words) in notes.iter().zip(["data/bd; similar: StatefulSet/data/db", "single-member", "for data/gone"]) {
        assert!(note.contains("matches nothing") && note.contains(words), "{note}");
    }
    assert!(under(policy, &stranded(), "plan -o json").exits(0).stderr.contains("accept matches nothing"));
}

#[test]
fn a_fingerprint_follows_the_fault_and_not_the_rest_of_the_cluster() {
    let fingerprints = |sketch: &Sketch| {
        let log = run_on(sketch, "check -o sarif").json();
        let results = log["runs"][0]["results"].as_array().unwrap().iter().filter(|it| it["ruleId"] == "leftover-pods");
        results.map(|it| it["partialFingerprints"]["quarterdeck/v1"].as_str().unwrap().to_owned()).collect::<Vec<_>>()
    };
    let first = fingerprints(&stranded());
    assert_ne!(first[0], first[1]);
    assert_eq!(fingerprints(&stranded().with(deployment("a/b").on(&["worker-2"]))), first);
}

#[test]
fn plan_writes_the_choices_as_a_policy_that_gives_the_same_plan() {
    let home = Home::new();
    let kept = "distribution: microk8s\nlabels: {tier: '1.10'}\nignore: [{code: single-member, severity: warning, objects: [cp-1], reason: 'no: one'}]\n\
                operators: [{owner: Database.example.com, pods: perNode, reason: read its source}]";
    home.write("old.yaml", kept);
    let flags =
        "--demo --policy old.yaml --fix 'data/*' --fix deploy/search -n library --accept ingress/nginx-ingress -o json";
    let plan = home.run(&format!("plan {flags} --save-policy new.yaml")).exits(0).json();
    assert_eq!(plan["safe"], true);
    assert_eq!(home.run("plan --demo --policy new.yaml -o json").exits(0).json()["steps"], plan["steps"]);
    let [old, new] = [kept.into(), std::fs::read(home.path().join("new.yaml")).unwrap()]
        .map(|it: Vec<u8>| advise::Policy::parse(&it).unwrap());
    assert_eq!(new.fixes.len(), 3, "data/cache needs no fix");
    assert_eq!(advise::Policy { taint: None, fixes: Vec::new(), accepts: Vec::new(), ..new }, old);
    home.run(&format!("plan {flags} --save-policy old.yaml")).exits(2).says("exists with other content");
}
