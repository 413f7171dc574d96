//! Plays a workload's next rollout or run against the room that there is.

use std::cmp::Reverse;
use std::sync::Arc;

use cluster::{Amount, Controller, WorkloadId, WorkloadType};
use fastrand::Rng;
use itertools::Itertools;

use crate::isolation::Fixes;
use crate::queue::{Waiting, ordinal};
use crate::{PodRef, State, Template, TemplateFix, World, daemon, trials};

#[derive(Clone, Debug, Default)]
pub struct Rollout {
    /// The new pod that found no node, where it did not finish.
    pub stuck: Option<Arc<Template>>,
    /// How many new pods got a node.
    pub placed: usize,
    /// The fewest pods that were ready at any moment.
    pub lowest_ready: usize,
    /// A workload that it preempts, and whose pod then does not come back.
    pub strands: Option<WorkloadId>,
}

#[derive(Clone, Copy, Default)]
pub struct Options<'a> {
    pub fix: Option<&'a TemplateFix>,
    pub may_preempt: bool,
    pub seed: u64,
}

/// Leaves `world` as the rollout does. Static pods and bare pods have none to play.
pub fn play(world: &mut World, id: WorkloadId, options: Options) -> Rollout {
    let (workload, mut player) = (&world.model.cluster[id], Player::new(world, id, options));
    match (workload.r#type, workload.controller.as_deref()) {
        (WorkloadType::DaemonSet, Some(daemon_set)) if surges(daemon_set) => player.surge_on_each_node(world),
        (WorkloadType::DaemonSet | WorkloadType::Static | WorkloadType::Bare, _) => {}
        (WorkloadType::Job | WorkloadType::CronJob, _) => player.start_one(world),
        (WorkloadType::Deployment, Some(deployment)) if deployment.replicas() > 0 => player.roll(world, deployment),
        _ if running(world, id).is_empty() => player.start_one(world),
        _ => player.replace_in_turn(world, running(world, id)),
    }
    player.finish(world)
}

/// Deletes each of these pods, the highest ordinal first, and waits for its replacement.
pub fn evict_in_turn(world: &mut World, id: WorkloadId, pods: Vec<PodRef>, options: Options) -> Rollout {
    let mut player = Player::new(world, id, options);
    player.replace_in_turn(world, pods);
    player.finish(world)
}

/// How many pods a Deployment's rollout may add, and how many it may lack.
pub fn surge_and_unavailable(deployment: &Controller) -> (usize, usize) {
    let replicas = deployment.replicas();
    if deployment.updates_by("Recreate") {
        return (0, replicas as usize);
    }
    let (default, rolling) = (Amount::Percent("25%".into()), deployment.strategy().map(|it| &it.rolling_update));
    let surge = rolling.and_then(|it| it.max_surge.as_ref()).unwrap_or(&default).of_rounding_up(replicas);
    let unavailable = rolling.and_then(|it| it.max_unavailable.as_ref()).unwrap_or(&default).of_rounding_down(replicas);
    (surge as usize, unavailable.max(u32::from(surge == 0)).min(replicas) as usize)
}

/// Whether a DaemonSet's update needs room for a second pod on each node. Otherwise the old pod makes the room.
pub fn surges(daemon_set: &Controller) -> bool {
    let surge = daemon_set.strategy().and_then(|strategy| strategy.rolling_update.max_surge.as_ref());
    !daemon_set.updates_by("OnDelete") && surge.is_some_and(|surge| surge.of_rounding_up(1) > 0)
}

/// Restarts each pod once, in some order, which scatters the free room as the rollouts of the coming weeks will.
pub(crate) fn drift(world: &mut World, fixes: &Fixes, seed: u64) {
    let (cluster, mut rng) = (world.model.cluster, Rng::with_seed(seed));
    let rolls = |&id: &WorkloadId| matches!(cluster[id].r#type, WorkloadType::Deployment | WorkloadType::StatefulSet);
    let pods = cluster.workload_ids().filter(rolls).flat_map(|id| world.pods_of(id));
    let mut pods: Vec<_> = pods.filter(|&pod| world.state(pod) == State::Ready).collect();
    rng.shuffle(&mut pods);
    for pod in pods {
        let stored =
            world.id_of(pod).map(|id| Template::replacing(world.model, id, fixes.get(&cluster.workload_of(id))));
        let Some(template) = stored.or_else(|| world.template_of(pod).cloned()) else { continue };
        let (start, is_surge) =
            (world.mark(), cluster[template.workload].r#type == WorkloadType::Deployment && rng.bool());
        if !is_surge {
            world.set_state(pod, State::Gone);
        }
        match world.place(&template, State::Ready, &mut rng).map(|placed| world.state(placed.pod)) {
            Some(State::Ready) => world.set_state(pod, State::Gone),
            _ => world.roll_back(start),
        }
        // In the other plays they are still waiting when the next rollout starts.
        if !seed.is_multiple_of(2) {
            admit_rivals(world, template.workload, &mut rng);
        }
    }
}

/// Whether pending pods compete for the room that a rollout frees.
pub fn has_rivals(world: &World) -> bool {
    !trials::rivals(world.model).is_empty()
}

/// Places the pending pods of other workloads that now have a node.
fn admit_rivals(world: &mut World, own: WorkloadId, rng: &mut Rng) {
    for rival in trials::rivals(world.model).iter().filter(|rival| rival.workload != own) {
        if !world.has_created(rival) {
            world.place(rival, State::Ready, rng);
        }
    }
}

fn running(world: &World, id: WorkloadId) -> Vec<PodRef> {
    world.pods_of(id).filter(|&pod| world.state(pod) != State::Terminating).collect()
}

struct Player<'a> {
    id: WorkloadId,
    options: Options<'a>,
    rng: Rng,
    result: Rollout,
    victims: Vec<(PodRef, State)>,
}

impl<'a> Player<'a> {
    fn new(world: &World, id: WorkloadId, options: Options<'a>) -> Self {
        let result = Rollout { lowest_ready: world.ready_pods(id), ..Rollout::default() };
        Self { rng: Rng::with_seed(options.seed), id, options, result, victims: Vec::new() }
    }

    /// Gives the pods that were pushed out the room that is left at the end.
    fn finish(mut self, world: &mut World) -> Rollout {
        for (victim, was) in self.victims.into_iter().filter(|&(_, was)| was != State::Terminating) {
            let replacement = Waiting::for_victim(world, victim, was);
            if replacement.and_then(|it| world.place(&it.template, was, &mut self.rng)).is_none() {
                self.result.strands = Some(world.pod(victim).workload);
            }
        }
        self.result
    }

    fn next_template(&self, world: &World) -> Option<Arc<Template>> {
        Template::next(world.model, self.id, self.options.fix).map(Arc::new)
    }

    fn place(&mut self, world: &mut World, template: &Arc<Template>) -> bool {
        let mut pod = world.place(template, State::Ready, &mut self.rng).map(|placed| placed.pod);
        if pod.is_none() && self.options.may_preempt {
            let preempted = world.preempt(template, State::Ready, &mut self.rng);
            pod = preempted.inspect(|it| self.victims.extend(&it.victims)).map(|it| it.pod);
        }
        let has_started = pod.is_some_and(|pod| world.state(pod) == State::Ready);
        self.result.placed += usize::from(has_started);
        self.result.stuck = (!has_started).then(|| template.clone());
        has_started
    }

    fn remove(&mut self, world: &mut World, pod: PodRef) {
        let is_on_a_dead_node = world.node_of(pod).is_some_and(|node| world.down().contains(node));
        world.set_state(pod, if is_on_a_dead_node { State::Terminating } else { State::Gone });
        self.result.lowest_ready = self.result.lowest_ready.min(world.ready_pods(self.id));
        // Pods that are pending already race for the room that this one leaves, and win in every other play.
        if self.options.seed.is_multiple_of(2) {
            admit_rivals(world, self.id, &mut self.rng);
        }
    }

    /// A run, or a start from zero, works if one pod can be placed once the last run's pods are gone.
    fn start_one(&mut self, world: &mut World) {
        running(world, self.id).into_iter().for_each(|pod| self.remove(world, pod));
        if let Some(template) = self.next_template(world) {
            self.place(world, &template);
        }
    }

    fn replace_in_turn(&mut self, world: &mut World, mut pods: Vec<PodRef>) {
        pods.sort_by_key(|&pod| Reverse(world.id_of(pod).map(|id| ordinal(world.model.cluster, id))));
        for pod in pods {
            let stored = world.id_of(pod).map(|id| Arc::new(Template::updating(world.model, id, self.options.fix)));
            let Some(template) = stored.or_else(|| world.template_of(pod).cloned()) else { continue };
            self.remove(world, pod);
            let keeps_its_name = world.model.cluster[self.id].r#type == WorkloadType::StatefulSet;
            if keeps_its_name && world.state(pod) == State::Terminating {
                self.result.stuck = Some(template);
                return;
            }
            if !self.place(world, &template) {
                return;
            }
        }
    }

    fn surge_on_each_node(&mut self, world: &mut World) {
        let Some(template) = self.next_template(world) else { return };
        let mut wanted = daemon::wanted_nodes(world, &template);
        wanted.remove_all(world.down());
        for pod in running(world, self.id) {
            let Some(node) = world.node_of(pod).filter(|&node| wanted.contains(node)) else { continue };
            if !self.place(world, &Arc::new(Template { only_node: Some(node), ..Template::clone(&template) })) {
                return;
            }
            self.remove(world, pod);
        }
    }

    fn roll(&mut self, world: &mut World, deployment: &Controller) {
        let Some(template) = self.next_template(world) else { return };
        let (replicas, (surge, unavailable)) = (deployment.replicas() as usize, surge_and_unavailable(deployment));
        let mut old = running(world, self.id);
        self.rng.shuffle(&mut old);
        loop {
            let progress_before = (old.len(), self.result.placed);
            self.scale_down(world, &mut old, replicas - unavailable);
            while self.result.placed < replicas.min((replicas + surge).saturating_sub(old.len())) {
                if !self.place(world, &template) {
                    break;
                }
            }
            if (old.len(), self.result.placed) == progress_before {
                return;
            }
        }
    }

    /// Like the ReplicaSet controller, removes unready pods first, then those that share a node with most others.
    fn scale_down(&mut self, world: &mut World, old: &mut Vec<PodRef>, must_stay_ready: usize) {
        let sharing = running(world, self.id).into_iter().map(|pod| world.node_of(pod)).counts();
        old.sort_by_key(|&pod| (world.state(pod) != State::Ready, sharing.get(&world.node_of(pod))));
        while let Some(pod) =
            old.pop_if(|pod| world.state(*pod) != State::Ready || world.ready_pods(self.id) > must_stay_ready)
        {
            self.remove(world, pod);
        }
    }
}
