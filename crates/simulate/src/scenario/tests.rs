//! What must hold for any cluster and script, tried on seeded ones.

use cluster::{Cluster, NodeSet, Taint, WorkloadId, keys};
use fastrand::Rng;
use itertools::Itertools;
use serde_json::json;
use sketch::{Sketch, budget, deployment, node, quota, stateful_set};

use super::isolation::{Fixes, isolate};
use super::next_rollout::{RolloutSearch, is_sure_to_finish};
use super::pending_pods::waiting_pods;
use super::{Action, Interleaving, Pods, explore, run};
use crate::{Failure, Model, TemplateFix, World};

const ORDERS: usize = 32;

fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

/// From roomy to overfull.
fn seeded_cluster(rng: &mut Rng) -> Cluster {
    let (names, size) = (["cp-1", "cp-2", "w-1", "w-2", "w-3", "w-4"], pick(rng, &["3", "4", "6", "32"]));
    let nodes =
        names.iter().zip(["a", "b"].iter().cycle()).map(|(name, zone)| node(name).size(size, "64Gi").zone(zone));
    let mut sketch = Sketch::default().with(nodes.collect_vec());
    for number in 0..rng.usize(3..9) {
        let (path, mut hosts) = (format!("shop/app-{number}"), names.to_vec());
        rng.shuffle(&mut hosts);
        hosts.truncate(rng.usize(1..=3));
        let workload = if rng.u8(..4) == 0 { stateful_set(&path) } else { deployment(&path) };
        let workload = workload.on(&hosts).requests(pick(rng, &["100m", "500m", "1200m"]), "256Mi");
        sketch = sketch.with(match rng.u8(..12) {
            0 => workload.apart(keys::HOSTNAME),
            1 => workload.spread(keys::ZONE),
            2 => workload.selects(keys::ZONE, "a"),
            3 => workload.pod_spec(json!({"priority": 10})),
            4 => workload.host_ports(&[8000 + number as u16]),
            _ => workload,
        });
        if rng.u8(..4) == 0 {
            sketch = sketch.with(budget(&path, rng.u32(1..3)));
        }
    }
    if rng.u8(..4) == 0 {
        sketch = sketch.with(quota("shop/team", json!({"requests.cpu": "8"})));
    }
    sketch.cluster()
}

fn taint() -> Taint {
    "dedicated:NoSchedule".parse().unwrap()
}

fn control_plane(cluster: &Cluster) -> NodeSet {
    cluster.nodes_where(|node| node.name().starts_with("cp-"))
}

fn seeded_action(cluster: &Cluster, rng: &mut Rng) -> Action {
    let nodes = cluster.node_ids().filter(|_| rng.u8(..3) == 0).collect::<NodeSet>();
    let id = WorkloadId::new(rng.usize(..cluster.workloads.len()));
    match rng.u8(..11) {
        0 => Action::Taint(nodes, taint()),
        1 => Action::Untaint(nodes, taint()),
        2 => Action::Cordon(nodes),
        3 => Action::Uncordon(nodes),
        4 => Action::Fail(nodes, pick(rng, &[Failure::Unreachable, Failure::NotReady])),
        5 => Action::Recover(nodes),
        6 => Action::SetTemplate(id, TemplateFix::Tolerate(taint())),
        7 => Action::Rollout(id),
        8 => Action::Delete(Pods::Drained(nodes)),
        9 => Action::Evict(Pods::Drained(nodes)),
        _ => Action::Settle,
    }
}

fn everything_in(world: &World) -> String {
    let cluster = world.model.cluster;
    let node = |node| (world.free(node), world.pods_on(node).map(|pod| (pod, world.state(pod))).collect_vec());
    let taints = world.taints().map(|(taint, nodes)| (taint, cluster.node_names(nodes))).collect_vec();
    let nodes = (cluster.node_ids().map(node).collect_vec(), taints);
    let conditions =
        [world.cordoned(), world.down(), world.unreachable(), world.closed()].map(|it| cluster.node_names(it));
    let workloads = cluster.workload_ids().map(|id| (world.revision(id), world.ready_pods(id))).collect_vec();
    let pods =
        (waiting_pods(world), world.quota_used(), world.quota_used_after_a_resync(), &world.bindings, world.next_pod());
    format!("{nodes:?} {conditions:?} {workloads:?} {pods:?}")
}

#[test]
fn a_rollback_restores_the_world() {
    let mut changed = 0;
    for seed in 0..60 {
        let mut rng = Rng::with_seed(seed);
        let cluster = seeded_cluster(&mut rng);
        let model = Model::new(&cluster);
        let mut world = World::new(&model);
        for number in 0..4 {
            let script = (0..5).map(|_| seeded_action(&cluster, &mut rng)).collect_vec();
            let (before, order) = (everything_in(&world), Interleaving::nth(number));
            let during = world.with_rollback(|world| {
                run(world, &script, &order);
                everything_in(world)
            });
            assert_eq!(everything_in(&world), before, "seed {seed}: {script:?}");
            run(&mut world, &script, &order);
            assert_eq!(everything_in(&world), during, "seed {seed}: the same run ends otherwise after a rollback");
            changed += usize::from(during != before);
        }
    }
    assert!(changed > 200, "only {changed} scripts changed anything");
}

#[test]
fn where_the_bounds_spare_the_search_every_order_ends_alike() {
    let (mut spared, mut searched) = (0, 0);
    for seed in 0..120 {
        let cluster = seeded_cluster(&mut Rng::with_seed(seed));
        let (model, nodes) = (Model::new(&cluster), control_plane(&cluster));
        let script = [Action::Cordon(nodes.clone()), Action::Delete(Pods::Drained(nodes)), Action::Settle];
        let (mut today, mut first) = (World::new(&model), World::new(&model));
        if explore(&mut first, &script).orders_tried > 1 {
            searched += 1;
            continue;
        }
        spared += 1;
        for number in 1..ORDERS {
            today.with_rollback(|world| {
                run(world, &script, &Interleaving::nth(number));
                assert_eq!(world.ready_counts(), first.ready_counts(), "seed {seed}, order {number}");
            });
        }
    }
    assert!(spared > 20 && searched > 20, "{spared} spared, {searched} searched");
}

fn stalls(world: &mut World, id: WorkloadId, number: usize) -> bool {
    world.with_rollback(|world| run(world, &[Action::Rollout(id)], &Interleaving::nth(number)).stall_of(id).is_some())
}

#[test]
fn a_rollout_that_is_sure_to_finish_does() {
    let (mut sure, mut stalled) = (0, 0);
    for seed in 0..80 {
        let cluster = seeded_cluster(&mut Rng::with_seed(seed));
        let model = Model::new(&cluster);
        let mut world = isolate(&World::new(&model), &control_plane(&cluster), &taint(), &Fixes::new()).world;
        for id in cluster.workload_ids() {
            let (is_sure, stalls) = (is_sure_to_finish(&world, id), (0..4).any(|it| stalls(&mut world, id, it)));
            assert!(!(is_sure && stalls), "seed {seed}: {}", cluster[id].name);
            (sure, stalled) = (sure + usize::from(is_sure), stalled + usize::from(stalls));
        }
    }
    assert!(sure > 50 && stalled > 10, "{sure} sure, {stalled} stalled");
}

#[test]
fn the_search_passes_over_no_rollout_that_the_taint_stalls() {
    let mut stalled = 0;
    for seed in 0..40 {
        let cluster = seeded_cluster(&mut Rng::with_seed(seed));
        let model = Model::new(&cluster);
        let mut today = World::new(&model);
        let isolated = isolate(&today, &control_plane(&cluster), &taint(), &Fixes::new());
        let found = RolloutSearch::new(&today, &isolated).find(&cluster.workload_ids().collect_vec());
        for (number, order) in Interleaving::enough().enumerate() {
            for (mut world, id) in isolated.in_order(&order).into_iter().cartesian_product(cluster.workload_ids()) {
                if stalls(&mut world, id, number) && !stalls(&mut today, id, number) {
                    stalled += 1;
                    let is_found = found.get(&id).is_some_and(|next| next.stall.is_some());
                    assert!(is_found, "seed {seed}, order {number}: {}", cluster[id].name);
                }
            }
        }
    }
    assert!(stalled > 20, "only {stalled} stalled");
}
