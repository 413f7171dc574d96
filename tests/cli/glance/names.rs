use serde_json::{Value, json};
use sketch::{Sketch, demo, deployment};

use crate::check::each;
use crate::support::{Home, run_on};

fn answer(line: &str) -> Value {
    Home::new().run(&format!("{line} --demo -o json")).exits(0).json()
}

fn those_with(plan: &Value, field: &str) -> Vec<String> {
    let workloads = plan["workloads"].as_array().unwrap().iter().filter(|it| it[field] == true);
    workloads.map(|it| it["name"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn a_workload_has_the_same_names_in_flags_arguments_and_the_policy() {
    let names = [
        "data/postgres",
        "postgres",
        "postgres -n data",
        "sts/postgres -n data",
        "statefulset postgres -n data",
        "statefulsets.apps/data/postgres",
        "data/post*",
        "postgres-0",
        "pod/postgres-0 -n data",
    ];
    for name in names {
        assert_eq!(those_with(&answer(&format!("plan --fix {name}")), "fixed"), ["postgres"], "{name}");
        assert_eq!(those_with(&answer(&format!("plan --accept {name}")), "accepted"), ["postgres"], "{name}");
        assert!(each(&answer(&format!("explain {name}"))["pods"], "name")[0].starts_with("postgres"), "{name}");
        let refusals =
            |flags: &str| answer(&format!("drain cp-2 {flags}"))["apply"]["refusals"].as_array().unwrap().len();
        assert_eq!(refusals(&format!("--accept {name}")), refusals("") - 1, "{name}");

        let home = Home::new();
        home.write("policy.yaml", format!("fix: [{{workload: '{name}', reason: x}}]"));
        let plan = home.run("plan --demo --policy policy.yaml -o json").exits(0).json();
        assert_eq!(those_with(&plan, "fixed"), ["postgres"], "{name}");
    }
    assert!(
        each(&answer("export --fix ds/node-exporter -n monitoring")["files"], "path")
            .iter()
            .any(|it| it.contains("node-exporter"))
    );
}

#[test]
fn a_pattern_fixes_those_that_have_a_fix_and_is_saved_as_their_names() {
    let home = Home::new();
    let plan = home.run("plan --demo --fix 'data/*' --accept 'nginx-*' --out plan.json -o json").exits(0).json();
    assert_eq!(those_with(&plan, "fixed"), ["nightly-dump", "postgres"]);
    let saved: Value = serde_json::from_slice(&std::fs::read(home.path().join("plan.json")).unwrap()).unwrap();
    assert_eq!(saved["inputs"]["fixes"], json!(["data/nightly-dump", "data/postgres"]));
    assert_eq!(saved["inputs"]["accepts"], json!(["ingress/nginx-ingress"]));
    home.run("plan --demo --accept 'nothing-*'").exits(2).says("no workload is called nothing-*");
}

#[test]
fn a_name_that_two_namespaces_have_is_never_guessed() {
    let sketch =
        Sketch::with_nodes(1, 1).with(vec![deployment("a/web").on(&["cp-1"]), deployment("b/web").on(&["cp-1"])]);
    for line in ["plan --accept web", "explain web", "drain cp-1 --accept deploy/web"] {
        run_on(&sketch, line).exits(2).says("ambiguous: write one of Deployment/a/web, Deployment/b/web");
    }
    run_on(&sketch, "plan --accept web -n c").exits(2).says("no workload is called c/web");
    assert_eq!(each(&run_on(&sketch, "explain web -A -o json").json()["pods"], "namespace"), ["a", "b"]);
    assert_eq!(each(&run_on(&sketch, "explain -l app=web -n b -o json").json()["pods"], "namespace"), ["b"]);
}

#[test]
fn explain_takes_several_names_and_a_selector() {
    assert_eq!(each(&answer("explain search data/cache")["pods"], "name"), ["search", "cache"]);
    assert_eq!(each(&answer("explain sts postgres cache -n data")["pods"], "name"), ["postgres", "cache"]);
    assert_eq!(each(&answer("explain -l 'app in (search,loans)' -A")["pods"], "name"), ["loans", "search"]);
    run_on(&demo(), "explain -l app=none").exits(2).says("no pod has the labels app=none");
}

#[test]
fn a_node_is_named_as_kubectl_prints_it() {
    for name in ["worker-4", "node/worker-4", "node worker-4", "nodes/worker-4", "'*er-4'"] {
        assert_eq!(answer(&format!("outage {name}"))["scenarios"][0]["lost"], json!(["worker-4"]), "{name}");
        assert_eq!(answer(&format!("outage --node {name}"))["scenarios"][0]["lost"], json!(["worker-4"]), "{name}");
        assert_eq!(answer(&format!("drain {name}"))["scenarios"][0]["nodes"], json!(["worker-4"]), "{name}");
    }
    for flags in ["quorum --replace NODE", "quorum --voters NODE", "plan --add-node like=NODE", "capacity --like NODE"]
    {
        let node = if flags.starts_with("quorum") { "cp-2" } else { "worker-2" };
        assert_eq!(answer(&flags.replace("NODE", &format!("node/{node}"))), answer(&flags.replace("NODE", node)));
    }
}
