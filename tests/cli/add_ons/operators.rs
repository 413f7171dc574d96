//! What becomes of the pods that operators own, under a taint and in an outage.

use serde_json::{Value, json};
use sketch::{Sketch, custom, daemon_set, deployment, local_volume, pod};

use super::{broker, instance_manager, postgres, replica};
use crate::outage::scenario;
use crate::plan::{TAINT, plan};
use crate::support::{Home, named};

/// The outcome, and then every reason.
fn told(answer: &Value, name: &str) -> String {
    let it = named(&answer["workloads"], name);
    format!("{} {}", it["outcome"].as_str().unwrap(), it["reasons"])
}

#[track_caller]
fn assert_told(answer: &Value, name: &str, outcome: &str, words: &str) {
    let told = told(answer, name);
    assert!(told.starts_with(outcome) && told.contains(words), "{told}");
}

#[test]
fn a_known_operators_pod_moves_or_breaks_like_any_other_and_the_answer_names_the_profile() {
    let sketch = Sketch::with_nodes(1, 1)
        .with(postgres(1, "cp-1"))
        .with(broker(0, "cp-1").claim("log"))
        .with(local_volume("kafka/log", "cp-1"));
    let plan = plan(&sketch, "");
    assert_told(&plan, "pg", "moves", "by the profile of CloudNativePG");
    assert_told(&plan, "events-dual", "breaks", "by the profile of Strimzi");
}

#[test]
fn the_same_kind_in_another_group_has_no_profile() {
    let sketch = Sketch::with_nodes(1, 1).with(pod("db/pg-1").on(&["cp-1"]).owned_by("Cluster", "pg"));
    assert_told(&plan(&sketch, ""), "pg", "unknown", "not modelled");
}

#[test]
fn a_pod_that_keeps_its_name_is_not_replaced_while_its_node_is_silent() {
    let sketch = Sketch::with_nodes(1, 3).with(vec![postgres(1, "worker-1"), postgres(2, "worker-2")]);
    assert_told(&scenario(&sketch, "--node worker-1"), "pg", "reduced", "stays Terminating");
}

#[test]
fn an_instance_manager_is_lost_with_its_node_and_preempts_nothing() {
    let important = |node| instance_manager(node).requests("1", "1Gi").pod_spec(json!({"priority": 1_000_000_000}));
    let sketch = Sketch::with_nodes(1, 2)
        .tainted("cp-", &[TAINT])
        .with(vec![important("worker-1"), important("worker-2")])
        .with(deployment("shop/web").on(&["worker-2"]).requests("3", "1Gi"));
    let lost = scenario(&sketch, "--node worker-1");
    assert_eq!(crate::plan::each(&lost["workloads"], "name"), ["im-worker-1"]);
    assert_told(&lost, "im-worker-1", "down", "belongs to its node");
    assert_eq!(lost["notes"], json!([]));
    crate::support::run_on(&sketch, "outage --node worker-1 --exit-code -v").exits(0).says("an operator's profile");
}

#[test]
fn an_instance_manager_leaves_with_its_manager_and_breaks_only_with_a_last_replica() {
    let manager = daemon_set("longhorn-system/longhorn-manager").on(&["cp-1", "worker-1"]);
    let nodes = Sketch::with_nodes(1, 1).with(instance_manager("cp-1"));
    let leaving = nodes.clone().with(manager.clone());
    assert_told(&plan(&leaving, ""), "im-cp-1", "shrinks", "the input has no Replica");
    let last = leaving.with(replica("data", "cp-1"));
    assert_told(&plan(&last, ""), "im-cp-1", "breaks", "no other node has a healthy replica of data");
    assert_told(&plan(&last.with(replica("data", "worker-1")), ""), "im-cp-1", "shrinks", "each volume has another");
    assert_told(&plan(&nodes.with(manager.tolerates(TAINT)), ""), "im-cp-1", "stays", "nodeName");
}

#[test]
fn a_virtual_machine_comes_back_by_its_run_strategy() {
    let launcher = pod("vms/virt-launcher-a").on(&["cp-1"]).made_by("kubevirt.io/v1", "VirtualMachineInstance", "a");
    let sketch = Sketch::with_nodes(1, 1).with(launcher);
    let under = |strategy: &str| {
        let machine = custom("kubevirt.io/v1", "VirtualMachine", "vms/a", json!({"spec": {"runStrategy": strategy}}));
        plan(&sketch.clone().with(machine), "--taint a:NoExecute")
    };
    assert_told(&plan(&sketch, ""), "a", "unknown", "no VirtualMachine was read");
    assert_told(&under("Always"), "a", "moves", "KubeVirt");
    assert_told(&under("Manual"), "a", "breaks", "nothing starts it again");
}

#[test]
fn a_policy_says_what_an_unknown_operator_does() {
    let home = Home::new();
    let sketch = Sketch::with_nodes(1, 1).with(pod("db/main-0").on(&["cp-1"]).owned_by("Database", "main"));
    home.write("cluster.json", sketch.json());
    let under = |owner: &str, pods: &str| {
        home.write("policy.yaml", format!("operators: [{{owner: {owner}, pods: {pods}, reason: Seen.}}]"));
        home.run("plan -o json -f cluster.json --policy policy.yaml")
    };
    assert_told(&under("Database.example.com", "recreated").json(), "main", "moves", "by the policy's word");
    assert_told(&under("Database.example.com", "perNode").json(), "main", "shrinks", "not replaced elsewhere");
    assert_told(&under("Database.example.org", "recreated").json(), "main", "unknown", "not modelled");
    under("Database", "recreated").exits(2).says("write KIND.GROUP");
    under("Database.example.com", "sometimes").exits(2).says("perNode");
}
