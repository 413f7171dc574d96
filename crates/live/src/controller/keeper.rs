//! The one part that writes. It asks `advise` what is missing whenever a node, the journal or the policy changes.

use std::sync::Arc;
use std::time::{Duration, Instant};

use advise::controller::{Approval, Hold, Mark, Pace, Reason, Repair, Turn, Want, repair};
use advise::journal::{Decided, Journal};
use advise::words::some_of;
use cluster::{Cluster, Coverage, Labels};
use tokio::time::{timeout, timeout_at};
use tracing::{info, warn};

use super::events::{Announcer, Events};
use super::{Shared, Status};
use crate::request::causes;
use crate::write::{JournalStore, Objects, WriteError, Writer};

/// One write that hangs must not keep the others waiting.
const WRITE_LIMIT: Duration = Duration::from_secs(15);
const JOURNAL_RETRY: Duration = Duration::from_secs(5);

pub(super) struct Keeper<'a> {
    shared: &'a Shared,
    writer: Writer,
    events: Events,
    announcer: Announcer,
    pace: Pace,
}

/// What one round has left undone, and when to look again even if nothing changes.
#[derive(Default)]
struct Round {
    holds: Vec<Hold>,
    again: Vec<Instant>,
}

impl<'a> Keeper<'a> {
    pub fn new(shared: &'a Shared, events: Events) -> Self {
        // It decides nothing, so that a repair cannot overwrite the taint that an `apply` has just chosen.
        let writer = Writer::new(JournalStore::new(Objects::new(&shared.connection)), Decided::default());
        let (announcer, pace) = Default::default();
        Self { shared, writer, events, announcer, pace }
    }

    pub async fn keep(mut self) {
        loop {
            let again = self.round().await;
            let woken = self.shared.wake_keeper.notified();
            match again {
                Some(at) => timeout_at(at.into(), woken).await.unwrap_or_default(),
                None => woken.await,
            }
        }
    }

    async fn round(&mut self) -> Option<Instant> {
        let Self { shared, .. } = *self;
        let cluster = Cluster::new(shared.store.landmarks()?, Coverage::default());
        let Status { policy, assessed, is_leader, .. } = shared.status().clone();
        let journalled = Journal::of(&cluster).ok().and_then(|journal| journal.decided.taint);
        let is_valid = assessed
            .as_ref()
            .is_some_and(|it| Arc::ptr_eq(&it.policy, &policy) && shared.store.epoch() == Some(it.epoch));
        let assessment = assessed.as_ref().map(|assessed| &assessed.assessment);
        let approval = assessment.and_then(|it| it.approval.as_ref()).filter(|_| is_valid);
        let in_force = approval.filter(|approval| approval.decided.taint == journalled);
        let labels = in_force.map_or_else(Labels::default, |approval| approval.labels.clone());

        let Repair { wants, holds } = repair(&cluster, &policy, &labels, |node| shared.store.pods_on(node));
        let mut round = Round { holds, ..Round::default() };
        round.holds.extend(assessment.and_then(|it| it.hold.clone()).filter(|hold| !round.holds.contains(hold)));
        for want in &wants {
            self.meet(want, &mut round).await;
        }
        if let Some(approval) = approval.filter(|approval| in_force.is_none() && approval.follows == journalled) {
            self.record(approval, &mut round).await;
        }
        shared.status().waiting = round.holds.iter().map(|hold| hold.reason).collect();
        let told = if is_leader || shared.is_audit { &round.holds[..] } else { &[] };
        let (news, again) = self.announcer.news(told, Instant::now());
        news.into_iter().for_each(|hold| self.events.warn(&hold.reason.to_string(), &hold.nodes, &hold.message));
        round.again.into_iter().chain(again).min()
    }

    async fn meet(&mut self, want: &Want, round: &mut Round) {
        if self.shared.is_audit {
            return round.holds.push(want.held(Reason::AuditOnly, format!("would set {} on {}", want.mark, want.node)));
        }
        if !self.shared.status().is_leader {
            return;
        }
        let mut is_met = false;
        if self.pace.turn(want, Instant::now()) == Turn::Now {
            let outcome = self.set(want).await;
            is_met = outcome.is_ok();
            match outcome {
                Ok(is_change) => self.pace.succeeded(want, is_change, Instant::now()),
                Err(cause) => self.pace.failed(want, &cause, Instant::now()),
            }
        }
        if let Turn::At(at, hold) = self.pace.turn(want, Instant::now()) {
            round.again.push(at);
            round.holds.extend(hold.filter(|_| !is_met));
        }
    }

    /// Gives whether the node had to change.
    async fn set(&self, Want { node, mark, .. }: &Want) -> Result<bool, String> {
        let change = match mark {
            Mark::Taint(taint) => self.write(self.writer.taint(node, taint)).await?,
            Mark::Label(key, value) => self.write(self.writer.label(node, key, value)).await?,
        };
        if change.is_some() {
            let mut status = self.shared.status();
            let (reason, count) = match mark {
                Mark::Taint(_) => ("Tainted", &mut status.taints_set),
                Mark::Label(..) => ("Labelled", &mut status.labels_set),
            };
            *count += 1;
            self.events.note(reason, node, &format!("set {mark} on {node}"));
        }
        Ok(change.is_some())
    }

    /// The first isolation only records the taint. The journal's watch then starts the repair that sets it.
    async fn record(&self, approval: &Approval, round: &mut Round) {
        let Some(taint) = &approval.decided.taint else { return };
        let held = |reason, message| Hold { reason, nodes: approval.nodes.clone(), message };
        if self.shared.is_audit && !approval.nodes.is_empty() {
            let message = format!("the plan is safe: would set {taint} on {}", some_of(&approval.nodes));
            round.holds.push(held(Reason::AuditOnly, message));
        }
        if !self.shared.status().is_leader {
            return;
        }
        let decide = |journal: &mut Journal| {
            if journal.decided.taint == approval.follows {
                journal.decide(&approval.decided);
            }
        };
        match self.write(self.writer.journal.update(decide)).await {
            Ok(()) => info!(%taint, "the plan is safe"),
            Err(cause) => {
                round.holds.push(held(Reason::WriteFailed, format!("cannot record {taint} in the journal: {cause}")));
                round.again.push(Instant::now() + JOURNAL_RETRY);
            }
        }
    }

    async fn write<T>(&self, work: impl Future<Output = Result<T, WriteError>>) -> Result<T, String> {
        let late = WriteError::TimedOut { what: "the API server".into(), after: WRITE_LIMIT };
        timeout(WRITE_LIMIT, work).await.unwrap_or(Err(late)).map_err(|error| {
            let cause = causes(&error);
            warn!(cause, "a write has failed, and will be tried again");
            self.shared.status().write_errors += 1;
            cause
        })
    }
}
