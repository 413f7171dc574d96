//! The taint does not last, or does not act.

use sketch::daemon_set;

use super::*;

#[test]
fn a_configured_taint_never_reaches_an_existing_node() {
    let arguments = json!(["server", "--node-taint", "CriticalAddonsOnly=true:NoExecute"]).to_string();
    for key in ["k3s.io/node-args", "rke2.io/node-args"] {
        let sketch =
            Sketch::with_nodes(1, 1).patched("Node", "cp-", json!({"metadata": {"annotations": {key: arguments}}}));
        let words = ["CriticalAddonsOnly=true:NoExecute", "Keep it for replacements", "taint the existing nodes now"];
        assert_eq!(found(&sketch, "taint-configured-but-absent", "warning", &words), ["cp-1"]);
    }
}

#[test]
fn no_schedule_moved_nothing() {
    let sketch = Sketch::with_nodes(1, 1)
        .tainted("cp-", &[TAINT])
        .with(deployment("longhorn-system/longhorn-ui").on(&["cp-1"]))
        .with(daemon_set("longhorn-system/longhorn-manager").on(&["cp-1", "worker-1"]));
    run_on(&sketch, "check")
        .says("will not be replaced after the next rollout or deletion: longhorn-system/longhorn-manager (on cp-1)")
        .says("longhorn-system/longhorn-ui (on cp-1; then moves)");
    let plan = answer(&sketch, "plan");
    assert_eq!(named(&plan["workloads"], "longhorn-ui")["outcome"], "moves");
    assert_eq!(named(&plan["workloads"], "longhorn-manager")["outcome"], "shrinks");
}

#[test]
fn daemon_sets_vanish_later_from_under_the_pods_that_need_them() {
    const CUSTOM: &str = "infra-workload=true:NoSchedule";
    let cluster = |agents_on: &[&str]| {
        let agents = ["istio-system/istio-cni-node", "istio-system/ztunnel", "logs/shipper"];
        Sketch::with_nodes(1, 1)
            .with(Vec::from(agents.map(|path| daemon_set(path).on(agents_on))))
            .with(deployment("infra/registry").on(&["cp-1"]).tolerates(CUSTOM))
    };
    let plan = answer(&cluster(&["cp-1", "worker-1"]), &format!("plan --taint {CUSTOM}"));
    let outcome = |name| named(&plan["workloads"], name)["outcome"].clone();
    assert_eq!(["istio-cni-node", "ztunnel", "shipper"].map(outcome), ["breaks", "breaks", "shrinks"]);
    for (agents_on, severity) in [(&["cp-1", "worker-1"][..], "warning"), (&["worker-1"], "error")] {
        let tainted = cluster(agents_on).tainted("cp-", &[CUSTOM]);
        assert_eq!(found(&tainted, "node-agent-missing", severity, &["infra/registry"]), ["istio-cni-node", "ztunnel"]);
    }
}
