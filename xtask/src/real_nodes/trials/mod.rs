//! The trials, and the table of what was predicted beside what happened.

mod chart;
mod leak;
mod power_loss;
mod reboot;
mod traffic;

use std::fmt::{self, Display};
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use serde_json::Value;

use super::cluster::Cluster;

/// In the order in which they run: the first needs an open control plane, and the last adds a node.
#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Trial {
    /// `apply --move`, `drain --apply` and `kubectl drain`, under requests
    Traffic,
    /// A rolling reboot of every node, behind the gate
    Reboot,
    /// A pod that leaks memory on the control plane, without and with our export
    Leak,
    /// A worker loses power, and then the controller manager's leader
    PowerLoss,
    /// The chart with our image, and a node that joins with the exported file
    Chart,
}

/// Prints each row as it is known, since a run is long.
#[derive(Default)]
struct Table {
    wrong: usize,
}

pub fn run(trials: &[Trial], mut cluster: Cluster) -> Result<()> {
    let mut table = Table::default();
    for &trial in trials {
        let start = Instant::now();
        println!("\n{:<58}{:<40}OBSERVED", trial.to_string().to_uppercase(), "PREDICTED");
        let play = match trial {
            Trial::Traffic => traffic::run,
            Trial::Reboot => reboot::run,
            Trial::Leak => leak::run,
            Trial::PowerLoss => power_loss::run,
            Trial::Chart => chart::run,
        };
        play(&mut cluster, &mut table)
            .and_then(|()| cluster.settle())
            .with_context(|| format!("in the trial {trial}"))?;
        println!("  ({} s)", start.elapsed().as_secs());
    }
    ensure!(table.wrong == 0, "{} of the rows above went against the prediction", table.wrong);
    Ok(())
}

impl Table {
    fn row(&mut self, what: &str, predicted: impl Display, observed: impl Display, holds: bool) {
        self.wrong += usize::from(!holds);
        println!("  {what:<55} {:<39} {observed}{}", predicted.to_string(), if holds { "" } else { "  WRONG" });
    }
}

impl Display for Trial {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.to_possible_value().expect("none is skipped").get_name())
    }
}

/// Runs `work`, and beside it `measure`, which is told whether to go on.
fn while_measuring<W, M: Send>(
    work: impl FnOnce() -> Result<W>,
    measure: impl FnOnce(&(dyn Fn() -> bool + Sync)) -> M + Send,
) -> Result<(W, M)> {
    let is_done = AtomicBool::new(false);
    thread::scope(|scope| {
        let measuring = scope.spawn(|| measure(&|| !is_done.load(Ordering::Relaxed)));
        let done = work();
        is_done.store(true, Ordering::Relaxed);
        let measured = measuring.join().expect("measuring does not panic");
        Ok((done?, measured))
    })
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map(Vec::as_slice).unwrap_or_default()
}
