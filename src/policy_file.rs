use std::fs::File;
use std::io::Read;
use std::path::Path;

use advise::Policy;
use advise::policy_file::LARGEST_FILE;
use anyhow::{Context, Result, ensure};

pub fn read(path: &Path) -> Result<Policy> {
    let read = || {
        let mut bytes = Vec::new();
        File::open(path)?.take(LARGEST_FILE as u64 + 1).read_to_end(&mut bytes)?;
        anyhow::Ok(Policy::parse(&bytes)?)
    };
    read().with_context(|| format!("cannot read the policy {}", path.display()))
}

/// People keep comments in a policy, so one that is there is never overwritten.
pub fn write(path: &Path, policy: &Policy) -> Result<()> {
    let yaml = policy.to_yaml()?;
    let is_free = path.symlink_metadata().is_err() || std::fs::read(path).is_ok_and(|old| old == yaml.as_bytes());
    ensure!(
        is_free,
        "{} exists with other content, so the policy was not written: choose another name",
        path.display()
    );
    crate::whole_file::write(path, |file| file.write_all(yaml.as_bytes()))
}
