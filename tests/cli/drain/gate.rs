use serde_json::json;
use sketch::{Sketch, budget, deployment, job, node, pod};

use super::workers;
use crate::support::{Ran, run_on};

fn gate(sketch: &Sketch, flags: &str) -> Ran {
    run_on(&sketch.clone().with(deployment("a/web").on(&["worker-1"])), &format!("drain --exit-code {flags}"))
}

#[test]
fn the_quorum_must_outlive_the_node() {
    gate(&workers(2), "cp-1").exits(0).says("GO: cp-1 may go now");
    gate(&workers(2), "cp-1 cp-2").exits(1).says("the quorum would be lost, with 1 of 3");
    let dead = |name| node(name).control_plane().unreachable();
    let one_down = Sketch::with_nodes(2, 2).with(dead("cp-3"));
    gate(&one_down, "cp-1").exits(1).says("down already: cp-3");
    gate(&one_down, "cp-3").exits(0);
    let two_down = Sketch::with_nodes(1, 2).with(vec![dead("cp-2"), dead("cp-3")]);
    gate(&two_down, "worker-1").exits(1).says("the quorum does not hold now");
}

#[test]
fn a_control_plane_that_can_never_spare_a_member_gets_a_warning() {
    for members in [1, 2] {
        gate(&Sketch::with_nodes(members, 2), "cp-1").exits(0).says("can never spare one");
    }
}

#[test]
fn the_last_node_and_its_pods_must_be_back() {
    let unready = json!({"status": {"conditions": [{"type": "Ready", "status": "False"}]}});
    let starting = workers(2).with(deployment("a/slow").on(&["worker-2"]).pods(unready.clone()));
    gate(&starting, "worker-1").exits(1).says("a/slow is not back yet");
    gate(&starting, "worker-1 --accept a/slow").exits(0);
    gate(&starting, "worker-2").exits(0);
    gate(&workers(2).with(job("a/run").on(&["worker-2"]).pods(unready)), "worker-1").exits(0);
    gate(&workers(2).with(node("rebooting").unreachable()), "worker-1").exits(1).says("node rebooting is not ready");
}

#[test]
fn the_job_that_runs_the_gate_does_not_close_it() {
    let fragile = job("a/upgrade").on(&["worker-1"]).patch(json!({"spec": {"backoffLimit": 0}}));
    gate(&workers(2).with(fragile.clone()), "worker-1").exits(1).says("fails the Job");
    gate(&workers(2).with(fragile.pod_label("upgrade.cattle.io/controller", "it")), "worker-1").exits(0);
}

#[test]
fn a_loss_can_be_accepted_and_a_budget_cannot() {
    let bare = workers(2).with(pod("a/shell").on(&["worker-1"]));
    gate(&bare, "worker-1").exits(1).says("a/shell would stay down");
    gate(&bare, "worker-1 --accept a/shell").exits(0).says("accepted: a/shell");
    gate(&workers(2).with(budget("a/web", 1)), "worker-1 --accept a/web").exits(1).says("a/web blocks the drain");
}
