//! `NoExecute` ends pods that would have gone on running.

use cluster::keys::CONTROL_PLANE;
use serde_json::json;
use sketch::*;

use super::{TAINT, fate, plan};

const EVICTING: &str = "--taint dedicated:NoExecute";

#[test]
fn a_pod_that_could_not_restart_today_breaks_once_it_is_evicted() {
    let db = stateful_set("app/db").on(&["cp-1"]).claim_template("data");
    let sketch = Sketch::with_nodes(1, 1).with(db).with(local_volume("app/data-db-0", "cp-1"));
    let sketch = sketch.tainted("cp-", &[TAINT]);
    assert_eq!(fate(&plan(&sketch, EVICTING), "db"), "breaks 1>0 now");
    assert_eq!(fate(&plan(&sketch, "--taint dedicated:NoSchedule"), "db"), "moves 1>0 nextRestart");
}

#[test]
fn a_toleration_with_a_time_limit_lets_pods_back_in_to_be_evicted_again() {
    let briefly = json!({"key": "dedicated", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 60});
    let web = deployment("app/web").on(&["cp-1"]).toleration(briefly);
    let busy = stateful_set("app/busy").on(&["worker-1"]).requests("2", "4Gi");
    let fate_of = |web| fate(&plan(&Sketch::with_nodes(1, 1).with(vec![web, busy.clone()]), EVICTING), "web");
    assert_eq!([web.clone().selects(CONTROL_PLANE, ""), web].map(fate_of), ["breaks 1>1 now", "unknown 1>1 now"]);
}

#[test]
fn a_daemon_set_is_not_saved_by_its_runtime_class() {
    let tolerations = json!([{"key": "dedicated", "operator": "Exists"}]);
    let class = json!({
        "apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "metadata": {"name": "sandbox"},
        "scheduling": {"tolerations": tolerations},
    });
    let sandboxed = |workload: WorkloadSketch| {
        let workload = workload.on(&["cp-1", "worker-1"]).pod_spec(json!({"runtimeClassName": "sandbox"}));
        workload.pods(json!({"spec": {"tolerations": tolerations}}))
    };
    let sketch = Sketch::with_nodes(1, 1).with(class);
    let sketch = sketch.with([daemon_set("app/agent"), deployment("app/web")].map(sandboxed).to_vec());
    assert_eq!(["agent", "web"].map(|name| fate(&plan(&sketch, EVICTING), name)), ["shrinks 2>1 now", "stays 2>2"]);
    assert_eq!(fate(&plan(&sketch, "--taint dedicated:NoSchedule"), "agent"), "shrinks 2>2 nextRollout");
}
