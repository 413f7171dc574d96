use advise::{Survey, explain};
use anyhow::{Result, ensure};

use crate::cli::Globals;
use crate::output::Document;
use crate::{Answer, text};

/// Say why a pod, or each Pending pod, has no node or is never created
#[derive(clap::Args)]
#[command(after_help = "Examples:
  quarterdeck explain -A
  quarterdeck explain library/search --demo
  quarterdeck explain daemonset/nginx-ingress -n ingress --demo")]
pub struct Args {
    /// A pod or workload: NAMESPACE/NAME, KIND/NAMESPACE/NAME, or [KIND/]NAME with -n
    #[arg(value_name = "WORKLOAD")]
    target: Option<String>,
    /// Look only in this namespace
    #[arg(short, long, conflicts_with = "all_namespaces")]
    namespace: Option<String>,
    /// Look in every namespace, as without -n
    #[arg(short = 'A', long)]
    all_namespaces: bool,
    /// Exit with status 1 if a pod fits nowhere or is refused, or no pod could be read
    #[arg(long)]
    exit_code: bool,
}

pub fn run(args: Args, globals: &Globals) -> Result<Answer> {
    let policy = globals.load_policy()?;
    let source = globals.load(&policy)?;
    let (cluster, namespace) = (&source.cluster, args.namespace.as_deref());
    if let Some(name) = namespace {
        let is_known =
            cluster.namespaces.named(name).is_some() || cluster.workloads.iter().any(|it| it.namespace == name);
        ensure!(is_known, "{} has no namespace {name:?}", source.name);
    }
    let survey = Survey::new(cluster, &policy);
    let explanation = match &args.target {
        Some(target) => {
            let default = source.namespace.as_deref().unwrap_or("default");
            explain::target(&survey, &explain::read_target(cluster, target, namespace, default)?)?
        }
        None => explain::pending(&survey, namespace),
    };
    let document = Document::new("Explanation", Some(&survey), explanation);
    document.print(globals.output, |page, explanation| {
        text::heading(page, &survey, &source.name);
        text::explain::explanation(page, explanation);
        text::not_checked(page, &survey);
    })?;
    let is_no = document.body.has_a_stuck_pod() || survey.why_no_pods().is_some();
    Ok(Answer::no_if(args.exit_code && is_no))
}
