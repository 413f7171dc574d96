//! `cargo xtask differential`: the long run.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use super::{Bench, Binary, Case, Record, Tally, compare, shrink};
use crate::programs::VERSIONS;

/// This many seeds in a row share a Kubernetes version, and so can share a lab.
const SCENARIOS_PER_VERSION: u64 = 8;
/// A shorter run says little about shares, so only its mismatches count.
const TELLING_CASES: usize = 30;
const MISMATCHES_SHOWN: usize = 5;

#[derive(clap::Args)]
pub struct Args {
    /// The first seed; the following ones count up from it [default: a fresh one]
    #[arg(long)]
    seed: Option<u32>,
    /// Compare at least this many pod-and-node verdicts
    #[arg(long, default_value_t = 500_000)]
    verdicts: usize,
    /// Play this many taint and outage scenarios
    #[arg(long, default_value_t = 120)]
    scenarios: u64,
    /// Kubernetes versions, which take turns
    #[arg(long = "version", value_name = "VERSION", default_values = VERSIONS, value_parser = VERSIONS)]
    versions: Vec<String>,
    /// The quarterdeck to test [default: a release build of this workspace]
    #[arg(long, value_name = "PATH")]
    binary: Option<PathBuf>,
    /// How many runs of the lab may go into shrinking one mismatch
    #[arg(long, value_name = "RUNS", default_value_t = 40)]
    shrink: usize,
    /// Where mismatches are saved
    #[arg(long, value_name = "FOLDER", default_value = "tests/cli/regressions")]
    save: PathBuf,
    /// Also save the cases that agree, gzipped
    #[arg(long)]
    save_all: bool,
    /// Compare these saved records, with no lab, in place of a run
    #[arg(long, value_name = "FILE", num_args = 1..)]
    replay: Vec<PathBuf>,
}

struct Run<'a> {
    args: &'a Args,
    product: Binary,
    bench: Bench,
    tally: Tally,
    cases: usize,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let product = Binary(self.binary.clone().map_or_else(crate::support::build_release, Ok)?);
        if !self.replay.is_empty() {
            return replay(&self.replay, &product);
        }
        let first = u64::from(self.seed.unwrap_or_else(|| fastrand::u32(..)));
        let version = |turn: u64| self.versions[turn as usize % self.versions.len()].as_str();
        let mut run = Run { args: &self, product, bench: Bench::default(), tally: Tally::default(), cases: 0 };
        while run.tally.verdicts() < self.verdicts {
            let seed = first + run.cases as u64;
            run.check("verdicts", &Case::verdicts(seed, version(seed)))?;
        }
        for seed in first..first + self.scenarios {
            run.check("scenario", &Case::scenario(seed, version(seed / SCENARIOS_PER_VERSION)))?;
        }
        print!("Seeds from {first}\n{}", run.tally);
        ensure!(run.tally.mismatches.is_empty(), "the mismatches are saved in {}", self.save.display());
        let weaknesses = run.tally.weaknesses();
        ensure!(run.cases < TELLING_CASES || weaknesses.is_empty(), "{}", weaknesses.join("; "));
        Ok(())
    }
}

fn replay(files: &[PathBuf], product: &Binary) -> Result<()> {
    let mut tally = Tally::default();
    for file in files {
        let mismatches = compare(&Record::load(file)?, product, &mut tally)?;
        mismatches.iter().for_each(|mismatch| eprintln!("{}: {mismatch}", file.display()));
    }
    print!("{tally}");
    ensure!(tally.mismatches.is_empty(), "some predictions are wrong");
    Ok(())
}

impl Run<'_> {
    fn check(&mut self, kind: &str, case: &Case) -> Result<()> {
        let name = format!("{kind}-{}-{}", case.seed, case.version);
        let started = std::time::Instant::now();
        let record = self.bench.play(case, &self.product).with_context(|| format!("cannot play {name}"))?;
        let mismatches = compare(&record, &self.product, &mut self.tally).with_context(|| name.clone())?;
        self.cases += 1;
        eprintln!(
            "{name}: {}: {} mismatches in {:.0?}",
            record.arguments.join(" "),
            mismatches.len(),
            started.elapsed()
        );
        mismatches.iter().take(MISMATCHES_SHOWN).for_each(|mismatch| eprintln!("  {mismatch}"));
        match mismatches.first() {
            Some(mismatch) => shrink(&mut self.bench, &self.product, (case, &record), mismatch, self.args.shrink)
                .save(&self.args.save.join(format!("{name}.json"))),
            None if self.args.save_all => record.save(&self.args.save.join(format!("{name}.json.gz"))),
            None => Ok(()),
        }
    }
}
