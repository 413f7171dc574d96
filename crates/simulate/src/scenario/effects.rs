//! What a script does to each workload, over all the orders that were tried.

use std::collections::BTreeMap;
use std::sync::Arc;

use cluster::WorkloadId;

use super::trace::{Stuck, Trace, stuck_pods};
use crate::cause::Cause;
use crate::controllers::operators::Reaction;
use crate::state::{PodRef, World};

#[derive(Clone, Debug, Default)]
pub struct Effects {
    /// Each workload that some order touched.
    pub workloads: BTreeMap<WorkloadId, WorkloadEffect>,
    pub orders_tried: usize,
    /// In how many of them some pod is never evicted.
    pub orders_blocked: usize,
    /// The pods that are stuck in the one order that leaves most. Those of the workloads can be from different orders.
    pub most_stuck: Vec<Stuck>,
}

/// Each count is that of the worst order, unless its name says otherwise.
#[derive(Clone, Debug, Default)]
pub struct WorkloadEffect {
    /// Ready pods in the end.
    pub ready: usize,
    pub ready_at_best: usize,
    /// The fewest ready pods at any moment.
    pub lowest_ready: usize,
    /// The pods that are never created, or find no node.
    pub stuck: Vec<Stuck>,
    pub stuck_at_best: usize,
    /// The pods that the Eviction API never lets go.
    pub not_evicted: Vec<(PodRef, Cause)>,
    pub not_evicted_at_best: usize,
    /// What its operator does to let a pod be evicted.
    pub reaction: Option<Reaction>,
    /// Whether the Eviction API refuses one of its pods in some order, if only at first.
    pub waits_for_a_budget: bool,
    /// Why some of its pods are not replaced, or may not run again.
    pub causes: Vec<Cause>,
    pub preempted_by: Option<WorkloadId>,
    /// The new pod on which a rollout of the script stalls.
    pub stall: Option<Stuck>,
    pub stalls_in_every_order: bool,
    /// Whether some orders end better than others.
    pub depends_on_order: bool,
}

impl WorkloadEffect {
    pub fn untouched(ready: usize) -> Self {
        Self { ready, ready_at_best: ready, lowest_ready: ready, ..Self::default() }
    }

    /// The highest count of ready pods, where the order decides it.
    pub fn higher_count(&self) -> Option<usize> {
        (self.ready_at_best > self.ready).then_some(self.ready_at_best)
    }

    /// The stuck pod whose cause says most: one that replaces a pod, and that waits for no other.
    pub fn first_stuck(&self) -> Option<&Stuck> {
        self.stuck.iter().min_by_key(|stuck| (stuck.replaces.is_none(), stuck.is_secondary()))
    }

    /// `world` is as `other` left it.
    fn merge(&mut self, other: Self, world: &World) {
        let ends = |it: &Self| (it.ready, it.stuck.len(), it.not_evicted.len());
        self.depends_on_order |= ends(self) != ends(&other);
        self.ready = self.ready.min(other.ready);
        self.ready_at_best = self.ready_at_best.max(other.ready);
        self.lowest_ready = self.lowest_ready.min(other.lowest_ready);
        self.stuck_at_best = self.stuck_at_best.min(other.stuck.len());
        self.not_evicted_at_best = self.not_evicted_at_best.min(other.not_evicted.len());
        self.waits_for_a_budget |= other.waits_for_a_budget;
        self.preempted_by = self.preempted_by.or(other.preempted_by);
        self.reaction = self.reaction.or(other.reaction);
        self.stalls_in_every_order &= other.stall.is_some();
        self.stall = self.stall.take().or(other.stall);
        if other.stuck.len() > self.stuck.len() {
            self.stuck = explained(other.stuck, world);
        }
        if other.not_evicted.len() > self.not_evicted.len() {
            self.not_evicted = other.not_evicted;
        }
        for cause in other.causes {
            if !self.causes.contains(&cause) {
                self.causes.push(cause);
            }
        }
    }
}

/// Replicas share their cause.
fn explained(mut pods: Vec<Stuck>, world: &World) -> Vec<Stuck> {
    for index in 0..pods.len() {
        pods[index] = match pods[..index].last().filter(|last| Arc::ptr_eq(&last.template, &pods[index].template)) {
            Some(last) => Stuck { cause: last.cause.clone(), ..pods[index].clone() },
            None => pods[index].clone().explained(world),
        };
    }
    pods
}

impl Effects {
    /// Adds a cause that holds in every order. `world` is as one of them left it.
    pub(super) fn note(&mut self, world: &World, id: WorkloadId, cause: Cause) {
        let effect = self.workloads.entry(id).or_insert_with(|| WorkloadEffect::untouched(world.ready_pods(id)));
        if !effect.causes.contains(&cause) {
            effect.causes.push(cause);
        }
    }

    /// Adds one more order. `world` is as that order left it, and `ready_before` counts pods before the script.
    pub(super) fn add(&mut self, trace: Trace, world: &World, ready_before: impl Fn(WorkloadId) -> usize) {
        let mut others = of_one_order(trace, world);
        self.orders_blocked += usize::from(others.values().any(|it| !it.not_evicted.is_empty()));
        if others.values().map(|it| it.stuck.len()).sum::<usize>() > self.most_stuck.len() {
            self.most_stuck = others.values().flat_map(|it| it.stuck.clone()).collect();
        }
        if self.orders_tried == 0 {
            for effect in others.values_mut() {
                effect.stuck = explained(std::mem::take(&mut effect.stuck), world);
            }
            self.workloads = others;
        } else {
            for &id in others.keys() {
                self.workloads.entry(id).or_insert_with(|| WorkloadEffect::untouched(ready_before(id)));
            }
            for (id, effect) in &mut self.workloads {
                effect.merge(others.remove(id).unwrap_or_else(|| WorkloadEffect::untouched(ready_before(*id))), world);
            }
        }
        self.orders_tried += 1;
    }
}

fn of_one_order(trace: Trace, world: &World) -> BTreeMap<WorkloadId, WorkloadEffect> {
    let effect = |(id, own): (WorkloadId, super::WorkloadTrace)| {
        let effect = WorkloadEffect {
            lowest_ready: own.lowest_ready,
            not_evicted_at_best: own.not_evicted.len(),
            not_evicted: own.not_evicted,
            reaction: own.reaction,
            waits_for_a_budget: own.has_waited_for_a_budget,
            causes: own.causes,
            preempted_by: own.preempted_by,
            stalls_in_every_order: own.stall.is_some(),
            stall: own.stall,
            ..WorkloadEffect::untouched(world.ready_pods(id))
        };
        (id, effect)
    };
    let mut effects: BTreeMap<_, _> = trace.workloads.into_iter().map(effect).collect();
    for stuck in stuck_pods(world) {
        let id = stuck.template.workload;
        let effect = effects.entry(id).or_insert_with(|| WorkloadEffect::untouched(world.ready_pods(id)));
        effect.stuck.push(stuck);
        effect.stuck_at_best += 1;
    }
    effects
}
