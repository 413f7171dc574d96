use cluster::keys::{HOSTNAME, ZONE};
use serde_json::{Value, json};
use sketch::*;

use super::{fate, scenario};
use crate::plan::each;
use crate::support::{Home, named, run_on};

fn on_worker(workload: WorkloadSketch) -> WorkloadSketch {
    workload.on(&["worker-1"])
}

#[test]
fn each_owner_replaces_its_pods_in_its_own_way() {
    let sketch = Sketch::with_nodes(1, 2).with(vec![
        on_worker(deployment("app/web")),
        on_worker(stateful_set("app/db")),
        on_worker(pod("app/bare")),
        on_worker(job("app/retried")),
        on_worker(job("app/once")).patch(json!({"spec": {"backoffLimit": 0}})),
        on_worker(job("app/patient")).patch(json!({"spec": {"podReplacementPolicy": "Failed"}})),
        on_worker(deployment("app/blanket")).tolerates_everything(),
        on_worker(pod("app/pg-1")).owned_by("Postgres", "pg"),
        daemon_set("app/agent").on(&["worker-1", "worker-2"]),
    ]);
    let lost = scenario(&sketch, "--node worker-1");
    assert_eq!(["web", "retried"].map(|name| fate(&lost, name)), ["recovers 1>0>1"; 2]);
    assert_eq!(["db", "bare", "once", "patient", "blanket"].map(|name| fate(&lost, name)), ["down 1>0>0"; 5]);
    assert_eq!([fate(&lost, "pg"), fate(&lost, "agent")], ["unknown 1>0>0", "reduced 2>1>1"]);
    assert_eq!(named(&lost["workloads"], "web")["backAfterSeconds"], 350);
    assert!(named(&lost["workloads"], "db")["actions"][0].as_str().unwrap().contains("out-of-service"));
    assert_eq!(fate(&scenario(&sketch, "--node worker-1 --not-ready"), "db"), "recovers 1>0>1");
}

#[test]
fn a_local_volume_pins_its_pod_and_an_attached_one_is_not_released() {
    let recreate = json!({"spec": {"strategy": {"type": "Recreate"}}});
    let local = Sketch::with_nodes(1, 2).with(on_worker(deployment("app/site")).claim("data").patch(recreate));
    let local = local.with(local_volume("app/data", "worker-1")).with(cron_job("app/backup").claim("data"));
    run_on(&local, "outage --node worker-1 --exit-code")
        .exits(1)
        .says("volume pv-data of claim data exists only on worker-1");
    assert_eq!(fate(&scenario(&local, "--node worker-1"), "backup"), "down 0>0>0");

    let network = |source: Value| {
        let sketch =
            local.clone().patched("PersistentVolume", "", json!({"spec": {"nodeAffinity": null, "hostPath": null}}));
        fate(&scenario(&sketch.patched("PersistentVolume", "", json!({"spec": source})), "--node worker-1"), "site")
    };
    assert_eq!(network(json!({"csi": {"driver": "disk.example.com", "volumeHandle": "1"}})), "down 1>0>0");
    assert_eq!(network(json!({"nfs": {"server": "192.0.2.5", "path": "/"}})), "recovers 1>0>1");
}

#[test]
fn terminating_pods_still_repel_and_dead_nodes_stay_domains() {
    let nodes = vec![node("a1").zone("a"), node("a2").zone("a"), node("b1").zone("b")];
    let sketch = Sketch::default().with(nodes).with(vec![
        deployment("app/apart").on(&["a1", "b1"]).apart(ZONE),
        deployment("app/spread").on(&["a1", "a2", "b1"]).spread(HOSTNAME),
    ]);
    let lost = scenario(&sketch, "--node a1");
    assert_eq!([fate(&lost, "apart"), fate(&lost, "spread")], ["reduced 2>1>1", "reduced 3>2>2"]);
}

#[test]
fn quorum_holds_and_capacity_does_not() {
    let nodes = [("big", "32Gi"), ("cp-a", "8Gi"), ("cp-b", "8Gi")]
        .map(|(name, memory)| node(name).control_plane().size("8", memory));
    let sketch = Sketch::default().with(nodes.to_vec()).with(local_volume("app/metrics", "big")).with(vec![
        deployment("app/filler").on(&["cp-a", "cp-b"]).requests("1", "7Gi"),
        deployment("app/alerts").on(&["big", "big"]).requests("1", "4Gi"),
        deployment("app/metrics").on(&["big"]).requests("1", "2Gi").claim("metrics"),
    ]);
    let lost = scenario(&sketch, "--node big");
    assert_eq!((&lost["quorum"], fate(&lost, "alerts")), (&json!("held"), "down 2>0>0".to_owned()));
    let shortfall =
        "2 pods that could move (2 CPU and 8Gi of memory); 1 pod pinned by volumes (1 CPU and 2Gi of memory)";
    assert_eq!(lost["notes"], json!([format!("Left Pending, preemption included: {shortfall}.")]));
}

#[test]
fn a_pod_that_may_not_preempt_can_take_the_room_that_a_lower_one_has_made() {
    let large = |path, node, spec| deployment(path).on(&[node]).requests("3", "1Gi").pod_spec(spec);
    let lose_both = |priority: i32| {
        let nodes = ["a", "b", "c"].map(|name| node(name).size("4", "8Gi"));
        let sketch = Sketch::default().with(nodes.to_vec()).with(vec![
            large("app/patient", "a", json!({"priority": priority, "preemptionPolicy": "Never"})),
            large("app/pushy", "b", json!({"priority": 1000})),
            large("app/filler", "c", json!({})),
        ]);
        let lost = scenario(&sketch, "--node a --node b");
        [fate(&lost, "patient"), fate(&lost, "pushy")]
    };
    assert_eq!(lose_both(2000), ["unknown 1>0>0", "unknown 1>0>0"]);
    assert_eq!(lose_both(1000), ["down 1>0>0", "recovers 1>0>1"]);
}

#[test]
fn a_fail_closed_webhook_blocks_the_pods_that_it_matches_its_own_included() {
    let lose_it = |changes: Value| {
        let mut webhook = json!({
            "name": "policy.example.com", "clientConfig": {"service": {"namespace": "guard", "name": "guard"}},
            "rules": [{"apiGroups": [""], "operations": ["CREATE"], "resources": ["pods"]}],
        });
        merge(&mut webhook, changes);
        let configuration = json!({
            "apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration",
            "metadata": {"name": "guard"}, "webhooks": [webhook],
        });
        let sketch = Sketch::with_nodes(1, 2).with(configuration).with(service("guard/guard", json!({})));
        let lost = scenario(
            &sketch.with(vec![on_worker(deployment("guard/guard")), on_worker(deployment("app/web"))]),
            "--node worker-1",
        );
        ["guard", "web"].map(|name| fate(&lost, name))
    };
    let not_its_own = json!({"key": "kubernetes.io/metadata.name", "operator": "NotIn", "values": ["guard"]});
    assert_eq!(lose_it(json!({})), ["down 1>0>0"; 2]);
    assert_eq!(lose_it(json!({"matchConditions": [{"name": "some"}]})), ["unknown 1>0>0"; 2]);
    assert_eq!(lose_it(json!({"failurePolicy": "Ignore"})), ["recovers 1>0>1"; 2]);
    assert_eq!(lose_it(json!({"namespaceSelector": {"matchExpressions": [not_its_own]}})), ["recovers 1>0>1"; 2]);
}

#[test]
fn without_a_quorum_nothing_is_evicted_or_replaced() {
    let sketch = Sketch::with_nodes(3, 2).with(deployment("app/web").on(&["cp-1"]));
    let lost = scenario(&sketch, "--node cp-1 --node cp-2");
    assert_eq!((&lost["quorum"], fate(&lost, "web")), (&json!("lost"), "down 1>0>0".to_owned()));
    assert_eq!(lost["pods"][0]["evictedAfterSeconds"], Value::Null);
    run_on(&sketch, "outage --node cp-1 --exit-code").exits(0);
    run_on(&sketch, "outage --node cp-2,cp-3 --exit-code").exits(1);
}

#[test]
fn a_sweep_puts_the_worst_first_and_names_the_cheapest_gain() {
    let sweep = |flags| Home::new().run(&format!("outage --demo -o json {flags}")).exits(0).json();
    let by_zone = sweep("");
    assert_eq!(each(&by_zone["scenarios"], "name")[..2], ["zone rack-a", "cp-1"]);
    assert_eq!((by_zone["scenarios"].as_array().unwrap().len(), by_zone["scenarios"][0].get("pods")), (10, None));
    assert_eq!(by_zone["cheapestGain"], "a replica of data/postgres away from cp-2, without which it stays down");
    assert_eq!(sweep("--by kubernetes.io/os")["scenarios"][0]["name"], "kubernetes.io/os=linux");
}

#[test]
fn after_isolation_a_control_plane_node_takes_fewer_workloads_with_it() {
    let hit = |flags| each(&scenario(&demo(), flags)["workloads"], "name");
    assert!(hit("--node cp-1").contains(&"coredns".to_owned()));
    assert_eq!(hit("--node cp-1 --isolated"), ["calico-node", "import-shell"]);
    assert_eq!(
        hit("--node cp-2 --isolated --fix data/postgres"),
        ["postgres", "calico-kube-controllers", "calico-node", "indexer"]
    );
    run_on(&demo(), "outage --isolated").says("short of pods before any node is lost: data/postgres, library/search");
    run_on(&Sketch::with_nodes(1, 0), "outage --isolated").exits(2).says("cannot be isolated");
}

#[test]
fn an_unknown_target_gets_the_valid_choices() {
    let home = Home::new();
    home.run("outage --demo --node cp-9").exits(2).says("choose from cp-1, cp-2, cp-3, worker-1");
    home.run("outage --demo --zone a").exits(2).says("choose from rack-a, rack-b, rack-c");
    home.run("outage --demo -l disk=ssd").exits(2).says("no node with the labels");
    home.run("outage --demo --by rack").exits(2).says("topology.kubernetes.io/zone");
}

#[test]
fn a_pod_that_was_not_ready_can_still_be_lost_for_good() {
    let unready = |workload: WorkloadSketch| on_worker(workload).pods(json!({"status": {"conditions": []}}));
    let sketch = Sketch::with_nodes(1, 2).with(vec![unready(stateful_set("app/db")), unready(deployment("app/web"))]);
    let lost = scenario(&sketch, "--node worker-1");
    assert_eq!([fate(&lost, "db"), fate(&lost, "web")], ["down 0>0>0", "recovers 0>0>0"]);
}
