//! A StatefulSet's pods have names, volumes and revisions of their own.

use cluster::keys::HOSTNAME;
use serde_json::json;
use sketch::*;

use super::{TAINT, fate, plan};
use crate::support::{named, run_on};

/// Two replicas, of which the second has its volume on the control plane.
fn database(nodes: &[&str]) -> Sketch {
    let db = stateful_set("app/db").on(nodes).claim_template("data").patch(json!({"spec": {"replicas": 2}}));
    Sketch::with_nodes(1, 1)
        .with(vec![local_volume("app/data-db-0", "worker-1"), local_volume("app/data-db-1", "cp-1")])
        .with(db)
}

#[test]
fn an_ordinal_goes_back_to_its_volume_whatever_state_it_is_in() {
    let both = database(&["worker-1", "cp-1"]);
    for sketch in [
        database(&["worker-1"]),
        both.clone().patched("Pod", "db-1", json!({"metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"}})),
        both.clone().patched("Pod", "db-1", json!({"status": {"phase": "Failed"}})),
        both.patched("Pod", "db-0", json!({"status": {"conditions": []}})),
    ] {
        assert_eq!(named(&plan(&sketch, "")["workloads"], "db")["outcome"], "breaks");
    }
}

#[test]
fn a_partition_would_keep_a_fix_from_some_pods() {
    let partitioned = json!({"spec": {"updateStrategy": {"rollingUpdate": {"partition": 2}}}});
    let sketch = database(&["worker-1", "cp-1"]).patched("StatefulSet", "db", partitioned);
    run_on(&sketch, "plan --fix app/db").exits(2).says("has a partition");
}

#[test]
fn below_the_partition_a_pod_comes_back_without_the_templates_new_toleration() {
    let tolerations = [TAINT.parse::<cluster::Taint>().unwrap().toleration()];
    let with_partition = |partition| {
        let update = json!({"rollingUpdate": {"partition": partition}});
        let patch = json!({"spec": {"updateStrategy": update, "template": {"spec": {"tolerations": tolerations}}}});
        fate(&plan(&database(&["worker-1", "cp-1"]).patched("StatefulSet", "db", patch), ""), "db")
    };
    assert_eq!([2, 1].map(with_partition), ["breaks 2>1 nextRestart", "stays 2>2"]);
}

#[test]
fn claims_that_no_pod_uses_now_still_tie_it() {
    let fate_with = |spec| fate(&plan(&database(&[]).patched("StatefulSet", "db", json!({"spec": spec})), ""), "db");
    assert_eq!(fate_with(json!({"replicas": 0})), "breaks 0>0 nextRestart");
    assert_eq!(fate_with(json!({"replicas": 1, "ordinals": {"start": 1}})), "breaks 0>0 nextRestart");
    assert_eq!(
        plan(&database(&["worker-1"]).patched("StatefulSet", "db", json!({"spec": {"replicas": 1}})), "")["workloads"],
        json!([])
    );
}

#[test]
fn a_claim_replaces_the_templates_volume_of_the_same_name() {
    let volumes = [json!({"name": "data", "persistentVolumeClaim": {"claimName": "placeholder"}})];
    let patch = json!({"spec": {"template": {"spec": {"volumes": volumes}}}});
    assert_eq!(fate(&plan(&database(&[]).patched("StatefulSet", "db", patch), ""), "db"), "breaks 0>0 nextRestart");
}

#[test]
fn a_claim_that_is_yet_to_be_made_needs_a_node_that_its_class_allows() {
    let workloads_with = |node| {
        let class = json!({
            "apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": {"name": "fast"},
            "provisioner": "csi.example.com", "volumeBindingMode": "WaitForFirstConsumer",
            "allowedTopologies": [{"matchLabelExpressions": [{"key": HOSTNAME, "values": [node]}]}],
        });
        let claims = [json!({"metadata": {"name": "data"}, "spec": {"storageClassName": "fast"}})];
        let db = stateful_set("app/db").patch(json!({"spec": {"volumeClaimTemplates": claims}}));
        plan(&Sketch::with_nodes(1, 1).with(class).with(db), "")["workloads"].clone()
    };
    assert_eq!(named(&workloads_with("cp-1"), "db")["outcome"], "breaks");
    assert_eq!(workloads_with("worker-1"), json!([]));
}
