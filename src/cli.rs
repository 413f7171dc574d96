//! The commands, and the flags that they all take.

use std::path::{Path, PathBuf};

use advise::change::Namespace;
use advise::distribution::Distribution;
use advise::policy::Choice;
use advise::{Policy, WorkloadName};
use anyhow::{Result, ensure};
use clap::{Args, Parser, Subcommand};
use cluster::LabelSelector;

use crate::output::{self, Format, Style};
use crate::source::{Loaded, Source, is_stdin};
use crate::what_if::{self, WhatIf};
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
    Capacity(commands::capacity::Args),
    Fit(commands::fit::Args),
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
            Command::Apply(_) | Command::Undo(_) | Command::Controller(_) => {
                globals.what_if.refuse("a command that writes")?
            }
            Command::Snapshot(_) => globals.what_if.refuse("a snapshot")?,
            _ => {}
        }
        match self.command {
            Command::Check(args) => commands::check::run(args, globals),
            Command::Plan(args) => commands::plan::run(args, globals),
            Command::Explain(args) => commands::explain::run(args, globals),
            Command::Outage(args) => commands::outage::run(args, globals),
            Command::Drain(args) => commands::drain::run(args, globals),
            Command::Capacity(args) => commands::capacity::run(args, globals),
            Command::Fit(args) => commands::fit::run(args, globals),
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
    /// Show every workload, reason and assumption, and not only the first screen
    #[arg(short, long, global = true)]
    pub verbose: bool,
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
    #[command(flatten)]
    pub what_if: WhatIf,
}

impl Globals {
    pub fn style(&self) -> Style {
        Style { format: self.output, is_verbose: self.verbose }
    }

    /// The workloads that a flag names, under any `-n`.
    pub fn choices<'a>(&'a self, names: &'a [WorkloadName]) -> impl Iterator<Item = Choice> {
        names.iter().map(|name| Choice { within: self.source.namespace().map(Into::into), ..name.clone().into() })
    }

    /// The flags that give another command the same cluster and policy.
    pub fn flags(&self) -> Vec<String> {
        [self.source.flags(), self.policy_flags(), self.what_if.flags(self.source.namespace())].concat()
    }

    /// The same for `apply`, which takes no dump.
    pub fn flags_for_apply(&self) -> Vec<String> {
        [if self.source.is_live() { self.source.flags() } else { Vec::new() }, self.policy_flags()].concat()
    }

    /// For a suggested command that names a workload. With `--with`, [`Self::flags`] has it already.
    pub fn namespace_flag(&self) -> Vec<String> {
        let namespace = self.source.namespace().filter(|_| self.what_if.manifests.is_empty());
        namespace.into_iter().flat_map(|name| ["-n".to_owned(), name.to_owned()]).collect()
    }

    /// The command that comes after a plan.
    pub fn verb_after_a_plan(&self) -> &'static str {
        if self.source.is_live() && !self.what_if.is_given() { "apply" } else { "plan" }
    }

    /// The cluster, with the what-ifs laid over it.
    pub fn load(&self, policy: &Policy) -> Result<Loaded> {
        self.load_from(Source::load, policy)
    }

    /// The same, for an answer that shows what pods really use.
    pub fn load_with_metrics(&self, policy: &Policy) -> Result<Loaded> {
        self.load_from(Source::load_with_metrics, policy)
    }

    /// Manifests are read first, so that a broken one fails before a long read.
    pub fn load_from(&self, load: fn(&Source) -> Result<Loaded>, policy: &Policy) -> Result<Loaded> {
        self.refuse_to_read_stdin_twice(&[])?;
        let manifests = what_if::read_manifests(&self.what_if.manifests)?;
        let mut loaded = load(&self.source)?;
        let namespace = self.namespace(&loaded);
        self.what_if.lay_over(&mut loaded, &manifests, &namespace, policy)?;
        output::note(policy.slips(&loaded.cluster));
        Ok(loaded)
    }

    /// Where kubectl would put a manifest that names no namespace.
    pub fn namespace(&self, loaded: &Loaded) -> Namespace {
        let given = self.source.namespace();
        Namespace {
            name: given.or(loaded.namespace.as_deref()).unwrap_or("default").into(),
            is_demanded: given.is_some(),
        }
    }

    pub fn refuse_to_read_stdin_twice(&self, more: &[PathBuf]) -> Result<()> {
        let dump = self.source.files.iter().find(|path| is_stdin(path));
        let readers = self.what_if.manifests.iter().chain(more).chain(dump).filter(|path| is_stdin(path));
        ensure!(readers.count() <= 1, "- is given twice, but stdin can be read only once: put the rest in files");
        Ok(())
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
        let mut inputs = self.source.files.iter().chain(&self.policy).chain(&self.what_if.manifests);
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
