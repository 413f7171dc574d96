//! `capacity`, on clusters whose answer can be worked out by hand.

use cluster::keys;
use serde_json::{Value, json};
use sketch::{Sketch, local_volume, node, stateful_set};

use super::{app, closed, nodes, surging, words, zoned};
use crate::plan::{each, plan};
use crate::support::schema::assert_valid;
use crate::support::{named, run_on};

fn capacity(sketch: &Sketch, flags: &str) -> Value {
    run_on(sketch, &format!("capacity -o json {flags}")).exits(0).json()
}

fn needed(answer: &Value) -> Value {
    answer["goals"].as_array().unwrap().iter().map(|goal| goal["workersNeeded"].clone()).collect()
}

#[test]
fn it_counts_whole_pods_and_not_the_sum_of_their_requests() {
    // Three pods of 2.5 CPUs would add up to two nodes, but no node takes two of them.
    let sketch = Sketch::with_nodes(2, 1).with(app("web", "2500m", &["cp-1", "cp-2", "worker-1"]));
    let answer = capacity(&sketch, "");
    assert_valid("capacity", &answer);
    assert_eq!(needed(&answer), json!([2, 3, null]));
    assert_eq!(answer["goals"][0]["runsOut"], "cpu");
    assert_eq!(plan(&sketch, &words(&answer["goals"][0]["flags"]))["safe"], true);
    assert_eq!(plan(&sketch, "--add-node count=1")["safe"], false);
    assert_eq!(needed(&capacity(&sketch, "--size cpu=8")), json!([1, 2, null]));
    run_on(&sketch, "capacity --exit-code").exits(1).says("It takes 2 more workers").says("isolated [##########> 188%");
}

#[test]
fn a_rollout_needs_room_too_even_where_the_control_plane_is_closed() {
    assert_eq!(needed(&capacity(&closed(1).with(app("web", "3", &["worker-1"])), "")), json!([0, 1, null]));
    assert_eq!(needed(&capacity(&closed(1).with(surging("web", "3", &["worker-1"])), "")), json!([1, 1, null]));
}

#[test]
fn a_pod_that_is_pending_today_needs_a_place() {
    assert_eq!(needed(&capacity(&closed(1).with(app("web", "3", &["worker-1", "", ""])), "")), json!([2, 3, null]));
}

#[test]
fn it_names_what_runs_out() {
    let runs_out = |sketch: Sketch| {
        let goal = &capacity(&sketch, "")["goals"][0];
        format!("{} {}", goal["workersNeeded"], goal["runsOut"].as_str().unwrap())
    };
    let web = || app("web", "10m", &["cp-1", "worker-1"]);
    assert_eq!(runs_out(nodes(1).with(web().requests("10m", "5Gi"))), "1 memory");
    assert_eq!(
        runs_out(nodes(1).with(web()).patched("Node", "", json!({"status": {"allocatable": {"pods": "1"}}}))),
        "1 pods"
    );
    assert_eq!(runs_out(nodes(1).with(web().spread(keys::HOSTNAME))), "1 spread");
    assert_eq!(runs_out(nodes(1).with(web().apart(keys::HOSTNAME))), "1 antiAffinity");

    let disk = json!({"spec": {"nodeAffinity": null, "hostPath": null, "csi": {"driver": "disk.example.com"}}});
    let limit = json!({"drivers": [{"name": "disk.example.com", "allocatable": {"count": 1}}]});
    let sketch = nodes(1).with(stateful_set("app/db").on(&["cp-1", "worker-1"]).claim_template("data"));
    let sketch = sketch.with(local_volume("app/data-db-0", "")).with(local_volume("app/data-db-1", ""));
    let sketch = sketch.with(
        json!({"apiVersion": "storage.k8s.io/v1", "kind": "CSINode", "metadata": {"name": "worker-1"}, "spec": limit}),
    );
    let handle = |name: &str| json!({"spec": {"csi": {"volumeHandle": name}}});
    let sketch = sketch.patched("PersistentVolume", "", disk).patched("PersistentVolume", "pv-data-db-0", handle("a"));
    assert_eq!(runs_out(sketch.patched("PersistentVolume", "pv-data-db-1", handle("b"))), "1 attachLimit");
}

#[test]
fn a_zone_is_survived_by_workers_in_the_others() {
    // Five pods of a node each. Any two of the three zones need five workers between them: 3, 3 and 2.
    let sketch = zoned(&["a", "b", "c"]).with(app("web", "3", &["cp-a", "cp-b", "w-a", "w-b", "w-c"]));
    let answer = capacity(&sketch, "");
    assert_eq!(needed(&answer), json!([2, 3, 5]));
    assert_eq!(answer["goals"][2]["zones"], json!({"a": 2, "b": 2, "c": 1}));
}

#[test]
fn a_worker_goes_to_the_zone_that_a_pod_is_tied_to() {
    let tied = app("web", "3", &["cp-c", "w-c"]).selects(keys::ZONE, "c");
    let answer = capacity(&zoned(&["a", "b", "c"]).with(tied), "");
    assert_eq!((&answer["goals"][0]["zones"], &answer["goals"][1]["zones"]), (&json!({"c": 1}), &json!({"c": 2})));
    assert_eq!(each(&answer["goals"][2]["notCured"], "name"), ["web"]);
}

#[test]
fn what_no_worker_cures_is_named_apart() {
    let sketch = nodes(2).with(app("db", "1", &["cp-1"]).claim("data")).with(local_volume("app/data", "cp-1"));
    let sketch =
        sketch.with(app("cache", "1", &["worker-1"]).claim("cache")).with(local_volume("app/cache", "worker-1"));
    let answer = capacity(&sketch, "");
    assert_eq!(needed(&answer), json!([0, 0, null]));
    assert_eq!(each(&answer["goals"][0]["notCured"], "name"), ["db"]);
    assert_eq!(each(&answer["goals"][1]["notCured"], "name"), ["cache", "db"]);
    assert_eq!(answer["goals"][0]["spare"]["cpuMillis"], 7000);
    run_on(&sketch, "capacity --exit-code --goal node").exits(0).says("with 7 CPU and 15.94Gi of memory to spare");
    run_on(&sketch.with(app("web", "3500m", &["cp-1", "worker-2"])), "capacity")
        .says("It takes 1 more worker to close the control plane, but for 1 workload that no worker helps.");
}

#[test]
fn it_says_which_pool_must_grow() {
    let gpu = node("gpu-1").label("pool", "gpu").taint("gpu:NoSchedule");
    let training = app("training", "3", &["gpu-1", ""]).selects("pool", "gpu").tolerates("gpu:NoSchedule");
    let sketch = nodes(2).with(gpu).with(training).with(app("web", "1", &["cp-1"]));
    let answer = capacity(&sketch, "");
    assert_eq!(answer["goals"][0]["pools"], json!({"pool=gpu, gpu:NoSchedule": 1}));
    assert_eq!(words(&answer["goals"][0]["flags"]), "--add-node like=gpu-1,count=1");
    let usual = named(&answer["pools"], "other workers");
    assert_eq!(
        (&usual["today"]["requested"]["cpuMillis"], &usual["isolated"]["requested"]["cpuMillis"]),
        (&json!(0), &json!(1000))
    );
    assert_eq!(usual["largestPod"]["cpuMillis"], 4000);
    assert_eq!(each(&capacity(&sketch, "--like worker-1")["goals"][0]["notCured"], "name"), ["training"]);
}

#[test]
fn without_pods_there_is_no_number() {
    assert_eq!(needed(&capacity(&nodes(1), "")), json!([null, null, null]));
}

#[test]
fn new_workers_are_of_a_size_that_holds_the_pods() {
    let sized = |name, cpu| sketch::node(name).size(cpu, "16Gi");
    let nodes = vec![sized("cp-1", "8").control_plane(), sized("w-1", "2"), sized("w-2", "2"), sized("w-3", "8")];
    let sketch = sketch::Sketch::default().with(nodes).with(super::app("large", "6", &["cp-1", "w-3"]));
    assert_eq!(crate::support::run_on(&sketch, "capacity -o json").json()["goals"][0]["workersNeeded"], 1);
}
