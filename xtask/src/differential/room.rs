//! Holds the answers of `capacity` and `fit` against what the lab then does.

use std::fmt;
use std::path::Path;

use anyhow::Result;
use serde_json::{Value, json};

/// With fewer cases than this, shares say little.
const TELLING: usize = 20;

/// One goal of `capacity`, played with the workers that it names and with one fewer.
pub struct Sized {
    pub goal: &'static str,
    pub workers: usize,
    /// The workloads that are left short all the same.
    pub pending: Vec<String>,
    /// Whether one worker fewer left a pod Pending. `None` where no worker is needed.
    pub is_fewest: Option<bool>,
    pub before: Vec<Value>,
}

/// One real `kubectl apply`.
pub struct Applied {
    /// What `fit` said.
    pub fits: Option<bool>,
    pub stuck: Vec<String>,
    pub manifests: Vec<Value>,
    pub before: Vec<Value>,
}

#[derive(Default)]
pub struct Room {
    pub sized: Vec<Sized>,
    pub applied: Vec<Applied>,
}

impl Sized {
    pub fn is_wrong(&self) -> bool {
        !self.pending.is_empty()
    }
}

impl Applied {
    pub fn is_wrong(&self) -> bool {
        self.fits.is_some_and(|fits| fits != self.stuck.is_empty())
    }
}

/// As a file for `-f`, or for `fit`.
pub fn keep(path: &Path, objects: &[Value]) -> Result<()> {
    path.parent().into_iter().try_for_each(std::fs::create_dir_all)?;
    Ok(std::fs::write(path, json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string())?)
}

impl Room {
    /// Of the cases that need a worker: those in which one fewer was not enough, and all.
    fn fewest(&self) -> (usize, usize) {
        let known = || self.sized.iter().filter_map(|it| it.is_fewest);
        (known().filter(|&it| it).count(), known().count())
    }

    fn changes(&self, fits: Option<bool>, runs: bool) -> usize {
        self.applied.iter().filter(|it| (it.fits, it.stuck.is_empty()) == (fits, runs)).count()
    }

    /// The targets that are missed.
    pub fn faults(&self) -> Vec<&'static str> {
        let ((fewest, needing), unknown) = (self.fewest(), self.changes(None, true) + self.changes(None, false));
        let all = [
            (self.sized.iter().any(Sized::is_wrong), "a pod is Pending with the workers that capacity names"),
            (
                needing >= TELLING && fewest * 5 < needing * 4,
                "one worker fewer was enough in more than one case in five",
            ),
            (self.applied.iter().any(Applied::is_wrong), "fit disagrees with kubectl apply"),
            (
                self.applied.len() >= TELLING && unknown * 10 > self.applied.len(),
                "fit cannot tell in more than one case in ten",
            ),
        ];
        all.into_iter().filter_map(|(holds, fault)| holds.then_some(fault)).collect()
    }
}

impl fmt::Display for Sized {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let fewer =
            self.is_fewest.map_or("", |it| if it { "; one fewer is not enough" } else { "; one fewer was enough" });
        write!(f, "{} takes {} workers; left short: {:?}{fewer}", self.goal, self.workers, self.pending)
    }
}

impl fmt::Display for Applied {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "fits is {}; left short: {:?}{}",
            json!(self.fits),
            self.stuck,
            if self.is_wrong() { "; WRONG" } else { "" }
        )
    }
}

impl fmt::Display for Room {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.sized.is_empty() {
            let (wrong, (fewest, needing)) = (self.sized.iter().filter(|it| it.is_wrong()).count(), self.fewest());
            writeln!(f, "capacity: {} clusters, {wrong} with a pod left Pending", self.sized.len())?;
            writeln!(f, "  one worker fewer left a pod Pending in {fewest} of the {needing} that need any")?;
        }
        if !self.applied.is_empty() {
            writeln!(f, "fit: {} changes", self.applied.len())?;
            for fits in [Some(true), Some(false), None] {
                writeln!(
                    f,
                    "  fits is {}: {} ran, {} stalled",
                    json!(fits),
                    self.changes(fits, true),
                    self.changes(fits, false)
                )?;
            }
        }
        Ok(())
    }
}
