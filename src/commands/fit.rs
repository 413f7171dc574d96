use std::path::PathBuf;

use advise::Survey;
use advise::check::Severity;
use anyhow::Result;
use cluster::Kind;

use crate::cli::Globals;
use crate::output::{self, Document, Format};
use crate::screen::Screen;
use crate::{Answer, brief, sarif, text, what_if};

/// Say whether manifests would run on this cluster, and change nothing
#[derive(clap::Args)]
#[command(after_help = "Examples:
  quarterdeck fit release.yaml -n shop
  quarterdeck fit manifests/ -f cluster.json.gz --exit-code -o sarif
  helm template shop ./chart | quarterdeck fit - -n shop")]
pub struct Args {
    /// What `kubectl apply -f` would be given: files, folders, or - for stdin
    #[arg(value_name = "FILE", required = true)]
    changes: Vec<PathBuf>,
    /// Exit with status 1 unless the manifests are known to fit
    #[arg(long)]
    exit_code: bool,
    /// With --exit-code, exit with status 1 on a warning too
    #[arg(long, requires = "exit_code")]
    strict: bool,
}

pub fn run(args: Args, globals: &Globals) -> Result<Answer> {
    globals.refuse_to_read_stdin_twice(&args.changes)?;
    let (policy, manifests) = (globals.load_policy()?, what_if::read_manifests(&args.changes)?);
    let source = globals.load(&policy)?;
    let survey = Survey::new(&source.cluster, &policy);
    let document =
        Document::new("Fit", Some(&survey), advise::fit::fit(&survey, &manifests, &globals.namespace(&source))?);
    match globals.output {
        Format::Sarif => output::print(&output::json(&sarif::of_fit(&document.body))?)?,
        _ => {
            let screen = Screen { survey: &survey, source: &source.name, needs: &[Kind::ResourceQuota] };
            document.print_whole(globals.style(), &screen, brief::fit::brief, text::fit::fit)?
        }
    }
    let has_a_warning = document.body.findings.iter().any(|it| it.severity >= Severity::Warning);
    Ok(Answer::no_if(args.exit_code && (document.body.fits != Some(true) || (args.strict && has_a_warning))))
}
