//! Rollouts that go wrong although every moved pod finds a node.

use cluster::keys::HOSTNAME;
use serde_json::json;
use sketch::*;

use super::{beside, fate, padding, plan};

#[test]
fn a_rollout_stalls_while_the_pod_that_it_follows_has_not_left() {
    let sketch = Sketch::with_nodes(1, 1).with(vec![
        deployment("app/cache").on(&["cp-1"]),
        deployment("app/web").on(&["cp-1"]).pod_spec(beside("cache")),
        deployment("app/huddle").on(&["cp-1", "cp-1"]).pod_spec(beside("huddle")),
        cron_job("app/backup").pod_spec(beside("cache")),
    ]);
    let fates = ["cache", "web", "huddle", "backup"].map(|name| fate(&plan(&sketch, ""), name));
    assert_eq!(
        fates,
        ["moves 1>1 nextRestart", "breaks 1>1 nextRollout", "breaks 2>2 nextRollout", "breaks 0>0 nextRun"]
    );
    assert_eq!(plan(&sketch, "--taint a:NoExecute")["safe"], true, "there all pods leave together");
}

#[test]
fn an_old_pod_on_a_cordoned_node_makes_no_room_for_the_next_new_one() {
    let web = deployment("app/web").on(&["old", "old"]).requests("2", "1Gi");
    let nodes = vec![node("cp-1").control_plane(), node("old").cordoned(), node("worker-1").size("3", "8Gi")];
    let sketch = Sketch::default().with(nodes).with(vec![web, padding(&["cp-1", "old"])]);
    assert_eq!(fate(&plan(&sketch, ""), "web"), "breaks 2>2 nextRollout");
}

#[test]
fn nor_does_one_that_is_smaller_than_its_template() {
    let small = json!({"spec": {"containers": [{"name": "main", "resources": {"requests": {"cpu": "100m"}}}]}});
    let db = stateful_set("app/db").on(&["worker-1", "worker-1"]).requests("3", "1Gi").pods(small);
    let sketch = Sketch::with_nodes(2, 1).with(vec![db, padding(&["cp-1", "cp-2"])]);
    assert_eq!(fate(&plan(&sketch, ""), "db"), "breaks 2>2 nextRestart");
}

#[test]
fn workloads_on_a_cordoned_node_compete_for_the_room_that_is_left() {
    let on_old = |path| stateful_set(path).on(&["old"]).requests("2", "1Gi");
    let nodes = vec![node("cp-1").control_plane(), node("old").cordoned(), node("worker-1").size("3", "8Gi")];
    let sketch = Sketch::default().with(nodes).with(vec![on_old("app/a"), on_old("app/b"), padding(&["cp-1", "old"])]);
    assert_eq!(plan(&sketch, "")["blockers"][0]["code"], "workload-unknown");
}

#[test]
fn a_surge_that_has_no_node_today_does_not_block() {
    let on_each_worker = |path| deployment(path).on(&["worker-1", "worker-2", "worker-3"]).apart(HOSTNAME);
    let web = on_each_worker("app/web").pod_spec(beside("cache"));
    let cache = on_each_worker("app/cache").patch(json!({"spec": {"strategy": {"type": "Recreate"}}}));
    assert_eq!(plan(&Sketch::with_nodes(1, 3).with(vec![cache, web]), "")["safe"], true);
}

#[test]
fn a_bare_pod_keeps_its_room() {
    let sketch = Sketch::with_nodes(1, 1).with(vec![
        pod("app/bare").on(&["cp-1"]).requests("3", "1Gi"),
        stateful_set("app/mover").on(&["cp-1"]).requests("1", "1Gi"),
        cron_job("app/large").requests("3500m", "1Gi").tolerates_everything(),
        padding(&["cp-1", "worker-1"]),
    ]);
    assert_eq!(fate(&plan(&sketch, ""), "large"), "unknown 0>0 nextRun");
}

#[test]
fn each_ephemeral_volume_of_the_default_class_takes_an_attach_slot() {
    let default = json!({"storageclass.kubernetes.io/is-default-class": "true"});
    let class = json!({
        "apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "provisioner": "csi.example.com",
        "metadata": {"name": "disk", "annotations": default},
    });
    let limit = json!({
        "apiVersion": "storage.k8s.io/v1", "kind": "CSINode", "metadata": {"name": "worker-1"},
        "spec": {"drivers": [{"name": "csi.example.com", "allocatable": {"count": 2}}]},
    });
    let scratch = json!({"volumes": [{"name": "scratch", "ephemeral": {"volumeClaimTemplate": {"spec": {}}}}]});
    let web = deployment("app/web").on(&["cp-1"; 3]).pod_spec(scratch);
    let sketch = Sketch::with_nodes(1, 1).with(vec![class, limit]).with(web);
    assert_eq!(fate(&plan(&sketch, ""), "web"), "breaks 3>2 nextRestart");
}
