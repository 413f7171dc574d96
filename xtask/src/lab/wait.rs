//! Waiting for the cluster to get somewhere.

use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

/// Long enough for anything that should happen promptly, even on a busy machine.
pub const PATIENCE: Duration = Duration::from_secs(120);

/// Asks until `holds` says yes. An error from it ends the wait.
pub fn wait_for(what: &str, timeout: Duration, mut holds: impl FnMut() -> Result<bool>) -> Result<()> {
    let start = Instant::now();
    while !holds()? {
        ensure!(start.elapsed() < timeout, "waited {timeout:?} for {what}");
        // The longer it has taken, the less often it is worth asking.
        sleep((start.elapsed() / 20).clamp(Duration::from_millis(50), Duration::from_secs(1)));
    }
    Ok(())
}
