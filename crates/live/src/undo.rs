//! Takes back what the journal records.

use std::collections::BTreeMap;

use advise::journal::{Decided, Journal, Reversal};
use advise::undo::{LeftAlone, Revert, Undo};
use advise::{ObjectRef, Policy};
use cluster::Kind;
use schemars::JsonSchema;
use serde::Serialize;

use crate::Connection;
use crate::apply::{Action, Done, Ending};
use crate::session::{DryRun, Operator, Options, Progress, Session};
use crate::write::{Address, JournalStore, Lease, Needs, WriteError, Writer};

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct UndoReport {
    pub result: Ending,
    /// Why it was refused.
    pub reasons: Vec<String>,
    #[serde(flatten)]
    pub undo: Undo,
}

/// `show` presents what would be reverted, before the operator is asked.
pub async fn undo(
    connection: &Connection,
    policy: &Policy,
    options: Options,
    operator: &impl Operator,
    show: &dyn Fn(&Undo),
) -> Result<UndoReport, WriteError> {
    let session = Session::new(connection, options, operator, "undo");
    let shown = match session.interruptible(session.consider(policy)).await? {
        Ok(undo) => undo,
        Err(report) => return Ok(report),
    };
    if options.dry_run != Some(DryRun::Client) {
        session.interruptible(needs_of(&shown)?.check(connection)).await?;
    }
    show(&shown);
    if options.dry_run == Some(DryRun::Client) {
        return Ok(UndoReport::new(Ending::DryRun, shown));
    }
    if session.is_declined().await? {
        return Ok(UndoReport::new(Ending::Declined, shown));
    }
    let carry_out = async {
        let undo = match session.consider(policy).await? {
            Ok(undo) => undo,
            Err(report) => return Ok(report),
        };
        if undo.reverts.iter().any(|revert| !shown.reverts.contains(revert)) {
            if session.asks() {
                return Ok(UndoReport::refused("there is more to revert than when the question was asked".into()));
            }
            needs_of(&undo)?.check(connection).await?;
            show(&undo);
        }
        session.revert_all(undo).await
    };
    session.in_turn(carry_out).await
}

impl UndoReport {
    fn new(result: Ending, undo: Undo) -> Self {
        Self { result, reasons: Vec::new(), undo }
    }

    fn refused(reason: String) -> Self {
        Self { reasons: vec![reason], ..Self::new(Ending::Refused, Undo::default()) }
    }
}

fn needs_of(undo: &Undo) -> Result<Needs, WriteError> {
    let mut needs = Needs::of_a_turn();
    for revert in &undo.reverts {
        needs.add(&["patch"], &Address::of(&revert.object)?);
    }
    Ok(needs)
}

impl<O: Operator> Session<'_, O> {
    /// What there is to undo, or else the report with which the run ends.
    async fn consider(&self, policy: &Policy) -> Result<Result<Undo, UndoReport>, WriteError> {
        if let Some(holder) = Lease::new(self.connection, Lease::CONTROLLER, "undo").living_holder().await? {
            return Ok(Err(UndoReport::refused(format!(
                "a controller is running, and would set the taint again: {holder} holds Lease kube-system/{}. \
                 Stop or uninstall it first",
                Lease::CONTROLLER
            ))));
        }
        let journal = JournalStore::new(self.objects.clone()).read().await?;
        let mut objects = BTreeMap::new();
        for node in self.objects.list(&Address::new(Kind::Node, "", ""), "labelSelector", "").await? {
            objects.insert(ObjectRef::node(node["metadata"]["name"].as_str().unwrap_or_default()), node);
        }
        if journal == Journal::default() {
            return Ok(Err(UndoReport::new(Ending::Unchanged, advise::undo::without_a_journal(&objects, policy)?)));
        }
        for object in journal.changes.iter().map(|change| &change.object).filter(|it| it.kind != Kind::Node.name()) {
            objects.extend(self.objects.get(&Address::of(object)?).await?.map(|found| (object.clone(), found)));
        }
        Ok(Ok(advise::undo::undo(&journal, objects)))
    }

    async fn revert_all(&self, mut undo: Undo) -> Result<UndoReport, WriteError> {
        let writer = Writer::new(JournalStore::new(self.objects.clone()), Decided::default());
        self.operator.tell(Progress::Writing);
        for revert in std::mem::take(&mut undo.reverts) {
            match self.revert(&writer, &revert).await? {
                Some(reason) => undo.left_alone.push(LeftAlone::new(&revert.change, reason)),
                None => undo.reverts.push(revert),
            }
        }
        // What is left needed no reversal, but the fields of a fix may still be ours.
        for change in writer.journal.read().await?.changes.iter().filter(|change| change.is_a_fix()) {
            writer.disown(&change.object).await?;
        }
        writer.journal.update(|journal| *journal = Journal::default()).await?;
        Ok(UndoReport::new(if self.objects.is_dry_run { Ending::DryRun } else { Ending::Applied }, undo))
    }

    /// Gives the reason where the change has to stay.
    async fn revert(&self, writer: &Writer, revert: &Revert) -> Result<Option<String>, WriteError> {
        match writer.revert(&revert.change).await {
            Ok(Reversal::Overtaken(reason)) => return Ok(Some(reason)),
            // A Job's template is frozen once the Job has started.
            Err(WriteError::Request(error)) if error.code() == Some(422) && revert.object.kind == Kind::Job.name() => {
                return Ok(Some("the Job has started, so its template can no longer change".into()));
            }
            other => other?,
        };
        let action = Action::Reverted { change: revert.removes.clone() };
        self.operator.tell(Progress::Done(&Done { object: revert.object.clone(), action }));
        Ok(None)
    }
}
