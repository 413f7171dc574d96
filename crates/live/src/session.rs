//! What `apply`, `undo` and `drain --apply` share: the person who runs them, and the turn that they take.

use std::time::Duration;

use advise::ObjectRef;
use tokio::time::timeout;

use crate::Connection;
use crate::apply::Done;
use crate::write::{Held, Lease, Objects, WriteError};

/// A dead API server must not keep the process from ending. The Lease then expires by itself.
const RELEASE_LIMIT: Duration = Duration::from_secs(10);

/// Something to tell the operator while a run goes on.
#[derive(Clone, Copy, Debug)]
pub enum Progress<'a> {
    WaitingForServer {
        cause: &'a str,
    },
    WaitingForNode(&'a str),
    WaitingForTurn {
        holder: &'a str,
    },
    Resuming(&'a ObjectRef),
    Replacing {
        workload: &'a ObjectRef,
        state: &'a str,
    },
    /// Why a drain's next step cannot be taken yet.
    HeldUp(&'a str),
    /// Someone deleted the journal during the run, and it has been written again.
    JournalRestored,
    /// The first change is about to be made.
    Writing,
    Done(&'a Done),
}

/// The person or script that runs the command.
pub trait Operator {
    fn tell(&self, progress: Progress);
    /// Asks whether to go on with what was last shown.
    fn agrees(&self) -> impl Future<Output = bool>;
    /// Completes when the operator wants the run to end.
    fn interrupts(&self) -> impl Future<Output = ()>;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Consent {
    Given,
    ToBeAsked,
    /// Neither given, nor is there anyone to ask.
    Absent,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DryRun {
    /// Sends no write at all.
    Client,
    /// The server checks every write, and stores none.
    Server,
}

#[derive(Clone, Copy, Debug)]
pub struct Options {
    pub consent: Consent,
    pub dry_run: Option<DryRun>,
    /// Limits each wait: for nodes, for the turn, and for a workload's next sign of progress.
    pub timeout: Duration,
}

pub(crate) struct Session<'a, O> {
    pub connection: &'a Connection,
    pub objects: Objects,
    pub options: Options,
    pub operator: &'a O,
    lease: Lease,
}

impl<'a, O: Operator> Session<'a, O> {
    pub fn new(connection: &'a Connection, options: Options, operator: &'a O, command: &str) -> Self {
        let lease = Lease::new(connection, Lease::TURN, &format!("{command}-{}", std::process::id()));
        let objects = Objects { is_dry_run: options.dry_run.is_some(), ..Objects::new(connection) };
        Self { connection, objects, options, operator, lease }
    }

    pub fn require_consent(&self) -> Result<(), WriteError> {
        let is_missing = self.options.consent == Consent::Absent && self.options.dry_run.is_none();
        if is_missing { Err(WriteError::CannotAsk) } else { Ok(()) }
    }

    pub fn asks(&self) -> bool {
        self.options.consent == Consent::ToBeAsked && self.options.dry_run.is_none()
    }

    pub async fn is_declined(&self) -> Result<bool, WriteError> {
        self.require_consent()?;
        Ok(self.asks() && !self.interruptible(async { Ok(self.operator.agrees().await) }).await?)
    }

    pub async fn interruptible<T>(&self, work: impl Future<Output = Result<T, WriteError>>) -> Result<T, WriteError> {
        tokio::select! {
            biased;
            () = self.operator.interrupts() => Err(WriteError::Interrupted),
            result = work => result,
        }
    }

    /// Runs `work` under the Lease, and gives the Lease back however that ends. A dry run needs no turn.
    pub async fn in_turn<T>(&self, work: impl Future<Output = Result<T, WriteError>>) -> Result<T, WriteError> {
        if self.objects.is_dry_run {
            return self.interruptible(work).await;
        }
        let result = self.interruptible(async { self.acquire().await?.guard(work).await? }).await;
        let _ = timeout(RELEASE_LIMIT, self.lease.release()).await;
        result
    }

    async fn acquire(&self) -> Result<Held, WriteError> {
        let mut what = format!("Lease kube-system/{}", Lease::TURN);
        let waiting = |holder: &str| {
            what = format!("another run to end: {holder} holds Lease kube-system/{}", Lease::TURN);
            self.operator.tell(Progress::WaitingForTurn { holder });
        };
        let after = self.options.timeout;
        timeout(after, self.lease.acquire(waiting)).await.map_err(|_| WriteError::TimedOut { what, after })?
    }
}
