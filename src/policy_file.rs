use std::fs::File;
use std::io::Read;
use std::path::Path;

use advise::Policy;
use advise::policy_file::LARGEST_FILE;
use anyhow::{Context, Result};

pub fn read(path: &Path) -> Result<Policy> {
    let read = || {
        let mut bytes = Vec::new();
        File::open(path)?.take(LARGEST_FILE as u64 + 1).read_to_end(&mut bytes)?;
        anyhow::Ok(Policy::parse(&bytes)?)
    };
    read().with_context(|| format!("cannot read the policy {}", path.display()))
}
