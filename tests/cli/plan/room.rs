//! Who gets the last room on the workers.

use cluster::keys;
use serde_json::json;
use sketch::{Sketch, daemon_set, deployment, node, pod};

use super::{TAINT, fate, plan};
use crate::support::{named, run_on};

/// Every node has two processors.
fn small_nodes(workers: usize) -> Sketch {
    let workers = (1..=workers).map(|number| node(&format!("worker-{number}")));
    let nodes = workers.chain([node("cp-1").control_plane()]).map(|node| node.size("2", "8Gi"));
    Sketch::default().with(nodes.collect::<Vec<_>>())
}

fn recreated(name: &str, cpu: &str, nodes: &[&str]) -> sketch::WorkloadSketch {
    let strategy = json!({"spec": {"strategy": {"type": "Recreate"}}});
    deployment(&format!("app/{name}")).on(nodes).requests(cpu, "64Mi").patch(strategy)
}

#[test]
fn a_daemon_set_breaks_when_moved_pods_leave_no_room_for_its_surge() {
    let with_update = |update| {
        let agent = daemon_set("app/agent").on(&["cp-1", "worker-1"]).requests("400m", "64Mi").tolerates_everything();
        let agent = agent.patch(json!({"spec": {"updateStrategy": {"rollingUpdate": update}}}));
        fate(&plan(&small_nodes(1).with(agent).with(recreated("web", "700m", &["cp-1", "worker-1"])), ""), "agent")
    };
    assert_eq!(with_update(json!({"maxSurge": 1, "maxUnavailable": 0})), "breaks 2>2 nextRollout");
    assert_eq!(with_update(json!({"maxUnavailable": 1})), "stays 2>2");
}

#[test]
fn a_daemon_set_is_at_risk_where_several_restarted_pods_gather_on_one_node() {
    let prefers = |node| {
        let term = json!({"key": keys::HOSTNAME, "operator": "In", "values": [node]});
        json!({"weight": if node == "cp-1" { 100 } else { 50 }, "preference": {"matchExpressions": [term]}})
    };
    let affinity = json!({"preferredDuringSchedulingIgnoredDuringExecution": [prefers("cp-1"), prefers("worker-1")]});
    let roamer = |node| recreated(node, "450m", &[node]).pod_spec(json!({"affinity": {"nodeAffinity": affinity}}));
    let agent = daemon_set("app/agent")
        .on(&["worker-1", "worker-2", "worker-3", "worker-4"])
        .requests("400m", "64Mi")
        .patch(json!({"spec": {"updateStrategy": {"rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}}}}));
    let with_roamers = |nodes: &[&'static str]| {
        let roamers: Vec<_> = nodes.iter().copied().map(roamer).collect();
        plan(&small_nodes(4).with(agent.clone()).with(roamers), "")
    };
    assert_eq!(with_roamers(&["worker-2", "worker-3"])["safe"], true);
    assert_eq!(fate(&with_roamers(&["worker-2", "worker-3", "worker-4"]), "agent"), "unknown 4>4 nextRollout");
}

#[test]
fn a_surge_that_fits_only_while_nothing_else_moves_is_at_risk() {
    let web = deployment("app/web").on(&["cp-1"]).requests("900m", "64Mi");
    let on_worker_1 = web.selects(keys::HOSTNAME, "worker-1").on(&["worker-1"]);
    let sketch = small_nodes(2).with(on_worker_1).with(recreated("roamer", "400m", &["worker-2"]));
    let sketch = sketch.with(recreated("mover", "1500m", &["cp-1"]));
    assert_eq!(fate(&plan(&sketch, ""), "mover"), "moves 1>1 nextRestart");
    assert_eq!(fate(&plan(&sketch, ""), "web"), "unknown 1>1 nextRollout");
}

#[test]
fn a_risk_that_the_taint_does_not_change_does_not_block() {
    let pinned = deployment("app/web").on(&["worker-1"]).requests("900m", "64Mi").selects(keys::HOSTNAME, "worker-1");
    let others = vec![recreated("roamer", "400m", &["worker-2"]), recreated("large", "1500m", &["worker-2"])];
    let isolated = small_nodes(2).with(pinned).with(others).tainted("cp-", &[TAINT]);
    assert_eq!(plan(&isolated, "")["workloads"], json!([]));
}

#[test]
fn pods_that_a_dead_node_is_about_to_lose_need_room_too() {
    let unready = json!({"status": {"conditions": []}});
    let doomed = |name| recreated(name, "1500m", &["dead"]).pods(unready.clone());
    let sketch = small_nodes(1).with(node("dead").unreachable()).with(doomed("a"));
    assert_eq!(plan(&sketch, "")["safe"], true);
    assert_eq!(plan(&sketch.clone().with(doomed("b")), "")["safe"], false);

    let sketch = sketch.with(node("other")).with(recreated("web", "1500m", &["other"])).tainted("cp-", &[TAINT]);
    let outage = run_on(
        &sketch.patched("Node", "other", json!({"spec": {"unschedulable": true}})),
        "outage --node other -o json",
    )
    .json();
    assert_eq!(named(&outage["scenarios"][0]["workloads"], "web")["readyAfter"], 0);
}

#[test]
fn a_nominated_pod_keeps_its_room_against_its_equals() {
    let with_status = |status| {
        let waiting = pod("app/waiting").on(&[""]).requests("1500m", "64Mi").pods(json!({"status": status}));
        fate(&plan(&small_nodes(1).with(waiting).with(recreated("web", "1500m", &["cp-1"])), ""), "web")
    };
    assert_eq!(with_status(json!({"nominatedNodeName": "worker-1"})), "breaks 1>0 nextRestart");
    assert_eq!(with_status(json!({})), "unknown 1>0 nextRestart");
}

#[test]
fn a_pending_pod_takes_the_room_that_others_leave() {
    let tolerant = recreated("tolerant", "1500m", &[""]).selects(keys::CONTROL_PLANE, "").tolerates_everything();
    let plan = plan(&small_nodes(1).with(tolerant).with(recreated("web", "1", &["cp-1"])), "");
    assert_eq!((fate(&plan, "tolerant").as_str(), &plan["safe"]), ("stays 0>1", &json!(true)));
    assert!(named(&plan["workloads"], "tolerant")["reasons"].to_string().contains("Pending today"));
}

#[test]
fn a_pending_pod_may_find_room_beside_a_partner_that_moves() {
    let with_workers = |nodes| {
        let follower = recreated("follower", "1", &[""]).pod_spec(super::beside("leader"));
        let sketch = Sketch::default().with(node("cp-1").control_plane().size("1", "8Gi")).with(nodes);
        let plan = plan(&sketch.with(recreated("leader", "1m", &["cp-1"])).with(follower), "");
        (fate(&plan, "follower"), named(&plan["workloads"], "follower")["readyAtBest"].as_u64())
    };
    let (roomy, small) = (node("worker-1").size("1001m", "8Gi"), node("worker-2").size("1", "8Gi"));
    assert_eq!(with_workers(vec![roomy.clone()]), ("stays 0>1".into(), None));
    assert_eq!(
        with_workers(vec![roomy, small]),
        ("stays 0>0".into(), Some(1)),
        "a tie that harms nobody does not block"
    );
}

#[test]
fn no_fix_is_offered_whose_restart_would_lose_its_room_to_a_pending_pod() {
    let fix_with = |others: Vec<_>| {
        let sketch = small_nodes(1).with(recreated("web", "1500m", &["cp-1", "worker-1"])).with(others);
        named(&plan(&sketch, "")["workloads"], "web")["fix"]["type"].clone()
    };
    assert_eq!(fix_with(vec![]), "tolerate");
    assert_eq!(fix_with(vec![recreated("waiting", "1", &[""])]), json!(null));
}

#[test]
fn an_autoscaler_is_mentioned_only_where_room_is_short() {
    let sketch = |cpu| {
        let autoscaler = deployment("kube-system/cluster-autoscaler").on(&["worker-1"]);
        small_nodes(1).with(autoscaler).with(recreated("web", cpu, &["cp-1", "worker-1"]))
    };
    let mentions_it = |cpu| run_on(&sketch(cpu), "plan -o json").json()["notes"].to_string().contains("may add nodes");
    assert_eq!([mentions_it("1500m"), mentions_it("500m")], [true, false]);
}
