//! `drain --apply`: plans, asks, takes its turn, cordons, and then plans again before every step.

mod report;
mod steps;

use std::cell::RefCell;

use advise::drain::{DrainStep, MovePlan, PodsToMove, Request, plan_moves};
use advise::plan::Recheck;
use advise::{Policy, Survey};
use cluster::Cluster;
use tokio::time::Instant;

pub use report::{Reached, Report};

use self::steps::{Attempt, Steps};
use crate::Connection;
use crate::apply::Ending;
use crate::apply::settle::pause;
use crate::session::{DryRun, Operator, Options, Progress, Session};
use crate::write::WriteError;

pub struct Job {
    pub policy: Policy,
    pub request: Request,
}

/// The report, and the cluster as it was last read.
pub type Drained = (Report, Cluster);

/// `show` presents the plan before the operator is asked. After an error, `reached` says where the run has got to.
pub async fn drain(
    connection: &Connection,
    job: &Job,
    options: Options,
    operator: &impl Operator,
    show: &dyn Fn(&Survey, &MovePlan),
    reached: &RefCell<Reached>,
) -> Result<Drained, WriteError> {
    let session = &Session::new(connection, options, operator, "drain");
    let cluster = session.interruptible(async { Ok(connection.read_cluster().await?) }).await?;
    let request = job.request.fixed(&Survey::new(&cluster, &job.policy))?;
    let run = Run { session, policy: &job.policy, request, steps: Steps { session, reached } };
    run.run(run.plan(cluster, &PodsToMove::All)?, show).await
}

struct Run<'a, O> {
    session: &'a Session<'a, O>,
    policy: &'a Policy,
    request: Request,
    steps: Steps<'a, O>,
}

/// The cluster at one moment, and what is still to be done.
struct Look {
    cluster: Cluster,
    plan: MovePlan,
}

impl<O: Operator> Run<'_, O> {
    async fn run(&self, first: Look, show: &dyn Fn(&Survey, &MovePlan)) -> Result<Drained, WriteError> {
        let session = self.session;
        let (look, is_resumed) = session.interruptible(self.after_an_earlier_run(first)).await?;
        if !look.plan.refusals.is_empty() {
            let refusals = look.plan.refusals.clone();
            return Ok(self.end(look, None, Ending::Refused, refusals));
        }
        if look.plan.has_nothing_to_do() && !is_resumed {
            return Ok(self.end(look, None, Ending::Unchanged, Vec::new()));
        }
        if session.options.dry_run != Some(DryRun::Client) {
            session.interruptible(steps::needs_of(&look.plan)?.check(session.connection)).await?;
        }
        show(&Survey::new(&look.cluster, self.policy), &look.plan);
        if let Some(dry_run) = session.options.dry_run {
            if dry_run == DryRun::Server {
                session.interruptible(self.steps.rehearse(&look.plan, &self.recheck(&look))).await?;
            }
            return Ok(self.end(look, None, Ending::DryRun, Vec::new()));
        }
        if session.is_declined().await? {
            return Ok(self.end(look, None, Ending::Declined, Vec::new()));
        }
        drop(look.cluster);
        session.in_turn(self.carry_out(look.plan)).await
    }

    /// Waits for the step that an earlier run left underway, so that the plan is made from a cluster at rest. A step
    /// that is stuck is a refusal.
    async fn after_an_earlier_run(&self, look: Look) -> Result<(Look, bool), WriteError> {
        let underway = self.steps.underway(&look.plan.nodes).await?;
        if underway.is_empty() || self.session.objects.is_dry_run {
            return Ok((look, false));
        }
        drop(look);
        for step in underway.iter().filter(|step| !self.request.accepts(step.workload())) {
            self.session.operator.tell(Progress::Resuming(step.workload()));
            match self.steps.see_through(step).await {
                Err(WriteError::Blocked(reason)) => {
                    let mut look = self.look(&PodsToMove::All).await?;
                    let (path, reason) = (step.workload().path(), reason.trim_end_matches('.'));
                    look.plan.refuse(format!(
                        "an earlier run began to move {path}, and {reason}. --accept goes on without it"
                    ));
                    return Ok((look, true));
                }
                other => other?,
            }
        }
        Ok((self.look(&PodsToMove::All).await?, true))
    }

    /// The question and the wait for the Lease take time, so this starts from a fresh plan.
    async fn carry_out(&self, agreed: MovePlan) -> Result<Drained, WriteError> {
        let (look, _) = self.after_an_earlier_run(self.look(&PodsToMove::All).await?).await?;
        let objections = look.plan.objections_since(&agreed, &self.request);
        if !objections.is_empty() {
            return Ok(self.end(look, None, Ending::Refused, objections));
        }
        self.session.operator.tell(Progress::Writing);
        for node in &look.plan.cordons {
            self.steps.cordon(node).await?;
        }
        drop(look);
        let (result, reasons) = match self.move_all(&agreed).await {
            Ok(reasons) if reasons.is_empty() => (Ending::Applied, reasons),
            Ok(reasons) => (Ending::Stopped, reasons),
            Err(WriteError::Blocked(reason)) => (Ending::Stopped, vec![reason]),
            Err(error) => return Err(error),
        };
        Ok(self.end(self.look(&PodsToMove::All).await?, Some(agreed), result, reasons))
    }

    /// Takes the first step of a fresh plan until there is none, and otherwise gives the reasons to stop.
    async fn move_all(&self, agreed: &MovePlan) -> Result<Vec<String>, WriteError> {
        let (mut pods, mut progressed, mut shown) = (PodsToMove::All, Instant::now(), String::new());
        loop {
            let look = self.look(&pods).await?;
            pods = PodsToMove::Only(look.plan.pods.keys().cloned().collect());
            if let Some(node) = look.plan.cordons.first() {
                return Ok(vec![format!("something has uncordoned {node}")]);
            }
            let objections = look.plan.objections_since(agreed, &self.request);
            // An objection may pass, as one does while a database switches over. Nothing is written meanwhile.
            let reasons = match look.plan.steps.first() {
                _ if look.plan.pods.is_empty() => return self.steps.forget(&agreed.nodes).await.map(|()| Vec::new()),
                _ if !objections.is_empty() => objections,
                None => vec!["no pod that is left can be evicted".to_owned()],
                Some(step) => match self.take(step, &look).await? {
                    Attempt::Done => {
                        progressed = Instant::now();
                        continue;
                    }
                    Attempt::NotYet(reason) => vec![reason],
                },
            };
            if progressed.elapsed() > self.session.options.timeout {
                return Ok(reasons);
            }
            if reasons[0] != shown {
                self.session.operator.tell(Progress::HeldUp(&reasons[0]));
                shown.clone_from(&reasons[0]);
            }
            pause(progressed).await;
        }
    }

    async fn take(&self, step: &DrainStep, look: &Look) -> Result<Attempt, WriteError> {
        self.steps.note(&look.plan.nodes[0], Some(step)).await?;
        self.steps.take(step, &self.recheck(look)).await
    }

    fn recheck(&self, look: &Look) -> Recheck {
        Recheck::new(&Survey::new(&look.cluster, self.policy), &look.plan.nodes)
    }

    async fn look(&self, pods: &PodsToMove) -> Result<Look, WriteError> {
        self.plan(self.session.connection.read_cluster().await?, pods)
    }

    fn end(&self, look: Look, agreed: Option<MovePlan>, result: Ending, reasons: Vec<String>) -> Drained {
        let (remaining_pods, reached) = (look.plan.pod_names(), self.steps.reached.borrow().clone());
        (Report { result, reasons, plan: agreed.unwrap_or(look.plan), reached, remaining_pods }, look.cluster)
    }

    fn plan(&self, cluster: Cluster, pods: &PodsToMove) -> Result<Look, WriteError> {
        let plan = plan_moves(&Survey::new(&cluster, self.policy), &self.request, pods)?;
        let cordoned = plan.nodes.iter().filter(|node| !plan.cordons.contains(node));
        self.steps.reached.borrow_mut().cordoned = cordoned.cloned().collect();
        Ok(Look { cluster, plan })
    }
}
