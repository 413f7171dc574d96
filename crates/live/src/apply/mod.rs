//! Plans from live state, asks, takes its turn, plans again, carries the steps out, and verifies.

mod moves;
mod nodes;
mod report;
mod settle;
mod sighting;
mod steps;

use std::cell::RefCell;

use advise::apply::{SavedPlan, Verification, decided_by, new_steps, no_execute_refusal, pending_counts};
use advise::journal::{Cause, Decided, Journal, Rollout};
use advise::plan::{Plan, PlanError, Request, Step};
use advise::words::some_of;
use advise::{Policy, Survey};
use cluster::{Cluster, Taint};

pub use report::{Action, Done, Ending, Report};

use crate::Connection;
use crate::session::{DryRun, Operator, Options, Progress, Session};
use crate::write::{Needs, WriteError, Writer};
use steps::Executor;

/// What to apply. The request's `only_nodes` are waited for.
pub struct Job {
    pub policy: Policy,
    pub request: Request,
    /// The plan that the policy and the request came from, which must still hold.
    pub saved: Option<SavedPlan>,
}

/// The report, and the cluster as it was last read.
pub type Applied = (Report, Cluster);

/// `show` presents a plan before the operator is asked, and again if it has gained steps since.
pub async fn apply(
    connection: &Connection,
    job: &Job,
    options: Options,
    operator: &impl Operator,
    show: &dyn Fn(&Survey, &Plan),
) -> Result<Applied, WriteError> {
    let session = Session::new(connection, options, operator, "apply");
    Run { session, job, show, done: RefCell::default() }.run().await
}

struct Run<'a, O> {
    session: Session<'a, O>,
    job: &'a Job,
    show: &'a dyn Fn(&Survey, &Plan),
    done: RefCell<Vec<Done>>,
}

/// The cluster at one moment, and what is to be done about it.
struct Look {
    cluster: Cluster,
    journal: Journal,
    plan: Plan,
    taint: Taint,
    /// Why a saved plan cannot even be made again here. The plan is then empty.
    misfit: Option<String>,
}

impl<O: Operator> Run<'_, O> {
    async fn run(&self) -> Result<Applied, WriteError> {
        let session = &self.session;
        session.interruptible(session.wait_for_nodes(&self.job.request.only_nodes)).await?;
        let mut look = session.interruptible(self.look()).await?;
        if look.misfit.is_none()
            && self.unfinished(&look.journal, &look.plan).next().is_some()
            && session.options.dry_run.is_none()
        {
            match self.resume(&look).await {
                Err(WriteError::Blocked(reason)) => return Ok(self.end(look, Ending::Stopped, vec![reason])),
                other => other?,
            }
            look = session.interruptible(self.look()).await?;
        }
        let refusals = self.refusals(&look);
        if !refusals.is_empty() || look.plan.steps.is_empty() {
            return Ok(self.end_without_steps(look, refusals));
        }
        if session.options.dry_run != Some(DryRun::Client) {
            session.interruptible(steps::needs_of(&look.plan.steps)?.check(session.connection)).await?;
        }
        self.show(&look);
        if session.options.dry_run == Some(DryRun::Client) {
            return Ok(self.end(look, Ending::DryRun, Vec::new()));
        }
        if session.is_declined().await? {
            return Ok(self.end(look, Ending::Declined, Vec::new()));
        }
        let agreed = look.plan;
        drop(look.cluster);
        session.in_turn(self.carry_out(agreed)).await
    }

    /// The question and the wait for the Lease take time, so this starts from a fresh plan.
    async fn carry_out(&self, agreed: Plan) -> Result<Applied, WriteError> {
        let look = self.look().await?;
        let mut refusals = self.refusals(&look);
        let news = new_steps(&agreed.steps, &look.plan.steps);
        if self.session.asks() && refusals.is_empty() {
            refusals.extend(news.iter().map(|new| format!("the plan has changed since the question: {new}")));
        }
        if !refusals.is_empty() || look.plan.steps.is_empty() {
            return Ok(self.end_without_steps(look, refusals));
        }
        if !news.is_empty() {
            steps::needs_of(&look.plan.steps)?.check(self.session.connection).await?;
            self.show(&look);
        }
        let executor = self.executor(decided_by(&Survey::new(&look.cluster, &self.job.policy), &look.plan));
        self.session.operator.tell(Progress::Writing);
        match executor.carry_out(&look).await {
            Err(WriteError::Blocked(reason)) => Ok(self.end(look, Ending::Stopped, vec![reason])),
            Err(error) => Err(error),
            Ok(()) if executor.is_dry_run() => Ok(self.end(look, Ending::DryRun, Vec::new())),
            Ok(()) => self.verify(look).await,
        }
    }

    async fn verify(&self, before: Look) -> Result<Applied, WriteError> {
        let pending_before = pending_counts(&before.cluster);
        drop(before.cluster);
        let after = self.look().await?;
        let verification = Verification::new(&after.cluster, &after.plan, &pending_before);
        let (ending, reasons) = match &verification.reverted_nodes[..] {
            [] => (Ending::Applied, Vec::new()),
            nodes => (Ending::Stopped, vec![format!("{} lacks the taint or a label after all", some_of(nodes))]),
        };
        let (report, cluster) = self.end(Look { plan: before.plan, ..after }, ending, reasons);
        Ok((Report { verification: Some(verification), ..report }, cluster))
    }

    /// The rollouts of earlier runs that this one asks for too. Others must not hold it up, as they may be stuck.
    fn unfinished<'j>(&self, journal: &'j Journal, plan: &Plan) -> impl Iterator<Item = &'j Rollout> {
        let is_unmade = |rollout: &Rollout| {
            plan.steps.iter().any(|step| matches!(step, Step::Patch { fix, .. } if fix.target == rollout.target))
        };
        journal.unfinished.iter().filter(move |rollout| match rollout.cause {
            // The patch to come starts the rollout afresh, and may be the cure for a stuck one.
            _ if is_unmade(rollout) => false,
            Cause::Fix => self.job.policy.fixes.iter().any(|fix| {
                [&rollout.workload, &rollout.target]
                    .iter()
                    .any(|it| fix.workload.matches(&it.kind, &it.namespace, &it.name))
            }),
            Cause::Restart | Cause::Eviction => self.job.request.move_pods,
        })
    }

    /// Sees through what an earlier run started, so that the plan is made from a cluster at rest.
    async fn resume(&self, Look { journal, plan, .. }: &Look) -> Result<(), WriteError> {
        self.session.require_consent()?;
        let mut needs = Needs::of_a_turn();
        self.unfinished(journal, plan).try_for_each(|each| steps::add_needs(&mut needs, each.cause, &each.target))?;
        self.session.interruptible(needs.check(self.session.connection)).await?;
        let executor = self.executor(Decided::default());
        let finish_all = async {
            // The run that started them may have been alive, and finished them while we waited.
            for rollout in self.unfinished(&executor.writer.journal.read().await?, plan) {
                self.session.operator.tell(Progress::Resuming(&rollout.workload));
                executor.finish(rollout).await?;
            }
            Ok(())
        };
        self.session.in_turn(finish_all).await
    }

    async fn look(&self) -> Result<Look, WriteError> {
        let cluster = self.session.connection.read_cluster().await?;
        let journal = Journal::of(&cluster)?;
        let saved = self.job.saved.as_ref();
        let planned = advise::plan::plan(&Survey::new(&cluster, &self.job.policy), &self.job.request);
        let misfit = match (saved.and_then(|saved| saved.other_cluster(&cluster)), planned) {
            (Some(other), _) => other,
            (_, Err(error @ (PlanError::Name(_) | PlanError::NoFix { .. }))) if saved.is_some() => {
                format!("the saved plan no longer holds: {error}")
            }
            (_, planned) => {
                let plan = planned?;
                let why_not = || plan.blockers.iter().map(|blocker| blocker.message.as_str()).collect();
                let taint = plan.chosen_taint().ok_or_else(|| WriteError::NoControlPlane(why_not()))?;
                return Ok(Look { cluster, journal, plan, taint, misfit: None });
            }
        };
        Ok(Look { cluster, journal, plan: Plan::default(), taint: Taint::default(), misfit: Some(misfit) })
    }

    fn refusals(&self, Look { cluster, journal, plan, taint, misfit }: &Look) -> Vec<String> {
        if let Some(misfit) = misfit {
            return vec![misfit.clone()];
        }
        let differences = self.job.saved.iter().flat_map(|saved| saved.differences(plan, journal));
        let mut refusals: Vec<_> =
            differences.map(|what| format!("changed since the plan was saved: {what}")).collect();
        if refusals.is_empty() {
            refusals.extend(plan.blockers.iter().map(|blocker| blocker.message.clone()));
            refusals.extend(no_execute_refusal(cluster, taint, &plan.steps));
        }
        refusals
    }

    fn show(&self, look: &Look) {
        (self.show)(&Survey::new(&look.cluster, &self.job.policy), &look.plan);
    }

    fn executor(&self, decided: Decided) -> Executor<'_, O> {
        Executor {
            session: &self.session,
            writer: Writer::new(self.session.objects.clone(), decided),
            done: &self.done,
        }
    }

    fn end_without_steps(&self, look: Look, refusals: Vec<String>) -> Applied {
        if !refusals.is_empty() {
            return self.end(look, Ending::Refused, refusals);
        }
        let verification = Some(Verification::new(&look.cluster, &look.plan, &pending_counts(&look.cluster)));
        let ending = if self.done.borrow().is_empty() { Ending::Unchanged } else { Ending::Applied };
        let (report, cluster) = self.end(look, ending, Vec::new());
        (Report { verification, ..report }, cluster)
    }

    fn end(&self, look: Look, result: Ending, reasons: Vec<String>) -> Applied {
        (Report { result, reasons, plan: look.plan, done: self.done.take(), verification: None }, look.cluster)
    }
}
