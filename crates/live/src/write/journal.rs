use advise::journal::Journal;
use cluster::{ConfigMap, Kind};
use serde::Deserialize;
use serde_json::{Value, json};

use super::objects::Race;
use super::{Address, Objects, WriteError};

/// The ConfigMap that holds the journal. Several writers may share it.
#[derive(Clone)]
pub struct JournalStore(pub Objects);

impl JournalStore {
    pub fn address() -> Address {
        Address::new(Kind::ConfigMap, ConfigMap::JOURNAL_NAMESPACE, ConfigMap::JOURNAL_NAME)
    }

    pub async fn read(&self) -> Result<Journal, WriteError> {
        self.0.get(&Self::address()).await?.as_ref().map_or(Ok(Journal::default()), journal_in)
    }

    /// `change` may run more than once. An empty journal is not stored: its ConfigMap is deleted.
    pub async fn update(&self, change: impl Fn(&mut Journal)) -> Result<(), WriteError> {
        let address = Self::address();
        let mut race = Race::over(&address);
        loop {
            let mut stored = self.0.get(&address).await?.unwrap_or_else(blank);
            let before = journal_in(&stored)?;
            let mut journal = before.clone();
            change(&mut journal);
            let written = if journal == before {
                return Ok(());
            } else if journal == Journal::default() {
                self.0.delete(&address, &stored).await?
            } else {
                stored["data"][Journal::KEY] = journal.text().into();
                self.0.put(&address, &stored).await?
            };
            match written {
                Some(_) => return Ok(()),
                None => race.lost().await?,
            }
        }
    }
}

fn journal_in(stored: &Value) -> Result<Journal, WriteError> {
    Ok(Journal::stored_in(&ConfigMap::deserialize(stored)?)?)
}

fn blank() -> Value {
    let labels = json!({"app.kubernetes.io/managed-by": "quarterdeck"});
    let metadata =
        json!({"namespace": ConfigMap::JOURNAL_NAMESPACE, "name": ConfigMap::JOURNAL_NAME, "labels": labels});
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata})
}
