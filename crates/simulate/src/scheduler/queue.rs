//! The scheduling queue, and the only place where a pod gets a node. Follows upstream's
//! `pkg/scheduler/backend/queue/scheduling_queue.go`.

use std::cmp::Reverse;
use std::collections::VecDeque;
use std::sync::Arc;

use cluster::{NodeId, WorkloadId};
use rustc_hash::FxHashMap;

use super::filters::Prepared;
use super::preemption::{may_preempt, select_victims};
use super::schedule_one::select_node;
use crate::draw::draw;
use crate::state::terms::term_matches;
use crate::state::{BoundPod, PodRef, PodToSchedule, State, Waiting, WaitingPods, World};

/// With more changed pods than this, asking the filters again is quicker than matching each.
const MOST_EVENTS: usize = 16;

/// What has changed since the unschedulable pods were last looked at.
#[derive(Default)]
pub(crate) struct Events {
    /// Pods that were bound or deleted.
    pub pods: Vec<PodRef>,
    pub nodes_changed: bool,
}

/// One attempt to schedule a pod.
pub(crate) struct Attempt {
    pub template: Arc<PodToSchedule>,
    /// How many nodes would have taken it without preemption.
    pub choices: usize,
    pub is_bound: bool,
    /// The pods that it pushed out, each with the state that it had.
    pub victims: Vec<(PodRef, State)>,
}

impl Attempt {
    pub fn workload(&self) -> WorkloadId {
        self.template.workload
    }
}

/// Moves the unschedulable pods that the events may have helped to the active queue.
pub(crate) fn requeue(world: &World, queue: &mut WaitingPods, events: &mut Events) {
    if !queue.unschedulable.is_empty() && (events.nodes_changed || !events.pods.is_empty()) {
        let gone = events.pods.iter().filter(|&&pod| world.state(pod) == State::Gone);
        let mut freed: Vec<_> = gone.filter_map(|&pod| world.node_of(pod)).collect();
        freed.sort_unstable();
        freed.dedup();
        let mut changed: Vec<_> = events.pods.iter().map(|&pod| world.pod(pod)).collect();
        changed.dedup_by(|a, b| std::ptr::eq(a.spec, b.spec) && a.labels == b.labels && a.namespace == b.namespace);
        let may_fit = |waiting: &mut Waiting| {
            events.nodes_changed
                || frees_room_for(world, &waiting.template, &freed)
                || (!waiting.lacks_room && may_lift_a_rule(world, &waiting.template, &changed, !freed.is_empty()))
        };
        queue.active.extend(queue.unschedulable.extract_if(.., may_fit));
    }
    events.pods.clear();
    events.nodes_changed = false;
}

fn frees_room_for(world: &World, template: &PodToSchedule, freed: &[NodeId]) -> bool {
    let has_room = |node| template.requests.fits_in(world.free(node)) || may_preempt(world, template);
    let is_open = |node| {
        template.skips_the_scheduler() || world.taints_of(node).all(|it| !it.is_hard() || template.spec.tolerates(it))
    };
    freed.iter().any(|&node| has_room(node) && is_open(node))
}

/// Whether the coming or going of the `changed` pods bears on the pod's affinity, spread or claims.
fn may_lift_a_rule(world: &World, template: &PodToSchedule, changed: &[BoundPod], has_any_gone: bool) -> bool {
    let (cluster, spec) = (world.model.cluster, &template.spec);
    let terms = || spec.required_affinity().iter().chain(spec.required_anti_affinity());
    let spreads = || spec.topology_spread_constraints.iter().filter(|it| it.is_hard());
    let has_rules = terms().next().is_some() || spreads().next().is_some();
    if changed.len() > MOST_EVENTS {
        return has_any_gone || has_rules;
    }
    let looks_at_others = has_rules || !spec.volumes.is_empty();
    changed.iter().any(|other| {
        let is_counted = || spreads().filter_map(|it| it.label_selector.as_ref()).any(|it| it.matches(other.labels));
        let shares_a_claim = || spec.claim_names().any(|own| other.spec.claim_names().any(|name| name == own));
        let is_selected = |term| term_matches(cluster, term, &template.namespace, other.namespace, other.labels);
        let repels_it = |term| term_matches(cluster, term, other.namespace, &template.namespace, &template.labels);
        (looks_at_others
            && ((*other.namespace == template.namespace && (is_counted() || shares_a_claim()))
                || terms().any(is_selected)))
            || other.spec.required_anti_affinity().iter().any(repels_it)
    })
}

/// Tries each active pod. They are in order of arrival, and higher priorities overtake.
///
/// A nomination holds no room against a pod of higher priority. If `preemptors_wait`, such a pod is retried when the
/// victims have left, before their preemptor is.
pub(crate) fn schedule(
    world: &mut World,
    queue: &mut WaitingPods,
    events: &mut Events,
    seed: u64,
    preemptors_wait: bool,
) -> Vec<Attempt> {
    let (cluster, mut pods) = (world.model.cluster, std::mem::take(&mut queue.active));
    // A nominated pod holds its room against pods of its own priority.
    pods.sort_by_key(|it| Reverse((it.template.priority(), it.template.is_nominated(cluster))));
    let (mut attempts, mut refused) = (Vec::with_capacity(pods.len()), FxHashMap::default());
    let mut pods = VecDeque::from(pods);
    while let Some(mut waiting) = pods.pop_front() {
        prefer_a_ready_replica(&mut waiting, &mut pods);
        let mut attempt = Attempt { template: waiting.template.clone(), choices: 0, is_bound: false, victims: vec![] };
        let mut rivals = Vec::new();
        // A replica fares no better than the one before it, until the next pass.
        let earlier = refused.get(&Arc::as_ptr(&waiting.template)).copied();
        // A freed slot wakes every pod that could use it, and all but one then fail. This finds that out cheaply.
        waiting.lacks_room = earlier
            .unwrap_or_else(|| !may_preempt(world, &waiting.template) && !has_a_roomy_node(world, &waiting.template));
        if earlier.is_none() && !waiting.lacks_room {
            let is_overtaken = |world: &World, node| {
                let outranks = |it: &Waiting| it.template.priority() > waiting.template.priority();
                let may_fit = |it: &mut Waiting| outranks(it) && frees_room_for(world, &it.template, &[node]);
                if preemptors_wait {
                    rivals.extend(queue.unschedulable.extract_if(.., may_fit));
                }
                !rivals.is_empty()
            };
            schedule_one(world, &waiting, &mut attempt, events, draw(seed, waiting.key), is_overtaken);
        }
        if !rivals.is_empty() {
            pods.push_front(waiting);
            rivals.sort_by_key(|it| Reverse(it.template.priority()));
            for rival in rivals.into_iter().rev() {
                refused.remove(&Arc::as_ptr(&rival.template));
                pods.push_front(rival);
            }
        } else if !attempt.is_bound {
            refused.insert(Arc::as_ptr(&waiting.template), waiting.lacks_room);
            queue.unschedulable.push(waiting);
        }
        attempts.push(attempt);
    }
    attempts
}

/// Replicas are alike, so those that are placed first count as the ready ones.
fn prefer_a_ready_replica(first: &mut Waiting, later: &mut VecDeque<Waiting>) {
    if !first.turns_ready
        && first.template.existing.is_none()
        && let Some(twin) = later.iter_mut().find(|it| it.turns_ready && Arc::ptr_eq(&it.template, &first.template))
    {
        std::mem::swap(&mut first.turns_ready, &mut twin.turns_ready);
    }
}

fn has_a_roomy_node(world: &World, template: &PodToSchedule) -> bool {
    let mut nodes = world.model.all_nodes.clone();
    if !template.skips_the_scheduler() {
        nodes.remove_all(&world.nodes_closed_to(&template.spec));
    }
    world.free_resources.narrow(nodes, &template.requests).iter().any(|it| template.requests.fits_in(world.free(it)))
}

/// `is_overtaken` sees the node that preemption has cleared, and says whether others get to try it first.
fn schedule_one(
    world: &mut World,
    waiting: &Waiting,
    attempt: &mut Attempt,
    events: &mut Events,
    seed: u64,
    is_overtaken: impl FnOnce(&World, NodeId) -> bool,
) {
    let template = &waiting.template;
    let prepared = Prepared::new(world, template);
    let node = if let Some(selection) = select_node(world, template, &prepared, seed) {
        attempt.choices = selection.choices;
        selection.node
    } else if let Some((node, victims)) = select_victims(world, template, &prepared, seed) {
        for victim in victims {
            attempt.victims.push((victim, world.state(victim)));
            world.set_state(victim, State::Gone);
            events.pods.push(victim);
        }
        if is_overtaken(world, node) {
            return;
        }
        node
    } else {
        return;
    };
    for binding in prepared.bindings(world, node) {
        world.bind_claim(binding);
    }
    let state = if waiting.turns_ready && !world.down().contains(node) { State::Ready } else { State::Unready };
    world.charge_pending(template, false);
    events.pods.push(world.add_pod(template, node, waiting.replaces, state));
    attempt.is_bound = true;
}
