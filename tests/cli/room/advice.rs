//! Where room is the cause, the advice is workers.

use cluster::keys;
use serde_json::json;
use sketch::{Sketch, local_volume};

use super::{app, closed, words};
use crate::plan::{each, plan};
use crate::support::{named, run_on};

fn too_small() -> Sketch {
    Sketch::with_nodes(2, 1).with(app("web", "3", &["cp-1", "worker-1"])).with(app("api", "3", &["cp-2"]))
}

#[test]
fn a_plan_advises_workers_and_no_toleration() {
    let answer = plan(&too_small(), "");
    assert_eq!((&answer["safeWith"], &answer["moreWorkers"]["count"]), (&json!(null), &json!(2)));
    assert_eq!(plan(&too_small(), &words(&answer["moreWorkers"]["flags"]))["safe"], true);
    let ran = run_on(&too_small(), "plan").says("quarterdeck plan -f cluster.json --add-node count=2");
    assert!(!ran.stdout.contains("tolerat") && !ran.stdout.contains("--fix"), "{}", ran.stdout);
    assert_eq!(
        plan(&too_small(), "--fix app/web --fix app/api")["safe"],
        true,
        "a fix still works when it is asked for"
    );
}

#[test]
fn a_toleration_is_left_for_what_cannot_leave() {
    let sketch = too_small().with(app("db", "100m", &["cp-1"]).claim("data")).with(local_volume("app/data", "cp-1"));
    let answer = plan(&sketch, "");
    assert_eq!(words(&answer["moreWorkers"]["flags"]), "--add-node count=2 --fix app/db");
    assert_eq!(each(&answer["moreWorkers"]["cures"], "name"), ["api", "web"]);
    assert_eq!(named(&answer["workloads"], "db")["needsWorkers"], false);
    assert_eq!(plan(&sketch, &words(&answer["moreWorkers"]["flags"]))["safe"], true);
}

#[test]
fn a_fix_that_costs_no_worker_comes_first() {
    let answer =
        plan(&Sketch::with_nodes(1, 1).with(app("web", "1", &["cp-1", "worker-1"]).spread(keys::HOSTNAME)), "");
    assert_eq!((words(&answer["safeWith"]).as_str(), &answer["moreWorkers"]), ("--fix app/web", &json!(null)));
}

#[test]
fn an_outage_says_how_many_workers_would_take_the_pods() {
    let sketch = closed(2).with(app("web", "3", &["worker-1", "worker-2"]));
    let lost = "outage --node worker-1 --node worker-2";
    run_on(&sketch, lost).says(&format!("quarterdeck {lost} -f cluster.json --add-node count=2"));
    assert_eq!(run_on(&sketch, "outage -o json").json()["moreWorkers"]["count"], 1);
    assert_eq!(run_on(&sketch, "outage --add-node count=1 -o json").json()["moreWorkers"], json!(null));
}

#[test]
fn so_does_a_drain_or_an_upgrade() {
    let sketch = closed(2).with(app("web", "3", &["worker-1", "worker-2"]));
    run_on(&sketch, "drain worker-1").says("quarterdeck drain worker-1 -f cluster.json --add-node count=1");
    assert_eq!(run_on(&sketch, "drain --rolling -o json").json()["moreWorkers"]["count"], 1);
    let grown = run_on(&sketch, "drain worker-1 --add-node count=1 --exit-code").exits(0);
    assert!(!grown.stdout.contains("--apply"), "{}", grown.stdout);
}
