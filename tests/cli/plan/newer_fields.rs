//! Fields of releases that are newer than the model.

use serde_json::json;
use sketch::{Sketch, deployment, pod};

use super::{fate, plan};
use crate::support::run_on;

fn web() -> sketch::WorkloadSketch {
    deployment("app/web").on(&["cp-1"]).requests("1", "64Mi")
}

#[test]
fn a_pod_of_a_gang_is_unknown() {
    let member = web().pod_spec(json!({"schedulingGroup": {"podGroupName": "training"}}));
    assert!(fate(&plan(&Sketch::with_nodes(1, 1).with(member), ""), "web").starts_with("unknown"));
}

#[test]
fn so_is_a_pod_that_moves_to_a_node_with_fewer_features() {
    let declared_by = |nodes| {
        let features = json!({"status": {"declaredFeatures": ["RestartAllContainersOnContainerExits"]}});
        fate(&plan(&Sketch::with_nodes(1, 1).with(web()).patched("Node", nodes, features), ""), "web")
    };
    assert!(declared_by("cp-").starts_with("unknown"));
    assert_eq!([declared_by("worker-"), declared_by("")], ["moves 1>1 nextRestart"; 2]);
}

#[test]
fn a_pod_that_is_being_shrunk_still_holds_its_room() {
    let holding = |cpu| {
        let big = pod("app/big").on(&["worker-1"]).pod_spec(json!({"resources": {"requests": {"cpu": "1"}}}));
        let big = big.pods(json!({"status": {"resources": {"requests": {"cpu": cpu}}}}));
        plan(&Sketch::with_nodes(1, 1).with(web()).with(big), "")["safe"] == true
    };
    assert_eq!([holding("1"), holding("3500m")], [true, false]);
}

#[test]
fn a_cluster_newer_than_the_model_says_so() {
    let on = |version| {
        Sketch::with_nodes(1, 1).patched("Node", "", json!({"status": {"nodeInfo": {"kubeletVersion": version}}}))
    };
    run_on(&on("v1.99.0"), "plan").says("Kubernetes 1.99 is newer than the model");
    assert!(plan(&on("v1.99.0"), "")["cluster"]["versionWarning"].is_string());
    assert!(plan(&on("v1.34.0"), "")["cluster"].get("versionWarning").is_none());
}
