//! Carries out a plan's steps, one at a time.

use std::cell::RefCell;

use advise::ObjectRef;
use advise::apply::{evicts, pending_counts};
use advise::journal::{Cause, Rollout};
use advise::plan::{Fix, Plan, Step};
use advise::words::some_of;
use cluster::{Effect, Kind, Taint, Text};

use super::sighting::decode_pod;
use super::{Action, Done, Look};
use crate::session::{Operator, Progress, Session};
use crate::write::{Address, Needs, WriteError, Writer};

pub(super) struct Executor<'a, O> {
    pub session: &'a Session<'a, O>,
    pub writer: Writer,
    pub done: &'a RefCell<Vec<Done>>,
}

pub(super) fn needs_of(steps: &[Step]) -> Result<Needs, WriteError> {
    let mut needs = Needs::of_a_turn();
    for step in steps {
        match step {
            Step::Taint { node, .. } | Step::Label { node, .. } => {
                needs.add(&["get", "patch"], &Address::new(Kind::Node, "", node));
            }
            Step::Patch { fix, .. } => add_needs(&mut needs, Cause::Fix, &fix.target)?,
            Step::Restart(moving) => add_needs(&mut needs, Cause::Restart, &moving.target)?,
            Step::Evict(moving) => add_needs(&mut needs, Cause::Eviction, &moving.target)?,
        }
    }
    Ok(needs)
}

pub(super) fn add_needs(needs: &mut Needs, cause: Cause, target: &ObjectRef) -> Result<(), WriteError> {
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
    pub async fn carry_out(&self, Look { cluster, plan, taint, .. }: &Look) -> Result<(), WriteError> {
        let pending = pending_counts(cluster);
        for step in &plan.steps {
            match step {
                Step::Patch { workload, fix } => {
                    let pending = pending.get(workload).copied().unwrap_or(0);
                    self.fix(fix, rollout_of(plan, workload, fix, pending)).await?;
                }
                Step::Taint { node, .. } => self.taint(node, taint).await?,
                Step::Label { node, key, value, .. } => {
                    self.writer.label(node, key, value).await?;
                    self.report(&ObjectRef::node(node), Action::Labelled { label: format!("{key}={value}") });
                }
                Step::Restart(moving) => self.relocate(Cause::Restart, moving, &plan.nodes).await?,
                Step::Evict(moving) => self.relocate(Cause::Eviction, moving, &plan.nodes).await?,
            }
        }
        Ok(())
    }

    /// Waits for a rollout to end, and strikes it from the journal.
    pub async fn finish(&self, rollout: &Rollout) -> Result<(), WriteError> {
        let seen = self.session.settle(rollout).await?;
        self.writer.journal.update(|journal| journal.finish(rollout)).await?;
        if let Some(seen) = seen {
            self.report(&rollout.workload, Action::Settled { ready: seen.ready(), desired: seen.desired() });
        }
        Ok(())
    }

    pub fn report(&self, object: &ObjectRef, action: Action) {
        let done = Done { object: object.clone(), action };
        self.session.operator.tell(Progress::Done(&done));
        self.done.borrow_mut().push(done);
    }

    pub fn is_dry_run(&self) -> bool {
        self.session.objects.is_dry_run
    }

    async fn fix(&self, fix: &Fix, rollout: Option<Rollout>) -> Result<(), WriteError> {
        let change = self.writer.fix(fix, rollout.as_ref()).await?;
        let action = change.map_or(Action::Skipped { reason: "it already has the fix" }, |change| Action::Patched {
            fix: change.alteration.to_string(),
        });
        self.report(&fix.target, action);
        match rollout {
            Some(rollout) if !self.is_dry_run() => self.finish(&rollout).await,
            _ => Ok(()),
        }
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

/// What to wait for after a fix; `None` where no pod is replaced, or none could turn ready.
/// The plan's count leaves out a StatefulSet's `pending` pods, which `apply` replaces itself.
fn rollout_of(plan: &Plan, workload: &ObjectRef, fix: &Fix, pending: usize) -> Option<Rollout> {
    let kind = Kind::of("", &fix.target.kind);
    let rolls = matches!(kind, Some(Kind::Deployment | Kind::StatefulSet | Kind::DaemonSet));
    let revived = if kind == Some(Kind::StatefulSet) { pending } else { 0 };
    let ready = plan.workloads.iter().find(|outlook| outlook.workload == *workload)?.ready_after_plan + revived;
    let is_awaited = rolls && ready > 0 && !plan.waiting_for_workers.contains(workload);
    is_awaited.then(|| Rollout { cause: Cause::Fix, workload: workload.clone(), target: fix.target.clone(), ready })
}
