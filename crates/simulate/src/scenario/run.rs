//! Runs a script under one interleaving. Every pod that any what-if removes or creates goes through here.

use std::sync::Arc;

use cluster::{Effect, NodeSet, Taint, WorkloadId, WorkloadType, keys};
use itertools::Itertools;

use super::pending_pods::waiting_pods;
use super::trace::{Stuck, Trace, stuck};
use super::{Action, Interleaving, Pods};
use crate::api::eviction::{EvictionRefusal, Hold};
use crate::cause::Cause;
use crate::controllers::creation::{eviction_webhook_refusal, may_create, webhook_refusal};
use crate::controllers::operators::{self, Eviction, Reaction};
use crate::controllers::taint_eviction::must_leave;
use crate::controllers::{self, Removal, Replacement, Rollout, RolloutStep, daemon_set, job, scaling, stateful_set};
use crate::draw::draw;
use crate::scheduler::queue::{self, Events};
use crate::state::{Failure, PodRef, PodToSchedule, Revision, State, TemplateFix, Waiting, WaitingPods, World};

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

    fn reopen(&mut self, nodes: &NodeSet) {
        self.world.set_closed(nodes, false);
        self.events.nodes_changed = true;
    }

    fn fail(&mut self, nodes: &NodeSet, failure: Failure) {
        self.world.set_failure(nodes, Some(failure));
        self.act(&Action::Taint(nodes.clone(), Taint::new(failure.taint_key(), "", Effect::NoSchedule)));
        for pod in nodes.iter().flat_map(|node| self.world.pods_on(node)).collect_vec() {
            if self.world.state(pod) == State::Ready {
                self.set_state(pod, State::Unready);
            }
        }
    }

    fn recover(&mut self, nodes: &NodeSet) {
        let cluster = self.world.model.cluster;
        self.world.set_failure(nodes, None);
        for (key, effect) in
            [keys::UNREACHABLE, keys::NOT_READY].into_iter().cartesian_product([Effect::NoSchedule, Effect::NoExecute])
        {
            self.world.untaint(nodes, &Taint::new(key, "", effect));
        }
        self.reopen(nodes);
        for (node, pod) in
            nodes.iter().flat_map(|node| self.world.pods_on(node).map(move |pod| (node, pod))).collect_vec()
        {
            // The pods of a node that is down today are unready for that reason.
            let is_healthy =
                !cluster[node].is_ready() || self.world.original_of(pod).is_none_or(|it| cluster[it].is_ready());
            let state = if is_healthy { State::Ready } else { State::Unready };
            if self.world.state(pod) != State::Terminating {
                self.set_state(pod, state);
                continue;
            }
            self.set_state(pod, State::Gone);
            if controllers::waits_until_it_is_gone(self.world, pod) {
                self.replace(pod, state, Removal::Restarted);
            }
        }
    }

    /// An operator makes a node's own pods again once the node is open.
    fn restore_per_node_pods(&mut self, nodes: &NodeSet) {
        let cluster = self.world.model.cluster;
        for (node, &pod) in nodes.iter().flat_map(|node| cluster.pods_on(node).iter().map(move |pod| (node, pod))) {
            let is_missing = cluster[pod].is_active()
                && operators::is_per_node(self.world.model, cluster.workload_of(pod))
                && !self.world.pods_on(node).any(|it| self.world.original_of(it) == Some(pod))
                && !self.waiting.iter().any(|it| it.replaces == Some(pod));
            if is_missing && operators::returns_to(self.world, pod.into(), node) {
                self.want(Waiting::new(controllers::replacement_template(self.world, pod.into()), Some(pod)));
            }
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

    fn evict(&mut self, mut pods: Vec<PodRef>) {
        fastrand::Rng::with_seed(self.order.seed).shuffle(&mut pods);
        loop {
            let mut refused = Vec::new();
            for &pod in &pods {
                if let Err(refusal) = self.try_to_evict(pod) {
                    refused.push((pod, Cause::EvictionRefused(refusal)));
                }
            }
            let has_settled = refused.len() == pods.len() && self.waiting.active.is_empty();
            let arrivals = self.trace.arrivals.len();
            self.settle();
            self.trace.has_conflicts |= !refused.is_empty();
            for &(pod, _) in &refused {
                self.trace.touch(self.world, self.world.pod(pod).workload).has_waited_for_a_budget = true;
            }
            if refused.is_empty() || (has_settled && arrivals == self.trace.arrivals.len()) {
                for (pod, cause) in refused {
                    self.trace.touch(self.world, self.world.pod(pod).workload).not_evicted.push((pod, cause));
                }
                return;
            }
            pods = refused.into_iter().map(|(pod, _)| pod).collect();
        }
    }

    /// One request to the Eviction API, with whatever the pod's operator does about it.
    fn try_to_evict(&mut self, pod: PodRef) -> Result<(), EvictionRefusal> {
        if let Some(refusal) = eviction_webhook_refusal(self.world, self.world.pod(pod).namespace) {
            return Err(EvictionRefusal::Webhook(refusal));
        }
        let Eviction::After(reaction) = operators::eviction(self.world, pod)? else {
            self.remove_by_eviction(pod);
            return Ok(());
        };
        match reaction {
            Reaction::LiveMigration => self.migrate(pod)?,
            _ => self.remove_by_eviction(pod),
        }
        self.trace.touch(self.world, self.world.pod(pod).workload).reaction = Some(reaction);
        Ok(())
    }

    /// Deletes the pod only once another runs in its place.
    fn migrate(&mut self, pod: PodRef) -> Result<(), EvictionRefusal> {
        let (id, template) = (self.world.pod(pod).workload, controllers::replacement_template(self.world, pod));
        let refusal = EvictionRefusal::Operator { budget: None, hold: Hold::NoNodeToMigrateTo };
        let (target, arrivals) = (Waiting::new(template, self.world.original_of(pod)), self.trace.arrivals.len());
        let next = self.world.next_pod();
        self.want(target);
        self.settle();
        if !self.take_waiting(|it| it.template.workload == id).is_empty() {
            // A try that changed nothing must not look like progress.
            if self.world.next_pod() == next {
                self.trace.arrivals.truncate(arrivals);
            }
            return Err(refusal);
        }
        self.delete(pod);
        self.trace.touch(self.world, id).pods_removed += 1;
        Ok(())
    }

    fn remove_by_eviction(&mut self, pod: PodRef) {
        let id = self.world.pod(pod).workload;
        let assumed = self.world.budgets_of(pod).find(|budget| !self.world.budget_status(budget).is_certain);
        let own = self.trace.touch(self.world, id);
        own.causes.extend(assumed.map(|budget| Cause::BudgetScaleUnknown(budget.metadata.name.clone())));
        let together = own.pods_removed + 1;
        self.remove(pod, Removal::Evicted { together });
        if self.order.evicts_one_by_one {
            self.settle();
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
        if let Some(id) =
            self.world.id_of(pod).filter(|_| self.world.state(pod) == State::Terminating || was != State::Ready)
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

    fn scale(&mut self, id: WorkloadId, replicas: usize) {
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

    fn roll_out(&mut self, id: WorkloadId, rollout: Option<Rollout>) {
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
            let steps = rollout.next_steps(self.world, stall.is_none(), self.order.rolls_gradually);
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
        for step in steps {
            match step {
                RolloutStep::Delete(pod) => self.delete(pod),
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
            if (holds_jobs_back && is_job && waiting.replaces.is_some()) || may_create(self.world, &waiting).is_err() {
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
        for attempt in queue::schedule(self.world, &mut self.waiting, &mut self.events, self.order.seed) {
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
