use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use advise::journal::Journal;
use cluster::{ConfigMap, Kind};
use serde::Deserialize;
use serde_json::{Value, json};

use super::objects::Race;
use super::{Address, Objects, WriteError};

/// The ConfigMap that holds the journal. Several writers may share it.
#[derive(Clone)]
pub struct JournalStore {
    pub(super) objects: Objects,
    backup: Option<Arc<Mutex<Backup>>>,
}

struct Backup {
    journal: Journal,
    was_needed: bool,
}

impl JournalStore {
    pub fn new(objects: Objects) -> Self {
        Self { objects, backup: None }
    }

    /// For the holder of the Lease, beside whom no `undo` runs. If the journal is deleted, the next update writes it
    /// again, whole: one with only the later changes would make `undo` leave the earlier ones behind.
    pub(crate) fn restoring(objects: Objects, journal: Journal) -> Self {
        let backup = (!objects.is_dry_run).then(|| Arc::new(Mutex::new(Backup { journal, was_needed: false })));
        Self { objects, backup }
    }

    pub(crate) fn was_restored(&self) -> bool {
        self.backup().is_some_and(|backup| backup.was_needed)
    }

    fn backup(&self) -> Option<MutexGuard<'_, Backup>> {
        self.backup.as_ref().map(|backup| backup.lock().unwrap_or_else(PoisonError::into_inner))
    }

    pub fn address() -> Address {
        Address::new(Kind::ConfigMap, ConfigMap::JOURNAL_NAMESPACE, ConfigMap::JOURNAL_NAME)
    }

    pub async fn read(&self) -> Result<Journal, WriteError> {
        self.objects.get(&Self::address()).await?.as_ref().map_or(Ok(Journal::default()), journal_in)
    }

    /// `change` may run more than once. An empty journal is not stored: its ConfigMap is deleted.
    pub async fn update(&self, change: impl Fn(&mut Journal)) -> Result<(), WriteError> {
        let address = Self::address();
        let mut race = Race::over(&address);
        loop {
            let stored = self.objects.get(&address).await?;
            let before = stored.as_ref().map_or(Ok(Journal::default()), journal_in)?;
            let mut journal = before.clone();
            if stored.is_none()
                && let Some(mut backup) = self.backup()
            {
                journal = backup.journal.clone();
                backup.was_needed |= journal != before;
            }
            change(&mut journal);
            if journal == before || self.store(stored.unwrap_or_else(blank), &journal).await? {
                if let Some(mut backup) = self.backup() {
                    backup.journal = journal;
                }
                return Ok(());
            }
            race.lost().await?;
        }
    }

    /// `false` where it lost a race.
    async fn store(&self, mut stored: Value, journal: &Journal) -> Result<bool, WriteError> {
        if *journal == Journal::default() {
            return Ok(self.objects.delete(&Self::address(), &stored).await?.is_some());
        }
        stored["data"][Journal::KEY] = journal.text().into();
        Ok(self.objects.put(&Self::address(), &stored).await?.is_some())
    }
}

fn journal_in(stored: &Value) -> Result<Journal, WriteError> {
    Ok(Journal::whole_in(&ConfigMap::deserialize(stored)?)?)
}

fn blank() -> Value {
    let labels = json!({"app.kubernetes.io/managed-by": "quarterdeck"});
    let metadata =
        json!({"namespace": ConfigMap::JOURNAL_NAMESPACE, "name": ConfigMap::JOURNAL_NAME, "labels": labels});
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata})
}
