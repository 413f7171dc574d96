//! The operator of the commands that write: their flags, the question, Ctrl-C, and progress on stderr.

use std::cell::Cell;
use std::io::IsTerminal;
use std::time::Duration;

use anyhow::{Result, anyhow};
use clap::ValueEnum;
use live::session::{Consent, DryRun, Operator, Options, Progress};
use live::write::WriteError;
use tokio::sync::{oneshot, watch};

use crate::output::{self, Format};
use crate::text::{self, Page};
use crate::{signals, source};

/// The flags that `apply`, `undo` and `drain --apply` share.
#[derive(clap::Args)]
pub struct WriteFlags {
    /// Do not ask; needed where there is no terminal
    #[arg(short, long)]
    yes: bool,
    /// Change nothing: the server checks each write, or with =client none is sent
    #[arg(long, value_name = "WHERE", num_args = 0..=1, require_equals = true, default_missing_value = "server")]
    dry_run: Option<DryRunFlag>,
    /// How long each wait may last: for nodes, for another run, or for a workload's next ready pod
    #[arg(long, value_name = "DURATION", default_value = "180s", value_parser = duration)]
    timeout: Duration,
}

#[derive(Clone, Copy, ValueEnum)]
enum DryRunFlag {
    Server,
    Client,
    None,
}

pub fn duration(text: &str) -> Result<Duration, &'static str> {
    let parsed = text.parse().map(Duration::from_secs).ok().or_else(|| humantime::parse_duration(text).ok());
    parsed.filter(|duration| !duration.is_zero()).ok_or("write a time above zero, such as 90s or 5m")
}

pub struct Terminal {
    pub options: Options,
    format: Format,
    is_interrupted: watch::Receiver<bool>,
    has_written: Cell<bool>,
}

impl Terminal {
    pub fn new(flags: &WriteFlags, format: Format) -> Result<Self> {
        // Found now, and not when the cluster has been changed.
        format.refuse_unless_every_answer_has_it()?;
        let consent = match (flags.yes, std::io::stdin().is_terminal()) {
            (true, _) => Consent::Given,
            (false, true) => Consent::ToBeAsked,
            (false, false) => Consent::Absent,
        };
        let dry_run = match flags.dry_run {
            Some(DryRunFlag::Server) => Some(DryRun::Server),
            Some(DryRunFlag::Client) => Some(DryRun::Client),
            Some(DryRunFlag::None) | None => None,
        };
        let (interrupt, is_interrupted) = watch::channel(false);
        source::block_on(async {
            let stop = signals::stop()?;
            tokio::spawn(async move {
                stop.await;
                interrupt.send_replace(true);
            });
            anyhow::Ok(())
        })?;
        let options = Options { consent, dry_run, timeout: flags.timeout };
        Ok(Self { options, format, is_interrupted, has_written: Cell::new(false) })
    }

    /// What is about to be done leads up to the question, on stderr. In a dry run it is the answer itself.
    pub fn show(&self, page: Page) {
        if self.options.dry_run.is_some() && self.format == Format::Text {
            // The report that follows meets the same fault, and fails on it.
            let _ = output::print(&page.finish());
        } else {
            output::tell(page);
        }
    }

    /// Adds to an error where it leaves the cluster.
    pub fn explain(&self, error: WriteError, how_to_go_on: &str) -> anyhow::Error {
        let state = if self.has_written.get() { how_to_go_on } else { text::apply::NOTHING_CHANGED };
        anyhow!("{:#}\n{state}", anyhow::Error::from(error))
    }
}

impl Operator for Terminal {
    fn tell(&self, progress: Progress) {
        let is_dry_run = self.options.dry_run.is_some();
        if matches!(progress, Progress::Writing | Progress::Resuming(_)) && !is_dry_run {
            self.has_written.set(true);
        }
        let mut page = Page::default();
        text::apply::progress(&mut page, progress, is_dry_run);
        output::tell(page);
    }

    async fn agrees(&self) -> bool {
        output::ask("Proceed? [y/N] ");
        let (answer, answered) = oneshot::channel();
        // A thread of its own, since a read cannot be cancelled and Ctrl-C must still end the run.
        std::thread::spawn(|| answer.send(std::io::stdin().lines().next().and_then(Result::ok)));
        let line = answered.await.ok().flatten().unwrap_or_default();
        matches!(line.trim().to_lowercase().as_str(), "y" | "yes")
    }

    async fn interrupts(&self) {
        if self.is_interrupted.clone().wait_for(|&is_interrupted| is_interrupted).await.is_err() {
            std::future::pending().await
        }
    }
}
