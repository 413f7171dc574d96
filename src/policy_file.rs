use std::path::Path;

use advise::Policy;
use anyhow::Result;

pub fn read(path: &Path) -> Result<Policy> {
    anyhow::bail!("cannot read {}", path.display())
}
