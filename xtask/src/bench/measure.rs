//! Times whole processes.

use std::fs::File;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use wait4::Wait4;

#[derive(Clone, Copy)]
pub struct Cost {
    /// The median of the runs.
    pub seconds: f64,
    /// The same for user and system time, over all threads.
    pub processor_seconds: f64,
    /// The highest of the runs. A child starts from its parent's peak, so the parent must stay small.
    pub megabytes: f64,
}

/// A program to time. Its output is produced in full.
pub struct Job {
    command: Command,
    runs: usize,
    /// A file to pour into it through a pipe.
    pub piped: Option<PathBuf>,
    /// Where the last run's output is kept.
    pub output: Option<PathBuf>,
}

impl Job {
    pub fn new(command: Command, runs: usize) -> Self {
        Self { command, runs, piped: None, output: None }
    }

    fn run_once(&mut self) -> Result<Cost> {
        let stdout = self.output.as_ref().map(File::create).transpose()?.map_or_else(Stdio::null, Stdio::from);
        let stdin = if self.piped.is_some() { Stdio::piped() } else { Stdio::null() };
        let (command, start) = (self.command.stdin(stdin).stdout(stdout), Instant::now());
        let mut child = command.spawn().with_context(|| format!("cannot run {command:?}"))?;
        if let Some((path, mut pipe)) = self.piped.as_ref().zip(child.stdin.take()) {
            std::io::copy(&mut File::open(path)?, &mut pipe)?;
        }
        let ended = child.wait4()?;
        ensure!(ended.status.success(), "{command:?} failed ({})", ended.status);
        Ok(Cost {
            seconds: start.elapsed().as_secs_f64(),
            processor_seconds: (ended.rusage.utime + ended.rusage.stime).as_secs_f64(),
            megabytes: ended.rusage.maxrss as f64 / 1e6,
        })
    }
}

/// The jobs take turns. A shared machine has slow spells, and one would otherwise hit every run of one job and no run
/// of its baseline.
pub fn measure(jobs: &mut [Job]) -> Result<Vec<Cost>> {
    let mut costs = vec![Vec::new(); jobs.len()];
    for round in 0..jobs.iter().map(|job| job.runs).max().unwrap_or(0) {
        for (job, costs) in jobs.iter_mut().zip(&mut costs).filter(|(job, _)| round < job.runs) {
            costs.push(job.run_once()?);
        }
    }
    let summary = |runs: Vec<Cost>| Cost {
        seconds: median(runs.iter().map(|it| it.seconds).collect()),
        processor_seconds: median(runs.iter().map(|it| it.processor_seconds).collect()),
        megabytes: runs.iter().map(|it| it.megabytes).fold(0.0, f64::max),
    };
    Ok(costs.into_iter().map(summary).collect())
}

/// The same for a fixed list, so that each cost can be given a name.
pub fn measure_each<const N: usize>(mut jobs: [Job; N]) -> Result<[Cost; N]> {
    let costs = measure(&mut jobs)?;
    Ok(std::array::from_fn(|index| costs[index]))
}

fn median(mut times: Vec<f64>) -> f64 {
    times.sort_by(f64::total_cmp);
    times[times.len() / 2]
}
