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
    pub fn new(objects: Objects, decided: Decided) -> Self {
        Self { journal: JournalStore(objects.clone()), objects, decided }
    }

    pub async fn taint(&self, node: &str, taint: &Taint) -> Result<Option<Change>, WriteError> {
        self.change(&ObjectRef::node(node), Wish::Taint(taint), None).await
    }

    pub async fn label(&self, node: &str, key: &Text, value: &Text) -> Result<Option<Change>, WriteError> {
        self.change(&ObjectRef::node(node), Wish::Label(key, value), None).await
    }

    pub(crate) async fn fix(&self, fix: &Fix, rollout: Option<&Rollout>) -> Result<Option<Change>, WriteError> {
        self.change(&fix.target, Wish::Fix(fix), rollout).await
    }

    pub(crate) async fn start(&self, rollout: &Rollout) -> Result<(), WriteError> {
        let start = |journal: &mut Journal| {
            journal.decide(&self.decided);
            journal.start(rollout);
        };
        self.journal.update(start).await
    }

    /// Does what `kubectl rollout restart` does. The annotation is not undone: that would be another restart.
    pub(crate) async fn restart(&self, deployment: &Address) -> Result<(), WriteError> {
        const PATH: [&str; 5] = ["spec", "template", "metadata", "annotations", "kubectl.kubernetes.io/restartedAt"];
        // The same value in every try, so that there is one restart however many tries land.
        let edit = Edit::new(&PATH, format!("{:.3}", jiff::Timestamp::now()).into());
        let mut race = Race::over(deployment);
        while !self.edit(deployment, &self.objects.existing(deployment).await?, &edit).await? {
            race.lost().await?;
        }
        Ok(())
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
        self.journal.update(|journal| journal.forget(change)).await?;
        Ok(outcome)
    }

    async fn change(
        &self,
        object: &ObjectRef,
        wish: Wish<'_>,
        rollout: Option<&Rollout>,
    ) -> Result<Option<Change>, WriteError> {
        let address = Address::of(object)?;
        let mut race = Race::over(&address);
        let mut recorded = None;
        loop {
            let current = self.objects.existing(&address).await?;
            // Nothing left to do after a lost race most likely means that our own write landed.
            let Some((change, edit)) = wish.change(object, &current)? else { return Ok(recorded) };
            if recorded.as_ref() != Some(&change) {
                self.record(&change, rollout).await?;
            }
            match self.edit(&address, &current, &edit).await {
                Ok(true) => return Ok(Some(change)),
                Ok(false) => recorded = Some(change),
                Err(WriteError::Request(error)) if matches!(error.code(), Some(400 | 403 | 422)) => {
                    // Whoever makes this change later, it was not us. The refusal matters more than a failure here.
                    let _ = self.journal.update(|journal| journal.forget(&change)).await;
                    return Err(error.into());
                }
                Err(error) => return Err(error),
            }
            race.lost().await?;
        }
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

    async fn edit(&self, address: &Address, current: &Value, edit: &Edit) -> Result<bool, WriteError> {
        Ok(self.objects.patch(address, &edit.patch_for(current)).await?.is_some())
    }
}
