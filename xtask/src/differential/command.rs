//! `cargo xtask differential`: the long run.

use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, Result, ensure};

use super::room::{Room, keep};
use super::{Bench, Binary, Case, Record, Tally, compare, shrink};
use crate::programs::VERSIONS;

/// This many seeds in a row share a Kubernetes version.
const SCENARIOS_PER_VERSION: u64 = 8;
/// A shorter run says little about shares, so only its mismatches count.
const TELLING_CASES: usize = 30;
const MISMATCHES_SHOWN: usize = 5;
const SHRINKING_RUNS: usize = 40;
const LARGE: &str = "large";

#[derive(Clone, Copy, clap::ValueEnum)]
enum Size {
    /// Up to about 50 pods
    Small,
    /// 150 to 1,000 pods, behind admission
    Large,
    /// Two seeds in five are large
    Mixed,
}

#[derive(clap::Args)]
pub struct Args {
    /// The first seed; the following ones count up from it [default: a fresh one]
    #[arg(long)]
    seed: Option<u32>,
    /// Compare at least this many pod-and-node verdicts
    #[arg(long, default_value_t = 500_000)]
    verdicts: usize,
    /// Play this many taint and outage scenarios
    #[arg(long, default_value_t = 100)]
    scenarios: u64,
    /// The size of their clusters
    #[arg(long, value_enum, default_value_t = Size::Mixed)]
    size: Size,
    /// Play this many drains and rolling upgrades
    #[arg(long, default_value_t = 0)]
    drains: u64,
    /// Kubernetes versions, which take turns
    #[arg(long = "version", value_name = "VERSION", default_values = VERSIONS, value_parser = VERSIONS)]
    versions: Vec<String>,
    /// The quarterdeck to test [default: a release build of this workspace]
    #[arg(long, value_name = "PATH")]
    binary: Option<PathBuf>,
    /// How many runs of the lab may go into shrinking one mismatch [default: 40, and none for a large scenario or a drain]
    #[arg(long, value_name = "RUNS")]
    shrink: Option<usize>,
    /// Where shrunk mismatches are saved
    #[arg(long, value_name = "FOLDER", default_value = "tests/cli/regressions")]
    save: PathBuf,
    /// Where every observation is kept for --replay, in a folder named after the first seed
    #[arg(long, value_name = "FOLDER", default_value = "target/differential")]
    keep: PathBuf,
    /// Compare the refusals of this many pods, on each version, with the API server's, in place of a run
    #[arg(long, value_name = "PODS")]
    refusals: Option<usize>,
    /// Add the workers that capacity names to this many small clusters, in place of a run
    #[arg(long, value_name = "CLUSTERS", default_value_t = 0)]
    capacities: u64,
    /// Compare fit with kubectl apply on at least this many changes, in place of a run
    #[arg(long, value_name = "CHANGES", default_value_t = 0)]
    fits: usize,
    /// Compare these saved records, or folders of them, with no lab, in place of a run
    #[arg(long, value_name = "PATH", num_args = 1..)]
    replay: Vec<PathBuf>,
}

struct Run<'a> {
    args: &'a Args,
    product: Binary,
    bench: Bench,
    tally: Tally,
    cases: usize,
    kept: PathBuf,
    unplayed: Vec<String>,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let product = Binary(self.binary.clone().map_or_else(crate::support::build_release, Ok)?);
        if !self.replay.is_empty() {
            return replay(&self.replay, &product);
        }
        let first = u64::from(self.seed.unwrap_or_else(|| fastrand::u32(..)));
        if let Some(pods) = self.refusals {
            return refusals(first, pods, &self.versions, &product);
        }
        if self.capacities > 0 || self.fits > 0 {
            return self.room(first, &product);
        }
        let version = |turn: u64| self.versions[turn as usize % self.versions.len()].as_str();
        let mut run = Run {
            args: &self,
            product,
            bench: Bench::default(),
            tally: Tally::default(),
            cases: 0,
            kept: self.keep.join(first.to_string()),
            unplayed: Vec::new(),
        };
        eprintln!("Seeds from {first}; observations are kept in {}", run.kept.display());
        while run.tally.verdicts() < self.verdicts {
            let seed = first + run.cases as u64;
            run.check("verdicts", &Case::verdicts(seed, version(seed)))?;
        }
        let mut scenarios = Vec::new();
        for seed in first..first + self.scenarios {
            let version = version(seed / SCENARIOS_PER_VERSION);
            scenarios.push(match (self.size, seed % 5) {
                (Size::Large, _) | (Size::Mixed, 0 | 1) => (LARGE, Case::large_scenario(seed, version)),
                _ => ("scenario", Case::scenario(seed, version)),
            });
        }
        let drain = |seed| ("drain", Case::drain(seed, version(seed / SCENARIOS_PER_VERSION)));
        scenarios.extend((first..first + self.drains).map(drain));
        // Those that can share a lab follow each other.
        scenarios.sort_by_key(|(_, case)| (case.version.clone(), case.loses_nodes()));
        for (kind, case) in &scenarios {
            if let Err(error) = run.check(kind, case) {
                eprintln!("{error:#}");
                run.unplayed.push(case.seed.to_string());
            }
        }
        print!("Seeds from {first}\n{}", run.tally);
        ensure!(run.unplayed.is_empty(), "these seeds gave no result: {}", run.unplayed.join(", "));
        ensure!(run.tally.mismatches.is_empty(), "to see the mismatches again: --replay {}", run.kept.display());
        let weaknesses = run.tally.weaknesses();
        ensure!(run.cases < TELLING_CASES || weaknesses.is_empty(), "{}", weaknesses.join("; "));
        Ok(())
    }

    fn room(&self, first: u64, product: &Binary) -> Result<()> {
        let (mut bench, mut room, kept) = (Bench::default(), Room::default(), self.keep.join(first.to_string()));
        let version = |seed: u64| &self.versions[(seed / SCENARIOS_PER_VERSION) as usize % self.versions.len()];
        eprintln!("Seeds from {first}; the inputs are kept in {}", kept.display());
        for seed in first..first + self.capacities {
            let sized = bench.size(seed, version(seed), product).with_context(|| format!("cannot play seed {seed}"))?;
            keep(&kept.join(format!("capacity-{seed}.json")), &sized.before)?;
            eprintln!("capacity-{seed}: {sized}");
            room.sized.push(sized);
        }
        let mut seed = first;
        while room.applied.len() < self.fits {
            let changes =
                bench.change(seed, version(seed), product).with_context(|| format!("cannot play seed {seed}"))?;
            for (turn, applied) in changes.into_iter().enumerate() {
                keep(&kept.join(format!("fit-{seed}-{turn}.json")), &applied.before)?;
                keep(&kept.join(format!("fit-{seed}-{turn}-change.json")), &applied.manifests)?;
                eprintln!("fit-{seed}-{turn}: {applied}");
                room.applied.push(applied);
            }
            seed += 1;
        }
        print!("Seeds from {first}\n{room}");
        ensure!(room.faults().is_empty(), "{}", room.faults().join("; "));
        Ok(())
    }
}

fn records_at(path: &Path) -> Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let mut files = path.read_dir()?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    ensure!(!files.is_empty(), "{} holds no record", path.display());
    files.sort();
    Ok(files)
}

fn refusals(first: u64, pods: usize, versions: &[String], product: &Binary) -> Result<()> {
    let mut refusals = super::Refusals::default();
    for (seed, version) in (first..).zip(versions) {
        super::DryRuns::observe(seed, pods, version)?.compare(product, &mut refusals)?;
    }
    print!("Seeds from {first}\n{refusals}");
    ensure!(refusals.wrong.is_empty(), "some refusals are wrong");
    Ok(())
}

fn replay(paths: &[PathBuf], product: &Binary) -> Result<()> {
    let mut tally = Tally::default();
    let files = paths.iter().map(|path| records_at(path)).collect::<Result<Vec<_>>>()?;
    for file in files.iter().flatten() {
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
        let started = Instant::now();
        let record = self.bench.play(case, &self.product).with_context(|| format!("cannot play {name}"))?;
        record.save(&self.kept.join(format!("{name}.json.gz")))?;
        let mismatches = compare(&record, &self.product, &mut self.tally).with_context(|| name.clone())?;
        self.cases += 1;
        eprintln!(
            "{name}: {} pods: {}: {} mismatches in {:.0?}",
            record.pods(),
            record.arguments.join(" "),
            mismatches.len(),
            started.elapsed()
        );
        mismatches.iter().take(MISMATCHES_SHOWN).for_each(|mismatch| eprintln!("  {mismatch}"));
        let runs = self.args.shrink.unwrap_or(if kind == LARGE || kind == "drain" { 0 } else { SHRINKING_RUNS });
        match mismatches.first().filter(|_| runs > 0) {
            Some(mismatch) => shrink(&mut self.bench, &self.product, (case, &record), mismatch, runs)
                .save(&self.args.save.join(format!("{name}.json"))),
            None => Ok(()),
        }
    }
}
