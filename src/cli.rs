//! The commands, and the flags that they all take.

use std::path::{Path, PathBuf};

use advise::Policy;
use advise::distribution::Distribution;
use anyhow::{Result, ensure};
use clap::{Args, Parser, Subcommand};
use cluster::LabelSelector;

use crate::output::Format;
use crate::source::Source;
use crate::{Answer, commands, policy_file};

/// Keeps applications off Kubernetes control-plane nodes without breaking anything, and shows what the cluster survives
#[derive(Parser)]
#[command(name = "quarterdeck", version)]
#[command(after_help = "Examples:
  quarterdeck plan --demo
  quarterdeck check --context production
  quarterdeck outage -f dump.json

Exit status: 0 answered, 1 the answer is no, 2 could not answer.")]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    globals: Globals,
}

#[derive(Subcommand)]
enum Command {
    Check(commands::check::Args),
    Plan(commands::plan::Args),
    Explain(commands::explain::Args),
    Outage(commands::outage::Args),
    Drain(commands::drain::Args),
    Apply(commands::apply::Args),
    Undo(commands::undo::Args),
    Quorum(commands::quorum::Args),
    Export(commands::export::Args),
    Snapshot(commands::snapshot::Args),
    Report(commands::report::Args),
    Controller(commands::controller::Args),
    Schema(commands::schema::Args),
    Link(commands::link::Args),
    Completions(commands::completions::Args),
    Man(commands::man::Args),
}

impl Cli {
    pub fn run(self) -> Result<Answer> {
        let globals = &self.globals;
        match self.command {
            Command::Check(args) => commands::check::run(args, globals),
            Command::Plan(args) => commands::plan::run(args, globals),
            Command::Explain(args) => commands::explain::run(args, globals),
            Command::Outage(args) => commands::outage::run(args, globals),
            Command::Drain(args) => commands::drain::run(args, globals),
            Command::Apply(args) => commands::apply::run(args, globals),
            Command::Undo(args) => commands::undo::run(args, globals),
            Command::Quorum(args) => commands::quorum::run(args, globals),
            Command::Export(args) => commands::export::run(args, globals),
            Command::Snapshot(args) => commands::snapshot::run(args, globals),
            Command::Report(args) => commands::report::run(args, globals),
            Command::Controller(args) => commands::controller::run(args, globals),
            Command::Schema(args) => commands::schema::run(args),
            Command::Link(args) => commands::link::run(args),
            Command::Completions(args) => commands::completions::run(args),
            Command::Man(args) => commands::man::run(args),
        }
    }
}

#[derive(Args)]
#[command(next_help_heading = "Output and policy")]
pub struct Globals {
    /// How to print the answer
    #[arg(short, long, global = true, value_enum, default_value_t)]
    pub output: Format,
    /// Read the taint, fixes, accepted losses and ignored findings from a file; flags win over it
    #[arg(long, global = true, value_name = "FILE")]
    pub policy: Option<PathBuf>,
    /// The nodes with these labels are the control plane, and no others
    #[arg(long, global = true, value_name = "SELECTOR")]
    pub control_plane_selector: Option<LabelSelector>,
    /// Take the cluster for this distribution, whatever it looks like
    #[arg(long, global = true, value_name = "NAME")]
    pub distribution: Option<Distribution>,
    #[command(flatten)]
    pub source: Source,
}

impl Globals {
    /// The flags that give another command the same cluster and policy.
    pub fn flags(&self) -> Vec<String> {
        [self.source.flags(), self.policy_flags()].concat()
    }

    /// The same for `apply`, which takes no dump.
    pub fn flags_for_apply(&self) -> Vec<String> {
        if self.source.is_live() { self.flags() } else { self.policy_flags() }
    }

    fn policy_flags(&self) -> Vec<String> {
        let given = [
            ("--policy", self.policy.as_ref().map(|path| path.display().to_string())),
            ("--control-plane-selector", self.control_plane_selector.as_ref().map(ToString::to_string)),
            ("--distribution", self.distribution.map(|it| it.to_string())),
        ];
        given.into_iter().filter_map(|(flag, value)| Some([flag.to_owned(), value?])).flatten().collect()
    }

    pub fn refuse_to_overwrite_an_input(&self, out: Option<&Path>) -> Result<()> {
        let Some(out) = out.and_then(|path| path.canonicalize().ok()).filter(|path| path.is_file()) else {
            return Ok(());
        };
        let mut inputs = self.source.files.iter().chain(&self.policy);
        let is_an_input = inputs.any(|path| path.canonicalize().is_ok_and(|path| path == out));
        ensure!(!is_an_input, "--out would overwrite the input {}: choose another name", out.display());
        Ok(())
    }

    /// The policy file, if any, under these flags.
    pub fn load_policy(&self) -> Result<Policy> {
        let mut policy = self.policy.as_deref().map(policy_file::read).transpose()?.unwrap_or_default();
        policy.control_plane_selector = self.control_plane_selector.clone().or(policy.control_plane_selector);
        policy.distribution = self.distribution.or(policy.distribution);
        Ok(policy)
    }
}
