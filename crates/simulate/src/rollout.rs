//! Plays a workload's next rollout or run against the room that there is.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::Arc;

use cluster::{Amount, Controller, SpreadConstraint, WorkloadId, WorkloadType};
use fastrand::Rng;
use itertools::Itertools;

use crate::filters::Prepared;
use crate::queue::ordinal;
use crate::{PodRef, State, Template, TemplateFix, World, daemon, job, pending};

#[derive(Clone, Debug, Default)]
pub struct Rollout {
    /// The new pod that found no node, where it did not finish.
    pub stuck: Option<Arc<Template>>,
    /// How many new pods got a node.
    pub placed: usize,
    /// The fewest pods that were ready at any moment.
    pub lowest_ready: usize,
    /// The workloads that it preempts, and whose pods then do not come back.
    pub stranded: BTreeSet<WorkloadId>,
}

#[derive(Clone, Copy, Default)]
pub struct Options<'a> {
    pub fix: Option<&'a TemplateFix>,
    pub may_preempt: bool,
    /// Whether a Job needs room for all its parallel pods, and not only for the first.
    pub whole_run: bool,
    pub seed: u64,
}

/// Leaves `world` as the rollout does. Static pods and bare pods have none to play.
pub fn play(world: &mut World, id: WorkloadId, options: Options) -> Rollout {
    let (workload, mut player) = (&world.model.cluster[id], Player::new(world, id, options));
    match (workload.r#type, workload.controller.as_deref()) {
        (WorkloadType::DaemonSet, Some(daemon_set)) if surges(daemon_set) => player.surge_on_each_node(world),
        (WorkloadType::DaemonSet | WorkloadType::Static | WorkloadType::Bare, _) => {}
        (WorkloadType::Job | WorkloadType::CronJob, Some(own)) if options.whole_run => {
            player.start(world, job::pods_of_a_run(own))
        }
        (WorkloadType::Job | WorkloadType::CronJob, _) => player.start(world, 1),
        (WorkloadType::Deployment, Some(deployment)) if deployment.replicas() > 0 => player.roll(world, deployment),
        _ if running(world, id).is_empty() => player.start(world, 1),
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

/// Whether its controller would wait for ever for a pod on a dead node to stop. A `Recreate` rollout first stops all
/// the others.
pub fn waits_for_a_dead_node(world: &World, id: WorkloadId) -> bool {
    let workload = &world.model.cluster[id];
    let waits = workload.r#type == WorkloadType::StatefulSet
        || workload.controller.as_deref().is_some_and(|own| own.updates_by("Recreate"));
    waits && world.pods_of(id).filter_map(|pod| world.node_of(pod)).any(|node| world.down().contains(node))
}

/// Whether room for one new pod is enough for a whole rollout, as each old pod then makes room for the next new one.
/// This costs far less than a play.
pub fn is_sure_to_finish(world: &World, template: &Template) -> bool {
    let spec = &template.spec;
    let is_plain = world.model.cluster[template.workload].r#type != WorkloadType::DaemonSet
        && !spec.topology_spread_constraints.iter().any(SpreadConstraint::is_hard)
        && spec.required_affinity().is_empty()
        && spec.required_anti_affinity().iter().all(|term| term.match_label_keys.is_empty())
        && spec.claim_names().next().is_none();
    let every_pod_makes_room = || {
        let open = Prepared::ignoring_other_pods(world, template, None).gate.open;
        world.pods_of(template.workload).all(|pod| {
            let old = world.pod(pod);
            world.node_of(pod).is_some_and(|node| open.contains(node) && !world.down().contains(node))
                && template.requests.fits_in(old.requests)
                && old.spec.host_ports().eq(spec.host_ports())
                && old.spec.required_anti_affinity() == spec.required_anti_affinity()
        })
    };
    is_plain && every_pod_makes_room() && world.has_room_for(template)
}

/// Whether pending pods compete for the room that a rollout frees.
pub fn has_rivals(world: &World) -> bool {
    !pending::rivals(world.model).is_empty()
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
        Rollout { stranded: world.replace_victims(self.victims, &mut self.rng), ..self.result }
    }

    fn next_template(&self, world: &World) -> Option<Arc<Template>> {
        Template::next(world.model, self.id, self.options.fix).map(Arc::new)
    }

    fn place(&mut self, world: &mut World, template: &Arc<Template>) -> bool {
        let pod = match self.options.may_preempt {
            true => world.place_or_preempt(template, State::Ready, &mut self.victims, &mut self.rng),
            false => world.place(template, State::Ready, &mut self.rng).map(|placed| placed.pod),
        };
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
            pending::admit_rivals(world, self.id, &mut self.rng);
        }
    }

    /// A run, or a start from zero, works if its pods can be placed once the last run's pods are gone.
    fn start(&mut self, world: &mut World, pods: usize) {
        running(world, self.id).into_iter().for_each(|pod| self.remove(world, pod));
        let Some(template) = self.next_template(world) else { return };
        while self.result.placed < pods && self.place(world, &template) {}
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
