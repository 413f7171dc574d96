//! A pod that exists is not admitted again, but its replacement may be refused: in a plan, a move or an outage.

use serde_json::json;
use sketch::{Sketch, budget, deployment, namespace, quota, stateful_set};

use super::{each, fate, plan};
use crate::outage::scenario;
use crate::support::{named, run_on};

#[test]
fn a_replacement_that_pod_security_refuses_never_comes() {
    let enforcing = |level| {
        let labels = json!({"pod-security.kubernetes.io/enforce": level});
        Sketch::with_nodes(3, 2).with(namespace("shop", labels)).with(deployment("shop/web").on(&["cp-1", "worker-1"]))
    };
    assert_eq!(fate(&plan(&enforcing("baseline"), "--taint a:NoExecute"), "web"), "moves 2>2 now");
    let refused = plan(&enforcing("restricted"), "--taint a:NoExecute");
    assert_eq!((fate(&refused, "web").as_str(), &refused["safe"]), ("breaks 2>1 now", &json!(false)));

    let ready_after =
        |level| named(&scenario(&enforcing(level), "--node worker-1")["workloads"], "web")["readyAfter"].clone();
    assert_eq!([ready_after("baseline"), ready_after("restricted")], [2, 1]);
}

#[test]
fn a_quota_is_freed_by_the_terminating_pods_of_other_workloads_too() {
    let outcome_under = |pods| {
        let [api, web] = ["shop/api", "shop/web"].map(|name| deployment(name).on(&["worker-1", "worker-2"]));
        let sketch = Sketch::with_nodes(3, 2).with(api).with(web).with(quota("shop/team", json!({"pods": pods})));
        named(&scenario(&sketch, "--node worker-1")["workloads"], "web")["outcome"].clone()
    };
    // Two of the four pods stop counting. That leaves one place to race for, or none.
    assert_eq!([outcome_under("3"), outcome_under("2")], ["unknown", "reduced"]);
}

#[test]
fn a_move_whose_surge_pod_the_quota_refuses_is_no_step() {
    let moves_under = |pods| {
        let sketch = Sketch::with_nodes(1, 1).with(deployment("shop/web").on(&["cp-1"]));
        let plan = plan(&sketch.with(quota("shop/team", json!({"pods": pods}))), "--move");
        (each(&plan["steps"], "action").len() - 1, plan["left"].to_string().contains("team"))
    };
    assert_eq!([moves_under("2"), moves_under("1")], [(1, false), (0, true)]);
}

#[test]
fn an_eviction_that_two_budgets_cover_is_no_step() {
    let sketch = Sketch::with_nodes(1, 2).with(stateful_set("shop/db").on(&["cp-1", "worker-1"]));
    let sketch = sketch.with(budget("shop/db", 1));
    assert_eq!(plan(&sketch, "--move")["steps"].as_array().unwrap().len(), 2);
    let all = json!({"spec": {"selector": {"matchLabels": {"app": "db"}}}});
    let sketch = sketch.with(budget("shop/second", 0)).patched("PodDisruptionBudget", "second", all);
    assert_eq!(each(&plan(&sketch, "--move")["steps"], "action"), ["taint"]);
    run_on(&sketch, "check").says("second");
}
