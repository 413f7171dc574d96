//! Carries out a plan's steps, one at a time.

use std::cell::RefCell;

use advise::apply::{Standing, decode_pod, evicts, rollout_of_fix};
use advise::journal::{Cause, Rollout};
use advise::plan::{DELETED, Fix, Plan, Recheck, Step, Unfinished};
use advise::words::{shell_word, some_of};
use advise::{ObjectRef, Policy, Survey, WorkloadName};
use cluster::{Effect, Kind, Taint, Text};
use serde_json::Value;

use super::moves::Mover;
use super::settle::PAUSED;
use super::{Action, Done, PlannedState, status};
use crate::session::{Operator, Progress, Session};
use crate::write::{Address, Needs, WriteError, Writer};

const HELD: &str = "its unavailable pods use up maxUnavailable, so the others get the fix once those are ready";

pub(super) struct Executor<'a, O> {
    pub session: &'a Session<'a, O>,
    pub policy: &'a Policy,
    pub state: &'a PlannedState,
    pub writer: Writer,
    pub done: &'a RefCell<Vec<Done>>,
}

pub(super) fn needs_of(plan: &Plan) -> Result<Needs, WriteError> {
    let mut needs = Needs::of_a_turn();
    for each in &plan.unfinished {
        add_needs(&mut needs, each.cause, &each.target)?;
    }
    for step in &plan.steps {
        match step {
            Step::Taint { node, .. } | Step::Label { node, .. } => {
                needs.add(&["get", "patch"], &Address::new(Kind::Node, "", node));
            }
            Step::Commit { .. } => {}
            Step::Patch { fix, .. } => add_needs(&mut needs, Cause::Fix, &fix.target)?,
            Step::Restart(moving) => add_needs(&mut needs, Cause::Restart, &moving.target)?,
            Step::Evict(moving) => add_needs(&mut needs, Cause::Eviction, &moving.target)?,
        }
    }
    Ok(needs)
}

pub(crate) fn add_needs(needs: &mut Needs, cause: Cause, target: &ObjectRef) -> Result<(), WriteError> {
    needs.add(if cause == Cause::Eviction { &["get"] } else { &["get", "patch"] }, &Address::of(target)?);
    if target.kind == Kind::Deployment.name() {
        needs.add(&["list"], &Address::new(Kind::ReplicaSet, &target.namespace, ""));
    }
    // After a fix, a StatefulSet's Pending pods are evicted too.
    if cause == Cause::Eviction || target.kind == Kind::StatefulSet.name() {
        needs.add_eviction(Address::new(Kind::Pod, &target.namespace, ""));
    }
    Ok(())
}

impl<O: Operator> Executor<'_, O> {
    /// Taints and fixes never wait for a move, not even for one that an earlier run started.
    pub async fn carry_out(&self) -> Result<(), WriteError> {
        let PlannedState { cluster, plan, .. } = self.state;
        let recheck = Recheck::new(&Survey::new(cluster, self.policy), &plan.nodes);
        let (changes, moves) = plan.changes_and_moves();
        self.resume(true).await?;
        for step in changes {
            self.take(step, &recheck).await?;
        }
        self.resume(false).await?;
        for step in moves {
            self.take(step, &recheck).await?;
        }
        self.writer.journal.update(|_| ()).await
    }

    async fn take(&self, step: &Step, recheck: &Recheck) -> Result<(), WriteError> {
        match step {
            Step::Patch { workload, fix } => self.fix(workload, fix, recheck).await,
            Step::Commit { .. } => unreachable!("a plan that needs a commit is refused"),
            Step::Taint { node, .. } => self.taint(node, &self.state.taint).await,
            Step::Label { node, key, value, .. } => {
                self.writer.label(node, key, value).await?;
                self.report(&ObjectRef::node(node), Action::Labelled { label: format!("{key}={value}") });
                Ok(())
            }
            Step::Restart(moving) | Step::Evict(moving) => {
                let moved = Mover::new(self.session, Some(&self.writer), recheck, step, moving).run().await;
                self.report(&moving.workload, moved.map_err(|error| self.offer_to_skip(&moving.workload, error))?);
                Ok(())
            }
        }
    }

    /// Waits for the unfinished rollouts that come first, or else for the others. A dry run stops where it would wait.
    pub async fn resume(&self, comes_first: bool) -> Result<(), WriteError> {
        for each in self.state.plan.unfinished.iter().filter(|each| each.comes_first == comes_first) {
            if self.is_dry_run() {
                self.predict(each).await.map_err(|error| self.offer_to_skip(&each.workload, error))?;
            } else {
                self.session.operator.tell(Progress::Resuming(&each.workload));
                self.finish(&each.rollout(), None).await?;
            }
        }
        Ok(())
    }

    async fn predict(&self, unfinished: &Unfinished) -> Result<(), WriteError> {
        let (workload, rollout) = (&unfinished.workload, unfinished.rollout());
        let Some(status) = status::read(&self.session.objects, &rollout.target).await? else { return Ok(()) };
        let cause = match status.standing(&rollout) {
            Standing::Underway => status.holdup().unwrap_or_else(|| status.describe(&rollout)),
            Standing::Paused if rollout.cause == Cause::Fix => PAUSED.to_owned(),
            _ => return Ok(()),
        };
        Err(WriteError::Blocked(format!(
            "a real run waits here for {workload}, which an earlier run changed, and stops if this lasts: {cause}"
        )))
    }

    async fn fix(&self, workload: &ObjectRef, fix: &Fix, recheck: &Recheck) -> Result<(), WriteError> {
        let PlannedState { cluster, plan, taint, .. } = self.state;
        let rollout = rollout_of_fix(cluster, self.policy, plan, workload, fix);
        // The steps that follow count on the fix, so the run cannot go on without it.
        let may_patch = async |controller: &Value| {
            let status = status::with_pods(&self.session.objects, &fix.target, controller.clone()).await?;
            recheck.of_fix(fix, taint, &status.records).map_err(|reason| {
                WriteError::Blocked(format!("{workload} was not patched, as it has changed since the plan: {reason}"))
            })
        };
        let action = match self.writer.fix(fix, &rollout, may_patch).await {
            Ok(Some(change)) => Action::Patched { fix: change.alteration.to_string() },
            Ok(None) => Action::Skipped { reason: "it already has the fix".to_owned() },
            Err(WriteError::Missing(_)) => Action::Skipped { reason: DELETED.to_owned() },
            Err(error) => return Err(error),
        };
        self.report(&fix.target, action);
        if self.is_dry_run() { Ok(()) } else { self.finish(&rollout, Some(fix)).await }
    }

    /// Waits for a rollout to end, and strikes it from the journal.
    async fn finish(&self, rollout: &Rollout, fix: Option<&Fix>) -> Result<(), WriteError> {
        if rollout.cause == Cause::Fix {
            self.writer.disown(&rollout.target).await?;
        }
        if rollout.ready > 0 {
            self.wait_for(rollout, fix).await?;
        }
        self.writer.journal.update(|journal| journal.finish(rollout)).await
    }

    async fn wait_for(&self, rollout: &Rollout, fix: Option<&Fix>) -> Result<(), WriteError> {
        let settled = self.session.settle(rollout).await.map_err(|error| self.offer_to_skip(&rollout.workload, error));
        let Some((status, standing)) = settled? else { return Ok(()) };
        let stop =
            |why: &str| Err(WriteError::Blocked(format!("the fix of {} is not in effect: {why}", rollout.workload)));
        let action = match standing {
            _ if fix.is_some_and(|fix| !status.has(fix)) => return stop("something has reverted the patch"),
            Standing::Paused if rollout.cause == Cause::Fix => return stop(PAUSED),
            Standing::Paused => Action::Skipped { reason: PAUSED.to_owned() },
            _ => {
                let note = (standing == Standing::HeldByUnavailablePods).then_some(HELD);
                Action::Settled { ready: status.ready(), desired: status.desired(), note }
            }
        };
        self.report(&rollout.workload, action);
        Ok(())
    }

    /// One workload that is stuck need not keep the others from moving.
    fn offer_to_skip(&self, workload: &ObjectRef, mut error: WriteError) -> WriteError {
        let cluster = &self.state.cluster;
        if let WriteError::Blocked(text) | WriteError::TimedOut { what: text, .. } = &mut error
            && let Some(id) = cluster.workload_named(&workload.kind, &workload.namespace, &workload.name)
        {
            let name = shell_word(&WorkloadName::of(cluster, id).to_string());
            *text = format!("{}. To go on without it, add --skip {name}", text.trim_end_matches('.'));
        }
        error
    }

    fn report(&self, object: &ObjectRef, action: Action) {
        let done = Done { object: object.clone(), action };
        self.session.operator.tell(Progress::Done(&done));
        self.done.borrow_mut().push(done);
    }

    fn is_dry_run(&self) -> bool {
        self.session.objects.is_dry_run
    }

    async fn taint(&self, node: &Text, taint: &Taint) -> Result<(), WriteError> {
        if taint.effect == Effect::NoExecute && !self.is_dry_run() {
            self.require_no_victims(node, taint).await?;
        }
        self.writer.taint(node, taint).await?;
        self.report(&ObjectRef::node(node), Action::Tainted { taint: taint.to_string() });
        Ok(())
    }

    /// A fix may not have reached every pod, and new pods may have come since the plan.
    async fn require_no_victims(&self, node: &Text, taint: &Taint) -> Result<(), WriteError> {
        let (pods, here) = (Address::new(Kind::Pod, "", ""), format!("spec.nodeName={node}"));
        let mut victims = Vec::new();
        for pod in self.session.objects.list(&pods, "fieldSelector", &here).await? {
            victims.extend(decode_pod(&pod)?.filter(|pod| evicts(taint, pod)).map(|pod| pod.metadata.path()));
        }
        if victims.is_empty() {
            return Ok(());
        }
        Err(WriteError::Blocked(format!("{taint} was not set on {node}: it would evict {}", some_of(victims))))
    }
}
