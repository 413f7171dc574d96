use cluster::keys::HOSTNAME;
use serde_json::{Value, json};
use sketch::{budget, deployment};

use super::{answer, workers};
use crate::support::run_on;

fn order(answer: &Value) -> String {
    let batch = |it: &Value| {
        it["nodes"].as_array().unwrap().iter().map(|it| it.as_str().unwrap()).collect::<Vec<_>>().join("+")
    };
    answer["scenarios"].as_array().unwrap().iter().map(batch).collect::<Vec<_>>().join(" ")
}

#[test]
fn the_control_plane_goes_first_and_one_by_one() {
    let sketch = workers(3).with(deployment("a/web").on(&["worker-1"]));
    let upgrade = answer(&sketch, "--rolling --max-unavailable 2");
    assert_eq!(order(&upgrade), "cp-1 cp-2 cp-3 worker-1+worker-2 worker-3");
    assert_eq!(upgrade["rolling"]["getsThrough"], true);
    assert_eq!(order(&answer(&sketch, "--rolling worker-2 cp-3")), "cp-3 worker-2");
}

#[test]
fn each_batch_meets_the_cluster_that_the_last_one_left() {
    let upgrade = answer(&workers(2).with(deployment("a/web").on(&["worker-1", "worker-2"])), "--rolling");
    let last = &upgrade["scenarios"][4]["workloads"][0];
    assert_eq!((&last["pods"], &last["outcome"]), (&json!(2), &json!("gap")));
    assert_eq!(upgrade["rolling"]["movedMoreThanOnce"][0]["moves"], 2);
    assert_eq!(upgrade["rolling"]["bunched"][0]["node"], "worker-1");
}

#[test]
fn it_ends_at_the_step_that_is_stuck_in_any_order() {
    let sketch = workers(3).with(deployment("a/web").on(&["worker-1"])).with(budget("a/web", 1));
    let upgrade = answer(&sketch, "--rolling");
    assert_eq!(order(&upgrade), "cp-1 cp-2 cp-3 worker-2 worker-3 worker-1");
    assert_eq!(upgrade["scenarios"][5]["completes"], false);
    assert_eq!(upgrade["rolling"]["largestSafeMaxUnavailable"], json!(null));
    run_on(&sketch, "drain --rolling --exit-code")
        .exits(1)
        .says("STUCK at step 6, worker-1")
        .says("budget web allows no");
}

#[test]
fn the_largest_safe_batch_leaves_a_node_for_each_replica() {
    let web = deployment("a/web").on(&["worker-1", "worker-2", "worker-3"]).apart(HOSTNAME);
    for (count, largest) in [(6, 3), (18, 15)] {
        let upgrade = answer(&workers(count).with(web.clone()).with(budget("a/web", 2)), "--rolling");
        assert_eq!(upgrade["rolling"]["largestSafeMaxUnavailable"], largest);
    }
}
