//! Moves one workload's pods off some nodes, which a taint or a cordon has closed.
//!
//! Others write too. So before each restart and each eviction the workload is read again, and `advise` is asked.

use advise::apply::{MoveResult, Standing, WorkloadStatus};
use advise::journal::{Cause, Edit, Rollout};
use advise::plan::{DELETED, Move, Recheck, Step};
use advise::words::some_of;
use cluster::{Kind, Pod};
use serde_json::json;
use tokio::time::Instant;

use super::settle::{GRACE, pause};
use super::{Action, status};
use crate::RequestError;
use crate::session::{Operator, Progress, Session};
use crate::write::{Address, Race, WriteError, Writer};

pub(crate) struct Mover<'a, O> {
    session: &'a Session<'a, O>,
    /// `None` where the caller keeps its own record of the move.
    writer: Option<&'a Writer>,
    recheck: &'a Recheck,
    step: &'a Step,
    moving: &'a Move,
    rollout: Rollout,
}

/// Why a move ends early.
enum Halt {
    /// The workload has changed. The run goes on without it.
    Skip(String),
    Fail(WriteError),
}

impl From<WriteError> for Halt {
    fn from(error: WriteError) -> Self {
        Self::Fail(error)
    }
}

impl Halt {
    fn skip(reason: &str) -> Self {
        Self::Skip(reason.to_owned())
    }
}

impl<'a, O: Operator> Mover<'a, O> {
    /// `moving` is the move of `step`.
    pub fn new(
        session: &'a Session<'a, O>,
        writer: Option<&'a Writer>,
        recheck: &'a Recheck,
        step: &'a Step,
        moving: &'a Move,
    ) -> Self {
        let cause = if matches!(step, Step::Restart(_)) { Cause::Restart } else { Cause::Eviction };
        Self { session, writer, recheck, step, moving, rollout: Rollout::of(cause, moving) }
    }

    /// Gives `Moved` or `Skipped`. After an error the move stays in the journal, for the next run to wait for.
    pub async fn run(&self) -> Result<Action, WriteError> {
        let action = match self.replace_pods().await {
            Ok(action) => action,
            Err(Halt::Skip(reason)) => Action::Skipped { reason },
            Err(Halt::Fail(error)) => return Err(error),
        };
        if let Some(writer) = self.writer {
            writer.journal.update(|journal| journal.finish(&self.rollout)).await?;
        }
        Ok(action)
    }

    async fn replace_pods(&self) -> Result<Action, Halt> {
        let nodes = &self.recheck.nodes;
        let before = self.cleared_with_room().await?;
        if let Some(writer) = self.writer {
            writer.start(&self.rollout).await?;
        }
        let mut after = None;
        if self.rollout.cause == Cause::Restart {
            self.restart().await?;
            after = self.settled().await?;
        } else {
            for pod in before.in_order_of_eviction(nodes) {
                if let Some(status) = &after {
                    match WorkloadStatus::moved_since(status, &before, nodes) {
                        MoveResult::Remains => drop(self.cleared_with_room().await?),
                        _ => break,
                    }
                }
                self.evict(&pod).await?;
                after = self.settled().await?;
            }
        }
        let Some(after) = after else {
            let (from, to) = (before.nodes_among(nodes), Vec::new());
            return Ok(Action::Moved { ready: before.ready(), desired: before.desired(), from, to });
        };
        match after.moved_since(&before, nodes) {
            MoveResult::Moved { from, to } => {
                Ok(Action::Moved { ready: after.ready(), desired: after.desired(), from, to })
            }
            MoveResult::Remains => Err(Halt::skip("its rollout has been taken back, and its old pods remain")),
            MoveResult::Gone(reason) => Err(Halt::skip(reason)),
            MoveResult::CameBack(nodes) => {
                let (workload, nodes) = (&self.moving.workload, some_of(nodes));
                Err(WriteError::Blocked(format!("the new pods of {workload} went back to {nodes}")).into())
            }
        }
    }

    /// The workload as it is now, if the step may still be taken, and whether it stops a pod before its replacement runs.
    async fn cleared(&self) -> Result<(WorkloadStatus, bool), Halt> {
        let (objects, target) = (&self.session.objects, &self.moving.target);
        let (address, started) = (Address::of(target)?, Instant::now());
        loop {
            let status = status::read(objects, target).await?.ok_or(Halt::skip(DELETED))?;
            // Its pods tell nothing of a spec that the controller has not acted on, or that has changed since.
            if status.is_observed() {
                let verdict = self.recheck.of_move(self.step, self.moving, &status.records);
                if objects.get(&address).await?.is_some_and(|latest| status.has_the_spec_of(&latest)) {
                    return Ok((status, verdict.map_err(Halt::Skip)?));
                }
            }
            let after = self.session.options.timeout;
            if started.elapsed() > after {
                return Err(
                    WriteError::TimedOut { what: format!("the controller of {target} to catch up"), after }.into()
                );
            }
            pause(started).await;
        }
    }

    /// Room takes a read of the whole cluster, so it is checked only where the lack of it would cost a pod.
    /// In a dry run the nodes are still open, and the plan has just checked it.
    async fn cleared_with_room(&self) -> Result<WorkloadStatus, Halt> {
        let (status, stops_a_pod_first) = self.cleared().await?;
        if stops_a_pod_first && !self.session.objects.is_dry_run {
            let cluster = self.session.connection.read_cluster().await.map_err(WriteError::from)?;
            self.recheck.of_room(self.step, self.moving, &cluster).map_err(Halt::Skip)?;
        }
        Ok(status)
    }

    /// The patch holds only for the version that was cleared. The annotation is never undone: that would be a restart.
    async fn restart(&self) -> Result<(), Halt> {
        let address = Address::of(&self.moving.target)?;
        let edit = Edit::restart(format!("{:.3}", jiff::Timestamp::now()));
        let mut race = Race::over(&address);
        while self.session.objects.patch(&address, &edit.patch_for(&self.cleared().await?.0.object)).await?.is_none() {
            // A try whose answer was lost may have landed.
            if self.session.objects.get(&address).await?.is_some_and(|latest| edit.is_made(&latest)) {
                break;
            }
            race.lost().await?;
        }
        Ok(())
    }

    /// A budget's count lags the pods, so a refusal must last before it is final.
    async fn evict(&self, pod: &Pod) -> Result<(), Halt> {
        let Session { objects, options, operator, .. } = self.session;
        let address = Address::new(Kind::Pod, &pod.metadata.namespace, &pod.metadata.name);
        let patience = if objects.is_dry_run { Default::default() } else { GRACE.min(options.timeout) };
        let (started, mut is_told) = (Instant::now(), false);
        loop {
            self.cleared().await?;
            let refusal = match objects.evict(&address, json!({"uid": pod.metadata.uid})).await {
                Err(WriteError::Request(RequestError::Budget(refusal))) => refusal,
                other => return Ok(other.map(drop)?),
            };
            if started.elapsed() >= patience {
                let pod = pod.metadata.path();
                return Err(WriteError::Blocked(format!("pod {pod} may not be evicted: {refusal}")).into());
            }
            if !std::mem::replace(&mut is_told, true) {
                operator.tell(Progress::Replacing { workload: &self.moving.workload, state: &refusal });
            }
            pause(started).await;
        }
    }

    /// `None` in a dry run.
    async fn settled(&self) -> Result<Option<WorkloadStatus>, Halt> {
        if self.session.objects.is_dry_run {
            return Ok(None);
        }
        match self.session.settle(&self.rollout).await? {
            None => Err(Halt::skip(DELETED)),
            Some((_, Standing::Paused)) => Err(Halt::skip(super::settle::PAUSED)),
            Some((status, _)) => Ok(Some(status)),
        }
    }
}
