//! Background programs that never outlive whoever started them.

use std::ffi::OsStr;
use std::fs::File;
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result, bail};

use crate::support;

/// A running program with its output in a log. It is killed on drop, and also when this process is killed.
pub struct Process {
    name: String,
    log: PathBuf,
    child: Child,
    watchdog: Option<Watchdog>,
}

impl Process {
    /// Starts `command`, appending its output to `log`.
    pub fn spawn(command: &mut Command, log: &Path) -> Result<Self> {
        let name = command.get_program().to_string_lossy().into_owned();
        let output = File::options().create(true).append(true).open(log)?;
        command.stdin(Stdio::null()).stdout(output.try_clone()?).stderr(output);
        let child = command.spawn().with_context(|| format!("cannot start {name}"))?;
        let id = child.id().to_string();
        let mut process = Self { name, log: log.to_owned(), child, watchdog: None };
        process.watchdog = Some(Watchdog::arm("kill -9", id.as_ref())?);
        Ok(process)
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// Fails, with the end of the log, if the program has ended.
    pub fn ensure_running(&mut self) -> Result<()> {
        let Some(status) = self.child.try_wait()? else { return Ok(()) };
        // The id is free for reuse from here on.
        self.watchdog = None;
        bail!("{} ended ({status}); its log ends:\n{}", self.name, self.log_tail())
    }

    pub fn log_tail(&self) -> String {
        support::tail_of(&self.log)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        self.watchdog = None;
        let _ = self.child.wait();
    }
}

/// A shell that cleans up if this process dies without dropping it: the pipe that it reads closes then.
pub(crate) struct Watchdog(Child);

impl Watchdog {
    pub(crate) fn arm(cleanup: &str, argument: &OsStr) -> Result<Self> {
        let mut command = Command::new("sh");
        command.arg("-c").arg(format!("read _; {cleanup} \"$1\"")).arg("watchdog").arg(argument);
        // In a group of its own, it survives the Ctrl-C that ends us.
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        Ok(Self(command.spawn().context("cannot start sh")?))
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// Distinct free loopback ports, below the range from which outgoing connections take theirs.
pub fn free_ports<const N: usize>() -> Result<[u16; N]> {
    let candidates = std::iter::repeat_with(|| fastrand::u16(20_000..32_000)).take(1000);
    let bound = candidates.filter_map(|port| Some((port, TcpListener::bind(("127.0.0.1", port)).ok()?)));
    let (ports, _held): (Vec<_>, Vec<_>) = bound.take(N).unzip();
    ports.try_into().ok().context("no free port on loopback")
}
