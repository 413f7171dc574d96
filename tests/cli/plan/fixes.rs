//! What a fix does besides saving its workload.

use cluster::keys::{CONTROL_PLANE, HOSTNAME};
use serde_json::json;
use sketch::*;

use super::{TAINT, fate, plan};
use crate::support::named;

#[test]
fn its_restart_may_take_the_room_that_an_evicted_pod_needs() {
    let with_a_worker_of = |cpu| {
        let keeper = stateful_set("app/keeper").on(&["cp-1", "cp-1"]).requests("1500m", "1Gi");
        let other = stateful_set("app/other").on(&["cp-1"]).requests("1", "1Gi");
        let nodes = vec![node("cp-1").control_plane().size("4", "8Gi"), node("worker-1").size(cpu, "8Gi")];
        plan(&Sketch::default().with(nodes).with(vec![keeper, other]), "--taint a:NoExecute --fix app/keeper")
    };
    assert_eq!(fate(&with_a_worker_of("2"), "other"), "breaks 1>0 now");
    assert_eq!(with_a_worker_of("2500m")["safe"], true);
}

#[test]
fn it_reaches_the_replacement_of_a_preempted_pod() {
    let urgent = json!({"priority": 1000, "priorityClassName": "urgent"});
    let sketch = Sketch::with_nodes(1, 1).with(vec![
        stateful_set("app/urgent").on(&["cp-1"]).requests("3", "1Gi").pod_spec(urgent),
        stateful_set("app/db").on(&["worker-1"]).requests("3", "1Gi"),
    ]);
    assert_eq!(fate(&plan(&sketch, ""), "db"), "breaks 1>0 nextRestart");
    let fixed = plan(&sketch, "--fix app/db");
    assert_eq!(named(&fixed["workloads"], "db")["readyAfterPlan"], 1);
}

#[test]
fn it_reaches_the_replacement_of_a_pod_on_a_dead_node() {
    let patient = json!({"key": "node.kubernetes.io/unreachable", "operator": "Exists", "tolerationSeconds": 300});
    let web = deployment("app/web").on(&["worker-1", "dead"]).apart(HOSTNAME).toleration(patient);
    let web = web.patch(json!({"spec": {"strategy": {"rollingUpdate": {"maxUnavailable": "100%"}}}}));
    let sketch = Sketch::with_nodes(1, 1).with(vec![node("dead").unreachable()]).with(vec![web]);
    assert_eq!(plan(&sketch, "")["safe"], false);
    assert_eq!(plan(&sketch, "--fix app/web")["safe"], true);
}

#[test]
fn a_fixed_cron_job_needs_the_network_agent_where_it_runs() {
    let backup = cron_job("app/backup").selects(CONTROL_PLANE, "");
    let sketch = Sketch::with_nodes(1, 1).with(vec![daemon_set("net/calico-node").on(&["cp-1", "worker-1"]), backup]);
    assert_eq!(fate(&plan(&sketch, ""), "calico-node"), "shrinks 2>1 nextRollout");
    assert_eq!(fate(&plan(&sketch, "--fix app/backup"), "calico-node"), "breaks 2>1 nextRollout");
}

#[test]
fn one_whose_rollout_is_unfinished_is_not_followed_by_another() {
    let honor = json!({"topologySpreadConstraints": [{
        "maxSkew": 1, "topologyKey": HOSTNAME, "whenUnsatisfiable": "DoNotSchedule", "nodeTaintsPolicy": "Honor",
        "labelSelector": {"matchLabels": {"app": "web"}},
    }]});
    let sketch = Sketch::with_nodes(1, 1)
        .with(deployment("app/web").on(&["cp-1", "worker-1"]).spread(HOSTNAME))
        .patched("Deployment", "web", json!({"spec": {"template": {"spec": honor}}}))
        .tainted("cp", &[TAINT]);
    let web = json!({"kind": "Deployment", "namespace": "app", "name": "web"});
    let journal =
        json!({"formatVersion": 1, "unfinished": [{"cause": "fix", "workload": web, "target": web, "ready": 2}]});
    let journal = json!({
        "apiVersion": "v1", "kind": "ConfigMap", "metadata": {"namespace": "kube-system", "name": "quarterdeck"},
        "data": {"journal.json": journal.to_string()},
    });
    assert_eq!(plan(&sketch, "--fix app/web")["steps"][0]["fix"]["type"], "tolerate");
    assert_eq!(plan(&sketch.with(journal), "--fix app/web")["steps"], json!([]));
}

#[test]
fn none_is_offered_where_the_new_pod_would_wait_for_the_old_pods_disk() {
    let is_offered = |control_plane, strategy, node| {
        let web = deployment("app/web").on(&[node]).selects(CONTROL_PLANE, "").claim("data");
        let disk =
            json!({"hostPath": null, "nodeAffinity": null, "csi": {"driver": "disk.example", "volumeHandle": "1"}});
        let sketch = Sketch::with_nodes(control_plane, 1)
            .with(web.patch(json!({"spec": {"strategy": {"type": strategy}}})))
            .with(local_volume("app/data", "cp-1"))
            .patched("PersistentVolume", "pv-", json!({"spec": disk}));
        named(&plan(&sketch, "")["workloads"], "web")["fix"].is_object()
    };
    assert!(!is_offered(3, "RollingUpdate", "cp-1"));
    assert!(is_offered(3, "Recreate", "cp-1") && is_offered(1, "RollingUpdate", "cp-1"));
    assert!(is_offered(3, "RollingUpdate", ""), "a Pending pod holds no disk");
}

#[test]
fn no_rollout_is_started_that_would_wait_for_a_dead_node() {
    let recreate = json!({"spec": {"strategy": {"type": "Recreate"}}});
    let with = |second: NodeSketch| {
        let sketch = Sketch::with_nodes(1, 1).with(second.control_plane()).with(vec![
            stateful_set("app/db").on(&["cp-2", "cp-1"]).selects(CONTROL_PLANE, ""),
            deployment("app/held").on(&["cp-2", "cp-1"]).selects(CONTROL_PLANE, "").patch(recreate.clone()),
            deployment("app/free").on(&["cp-2", "cp-1"]).patch(recreate.clone()),
        ]);
        let plan = plan(&sketch, "--move --accept app/free");
        let has_fix = |name| named(&plan["workloads"], name)["fix"].is_object();
        (has_fix("db"), has_fix("held"), plan["left"].to_string().contains("node that is not ready"))
    };
    assert_eq!(with(node("cp-2")), (true, true, false));
    assert_eq!(with(node("cp-2").unreachable()), (false, false, true));
}
