//! What is known of the datastore's members, and on which evidence.

use cluster::Coverage;
use serde_json::{Value, json};
use sketch::{Sketch, WorkloadSketch, node, static_pod};

use super::findings;
use crate::outage::scenario;
use crate::support::run_on;

const CODE: &str = "no-quorum-margin";

fn quorum(sketch: &Sketch) -> Value {
    run_on(sketch, "quorum -o json").exits(0).json()
}

fn on_each(component: &str, members: usize) -> Vec<WorkloadSketch> {
    (1..=members).map(|n| static_pod(component, &format!("cp-{n}"))).collect()
}

fn not_ready() -> Value {
    json!({"status": {"conditions": [{"type": "Ready", "status": "False"}]}})
}

/// An etcd pod that joined when these were the members.
fn joined(node: &str, members: &[&str]) -> WorkloadSketch {
    let list: Vec<_> = members.iter().map(|name| format!("{name}=https://{name}.example:2380")).collect();
    static_pod("etcd", node).container(json!({"command": ["etcd", format!("--initial-cluster={}", list.join(","))]}))
}

#[test]
fn a_ready_pod_goes_before_a_node_that_is_not_ready() {
    for component in ["etcd", "kube-apiserver"] {
        let sketch = Sketch::with_nodes(3, 1).patched("Node", "", not_ready()).with(on_each(component, 3));
        assert_eq!((&quorum(&sketch)["survivesAnyMember"], findings(&sketch, CODE)), (&json!(true), String::new()));
    }
}

#[test]
fn a_member_beside_a_failing_api_server_is_named_and_not_counted_on() {
    let failing = static_pod("kube-apiserver", "cp-3").pods(not_ready());
    let sketch = Sketch::with_nodes(3, 1).with(on_each("kube-apiserver", 2)).with(failing);
    assert_eq!(quorum(&sketch)["survivesAnyMember"], Value::Null);
    assert!(findings(&sketch, CODE).starts_with("warning cp-3 may be down (its API server is not ready)"));
    assert_eq!(scenario(&sketch, "--node cp-1")["quorum"], "unknown");
    assert_eq!(scenario(&sketch, "--node worker-1")["quorum"], "held");
    run_on(&sketch, "drain cp-1 --exit-code").exits(1).says("cp-3 may be down");
    run_on(&sketch, "quorum --replace cp-1").says("First bring back or replace what is down: cp-3");
    assert_eq!(quorum(&sketch.with(on_each("etcd", 3)))["survivesAnyMember"], true);
}

#[test]
fn a_server_that_answered_has_its_quorum() {
    let sketch = Sketch::with_nodes(3, 1).patched("Node", "", not_ready());
    let spare = |server_version: Option<&str>| {
        let cluster =
            sketch.cluster_with(Coverage { server_version: server_version.map(Into::into), ..Coverage::default() });
        advise::quorum::Datastore::detect(&advise::Survey::new(&cluster, &advise::Policy::default())).groups[0].spare()
    };
    assert_eq!((spare(None), spare(Some("v1.34.3"))), (None, Some(0)));
}

#[test]
fn a_member_whose_node_was_deleted_still_counts_until_a_later_one_joins_without_it() {
    let two =
        Sketch::with_nodes(2, 1).with(joined("cp-1", &["old", "cp-1"])).with(joined("cp-2", &["old", "cp-1", "cp-2"]));
    assert_eq!(quorum(&two)["voters"], 3);
    assert!(findings(&two, CODE).starts_with("error old is down"));
    let with_third = |members| two.clone().with(node("cp-3").control_plane()).with(joined("cp-3", members));
    let replaced = with_third(&["cp-1", "cp-2", "cp-3"]);
    assert_eq!((&quorum(&replaced)["voters"], findings(&replaced, CODE)), (&json!(3), String::new()));
    assert!(findings(&with_third(&["old", "cp-1", "cp-2", "cp-3"]), CODE).starts_with("warning old may be down"));
}

#[test]
fn where_nothing_shows_such_a_member_the_answer_says_how_to_look() {
    let voter = json!({"status": {"conditions": [{"type": "EtcdIsVoter", "status": "True"}]}});
    let server = |name| node(name).control_plane().kubelet("v1.34.3+k3s1").patch(voter.clone());
    let sketch = Sketch::default().with(["a", "b", "c"].map(server).to_vec());
    run_on(&sketch, "quorum").says("Assumed: no member lacks a Node, which `etcdctl member list` would show");
}

#[test]
fn etcd_and_the_api_server_can_have_separate_nodes() {
    let role = |name, role: &str| node(name).label(&format!("node-role.kubernetes.io/{role}"), "true");
    let counts = |nodes: Vec<_>| {
        let answer = quorum(&Sketch::default().with(nodes).with(node("worker")));
        json!([answer["voters"], answer["apiServers"]])
    };
    assert_eq!(counts(vec![role("a", "etcd"), role("b", "controlplane"), role("c", "controlplane")]), json!([1, 2]));
    assert_eq!(counts(vec![role("a", "control-plane"), role("b", "api-server")]), json!([1, 2]));
    assert_eq!(counts(vec![role("a", "master"), role("b", "master"), role("c", "arbiter")]), json!([3, 2]));
}
