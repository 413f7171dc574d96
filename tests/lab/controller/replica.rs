//! One running controller.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use xtask::lab::{PATIENCE, wait_for};
use xtask::process::Process;

use crate::apply::bench::{Bench, text};

/// Dropping it kills it.
pub struct Replica {
    process: Process,
    log: PathBuf,
    address: String,
}

impl Replica {
    /// Returns once it is ready.
    pub fn start(bench: &Bench, kubeconfig: &Path, line: &str) -> Result<Self> {
        let log = bench.home.path().join(format!("{:x}.log", fastrand::u64(..)));
        let mut command = bench.home.command(&format!("{line} --listen 127.0.0.1:0"));
        let process = Process::spawn(command.env("KUBECONFIG", kubeconfig), &log)?;
        let mut replica = Self { process, log, address: String::new() };
        wait_for("the controller to start", PATIENCE, || {
            replica.process.ensure_running()?;
            Ok(!replica.log()?.is_empty())
        })?;
        replica.address = text(&replica.log()?[0]["address"]);
        replica.answers("/readyz", 200)?;
        Ok(replica)
    }

    /// Fails unless every whole line is JSON.
    pub fn log(&self) -> Result<Vec<Value>> {
        let log = std::fs::read_to_string(&self.log)?;
        let lines = log.split_inclusive('\n').filter(|line| line.ends_with('\n'));
        lines.map(|line| serde_json::from_str(line).with_context(|| log.clone())).collect()
    }

    pub fn get(&self, path: &str) -> Result<(u16, String)> {
        let mut stream = TcpStream::connect(&self.address)?;
        write!(stream, "GET {path} HTTP/1.0\r\n\r\n")?;
        let mut answer = String::new();
        stream.read_to_string(&mut answer)?;
        let (head, body) = answer.split_once("\r\n\r\n").context("no body")?;
        Ok((head.split(' ').nth(1).context("no status")?.parse()?, body.to_owned()))
    }

    pub fn answers(&self, path: &str, status: u16) -> Result<()> {
        wait_for(&format!("{status} from {path}"), PATIENCE, || Ok(self.get(path)?.0 == status))
    }

    /// `series` is a name without its prefix, and any labels.
    pub fn metric(&self, series: &str) -> Result<Option<i64>> {
        let (_, metrics) = self.get("/metrics")?;
        let prefix = format!("quarterdeck_{series} ");
        Ok(metrics.lines().find_map(|line| line.strip_prefix(&prefix)?.parse().ok()))
    }

    pub fn reports(&self, series: &str, value: i64) -> Result<()> {
        wait_for(&format!("{series} to be {value}"), PATIENCE, || Ok(self.metric(series)? == Some(value)))
    }

    pub fn waits_because(&self, reason: &str) -> Result<()> {
        self.reports(&format!("waiting{{reason=\"{reason}\"}}"), 1)
    }

    /// Sends SIGTERM, and expects a clean end.
    pub fn stop(mut self) -> Result<()> {
        Command::new("sh").args(["-c", "kill -TERM $0", &self.process.id().to_string()]).status()?;
        let mut ending = Ok(());
        wait_for("the controller to end", PATIENCE, || {
            ending = self.process.ensure_running();
            Ok(ending.is_err())
        })?;
        let ending = ending.unwrap_err().to_string();
        ensure!(ending.contains("(exit status: 0)"), ending);
        ensure!(self.log()?.last().is_some_and(|line| line["message"] == "stopped"), ending);
        Ok(())
    }
}

/// The test runner shows this only if the test fails.
impl Drop for Replica {
    fn drop(&mut self) {
        println!("the log of the controller at {} ends:\n{}", self.address, self.process.log_tail());
    }
}
