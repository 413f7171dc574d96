use advise::explain::{self, Targets};
use advise::{NameError, Survey, WorkloadName, is_a_kind};
use anyhow::{Result, bail, ensure};
use cluster::LabelSelector;

use crate::cli::Globals;
use crate::output::Document;
use crate::screen::Screen;
use crate::{Answer, habits, text};

/// Say why a pod, or each Pending pod, has no node or is never created
#[derive(clap::Args)]
#[command(after_help = "Examples:
  quarterdeck explain -A
  quarterdeck explain library/search --demo
  quarterdeck explain -l app=search --demo
  quarterdeck explain daemonset/nginx-ingress -n ingress --demo")]
pub struct Args {
    /// Pods or workloads: NAME, NAMESPACE/NAME, KIND/NAME, KIND NAME..., or a pattern such as 'shop/*'
    #[arg(value_name = "WORKLOAD")]
    targets: Vec<String>,
    /// The workloads of the pods with these labels
    #[arg(short = 'l', long, value_name = "SELECTOR")]
    selector: Option<LabelSelector>,
    /// Look only in this namespace
    #[arg(short, long, conflicts_with = "all_namespaces")]
    namespace: Option<String>,
    /// Look in every namespace, where a name may mean one workload in each
    #[arg(short = 'A', long)]
    all_namespaces: bool,
    /// Exit with status 1 if a pod fits nowhere or is refused, or no pod could be read
    #[arg(long)]
    exit_code: bool,
}

pub fn run(args: Args, globals: &Globals) -> Result<Answer> {
    habits::refuse_a_dump(&args.targets)?;
    let (policy, names) = (globals.load_policy()?, names(&args.targets)?);
    let source = globals.load(&policy)?;
    let (cluster, namespace) = (&source.cluster, args.namespace.as_deref());
    if let Some(name) = namespace {
        let is_known =
            cluster.namespaces.named(name).is_some() || cluster.workloads.iter().any(|it| it.namespace == name);
        ensure!(is_known, "{} has no namespace {name:?}", source.name);
    }
    let survey = Survey::new(cluster, &policy);
    let explanation = if names.is_empty() && args.selector.is_none() {
        explain::pending(&survey, namespace)
    } else {
        let home = (!args.all_namespaces).then(|| source.namespace.as_deref().unwrap_or("default"));
        let found =
            explain::targets(&survey, &Targets { names: &names, selector: args.selector.as_ref(), namespace, home })?;
        if let Some(selector) = args.selector.filter(|_| found.pods.is_empty()) {
            bail!("no pod has the labels {selector}");
        }
        found
    };
    let document = Document::new("Explanation", Some(&survey), explanation);
    let screen = Screen { survey: &survey, source: &source.name, needs: &[] };
    document.print(globals.style(), |page, it| screen.around(page, |page| text::explain::explanation(page, it)))?;
    let is_no = document.body.has_a_stuck_pod() || survey.why_no_pods().is_some();
    Ok(Answer::no_if(args.exit_code && is_no))
}

/// As in kubectl, a kind may stand before several names.
fn names(words: &[String]) -> Result<Vec<WorkloadName>, NameError> {
    match words {
        [kind, names @ ..] if is_a_kind(kind) && !names.is_empty() => {
            names.iter().map(|name| format!("{kind} {name}").parse()).collect()
        }
        _ => words.iter().map(|word| word.parse()).collect(),
    }
}
