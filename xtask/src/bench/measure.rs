//! Times whole processes.

use std::fs::File;
use std::path::Path;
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

/// `piped` is a file to pour into the program through a pipe. Its output is produced in full, and thrown away.
pub fn measure(command: &mut Command, piped: Option<&Path>, runs: usize) -> Result<Cost> {
    measure_into(command, piped, None, runs)
}

/// The same, with the last run's output kept in a file.
pub fn measure_into(command: &mut Command, piped: Option<&Path>, output: Option<&Path>, runs: usize) -> Result<Cost> {
    let (mut times, mut processor_times, mut megabytes) = (Vec::new(), Vec::new(), 0f64);
    for _ in 0..runs {
        let stdout = output.map(File::create).transpose()?.map_or_else(Stdio::null, Stdio::from);
        let start = Instant::now();
        let stdin = if piped.is_some() { Stdio::piped() } else { Stdio::null() };
        let mut child =
            command.stdin(stdin).stdout(stdout).spawn().with_context(|| format!("cannot run {command:?}"))?;
        if let Some((path, mut pipe)) = piped.zip(child.stdin.take()) {
            std::io::copy(&mut File::open(path)?, &mut pipe)?;
        }
        let ended = child.wait4()?;
        times.push(start.elapsed().as_secs_f64());
        processor_times.push((ended.rusage.utime + ended.rusage.stime).as_secs_f64());
        ensure!(ended.status.success(), "{command:?} failed ({})", ended.status);
        megabytes = megabytes.max(ended.rusage.maxrss as f64 / 1e6);
    }
    Ok(Cost { seconds: median(times), processor_seconds: median(processor_times), megabytes })
}

fn median(mut times: Vec<f64>) -> f64 {
    times.sort_by(f64::total_cmp);
    times[times.len() / 2]
}
