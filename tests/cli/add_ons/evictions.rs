//! What a cordon and an eviction set off in an operator.

use cluster::NodeSet;
use serde_json::{Value, json};
use simulate::api::eviction::{EvictionRefusal, Hold};
use simulate::controllers::operators::Reaction;
use simulate::{Action, Cause, Model, Pods, WorkloadEffect, World, explore};
use sketch::{Sketch, budget, custom, deployment, local_volume, merge, pod, stateful_set, webhook};

use super::{LONGHORN, broker, instance_manager, longhorn_volume, postgres, replica};
use crate::support::{named, run_on};

/// What draining these nodes in turn does to one workload. A name after `+` is uncordoned instead.
fn drained(sketch: &Sketch, nodes: &[&str], workload: &str) -> WorkloadEffect {
    let cluster = sketch.cluster();
    let model = Model::new(&cluster);
    let one = |name: &str| cluster.node_named(name).into_iter().collect::<NodeSet>();
    let steps = |name: &&str| match name.strip_prefix('+') {
        Some(name) => [Action::Uncordon(one(name)), Action::Settle],
        None => [Action::Cordon(one(name)), Action::Evict(Pods::Drained(one(name)))],
    };
    let effects = explore(&mut World::new(&model), &nodes.iter().flat_map(steps).collect::<Vec<_>>());
    effects.workloads.into_iter().find(|(id, _)| cluster[*id].name == workload).unwrap().1
}

fn hold(effect: &WorkloadEffect) -> Option<Hold> {
    match &effect.not_evicted.first()?.1 {
        Cause::EvictionRefused(EvictionRefusal::Operator { hold, .. }) => Some(hold.clone()),
        other => panic!("{other:?}"),
    }
}

fn budget_on(path: &str, key: &str, value: &str, limit: Value) -> Value {
    let mut budget = budget(path, 1);
    merge(&mut budget, json!({"spec": {"selector": {"matchLabels": {"app": null, key: value}}}}));
    merge(&mut budget["spec"], limit);
    budget
}

/// One instance on each of the first workers, with its data there.
fn database(instances: usize) -> Sketch {
    let of = |name, role| budget_on(name, "cnpg.io/instanceRole", role, json!({}));
    let mut sketch = Sketch::with_nodes(0, 3).with(of("db/pg-primary", "primary"));
    for n in 1..=instances {
        let (node, claim) = (format!("worker-{n}"), format!("pg-{n}"));
        sketch = sketch.with(postgres(n, &node).claim(&claim)).with(local_volume(&format!("db/{claim}"), &node));
    }
    if instances == 3 { sketch.with(of("db/pg", "replica")) } else { sketch }
}

#[test]
fn a_switchover_lets_the_primary_go_and_a_single_instance_never_does() {
    let effect = drained(&database(3), &["worker-1"], "pg");
    assert_eq!((hold(&effect), effect.reaction, effect.lowest_ready), (None, Some(Reaction::Switchover), 2));
    assert_eq!(hold(&drained(&database(1), &["worker-1"], "pg")), Some(Hold::NoReplica));
    assert_eq!(hold(&drained(&database(2), &["worker-2", "worker-1"], "pg")), Some(Hold::SwitchoverWaits));
}

#[test]
fn after_a_switchover_the_budgets_follow_the_new_primary() {
    for (instances, second) in [(2, "worker-2"), (3, "worker-2"), (3, "worker-3")] {
        let effect = drained(&database(instances), &["worker-1", second], "pg");
        assert_eq!((effect.not_evicted.len(), effect.lowest_ready), (1, instances - 1), "{instances}, {second}");
    }
    let in_turn = ["worker-1", "+worker-1", "worker-2", "+worker-2", "worker-3", "+worker-3"];
    let effect = drained(&database(3), &in_turn, "pg");
    assert_eq!((effect.not_evicted.len(), effect.lowest_ready, effect.ready), (0, 2, 3));
}

fn longhorn() -> Sketch {
    Sketch::with_nodes(0, 2)
        .with(vec![instance_manager("worker-1"), instance_manager("worker-2")])
        .with(budget("longhorn-system/im-worker-1", 1))
        .with(longhorn_volume("shop/data"))
        .with(stateful_set("shop/db").on(&["worker-1"]).claim("data"))
}

#[test]
fn an_instance_manager_goes_once_its_volumes_have_and_returns_with_its_node() {
    let effect = drained(&longhorn(), &["worker-1"], "im-worker-1");
    assert_eq!((effect.reaction, effect.ready), (Some(Reaction::BudgetRemoved { has_read_replicas: false }), 0));
    assert_eq!(drained(&longhorn(), &["worker-1", "+worker-1"], "im-worker-1").ready, 1);
    let attached = longhorn().with(budget("shop/db", 1));
    assert_eq!(hold(&drained(&attached, &["worker-1"], "im-worker-1")), Some(Hold::VolumeInUse("shop/db-0".into())));
}

#[test]
fn a_last_replica_keeps_its_instance_manager_unless_the_setting_allows_it() {
    let last = longhorn().with(replica("data", "worker-1"));
    let held = |sketch: &Sketch| hold(&drained(sketch, &["worker-1"], "im-worker-1"));
    let policy = |value| custom(LONGHORN, "Setting", "longhorn-system/node-drain-policy", json!({"value": value}));
    assert_eq!(held(&last), Some(Hold::LastReplica("data".into())));
    assert_eq!(held(&last.clone().with(policy("allow-if-replica-is-stopped"))), held(&last));
    assert_eq!(held(&last.clone().with(policy("always-allow"))), None);
    assert_eq!(held(&last.with(replica("data", "worker-2"))), None);
}

#[test]
fn a_virtual_machine_goes_by_its_eviction_strategy() {
    let launcher = pod("vms/launcher").on(&["worker-1"]).made_by("kubevirt.io/v1", "VirtualMachineInstance", "a");
    let under = |workers, strategy: &str, migratable: &str| {
        let conditions = json!([{"type": "LiveMigratable", "status": migratable}]);
        let fields = json!({"spec": {"evictionStrategy": strategy}, "status": {"conditions": conditions}});
        let instance = custom("kubevirt.io/v1", "VirtualMachineInstance", "vms/a", fields);
        let effect = drained(&Sketch::with_nodes(0, workers).with(launcher.clone()).with(instance), &["worker-1"], "a");
        (hold(&effect), effect.lowest_ready)
    };
    assert_eq!(under(2, "LiveMigrate", "True"), (None, 1));
    assert_eq!(under(1, "LiveMigrate", "True"), (Some(Hold::NoNodeToMigrateTo), 1));
    assert_eq!(under(2, "LiveMigrate", "False"), (Some(Hold::NotMigratable), 1));
    assert_eq!(under(2, "LiveMigrateIfPossible", "False"), (None, 0));
    let unread = drained(&Sketch::with_nodes(0, 2).with(launcher), &["worker-1"], "a");
    assert!(!unread.not_evicted[0].1.is_certain());
}

#[test]
fn the_drain_cleaner_gets_a_broker_past_a_budget_that_allows_nothing() {
    let sketch = Sketch::with_nodes(0, 3).with(vec![broker(0, "worker-1"), broker(1, "worker-2")]).with(budget_on(
        "kafka/events-kafka",
        "strimzi.io/name",
        "events-kafka",
        json!({"minAvailable": 2}),
    ));
    assert_eq!(drained(&sketch, &["worker-1"], "events-dual").not_evicted.len(), 1);
    let rules = json!([{"apiGroups": [""], "operations": ["CREATE"], "resources": ["pods/eviction"]}]);
    let cleaner =
        webhook("Validating", "kafka/cleaner", json!({"name": "strimzi-drain-cleaner.strimzi.io", "rules": rules}));
    let effect = drained(&sketch.with(cleaner), &["worker-1"], "events-dual");
    assert_eq!((effect.reaction, effect.ready), (Some(Reaction::RolledByOperator), 2));
}

#[test]
fn rook_lets_one_hosts_osds_go_together_and_no_others() {
    let osd = |n: usize, node: &str| {
        let osd = deployment(&format!("rook-ceph/osd-{n}")).on(&[node]).selects(cluster::keys::HOSTNAME, node);
        osd.pod_label("app", "rook-ceph-osd").made_by("ceph.rook.io/v1", "CephCluster", "ceph")
    };
    let limit = json!({"minAvailable": null, "maxUnavailable": 1});
    let sketch = Sketch::with_nodes(0, 2)
        .with(vec![osd(0, "worker-1"), osd(1, "worker-1"), osd(2, "worker-2")])
        .with(budget_on("rook-ceph/rook-ceph-osd", "app", "rook-ceph-osd", limit));
    let left = ["osd-0", "osd-1", "osd-2"].map(|it| drained(&sketch, &["worker-1", "worker-2"], it).not_evicted.len());
    assert_eq!(left, [0, 0, 1]);
}

#[test]
fn zalandos_master_is_held_for_a_reason_that_is_not_certain() {
    let spilo = stateful_set("db/acid").on(&["worker-1"]).pod_label("application", "spilo");
    let spilo = spilo.pod_label("cluster-name", "acid").pod_label("spilo-role", "master");
    let sketch = Sketch::with_nodes(0, 2).with(spilo).with(budget("db/acid", 1));
    assert_eq!(hold(&drained(&sketch, &["worker-1"], "acid")), Some(Hold::SwitchoverUnknown));
}

#[test]
fn drain_answers_by_the_profiles() {
    let completes =
        |sketch: &Sketch| run_on(sketch, "drain worker-1 -o json").json()["scenarios"][0]["completes"].take();
    let spilo = stateful_set("db/acid").on(&["worker-1"]).pod_label("application", "spilo");
    let spilo = spilo.pod_label("cluster-name", "acid").pod_label("spilo-role", "master");
    let zalando = Sketch::with_nodes(0, 2).with(spilo).with(budget("db/acid", 1));
    assert_eq!([database(3), database(1), zalando].each_ref().map(completes), [json!(true), json!(false), json!(null)]);
    run_on(&database(3), "drain worker-1").says("switches over to a replica");
    run_on(&database(1), "drain worker-1").says("no replica to switch over to").says("add a second instance");
}

#[test]
fn drain_takes_an_instance_manager_last_and_does_not_miss_it() {
    let answer = run_on(&longhorn(), "drain worker-1 --exit-code --voters e=a -o json").exits(0).json();
    assert_eq!(named(&answer["scenarios"][0]["workloads"], "im-worker-1")["isPerNode"], true);
    assert_eq!([0, 1].map(|step| &answer["apply"]["steps"][step]["pod"]), ["db-0", "im-worker-1"]);
    run_on(&longhorn(), "drain worker-1 -v").says("its replicas are not in the input");
}
