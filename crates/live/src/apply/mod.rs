//! Plans from live state, asks, takes its turn, plans again, carries the steps out, and verifies.

pub(crate) mod moves;
mod nodes;
mod report;
pub(crate) mod settle;
mod status;
mod steps;

use std::cell::RefCell;

use advise::apply::{SavedPlan, Verification, decided_by, new_steps, pending_counts, policy_afterwards, refusals};
use advise::journal::{Decided, Journal};
use advise::plan::{Plan, PlanError, Request};
use advise::words::some_of;
use advise::{Policy, Survey};
use cluster::{Cluster, Taint};

pub use report::{Action, Done, Ending, Report};
pub(crate) use steps::add_needs;

use crate::Connection;
use crate::session::{DryRun, Operator, Options, Progress, Session};
use crate::write::{JournalStore, WriteError, Writer};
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
struct PlannedState {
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
        let mut state = session.interruptible(self.plan(&self.job.policy)).await?;
        if state.plan.unfinished.iter().any(|each| each.comes_first) && session.options.dry_run.is_none() {
            match self.resume(&state).await {
                Err(WriteError::Blocked(reason)) => return Ok(self.end(state, Ending::Stopped, vec![reason])),
                other => other?,
            }
            state = session.interruptible(self.plan(&self.job.policy)).await?;
        }
        let refusals = self.refusals(&state);
        if !refusals.is_empty() || state.plan.has_nothing_to_do() {
            return Ok(self.end_without_steps(state, refusals));
        }
        if session.options.dry_run != Some(DryRun::Client) {
            session.interruptible(steps::needs_of(&state.plan)?.check(session.connection)).await?;
        }
        self.show(&state);
        if session.options.dry_run == Some(DryRun::Client) {
            return Ok(self.end(state, Ending::DryRun, Vec::new()));
        }
        if session.is_declined().await? {
            return Ok(self.end(state, Ending::Declined, Vec::new()));
        }
        let agreed = state.plan;
        drop(state.cluster);
        session.in_turn(self.carry_out(agreed)).await
    }

    /// The question and the wait for the Lease take time, so this starts from a fresh plan.
    async fn carry_out(&self, agreed: Plan) -> Result<Applied, WriteError> {
        let state = self.plan(&self.job.policy).await?;
        let mut refusals = self.refusals(&state);
        let news = new_steps(&agreed.steps, &state.plan.steps);
        if self.session.asks() && refusals.is_empty() {
            refusals.extend(news.iter().map(|new| format!("the plan has changed since the question: {new}")));
        }
        if !refusals.is_empty() || state.plan.has_nothing_to_do() {
            return Ok(self.end_without_steps(state, refusals));
        }
        if !news.is_empty() {
            steps::needs_of(&state.plan)?.check(self.session.connection).await?;
            self.show(&state);
        }
        let journal = JournalStore::restoring(self.session.objects.clone(), state.journal.clone());
        let executor =
            self.executor(&state, journal, decided_by(&Survey::new(&state.cluster, &self.job.policy), &state.plan));
        self.session.operator.tell(Progress::Writing);
        let outcome = executor.carry_out().await;
        if executor.writer.journal.was_restored() {
            self.session.operator.tell(Progress::JournalRestored);
        }
        match outcome {
            Err(WriteError::Blocked(reason)) => Ok(self.end(state, Ending::Stopped, vec![reason])),
            Err(error) => Err(error),
            Ok(()) if self.session.objects.is_dry_run => Ok(self.end(state, Ending::DryRun, Vec::new())),
            Ok(()) => self.verify(state).await,
        }
    }

    async fn verify(&self, before: PlannedState) -> Result<Applied, WriteError> {
        let pending_before = pending_counts(&before.cluster);
        drop(before.cluster);
        let after = self.plan(&policy_afterwards(&self.job.policy)).await?;
        let verification = Verification::new(&after.cluster, &after.plan, &pending_before);
        let (ending, reasons) = match &verification.reverted_nodes[..] {
            [] => (Ending::Applied, Vec::new()),
            nodes => (Ending::Stopped, vec![format!("{} lacks the taint or a label after all", some_of(nodes))]),
        };
        let (report, cluster) = self.end(PlannedState { plan: before.plan, ..after }, ending, reasons);
        Ok((Report { verification: Some(verification), ..report }, cluster))
    }

    /// Sees through the fixes that an earlier run started, so that the plan is made from a cluster at rest.
    async fn resume(&self, state: &PlannedState) -> Result<(), WriteError> {
        self.session.require_consent()?;
        self.session.interruptible(steps::needs_of(&state.plan)?.check(self.session.connection)).await?;
        let executor = self.executor(state, JournalStore::new(self.session.objects.clone()), Decided::default());
        self.session.in_turn(executor.resume(true)).await
    }

    async fn plan(&self, policy: &Policy) -> Result<PlannedState, WriteError> {
        let cluster = self.session.connection.read_cluster().await?;
        let journal = cluster.journal.as_deref().map_or(Ok(Journal::default()), Journal::whole_in)?;
        let saved = self.job.saved.as_ref();
        let planned = advise::plan::plan(&Survey::new(&cluster, policy), &self.job.request);
        let misfit = match (saved.and_then(|saved| saved.other_cluster(&cluster)), planned) {
            (Some(other), _) => other,
            (_, Err(error @ (PlanError::Name(_) | PlanError::NoFix { .. }))) if saved.is_some() => {
                format!("the saved plan no longer holds: {error}")
            }
            (_, planned) => {
                let plan = planned?;
                let why_not = || plan.blockers.iter().map(|blocker| blocker.message.as_str()).collect();
                let taint = plan.chosen_taint().ok_or_else(|| WriteError::NoControlPlane(why_not()))?;
                return Ok(PlannedState { cluster, journal, plan, taint, misfit: None });
            }
        };
        Ok(PlannedState { cluster, journal, plan: Plan::default(), taint: Taint::default(), misfit: Some(misfit) })
    }

    fn refusals(&self, PlannedState { cluster, journal, plan, misfit, .. }: &PlannedState) -> Vec<String> {
        match misfit {
            Some(misfit) => vec![misfit.clone()],
            None => refusals(cluster, journal, plan, self.job.saved.as_ref()),
        }
    }

    fn show(&self, state: &PlannedState) {
        (self.show)(&Survey::new(&state.cluster, &self.job.policy), &state.plan);
    }

    fn executor<'e>(&'e self, state: &'e PlannedState, journal: JournalStore, decided: Decided) -> Executor<'e, O> {
        let writer = Writer::new(journal, decided);
        Executor { session: &self.session, policy: &self.job.policy, state, writer, done: &self.done }
    }

    fn end_without_steps(&self, state: PlannedState, refusals: Vec<String>) -> Applied {
        if !refusals.is_empty() {
            return self.end(state, Ending::Refused, refusals);
        }
        let verification = Some(Verification::new(&state.cluster, &state.plan, &pending_counts(&state.cluster)));
        let ending = if self.done.borrow().is_empty() { Ending::Unchanged } else { Ending::Applied };
        let (report, cluster) = self.end(state, ending, Vec::new());
        (Report { verification, ..report }, cluster)
    }

    fn end(&self, state: PlannedState, result: Ending, reasons: Vec<String>) -> Applied {
        (Report { result, reasons, plan: state.plan, done: self.done.take(), verification: None }, state.cluster)
    }
}
