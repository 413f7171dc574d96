use advise::Survey;
use advise::check::{CheckError, Rule, Severity};
use anyhow::Result;
use clap::ValueEnum;
use cluster::Kind;

use crate::cli::Globals;
use crate::output::{self, Document, Format, Style};
use crate::screen::Screen;
use crate::{Answer, brief, sarif, text};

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
        return explain(Rule::named(code)?, globals.style());
    }
    let policy = globals.load_policy()?;
    advise::check::validate(&policy).map_err(CheckError::from)?;
    let source = globals.load(&policy)?;
    let survey = Survey::new(&source.cluster, &policy);
    let document = Document::new("Check", Some(&survey), advise::check::check(&survey)?);
    output::note(document.body.unused_ignores(&survey));
    let screen = Screen { survey: &survey, source: &source.name, needs: &[Kind::Service] };
    let brief = |lists_all| brief::check::brief(&document.body, &globals.flags(), lists_all);
    match globals.output {
        Format::Sarif => output::print(&output::json(&sarif::log(&document.body, &globals.source.files))?)?,
        _ => document.print_brief(
            globals.style(),
            &screen,
            |_| brief(false),
            |page, _| text::brief::body(page, &brief(true)),
        )?,
    }
    Ok(Answer::no_if(document.body.worst().is_some_and(|worst| args.fail_on.is_reached_by(worst))))
}

fn explain(rule: &Rule, style: Style) -> Result<Answer> {
    let has_the_form = !matches!(style.format, Format::Sarif | Format::Markdown);
    anyhow::ensure!(has_the_form, "--explain has no SARIF form and no Markdown: use -o text, json or yaml");
    Document::new("FindingHelp", None, rule).print(style, |page, rule| text::check::help(page, rule))?;
    Ok(Answer::Yes)
}
