//! The states in which a rollout may find the cluster.

use cluster::{Effect, PodId, WorkloadId, WorkloadType};
use simulate::World;
use simulate::drift::{drift, is_among_the_first};
use simulate::isolation::Isolated;
use simulate::rollout::{self, Options, Rollout};

use crate::plan::forecast::Stage;

/// Up to this size, where one pod ends up can matter to another.
const SMALL_CLUSTER_PODS: usize = 120;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Moment {
    /// The taint is on, and no pod has left yet.
    AtOnce,
    /// Every pod that does not tolerate it has left.
    Drained,
    /// Some or all of the other workloads have been restarted.
    Later,
}

/// Copies of the cluster to experiment on. A play's number picks its world and its seed.
pub(super) struct Samples<'a> {
    at_once: World<'a>,
    /// One for each of several orders of arrival.
    drained: Vec<World<'a>>,
    later: Vec<World<'a>>,
}

impl<'a> Samples<'a> {
    pub fn with_the_taint(stage: &Stage<'a>, isolated: &Isolated<'a>) -> Self {
        let others = (1..orders(stage)).map(|trial| isolated.in_another_order(trial));
        let mut drained: Vec<_> = std::iter::once(isolated.world.clone()).chain(others).collect();
        drained.iter_mut().zip(0..).for_each(|(world, seed)| isolated.restart_lingering_pods(world, seed));
        let mut at_once = stage.labelled.clone();
        at_once.taint(&stage.nodes, &isolated.taint);
        at_once.fixes = isolated.world.fixes.clone();
        Self::new(stage, isolated, at_once, drained)
    }

    /// The same plays on the cluster of today. Where the taint changes nothing, each ends as its twin does.
    pub fn without_the_taint(stage: &Stage<'a>, isolated: &Isolated<'a>) -> Self {
        Self::new(stage, isolated, stage.today.clone(), vec![stage.today.clone(); orders(stage)])
    }

    fn new(stage: &Stage, isolated: &Isolated, at_once: World<'a>, drained: Vec<World<'a>>) -> Self {
        let pods_linger = isolated.taint.effect == Effect::NoSchedule;
        let mut later = Vec::new();
        for (world, seed) in drained.iter().zip(0..).filter(|_| is_small(stage)) {
            let is_early = |pod| is_among_the_first(at_once.pod(pod).workload, seed);
            later.push(drift(world, seed, |_| true));
            later.extend(pods_linger.then(|| drift(&at_once, seed, is_early)));
        }
        // In a cluster of any size, a cordoned node is about to be drained.
        let (world, cordoned) = (&drained[0], &stage.today.model.cordoned);
        let is_cordoned = |pod| world.node_of(pod).is_some_and(|node| cordoned.contains(node));
        later.extend((!cordoned.is_empty()).then(|| drift(world, 0, is_cordoned)));
        // A bare pod counts as gone, but nothing moves it, so it keeps its room.
        let bare = bare_pods(stage, isolated);
        if pods_linger && !bare.is_empty() {
            let mut world = world.clone();
            bare.iter().for_each(|&pod| world.set_state(pod.into(), stage.today.state(pod.into())));
            later.push(world);
        }
        Self { at_once, drained, later }
    }

    pub fn worlds(&mut self, moment: Moment) -> &mut [World<'a>] {
        match moment {
            Moment::AtOnce => std::slice::from_mut(&mut self.at_once),
            Moment::Drained => &mut self.drained,
            Moment::Later => &mut self.later,
        }
    }

    /// How the workload's next rollout or run goes in each play.
    pub fn play_all(&mut self, moment: Moment, id: WorkloadId, options: Options) -> Vec<Rollout> {
        let plays = if moment == Moment::Later { self.later.len() } else { self.drained.len() };
        (0..plays).map(|number| self.play((moment, number), id, options, |_, rollout| rollout)).collect()
    }

    /// `look` sees the world as the play leaves it.
    pub fn play<T>(
        &mut self,
        (moment, number): (Moment, usize),
        id: WorkloadId,
        options: Options,
        look: impl FnOnce(&World, Rollout) -> T,
    ) -> T {
        let worlds = self.worlds(moment);
        worlds[number % worlds.len()].and_back(|world| {
            let rollout = rollout::play(world, id, Options { seed: number as u64, ..options });
            look(world, rollout)
        })
    }
}

pub(super) fn is_small(stage: &Stage) -> bool {
    stage.survey.cluster.pods.len() <= SMALL_CLUSTER_PODS
}

fn orders(stage: &Stage) -> usize {
    (20_000 / stage.survey.cluster.pods.len().max(1)).clamp(1, if is_small(stage) { 48 } else { 12 })
}

fn bare_pods(stage: &Stage, isolated: &Isolated) -> Vec<PodId> {
    let bare = isolated.leaving.iter().filter(|&(&id, _)| stage.survey.cluster[id].r#type == WorkloadType::Bare);
    bare.flat_map(|(_, pods)| pods).copied().collect()
}
