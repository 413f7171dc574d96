use cluster::keys::HOSTNAME;
use serde_json::json;
use sketch::*;

use super::{TAINT, each, fate, plan};
use crate::support::named;

#[test]
fn the_demo_shows_each_sort_of_harm() {
    let plan = plan(&demo(), "");
    for (name, expected) in [
        ("postgres", "breaks 1>0 nextRestart"),
        ("nightly-dump", "breaks 0>0 nextRun"),
        ("search", "breaks 6>4 nextRestart"),
        ("nginx-ingress", "shrinks 7>4 nextRollout"),
        ("cover-scanner", "moves 1>1 nextRestart"),
        ("import-shell", "stays 1>0"),
        ("indexer", "stays 2>2"),
    ] {
        assert_eq!(fate(&plan, name), expected, "{name}");
    }
    assert!(!each(&plan["workloads"], "name").contains(&"cache".to_owned()));
    assert_eq!(named(&plan["workloads"], "cover-scanner")["losesEmptyDirs"], json!(["scratch"]));
    assert_eq!(named(&plan["workloads"], "indexer")["staysByBlanketToleration"], true);
    assert_eq!(
        each(&plan["blockers"], "code"),
        ["workload-breaks", "workload-breaks", "workload-breaks", "traffic-lost"]
    );
}

#[test]
fn a_rollout_that_needed_the_control_plane_for_its_surge_pod_breaks() {
    let web = deployment("app/web").on(&["worker-1", "worker-2"]).apart(HOSTNAME);
    assert_eq!(fate(&plan(&Sketch::with_nodes(1, 2).with(web.clone()), ""), "web"), "breaks 2>2 nextRollout");

    let in_place = web.patch(json!({"spec": {"strategy": {"rollingUpdate": {"maxUnavailable": 1}}}}));
    assert_eq!(plan(&Sketch::with_nodes(1, 2).with(in_place), "")["workloads"], json!([]));
}

#[test]
fn a_fault_that_exists_already_is_told_and_does_not_block() {
    let sketch = Sketch::with_nodes(1, 1).with(deployment("app/web").on(&["cp-1"]).selects("disk", "gone"));
    let plan = plan(&sketch, "");
    assert_eq!(plan["safe"], true);
    assert!(named(&plan["workloads"], "web")["reasons"].to_string().contains("already today"));
}

#[test]
fn pods_that_compete_for_the_last_room_are_all_at_risk() {
    let rival = |path| stateful_set(path).on(&["cp-1"]).requests("1500m", "1Gi");
    let sketch = Sketch::with_nodes(1, 1).with(pod("app/resident").on(&["worker-1"]).requests("2", "1Gi"));
    let plan = plan(&sketch.with(vec![rival("app/a"), rival("app/b")]), "");
    assert_eq!([fate(&plan, "a"), fate(&plan, "b")], ["unknown 1>0 nextRestart", "unknown 1>0 nextRestart"]);
    assert_eq!(plan["safe"], false);
}

#[test]
fn a_displaced_pod_of_higher_priority_pushes_another_out() {
    let urgent = stateful_set("app/urgent").on(&["cp-1"]).requests("3", "1Gi");
    let urgent = urgent.pod_spec(json!({"priorityClassName": "system-cluster-critical"}));
    let plan = plan(
        &Sketch::with_nodes(1, 1).with(urgent).with(stateful_set("app/batch").on(&["worker-1"]).requests("3", "1Gi")),
        "",
    );
    assert_eq!([fate(&plan, "urgent"), fate(&plan, "batch")], ["moves 1>1 nextRestart", "breaks 1>0 nextRestart"]);
}

#[test]
fn an_ordered_stateful_set_waits_behind_its_stuck_pod() {
    let volumes = vec![local_volume("app/data-db-0", "cp-1"), local_volume("app/data-db-1", "worker-1")];
    let sketch = Sketch::with_nodes(2, 1).with(volumes).patched(
        "PersistentVolume",
        "pv-data-db-1",
        json!({"spec": {"nodeAffinity": null}}),
    );
    let db = stateful_set("app/db").on(&["cp-1", "cp-2"]).claim_template("data");
    assert_eq!(fate(&plan(&sketch.clone().with(db.clone()), ""), "db"), "breaks 2>0 nextRestart");
    let parallel = db.patch(json!({"spec": {"podManagementPolicy": "Parallel"}}));
    assert_eq!(fate(&plan(&sketch.with(parallel), ""), "db"), "breaks 2>1 nextRestart");
}

#[test]
fn a_network_agent_breaks_only_where_a_pod_that_stays_needs_it() {
    let sketch = Sketch::with_nodes(1, 1)
        .with(daemon_set("net/agent").on(&["cp-1", "worker-1"]).host_path("cni", "/etc/cni/net.d"));
    assert_eq!(fate(&plan(&sketch, ""), "agent"), "shrinks 2>1 nextRollout");
    let sketch = sketch.with(deployment("app/stayer").on(&["cp-1"]).tolerates(TAINT));
    assert_eq!(fate(&plan(&sketch, ""), "agent"), "breaks 2>1 nextRollout");
}

#[test]
fn each_effect_has_its_own_reach() {
    let sketch = Sketch::with_nodes(1, 1)
        .with(vec![pod("app/bare").on(&["cp-1"]), static_pod("etcd", "cp-1")])
        .with(deployment("app/named").on(&["cp-1"]).pod_spec(json!({"nodeName": "cp-1"})));
    let fates = |effect| {
        let plan = plan(&sketch, &format!("--taint a=b:{effect}"));
        ["bare", "named", "etcd-cp-1"].map(|name| fate(&plan, name))
    };
    assert_eq!(fates("PreferNoSchedule"), ["stays 1>1", "stays 1>1", "stays 1>1"]);
    assert_eq!(fates("NoSchedule"), ["stays 1>0", "stays 1>1", "stays 1>1"]);
    assert_eq!(fates("NoExecute"), ["breaks 1>0 now", "breaks 1>0 now", "stays 1>1"]);
}

#[test]
fn what_the_input_or_the_model_lacks_is_unknown() {
    let sketch = Sketch::with_nodes(1, 1).with(vec![
        deployment("app/claimant").on(&["cp-1"]).claim("unread"),
        deployment("app/gpu").on(&["cp-1"]).pod_spec(json!({"resourceClaims": [{"name": "gpu"}]})),
        pod("app/pg-1").on(&["cp-1"]).owned_by("Postgres", "pg"),
    ]);
    let plan = plan(&sketch, "");
    assert_eq!(["claimant", "gpu", "pg"].map(|name| fate(&plan, name)), ["unknown 1>0 nextRestart"; 3]);
    assert_eq!(named(&plan["workloads"], "pg")["kind"], "Postgres");
}

#[test]
fn a_pod_is_its_own_template_where_its_owner_is_missing() {
    let sketch = Sketch::with_nodes(1, 1).with(deployment("app/web").on(&["cp-1"]).selects(HOSTNAME, "cp-1"));
    let plan = plan(&sketch.without("Deployment").without("ReplicaSet"), "");
    assert_eq!(each(&plan["workloads"], "kind"), ["ReplicaSet"]);
    assert_eq!(plan["workloads"][0]["outcome"], "breaks");
}

#[test]
fn a_toleration_that_only_the_pod_has_does_not_last() {
    let tolerations = json!({"spec": {"tolerations": [{"operator": "Exists"}]}});
    let sketch =
        Sketch::with_nodes(1, 1).with(deployment("app/web").on(&["cp-1"]).selects(HOSTNAME, "cp-1").pods(tolerations));
    assert_eq!(fate(&plan(&sketch, ""), "web"), "breaks 1>1 nextRollout");
}

#[test]
fn a_label_is_simulated() {
    let sketch = Sketch::with_nodes(1, 1)
        .with(daemon_set("app/audit").selects("audited", "yes").tolerates(TAINT))
        .with(pod("app/p").on(&["worker-1"]));
    let plan = plan(&sketch, "--label audited=yes");
    assert_eq!(named(&plan["workloads"], "audit")["readyAfter"], 1);
    assert_eq!(each(&plan["steps"], "action"), ["taint", "label"]);
}
