use cluster::keys::{CONTROL_PLANE, HOSTNAME, MASTER};
use serde_json::{Value, json};
use sketch::*;

use super::{TAINT, each, plan};
use crate::support::{Home, named, run_on};

fn default_taint(sketch: &Sketch) -> Value {
    run_on(sketch, "plan -o json").exits(0).json()["taint"].clone()
}

fn with_a_pod(sketch: Sketch) -> Sketch {
    sketch.with(deployment("app/web").on(&["cp-1"]))
}

#[test]
fn the_default_taint_is_the_one_in_use_or_else_the_one_that_breaks_least() {
    let (sketch, old) = (with_a_pod(Sketch::with_nodes(2, 1)), format!("{MASTER}:NoSchedule"));
    assert_eq!(default_taint(&sketch), TAINT);
    assert_eq!(default_taint(&sketch.clone().tainted("cp-2", &[&old])), old);
    assert_eq!(default_taint(&sketch.clone().tainted("cp-2", &[&format!("{MASTER}:NoExecute")])), TAINT);
    let pinned = |taint| deployment("app/operator").on(&["cp-1"]).selects(CONTROL_PLANE, "").tolerates(taint);
    assert_eq!(default_taint(&sketch.clone().with(pinned(&old))), old);
    assert_eq!(
        default_taint(&sketch.with(pinned("CriticalAddonsOnly=true:NoSchedule"))),
        "CriticalAddonsOnly=true:NoSchedule"
    );
}

#[test]
fn with_no_open_worker_there_is_no_step() {
    let closed_workers = [node("w").cordoned(), node("w").unreachable(), node("w").taint("gpu:NoSchedule")];
    let sketches = closed_workers.map(|worker| Sketch::with_nodes(1, 0).with(worker));
    for sketch in sketches.into_iter().chain([Sketch::with_nodes(1, 0), Sketch::with_nodes(3, 0)]) {
        let plan = plan(&with_a_pod(sketch), "--accept app/web");
        assert_eq!((each(&plan["blockers"], "code"), &plan["steps"]), (vec!["no-worker".to_owned()], &json!([])));
    }
}

#[test]
fn expecting_workers_waives_only_what_a_worker_would_cure() {
    let sketch = with_a_pod(Sketch::with_nodes(1, 0));
    let waived = plan(&sketch, "--expect-workers");
    assert_eq!((&waived["safe"], each(&waived["waitingForWorkers"], "name")), (&json!(true), vec!["web".to_owned()]));
    let pinned = sketch.with(deployment("app/pinned").on(&["cp-1"]).selects(HOSTNAME, "cp-1"));
    assert_eq!(plan(&pinned, "--expect-workers")["blockers"][0]["object"]["name"], "pinned");
}

#[test]
fn no_control_plane_and_no_pods_are_answers_but_never_safe() {
    let none = run_on(&Sketch::with_nodes(0, 2), "plan -o json").exits(0).json();
    assert_eq!((&none["taint"], &none["safe"], &none["steps"]), (&Value::Null, &json!(false), &json!([])));
    assert_eq!(each(&plan(&Sketch::with_nodes(1, 1), "")["blockers"], "code"), ["no-pods"]);
    run_on(&Sketch::with_nodes(1, 1), "plan --exit-code").exits(1);
}

#[test]
fn a_refused_kind_blocks_only_where_it_could_change_the_answer() {
    let codes = |sketch: Sketch, refused: &str| {
        let home = Home::new();
        let header = json!({"formatVersion": 1, "kindsRead": ["Node", "Pod"], "kindsRefused": [refused]});
        home.write(
            "snapshot.json",
            json!({"apiVersion": "v1", "kind": "List", "items": sketch.objects(), "quarterdeck": header}).to_string(),
        );
        each(&home.run("plan -f snapshot.json -o json").exits(0).json()["blockers"], "code")
    };
    let sketch = with_a_pod(Sketch::with_nodes(1, 1));
    assert_eq!(codes(sketch.clone(), "CronJob"), ["kind-refused"]);
    assert!(codes(sketch.clone(), "PersistentVolume").is_empty());
    assert_eq!(
        codes(sketch.with(deployment("app/db").on(&["worker-1"]).claim("data")), "PersistentVolume"),
        ["kind-refused"]
    );
}

#[test]
fn the_smaller_fix_is_offered_where_it_is_enough_and_the_version_has_it() {
    let spread = deployment("app/api").on(&["cp-1", "worker-1", "worker-2"]).spread(HOSTNAME);
    let sketch = Sketch::with_nodes(1, 2).with(spread);
    let fixed = plan(&sketch, "--fix app/api");
    let api = named(&fixed["workloads"], "api");
    assert_eq!(
        [&api["fix"]["type"], &api["readyAfter"], &api["readyAfterPlan"], &fixed["safe"]],
        [&json!("honorTaints"), &json!(2), &json!(3), &json!(true)]
    );
    let old = sketch.patched("Node", "", json!({"status": {"nodeInfo": {"kubeletVersion": "v1.25.9"}}}));
    assert_eq!(named(&plan(&old, "")["workloads"], "api")["fix"]["type"], "tolerate");
}

#[test]
fn a_fix_whose_own_rollout_would_stall_is_not_offered() {
    let edge = deployment("app/edge").on(&["cp-1"]).selects(HOSTNAME, "cp-1").host_ports(&[8080]);
    let sketch = Sketch::with_nodes(1, 1).with(edge);
    assert_eq!(named(&plan(&sketch, "")["workloads"], "edge")["fix"], Value::Null);
    run_on(&sketch, "plan --fix app/edge").exits(2).says("app/edge has no confirmed fix");
}

#[test]
fn names_that_match_nothing_or_too_much_are_errors() {
    let sketch = with_a_pod(Sketch::with_nodes(1, 1)).with(cron_job("app/web"));
    run_on(&sketch, "plan --accept app/wbe").exits(2).says("no workload is called app/wbe");
    run_on(&sketch, "plan --fix app/web").exits(2).says("CronJob/app/web, Deployment/app/web");
    run_on(&sketch, "plan --taint a:Never").exits(2).says("the effect must be");
}

#[test]
fn the_suggested_command_is_safe_and_accepting_changes_nothing() {
    let home = Home::new();
    let safe_with = home.run("plan --demo --exit-code -o json").exits(1).json()["safeWith"].take();
    let flags: Vec<String> = serde_json::from_value(safe_with).unwrap();
    home.run(&format!("plan --demo --exit-code {}", flags.join(" "))).exits(0).says("SAFE");

    let accepted = plan(&demo(), "--accept data/postgres,data/nightly-dump,library/search,ingress/nginx-ingress");
    assert_eq!((&accepted["safe"], each(&accepted["steps"], "action")), (&json!(true), vec!["taint".to_owned(); 3]));
    assert_eq!(named(&accepted["workloads"], "postgres")["outcome"], "breaks");
}

#[test]
fn files_count_on_both_sides_of_the_commands_name() {
    let (home, sketch) = (Home::new(), with_a_pod(Sketch::with_nodes(1, 1)));
    home.write("plan", sketch.clone().without("Node").json());
    home.write("nodes.json", sketch.without("Pod").json());
    let read = home.run("-o json -f plan plan -f nodes.json").exits(0).json();
    assert_eq!([&read["cluster"]["nodes"], &read["cluster"]["pods"]], [2, 1]);
}
