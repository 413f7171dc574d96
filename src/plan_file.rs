//! Saved plans on disk.

use std::path::Path;

use advise::apply::{SavedPlan, Stamp};
use advise::plan::Plan;
use anyhow::{Context, Result};
use serde::Serialize;

use crate::output::{self, Document};
use crate::whole_file;

#[derive(Serialize)]
struct Stamped<'a> {
    #[serde(flatten)]
    stamp: Stamp,
    #[serde(flatten)]
    document: &'a Document<Plan>,
}

pub fn write(path: &Path, document: &Document<Plan>, stamp: Stamp) -> Result<()> {
    let json = output::json(&Stamped { stamp, document })?;
    whole_file::write(path, |file| file.write_all(json.as_bytes()))
}

pub fn read(path: &Path) -> Result<SavedPlan> {
    let text = std::fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
    SavedPlan::parse(&text).with_context(|| format!("{} is not a usable plan from `plan --out`", path.display()))
}
