//! Takes the steps that a controller asks for in a rollout, or when it is scaled.

use cluster::{WorkloadId, WorkloadType};
use itertools::Itertools;

use super::Run;
use crate::cause::Cause;
use crate::controllers::{Pace, Rollout, RolloutStep, scaling, stateful_set};
use crate::scenario::trace::{Stuck, stuck};
use crate::state::{PodRef, State, Waiting};

impl Run<'_, '_> {
    pub(super) fn scale(&mut self, id: WorkloadId, replicas: usize) {
        let cluster = self.world.model.cluster;
        let is_own = |it: &Waiting| it.template.workload == id;
        if cluster[id].r#type != WorkloadType::StatefulSet {
            let places = std::cell::Cell::new(replicas.saturating_sub(self.world.running_pods_of(id).count()));
            self.take_waiting(|it| is_own(it) && places.replace(places.get().saturating_sub(1)) == 0);
            let waiting = self.waiting.iter().filter(|it| is_own(it)).count();
            return self.take_scaling_steps(scaling::of_replicas(self.world, id, replicas, waiting), None);
        }
        let ordinals = scaling::ordinals(self.world, id, replicas);
        self.take_waiting(|it| is_own(it) && !ordinals.contains(&stateful_set::ordinal_of(cluster, it.template.slot)));
        let waiting = self.waiting.iter().filter(|it| is_own(it)).map(|it| it.template.slot).collect_vec();
        let steps = scaling::of_ordinals(self.world, id, ordinals, &waiting);
        self.take_scaling_steps(steps, stateful_set::is_ordered(&cluster[id]).then_some(id));
    }

    /// An OrderedReady StatefulSet, `in_order`, takes no step while one of its pods waits.
    fn take_scaling_steps(&mut self, steps: Vec<RolloutStep>, in_order: Option<WorkloadId>) {
        for step in steps {
            if let Some(id) = in_order {
                self.settle();
                if self.waiting.iter().any(|it| it.template.workload == id) {
                    return;
                }
            }
            match step {
                RolloutStep::Create(template, _) => self.want(Waiting::new(template, None)),
                other => _ = self.take_steps(vec![other]),
            }
        }
    }

    pub(super) fn roll_out(&mut self, id: WorkloadId, rollout: Option<Rollout>) {
        let Some(mut rollout) = rollout else { return };
        self.trace.touch(self.world, id);
        // Pods of the old ReplicaSet that have no node go first, and a run starts once the last one has ended.
        if matches!(
            self.world.model.cluster[id].r#type,
            WorkloadType::Deployment | WorkloadType::Job | WorkloadType::CronJob
        ) {
            self.take_waiting(|it| it.template.workload == id);
        }
        let is_sick = |&pod: &PodRef| {
            self.world.state(pod) == State::Unready
                && self.world.node_of(pod).is_some_and(|it| !self.world.down().contains(it))
        };
        let (sick, first_new) = (self.world.pods_of(id).filter(is_sick).count(), self.world.next_pod());
        let mut backing_off = Vec::new();
        if !self.order.pending_first {
            for queue in [&mut self.waiting.active, &mut self.waiting.unschedulable] {
                backing_off.extend(queue.extract_if(.., |it| it.is_unschedulable_today));
            }
        }
        let mut stall = None;
        loop {
            let steps = rollout.next_steps(self.world, stall.is_none(), self.order.pace);
            if steps.is_empty() {
                break;
            }
            let refusal = self.take_steps(steps);
            self.settle();
            stall = refusal.clone().or_else(|| self.stalled_pod(id, first_new));
            if refusal.is_some() {
                break;
            }
        }
        for waiting in self.waiting.iter_mut() {
            waiting.is_of_the_rollout = false;
        }
        self.waiting.active.append(&mut backing_off);
        // The room is judged as if every new pod turned ready. But a rollout cures none that is unready today.
        for pod in self.world.pods_of(id).filter(|&pod| pod >= first_new).take(sick).collect_vec() {
            self.world.set_state(pod, State::Unready);
        }
        let stall = stall.map(|stuck| if self.explains_stalls { stuck.explained(self.world) } else { stuck });
        let own = self.trace.touch(self.world, id);
        own.stall = own.stall.take().or(stall);
    }

    fn take_steps(&mut self, steps: Vec<RolloutStep>) -> Option<Stuck> {
        let lets_pending_pods_in = self.order.pace != Pace::Together && self.order.pending_first;
        for (index, step) in steps.into_iter().enumerate() {
            match step {
                RolloutStep::Delete(pod) => {
                    // Pods that are deleted together stop one by one, and the rest still meet a Pending pod's affinity.
                    if index > 0 && lets_pending_pods_in && !self.waiting.unschedulable.is_empty() {
                        self.settle();
                    }
                    self.delete(pod);
                }
                RolloutStep::Create(template, replaces) => {
                    self.want(Waiting { is_of_the_rollout: true, ..Waiting::new(template, replaces) });
                }
                RolloutStep::Stall(template, cause) => return Some(Stuck { template, replaces: None, cause }),
            }
        }
        None
    }

    /// A pod of the rollout in progress that does not turn ready.
    fn stalled_pod(&self, id: WorkloadId, first_new: PodRef) -> Option<Stuck> {
        let world = &*self.world;
        let pending = self.waiting.pending().find(|it| it.is_of_the_rollout).map(|it| stuck(world, it, true));
        let refused = || self.waiting.wanted.iter().find(|it| it.is_of_the_rollout).map(|it| stuck(world, it, false));
        let on_a_dead_node = || {
            let is_down = |pod| world.node_of(pod).is_some_and(|node| world.down().contains(node));
            let mut new = world.pods_of(id).filter(|&pod| pod >= first_new);
            let template = world.template_of(new.find(|&pod| is_down(pod))?)?.clone();
            Some(Stuck { template, replaces: None, cause: Cause::OnNodeThatIsDown })
        };
        pending.or_else(refused).or_else(|| if world.down().is_empty() { None } else { on_a_dead_node() })
    }
}
