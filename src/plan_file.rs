//! Saved plans on disk.

use std::path::Path;

use advise::apply::SavedPlan;
use anyhow::{Context, Result};

pub fn read(path: &Path) -> Result<SavedPlan> {
    let text = std::fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
    SavedPlan::parse(&text).with_context(|| format!("{} is not a usable plan from `plan --out`", path.display()))
}
