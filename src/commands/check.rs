use advise::Survey;
use advise::check::{CheckError, Rule, Severity};
use anyhow::Result;
use clap::ValueEnum;

use crate::cli::Globals;
use crate::output::{self, Document, Format};
use crate::{Answer, sarif, text};

/// Say whether the control plane is isolated and highly available
#[derive(clap::Args)]
#[command(after_help = "Examples:
  quarterdeck check --demo
  quarterdeck check -f dump.json --fail-on warning -o sarif
  quarterdeck check --explain blanket-toleration")]
pub struct Args {
    /// Exit with status 1 on a finding of this severity or worse
    #[arg(long, value_enum, value_name = "SEVERITY", default_value_t)]
    fail_on: FailOn,
    /// Print the help of one finding, and read no cluster
    #[arg(long, value_name = "CODE")]
    explain: Option<String>,
}

#[derive(Clone, Copy, Default, ValueEnum)]
enum FailOn {
    #[default]
    Error,
    Warning,
    Info,
    Never,
}

impl FailOn {
    fn is_reached_by(self, severity: Severity) -> bool {
        match self {
            Self::Error => severity >= Severity::Error,
            Self::Warning => severity >= Severity::Warning,
            Self::Info => true,
            Self::Never => false,
        }
    }
}

pub fn run(args: Args, globals: &Globals) -> Result<Answer> {
    if let Some(code) = &args.explain {
        return explain(Rule::named(code)?, globals.output);
    }
    let policy = globals.load_policy()?;
    advise::check::validate(&policy).map_err(CheckError::from)?;
    let source = globals.load(&policy)?;
    let survey = Survey::new(&source.cluster, &policy);
    let document = Document::new("Check", Some(&survey), advise::check::check(&survey)?);
    match globals.output {
        Format::Sarif => output::print(&output::json(&sarif::log(&document.body, &globals.source.files))?)?,
        format => document.print(format, |page, report| {
            text::heading(page, &survey, &source.name);
            text::check::findings(page, report);
            text::not_checked(page, &survey);
            text::check::summary(page, report, &globals.flags());
        })?,
    }
    Ok(Answer::no_if(document.body.worst().is_some_and(|worst| args.fail_on.is_reached_by(worst))))
}

fn explain(rule: &Rule, format: Format) -> Result<Answer> {
    anyhow::ensure!(format != Format::Sarif, "--explain has no SARIF form: use -o text, json or yaml");
    Document::new("FindingHelp", None, rule).print(format, |page, rule| text::check::help(page, rule))?;
    Ok(Answer::Yes)
}
