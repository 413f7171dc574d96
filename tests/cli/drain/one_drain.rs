use cluster::keys::HOSTNAME;
use serde_json::json;
use sketch::{budget, daemon_set, deployment, local_volume, node, pod, service, stateful_set};

use super::{answer, fate, scenario, workers};
use crate::support::{Home, named, run_on};

#[test]
fn each_workload_gets_its_outcome() {
    let sketch = workers(2)
        .with(vec![
            deployment("a/pair").on(&["worker-1", "worker-2"]),
            deployment("a/single").on(&["worker-1"]).empty_dir("cache"),
            deployment("a/guarded").on(&["worker-1"]),
            deployment("a/apart").on(&["worker-1", "worker-2"]).apart(HOSTNAME),
            deployment("a/elsewhere").on(&["worker-2"]),
            stateful_set("a/db").on(&["worker-1"]).claim_template("data"),
            daemon_set("a/agent").on(&["worker-1", "worker-2"]),
            pod("a/shell").on(&["worker-1"]),
        ])
        .with(local_volume("a/data-db-0", "worker-1"))
        .with(budget("a/guarded", 1));
    let drain = scenario(&sketch, "worker-1");
    assert_eq!(
        ["guarded", "db", "shell", "apart", "single", "pair"].map(|name| fate(&drain, name)),
        [
            "blocks 1>1>1, 1 left",
            "down 1>0>0, 0 left",
            "down 1>0>0, 0 left",
            "reduced 2>1>1, 0 left",
            "gap 1>0>1, 0 left",
            "moves 2>1>2, 0 left"
        ]
    );
    assert_eq!((&drain["completes"], drain["workloads"].as_array().unwrap().len()), (&json!(false), 6));
    assert_eq!(named(&drain["workloads"], "pair")["movesTo"], json!(["worker-2"]));
    run_on(&sketch, "drain worker-1 -v")
        .exits(0)
        .says("worker-1: NEVER COMPLETES")
        .says("disruption budget guarded allows no eviction: it wants 1 ready, and has 1")
        .says("kubectl -n a scale deployment/guarded --replicas=2")
        .says("emptyDir volumes lost: a/single (cache)")
        .says("without: --ignore-daemonsets --delete-emptydir-data --force")
        .says("would spare a/guarded, a/single")
        .says("--apply would refuse, as a/db would stay down");
}

#[test]
fn a_budget_waits_for_a_replacement_and_for_ever_if_that_fits_nowhere() {
    let with_cpu = |cpu| {
        let web = deployment("a/web").on(&["worker-1", "worker-1", "worker-2"]).requests(cpu, "1Mi");
        let filler = deployment("a/filler").on(&["worker-2"]).requests("1", "1Mi");
        scenario(&workers(2).with(vec![web, filler]).with(budget("a/web", 2)), "worker-1")
    };
    let (roomy, full) = (with_cpu("1"), with_cpu("2"));
    assert_eq!((&roomy["completes"], fate(&roomy, "web")), (&json!(true), "moves 3>2>3, 0 left".into()));
    assert_eq!((&full["completes"], fate(&full, "web")), (&json!(false), "blocks 3>2>2, 1 left".into()));
    assert!(named(&full["workloads"], "web")["reasons"][1].as_str().unwrap().starts_with("no node for 1 pod"));
}

#[test]
fn the_change_that_unblocks_fits_the_refusal() {
    let unready = json!({"status": {"conditions": [{"type": "Ready", "status": "False"}]}});
    let mut second = budget("a/twice", 0);
    second["metadata"]["name"] = "again".into();
    let sketch = workers(2)
        .with(vec![
            deployment("a/sick").on(&["worker-1"]).pods(unready),
            deployment("a/twice").on(&["worker-1"]),
            stateful_set("a/strict").on(&["worker-1", "worker-2"]),
        ])
        .with(vec![budget("a/sick", 1), budget("a/twice", 0), second, budget("a/strict", 2)]);
    run_on(&sketch, "drain worker-1")
        .says("unhealthyPodEvictionPolicy: AlwaysAllow on budget sick")
        .says("narrow their selectors")
        .says("give budget strict maxUnavailable: 1");
}

#[test]
fn a_dead_node_never_confirms_that_its_pods_have_stopped() {
    let sketch = workers(1).with(node("dead").unreachable()).with(deployment("a/web").on(&["dead"]));
    assert_eq!(scenario(&sketch, "dead")["completes"], false);
}

#[test]
fn addresses_and_the_quorum_are_told() {
    let local = json!({"spec": {"type": "NodePort", "externalTrafficPolicy": "Local", "ports": [{"port": 80, "nodePort": 30080}]}});
    let sketch = workers(2).with(deployment("a/web").on(&["worker-1"])).with(service("a/web", local));
    assert_eq!(scenario(&sketch, "worker-1")["traffic"][0]["lostAddresses"], json!(["192.0.2.21"]));
    assert_eq!(answer(&sketch, "worker-1")["apply"]["traffic"][0]["lostAddresses"], json!(["192.0.2.21"]));
    assert_eq!(["cp-1", "cp-1 cp-2"].map(|nodes| scenario(&sketch, nodes)["quorum"].take()), ["held", "lost"]);
}

#[test]
fn with_no_node_named_each_goes_alone_and_the_worst_comes_first() {
    let sketch = workers(3)
        .with(vec![deployment("a/single").on(&["worker-2"]), deployment("a/guarded").on(&["worker-3"])])
        .with(budget("a/guarded", 1));
    let all = answer(&sketch, "")["scenarios"].take();
    let nodes: Vec<_> = all.as_array().unwrap().iter().map(|it| &it["nodes"][0]).collect();
    assert_eq!(nodes, ["worker-3", "worker-2", "cp-1", "cp-2", "cp-3", "worker-1"]);
    run_on(&sketch, "drain --exit-code").exits(1).says("1 of 6 nodes cannot be drained");
}

#[test]
fn what_the_input_lacks_is_said() {
    let no_budgets = workers(2).with(deployment("a/web").on(&["worker-1"]));
    run_on(&no_budgets, "drain worker-1").exits(0).says("no disruption budget to judge by");
    assert_eq!(scenario(&workers(2), "worker-1")["completes"], json!(null));
    run_on(&workers(2), "drain worker-1 --exit-code").exits(1).says("the input has no pod");
}

#[test]
fn a_mistake_is_named() {
    for (line, cause) in [
        ("wroker-3", "The nearest is worker-3"),
        ("--zone rack-z", "there is no zone"),
        ("cp-1 --accept data/nothing", "no workload is called data/nothing"),
        ("--max-unavailable 2", "--rolling"),
        ("--rolling --max-unavailable 0", "from 1 up"),
        ("--apply", "NODE"),
        ("cp-1 --yes", "--apply"),
        ("cp-1 --apply --rolling", "cannot be used with"),
        ("cp-1 --apply", "changes a live cluster"),
        ("cp-1 --wait 5m", "--exit-code"),
        ("cp-1 --exit-code --wait 5m", "--wait watches a live cluster"),
    ] {
        Home::new().run(&format!("drain --demo {line}")).exits(2).says(cause);
    }
}
