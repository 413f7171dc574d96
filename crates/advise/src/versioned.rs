//! Stored JSON documents that name their format version.

use serde::de::DeserializeOwned;
use serde_json::Value;

pub const FIELD: &str = "formatVersion";

#[derive(Debug, thiserror::Error)]
pub enum FormatError {
    #[error("it has format version {found}, and this quarterdeck reads up to {known}: upgrade quarterdeck")]
    Newer { found: u64, known: u64 },
    #[error("it has no {FIELD}")]
    NoVersion,
    #[error(transparent)]
    Malformed(#[from] serde_json::Error),
}

/// The version comes first: a newer document may differ in any other way.
pub fn parse<T: DeserializeOwned>(text: &str, known: u64) -> Result<T, FormatError> {
    let document: Value = serde_json::from_str(text)?;
    match document[FIELD].as_u64() {
        None | Some(0) => Err(FormatError::NoVersion),
        Some(found) if found > known => Err(FormatError::Newer { found, known }),
        Some(_) => Ok(serde_json::from_value(document)?),
    }
}
