//! Plays an upgrade or a reboot of many nodes: the control plane one by one, and then the workers in batches.

use std::collections::BTreeMap;

use cluster::{NodeSet, PodId, Text, WorkloadId};
use itertools::Itertools;
use rustc_hash::FxHashMap;
use schemars::JsonSchema;
use serde::Serialize;
use simulate::World;
use simulate::scenario::drain::Upgrade;

use super::{Impact, Judge, Scenario, quorum};
use crate::ObjectRef;

const MOST_SIZES_IN_TURN: usize = 16;

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Rolling {
    /// How many workers go at once. The control plane always goes one by one.
    pub max_unavailable: usize,
    /// Whether every batch completes, and keeps a quorum that can be kept. Null where it cannot be told.
    pub gets_through: Option<bool>,
    /// The nodes of the other batches that are, or may be, stuck wherever they come in the order.
    pub also_stuck: Vec<Text>,
    /// The workers that wait for a control-plane node that is stuck.
    pub not_reached: Vec<Text>,
    /// The most workers at once that get through and cost no workload or address more than one at a time does. Null where even
    /// that does not get through.
    pub largest_safe_max_unavailable: Option<usize>,
    /// In one order of scheduling, as is `bunched`.
    pub moved_more_than_once: Vec<MovedAgain>,
    /// The workloads that are spread today, and end with every pod on one node.
    pub bunched: Vec<Bunched>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct MovedAgain {
    #[serde(flatten)]
    pub workload: ObjectRef,
    /// How often the pod that moves most is evicted.
    pub moves: usize,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Bunched {
    #[serde(flatten)]
    pub workload: ObjectRef,
    pub node: Text,
    pub pods: usize,
}

pub(super) fn upgrade(
    judge: &Judge,
    nodes: &NodeSet,
    max_unavailable: usize,
    progress: &(impl Fn() + Sync),
) -> (Vec<Scenario>, Rolling) {
    let play = Play::through(judge, nodes, max_unavailable, progress);
    let one_by_one = (max_unavailable > 1).then(|| Play::through(judge, nodes, 1, progress));
    let one_by_one = one_by_one.as_ref().unwrap_or(&play);
    let rolling = Rolling {
        max_unavailable,
        gets_through: play.gets_through(),
        also_stuck: judge.names(&play.also_stuck),
        not_reached: judge.names(&play.not_reached),
        largest_safe_max_unavailable: (one_by_one.gets_through() == Some(true))
            .then(|| largest_safe_batch(judge, nodes, &one_by_one.scenarios, progress)),
        moved_more_than_once: play.moved_more_than_once(),
        bunched: play.bunched(),
    };
    (play.scenarios, rolling)
}

/// The batches of the control plane, and those of the workers.
fn batches(judge: &Judge, nodes: &NodeSet, max_unavailable: usize) -> [Vec<NodeSet>; 2] {
    let control_plane = quorum::control_plane(judge.survey, &judge.datastore);
    let (members, workers): (Vec<_>, Vec<_>) = nodes.iter().partition(|&node| control_plane.contains(node));
    [(members, 1), (workers, max_unavailable)]
        .map(|(nodes, size)| nodes.chunks(size).map(|batch| batch.iter().copied().collect()).collect())
}

/// A node that is cordoned today was cordoned for a reason of its own, and stays so.
fn bring_back(judge: &Judge, upgrade: &mut Upgrade, batch: &NodeSet) {
    let mut open = batch.clone();
    open.remove_all(judge.today.cordoned());
    upgrade.uncordon(&open);
}

struct Play<'a> {
    judge: &'a Judge<'a>,
    upgrade: Upgrade<'a>,
    scenarios: Vec<Scenario>,
    also_stuck: NodeSet,
    not_reached: NodeSet,
    /// How often each of today's pods, or whatever took its place, was evicted.
    moves: FxHashMap<PodId, usize>,
}

impl<'a> Play<'a> {
    fn through(judge: &'a Judge<'a>, nodes: &NodeSet, max_unavailable: usize, progress: &impl Fn()) -> Self {
        let mut play = Self {
            judge,
            upgrade: Upgrade::new(&judge.today),
            scenarios: Vec::new(),
            also_stuck: NodeSet::default(),
            not_reached: NodeSet::default(),
            moves: FxHashMap::default(),
        };
        let [members, workers] = batches(judge, nodes, max_unavailable);
        if play.gets_past(members, progress) {
            play.gets_past(workers, progress);
        } else {
            play.not_reached = workers.iter().flat_map(NodeSet::iter).collect();
        }
        play
    }

    /// A batch that is stuck is tried again after the others, whose pods and room have moved by then.
    fn gets_past(&mut self, mut batches: Vec<NodeSet>, progress: &impl Fn()) -> bool {
        loop {
            let (tried, mut stuck) = (batches.len(), Vec::new());
            batches.retain(|batch| {
                progress();
                self.take(batch).map_err(|scenario| stuck.push(scenario)).is_err()
            });
            if batches.is_empty() {
                return true;
            }
            if batches.len() == tried {
                // One that is certainly stuck says more than one that may be.
                let first = stuck.iter().position(|it| it.completes.is_some()).unwrap_or(0);
                batches.remove(first);
                self.scenarios.push(*stuck.swap_remove(first));
                self.also_stuck = batches.iter().flat_map(NodeSet::iter).collect();
                return false;
            }
        }
    }

    fn take(&mut self, batch: &NodeSet) -> Result<(), Box<Scenario>> {
        let drained = self.upgrade.drain(batch);
        let world = self.upgrade.world();
        let scenario = self.judge.scenario(world, batch, &drained);
        if scenario.completes != Some(true) {
            self.upgrade.take_back();
            return Err(Box::new(scenario));
        }
        for pod in drained.leaving.values().flatten().filter_map(|&(pod, _)| world.original_of(pod)) {
            *self.moves.entry(pod).or_default() += 1;
        }
        self.scenarios.push(scenario);
        bring_back(self.judge, &mut self.upgrade, batch);
        Ok(())
    }

    fn gets_through(&self) -> Option<bool> {
        match self.scenarios.iter().any(|it| it.costs_the_quorum) {
            true => Some(false),
            false => self.scenarios.last().and_then(|last| last.completes),
        }
    }

    fn moved_more_than_once(&self) -> Vec<MovedAgain> {
        let (cluster, mut most) = (self.judge.survey.cluster, BTreeMap::<WorkloadId, usize>::new());
        for (&pod, &moves) in self.moves.iter().filter(|&(_, &moves)| moves > 1) {
            let own = most.entry(cluster.workload_of(pod)).or_default();
            *own = moves.max(*own);
        }
        let most = most.into_iter().sorted_by_key(|&(_, moves)| std::cmp::Reverse(moves));
        most.map(|(id, moves)| MovedAgain { workload: (&cluster[id]).into(), moves }).collect()
    }

    fn bunched(&self) -> Vec<Bunched> {
        let (cluster, world) = (self.judge.survey.cluster, self.upgrade.world());
        let sole_node =
            |world: &World, id| world.running_pods_of(id).map(|pod| world.node_of(pod)).all_equal_value().ok()?;
        let bunched = |id: WorkloadId| {
            let (node, pods) = (sole_node(world, id)?, world.running_pods_of(id).count());
            (pods > 1 && sole_node(&self.judge.today, id).is_none()).then(|| Bunched {
                workload: (&cluster[id]).into(),
                node: cluster[node].name().clone(),
                pods,
            })
        };
        cluster.workload_ids().filter_map(bunched).collect()
    }
}

/// Rough plays narrow it down. The size that is given has been played in full.
fn largest_safe_batch(judge: &Judge, nodes: &NodeSet, one_by_one: &[Scenario], progress: &(impl Fn() + Sync)) -> usize {
    let mut unavoidable = FxHashMap::<&ObjectRef, [bool; 3]>::default();
    for impact in one_by_one.iter().flat_map(|scenario| &scenario.workloads) {
        let harms = unavoidable.entry(&impact.workload).or_default();
        *harms = std::array::from_fn(|index| harms[index] || impact.harms()[index]);
    }
    let does_new_harm = |impact: &Impact| {
        let known = unavoidable.get(&impact.workload).copied().unwrap_or_default();
        impact.harms().into_iter().zip(known).any(|(harm, is_known)| harm && !is_known)
    };
    let silent_anyway: Vec<_> = one_by_one.iter().flat_map(|scenario| &scenario.silent_once_off).collect();
    let is_safe = |size: usize, mut upgrade: Upgrade| {
        batches(judge, nodes, size).iter().flatten().all(|batch| {
            progress();
            let drained = upgrade.drain(batch);
            let (completes, impacts) = judge.verdict(upgrade.world(), batch, &drained);
            let silent = judge.traffic.resting_on(upgrade.world(), batch);
            bring_back(judge, &mut upgrade, batch);
            completes == Some(true)
                && silent.iter().all(|it| silent_anyway.contains(&it))
                && !impacts.iter().any(does_new_harm)
        })
    };
    let workers = batches(judge, nodes, 1)[1].len();
    let roughly = largest_that_holds(workers, |size| is_safe(size, Upgrade::rough(&judge.today)));
    let holds = |size| is_safe(size, Upgrade::new(&judge.today));
    if roughly == 1 || holds(roughly) { roughly } else { largest_that_holds(roughly - 1, holds) }
}

/// From 1, which is taken to hold. Each size groups the nodes anew, so where there are few, none is skipped.
fn largest_that_holds(most: usize, holds: impl Fn(usize) -> bool) -> usize {
    let (mut safe, mut harmful) = (1, most + 1);
    while safe + 1 < harmful {
        let size = if most <= MOST_SIZES_IN_TURN || safe == 1 { safe + 1 } else { safe.midpoint(harmful) };
        if holds(size) { safe = size } else { harmful = size }
    }
    safe
}
