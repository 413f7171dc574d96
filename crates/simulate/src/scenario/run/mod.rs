//! Runs a script under one interleaving. Every pod that any what-if removes or creates goes through here.

mod evictions;
mod nodes;
mod rollouts;

use std::sync::Arc;

use cluster::{Effect, NodeSet, Taint, WorkloadId, WorkloadType, keys};
use itertools::Itertools;

use super::pending_pods::waiting_pods;
use super::trace::Trace;
use super::{Action, Interleaving, Pods};
use crate::cause::Cause;
use crate::controllers::creation::{may_create, webhook_refusal};
use crate::controllers::taint_eviction::must_leave;
use crate::controllers::{self, Removal, Replacement, daemon_set, job};
use crate::draw::draw;
use crate::scheduler::queue::{self, Events};
use crate::state::{PodRef, PodToSchedule, Revision, State, TemplateFix, Waiting, WaitingPods, World};

/// Leaves `world` as the script does. Pods that have no node by then go on waiting in it.
pub fn run(world: &mut World, script: &[Action], order: &Interleaving) -> Trace {
    Run::new(world, order, true).finish(script)
}

/// The same, but it does not ask the filters why a rollout stalled.
pub(super) fn run_unexplained(world: &mut World, script: &[Action], order: &Interleaving) -> Trace {
    Run::new(world, order, false).finish(script)
}

struct Run<'r, 'm> {
    world: &'r mut World<'m>,
    order: &'r Interleaving,
    explains_stalls: bool,
    waiting: WaitingPods,
    events: Events,
    trace: Trace,
}

impl<'r, 'm> Run<'r, 'm> {
    fn new(world: &'r mut World<'m>, order: &'r Interleaving, explains_stalls: bool) -> Self {
        let waiting = waiting_pods(world).clone();
        Self { world, order, explains_stalls, waiting, events: Events::default(), trace: Trace::default() }
    }

    fn finish(mut self, script: &[Action]) -> Trace {
        for action in script {
            self.act(action);
        }
        queue::requeue(self.world, &mut self.waiting, &mut self.events);
        self.world.set_waiting(self.waiting);
        self.trace
    }

    fn act(&mut self, action: &Action) {
        match action {
            Action::Taint(nodes, taint) => {
                self.world.taint(nodes, taint);
                self.world.set_closed(nodes, true);
            }
            Action::Untaint(nodes, taint) => {
                self.world.untaint(nodes, taint);
                self.reopen(nodes);
            }
            // The node lifecycle controller mirrors a cordon in a taint, which spread constraints can heed.
            Action::Cordon(nodes) => {
                self.world.set_cordoned(nodes, true);
                self.act(&Action::Taint(nodes.clone(), Taint::new(keys::UNSCHEDULABLE, "", Effect::NoSchedule)));
            }
            Action::Uncordon(nodes) => {
                self.world.set_cordoned(nodes, false);
                self.act(&Action::Untaint(nodes.clone(), Taint::new(keys::UNSCHEDULABLE, "", Effect::NoSchedule)));
                self.restore_per_node_pods(nodes);
            }
            Action::Fail(nodes, failure) => self.fail(nodes, *failure),
            Action::Recover(nodes) => {
                self.recover(nodes);
                self.restore_per_node_pods(nodes);
            }
            Action::SetTemplate(id, fix) => self.set_template(*id, fix),
            Action::Rollout(id) => {
                let revision = self.world.revision(*id);
                self.world.set_revision(*id, Revision { rollouts: revision.rollouts + 1, ..revision });
                let seed = draw(self.order.seed, self.world.model.workload_key(*id));
                self.roll_out(*id, controllers::rollout(self.world, *id, seed));
            }
            Action::Scale(id, replicas) => self.scale(*id, *replicas),
            Action::DeletePending(id) => _ = self.take_waiting(|it| it.template.workload == *id),
            Action::RunFirstPod(id) => self.roll_out(*id, job::run(self.world, *id, 1)),
            Action::StartDaemonPods(id, nodes) => {
                for template in daemon_set::missing_pods(self.world, *id, nodes) {
                    let is_for_it =
                        |it: &Waiting| it.template.workload == *id && it.template.only_node == template.only_node;
                    if !self.waiting.iter().any(is_for_it) {
                        self.want(Waiting::new(template, None));
                    }
                }
            }
            Action::Delete(pods) => self.delete_together(&self.select(pods)),
            Action::Restart(pods) => self.restart(&self.select(pods)),
            Action::Evict(pods) => self.evict(self.select(pods)),
            Action::Settle => self.settle(),
        }
    }

    fn select(&self, pods: &Pods) -> Vec<PodRef> {
        let world = &*self.world;
        let on = |nodes: &NodeSet| nodes.iter().flat_map(|node| world.pods_on(node)).collect_vec().into_iter();
        match pods {
            Pods::These(pods) => pods.clone(),
            Pods::Of(id, nodes) => {
                world.pods_of(*id).filter(|&pod| world.node_of(pod).is_some_and(|node| nodes.contains(node))).collect()
            }
            Pods::NotTolerating(nodes, taint) => on(nodes)
                .filter(|&pod| world.state(pod) == State::Terminating || must_leave(world, pod, taint))
                .collect(),
            Pods::Drained(nodes) => super::drain::pods_to_evict(world, nodes),
        }
    }

    /// A pod that the script created, and that still waits, is made again from the new template.
    fn set_template(&mut self, id: WorkloadId, fix: &TemplateFix) {
        let (model, revision) =
            (self.world.model, Revision { fix: Some(Arc::new(fix.clone())), ..self.world.revision(id) });
        self.world.set_revision(id, revision.clone());
        if model.cluster[id].r#type == WorkloadType::CronJob {
            return;
        }
        for old in self.take_waiting(|it| it.template.workload == id && it.template.existing.is_none()) {
            let template = PodToSchedule::of(model, id, old.template.slot, &revision).unwrap_or(old.template.clone());
            self.waiting.wanted.push(Waiting { template, ..old });
        }
    }

    fn delete_together(&mut self, pods: &[PodRef]) {
        let running = pods.iter().filter(|&&pod| self.world.state(pod).is_running());
        let owners = running.map(|&pod| self.world.pod(pod).workload).sorted_unstable().collect_vec();
        for &pod in pods {
            let id = self.world.pod(pod).workload;
            let together = owners.partition_point(|&it| it <= id) - owners.partition_point(|&it| it < id);
            self.remove(pod, Removal::Evicted { together });
        }
    }

    fn restart(&mut self, pods: &[PodRef]) {
        let passes = |&pod| webhook_refusal(self.world, &controllers::replacement_template(self.world, pod)).is_none();
        for (&pod, passes) in pods.iter().zip(pods.iter().map(passes).collect_vec()) {
            if let Some(waiting) = self.remove(pod, Removal::Restarted) {
                waiting.has_passed_webhooks = passes;
            }
        }
    }

    /// Deletes a pod, and returns the replacement that its controller then wants.
    fn remove(&mut self, pod: PodRef, removal: Removal) -> Option<&mut Waiting> {
        let was = self.world.state(pod);
        self.delete(pod);
        if was.is_running() { self.replace(pod, was, removal) } else { None }
    }

    fn delete(&mut self, pod: PodRef) {
        if self.world.state(pod) != State::Gone {
            let is_unconfirmed = self.world.node_of(pod).is_some_and(|node| self.world.unreachable().contains(node));
            self.set_state(pod, if is_unconfirmed { State::Terminating } else { State::Gone });
            self.events.pods.push(pod);
        }
    }

    fn set_state(&mut self, pod: PodRef, state: State) {
        let id = self.world.pod(pod).workload;
        self.world.set_state(pod, state);
        let own = self.trace.touch(self.world, id);
        own.lowest_ready = own.lowest_ready.min(self.world.ready_pods(id));
    }

    fn replace(&mut self, pod: PodRef, was: State, removal: Removal) -> Option<&mut Waiting> {
        // Only a pod of a node that is dead today has a successor waiting. Looking for every other would be quadratic.
        let cluster = self.world.model.cluster;
        let is_on_a_dead_node = |&id: &_| cluster.node_of(id).is_some_and(|node| !cluster[node].is_ready());
        if let Some(id) = self.world.id_of(pod).filter(is_on_a_dead_node)
            && (self.world.state(pod) == State::Terminating || was != State::Ready)
        {
            self.waiting.wanted.retain(|it| it.takes_over_from != Some(id));
        }
        let (waiting, cause) = match controllers::replacement(self.world, pod, was, removal) {
            Replacement::Create(waiting, cause) => (Some(waiting), cause),
            Replacement::Withheld(cause) => (None, Some(cause)),
        };
        let own = self.trace.touch(self.world, self.world.pod(pod).workload);
        own.pods_removed += 1;
        own.causes.extend(cause.filter(|cause| !own.causes.contains(cause)));
        self.want(waiting?);
        self.waiting.wanted.last_mut()
    }

    fn want(&mut self, waiting: Waiting) {
        let id = waiting.template.workload;
        let own = self.trace.touch(self.world, id);
        own.pods_wanted += 1;
        let key = draw(own.pods_wanted, self.world.model.workload_key(id));
        self.waiting.wanted.push(Waiting { key, ..waiting });
    }

    /// Removes waiting pods, and releases their quota.
    fn take_waiting(&mut self, is_chosen: impl Fn(&Waiting) -> bool) -> Vec<Waiting> {
        let WaitingPods { wanted, active, unschedulable } = &mut self.waiting;
        let pending = active.extract_if(.., |it| is_chosen(it)).chain(unschedulable.extract_if(.., |it| is_chosen(it)));
        let mut taken = pending.collect_vec();
        for pod in &taken {
            self.world.charge_pending(&pod.template, false);
        }
        taken.extend(wanted.extract_if(.., |it| is_chosen(it)));
        taken
    }

    fn settle(&mut self) {
        let mut holds_jobs_back = self.order.jobs_last;
        loop {
            self.create_wanted_pods(holds_jobs_back);
            queue::requeue(self.world, &mut self.waiting, &mut self.events);
            if !self.waiting.active.is_empty() {
                self.schedule();
            } else if !std::mem::take(&mut holds_jobs_back) || self.waiting.wanted.is_empty() {
                return;
            }
        }
    }

    /// The only place where a pod is created.
    fn create_wanted_pods(&mut self, holds_jobs_back: bool) {
        let (cluster, mut wanted) = (self.world.model.cluster, std::mem::take(&mut self.waiting.wanted));
        // Pods that want the same quota race for it.
        if !self.world.quota_used().is_empty() {
            self.order.sort_arrivals(self.world, &mut wanted);
        }
        for waiting in wanted {
            let is_job = matches!(cluster[waiting.template.workload].r#type, WorkloadType::Job | WorkloadType::CronJob);
            let holds =
                |cause| !(self.order.quota_has_resynced && matches!(cause, Cause::QuotaHeldByTerminatingPod(_)));
            if (holds_jobs_back && is_job && waiting.replaces.is_some())
                || may_create(self.world, &waiting).is_err_and(holds)
            {
                self.waiting.wanted.push(waiting);
            } else {
                self.world.charge_pending(&waiting.template, true);
                self.trace.arrivals.push(waiting.template.clone());
                self.waiting.active.push(waiting);
            }
        }
    }

    fn schedule(&mut self) {
        self.order.sort_arrivals(self.world, &mut self.waiting.active);
        let Interleaving { seed, preemptors_wait, .. } = *self.order;
        for attempt in queue::schedule(self.world, &mut self.waiting, &mut self.events, seed, preemptors_wait) {
            let (id, exists_today) = (attempt.workload(), attempt.template.existing.is_some());
            self.trace.has_retried |= exists_today;
            if attempt.is_bound || !exists_today {
                self.trace.arrivals.extend(exists_today.then(|| attempt.template.clone()));
                let own = self.trace.touch(self.world, id);
                own.fewest_choices = own.fewest_choices.min(attempt.choices);
            }
            for (victim, was) in attempt.victims.into_iter().filter(|(_, was)| was.is_running()) {
                self.set_state(victim, State::Gone);
                let own = self.trace.touch(self.world, self.world.pod(victim).workload);
                own.preempted_by = Some(id);
                let together = own.pods_removed + 1;
                self.trace.has_conflicts = true;
                self.replace(victim, was, Removal::Evicted { together });
            }
        }
    }
}
