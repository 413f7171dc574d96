use advise::ObjectRef;
use advise::journal::{Alteration, Change, Decided, Edit, Journal, Reversal, Rollout, Wish};
use advise::plan::Fix;
use cluster::{Taint, Text};
use serde_json::Value;

use super::objects::Race;
use super::{Address, JournalStore, Objects, WriteError};

/// Changes nodes and workloads, and records each change in the journal first.
///
/// It needs no Lease to be safe: no write can overwrite another. Each method gives `None` where nothing had to change.
#[derive(Clone)]
pub struct Writer {
    pub(crate) objects: Objects,
    pub(crate) journal: JournalStore,
    decided: Decided,
}

impl Writer {
    /// `decided` goes into the journal with the first change.
    pub fn new(journal: JournalStore, decided: Decided) -> Self {
        Self { objects: journal.objects.clone(), journal, decided }
    }

    pub async fn taint(&self, node: &str, taint: &Taint) -> Result<Option<Change>, WriteError> {
        self.change(&ObjectRef::node(node), Wish::Taint(taint), None, async |_| Ok(())).await
    }

    pub async fn label(&self, node: &str, key: &Text, value: &Text) -> Result<Option<Change>, WriteError> {
        self.change(&ObjectRef::node(node), Wish::Label(key, value), None, async |_| Ok(())).await
    }

    /// `may_patch` is asked about each version of the controller that is to be patched.
    pub(crate) async fn fix(
        &self,
        fix: &Fix,
        rollout: &Rollout,
        may_patch: impl AsyncFn(&Value) -> Result<(), WriteError>,
    ) -> Result<Option<Change>, WriteError> {
        self.change(&fix.target, Wish::Fix(fix), Some(rollout), may_patch).await
    }

    /// Hands the fields that a fix or its reversal has written back to whoever applies the workload.
    pub(crate) async fn disown(&self, workload: &ObjectRef) -> Result<(), WriteError> {
        let address = Address::of(workload)?;
        let mut race = Race::over(&address);
        while let Some(current) = self.objects.get(&address).await?
            && let Some(edit) = Edit::disown(&current)
            && !self.edit(&address, &current, &edit).await?
        {
            race.lost().await?;
        }
        Ok(())
    }

    pub(crate) async fn start(&self, rollout: &Rollout) -> Result<(), WriteError> {
        let start = |journal: &mut Journal| {
            journal.decide(&self.decided);
            journal.start(rollout);
        };
        self.journal.update(start).await
    }

    /// Takes a change back, unless others have overtaken it, and then drops it from the journal.
    pub(crate) async fn revert(&self, change: &Change) -> Result<Reversal, WriteError> {
        let address = Address::of(&change.object)?;
        let mut race = Race::over(&address);
        let outcome = loop {
            let current = self.objects.get(&address).await?;
            match (change.reversal(current.as_ref()), current) {
                (Reversal::Edit(edit), Some(current)) if !self.edit(&address, &current, &edit).await? => {
                    race.lost().await?;
                }
                (outcome, _) => break outcome,
            }
        };
        if change.is_a_fix() {
            self.disown(&change.object).await?;
        }
        self.journal.update(|journal| journal.forget(change)).await?;
        Ok(outcome)
    }

    async fn change(
        &self,
        object: &ObjectRef,
        wish: Wish<'_>,
        rollout: Option<&Rollout>,
        may_patch: impl AsyncFn(&Value) -> Result<(), WriteError>,
    ) -> Result<Option<Change>, WriteError> {
        let address = Address::of(object)?;
        let mut race = Race::over(&address);
        let mut recorded = None;
        loop {
            let current = self.objects.existing(&address).await?;
            // Nothing left to do after a lost race most likely means that our own write landed.
            let Some((change, edit)) = wish.change(object, &current)? else { return Ok(recorded) };
            if let Err(refusal) = may_patch(&current).await {
                self.retract(recorded.as_ref(), rollout).await;
                return Err(refusal);
            }
            if recorded.as_ref() != Some(&change) {
                self.record(&change, rollout).await?;
            }
            match self.edit(&address, &current, &edit).await {
                Ok(true) => return Ok(Some(change)),
                Ok(false) => recorded = Some(change),
                Err(WriteError::Request(error)) if matches!(error.code(), Some(400 | 403 | 422)) => {
                    self.retract(Some(&change), rollout).await;
                    return Err(error.into());
                }
                Err(error) => return Err(error),
            }
            race.lost().await?;
        }
    }

    /// Whoever makes this change later, it was not us. The refusal that led here matters more than a failure.
    async fn retract(&self, recorded: Option<&Change>, rollout: Option<&Rollout>) {
        let Some(change) = recorded else { return };
        let retract = |journal: &mut Journal| {
            journal.forget(change);
            rollout.into_iter().for_each(|rollout| journal.finish(rollout));
        };
        let _ = self.journal.update(retract).await;
    }

    async fn record(&self, change: &Change, rollout: Option<&Rollout>) -> Result<(), WriteError> {
        // Tolerations come before the taint, and a controller that finds the taint here sets it at once.
        let is_early = matches!(change.alteration, Alteration::Toleration { .. });
        let decided = Decided { taint: self.decided.taint.clone().filter(|_| !is_early), ..self.decided.clone() };
        let record = |journal: &mut Journal| {
            journal.decide(&decided);
            journal.record(change);
            rollout.into_iter().for_each(|rollout| journal.start(rollout));
        };
        self.journal.update(record).await
    }

    /// `false` where the object has changed since `current` was read.
    pub(crate) async fn edit(&self, address: &Address, current: &Value, edit: &Edit) -> Result<bool, WriteError> {
        Ok(self.objects.patch(address, &edit.patch_for(current)).await?.is_some())
    }
}
