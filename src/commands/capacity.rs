use advise::capacity::{GoalName, Request};
use advise::workers::Size;
use advise::{Survey, WorkloadName};
use anyhow::Result;
use clap::ValueEnum;
use cluster::{Taint, Text};

use crate::cli::Globals;
use crate::output::Document;
use crate::screen::Screen;
use crate::{Answer, brief, progress, text};

/// Say how many more workers it takes to close the control plane, and then to lose a node or a zone
#[derive(clap::Args)]
#[command(after_help = "Examples:
  quarterdeck capacity --demo
  quarterdeck capacity --size cpu=8,memory=32Gi --fix library/search --demo
  quarterdeck capacity --max-replicas --with release.yaml --exit-code --goal node")]
pub struct Args {
    /// Add only workers like this node; by default, like the commonest of the pool that must grow
    #[arg(long, value_name = "NODE", conflicts_with = "size")]
    like: Option<Text>,
    /// Add workers that can allocate this much
    #[arg(long, value_name = "cpu=Q,memory=Q")]
    size: Option<Size>,
    /// Size for every HorizontalPodAutoscaler at its maximum
    #[arg(long)]
    max_replicas: bool,
    /// The taint; by default the one that plan chooses
    #[arg(long, value_name = "KEY[=VALUE]:EFFECT")]
    taint: Option<Taint>,
    /// Count on the patch that plan offers for this workload (repeatable)
    #[arg(long, value_name = "WORKLOAD", value_delimiter = ',')]
    fix: Vec<WorkloadName>,
    /// Exit with status 1 if the goal needs more workers, or cannot be met
    #[arg(long)]
    exit_code: bool,
    /// The goal that --exit-code is about
    #[arg(long, value_enum, default_value_t, requires = "exit_code")]
    goal: Goal,
}

#[derive(Clone, Copy, Default, ValueEnum)]
enum Goal {
    #[default]
    Isolate,
    Node,
    Zone,
}

pub fn run(args: Args, globals: &Globals) -> Result<Answer> {
    let mut policy = globals.load_policy()?;
    policy.taint = args.taint.clone().or(policy.taint);
    policy.fixes.extend(globals.choices(&args.fix));
    let source = globals.load_with_metrics(&policy)?;
    let survey = Survey::new(&source.cluster, &policy);
    let request = Request { like: args.like, size: args.size.unwrap_or_default(), at_max_replicas: args.max_replicas };
    let capacity = progress::during(|| "Simulating".to_owned(), || advise::capacity::capacity(&survey, &request))?;
    let document = Document::new("Capacity", Some(&survey), capacity);
    let taint = args.taint.iter().map(|it| ("--taint", it.to_string()));
    let choices = taint.chain(args.fix.iter().map(|it| ("--fix", it.to_string())));
    let namespace = globals.namespace_flag().into_iter().filter(|_| !args.fix.is_empty());
    let choices = choices.flat_map(|(flag, value)| [flag.to_owned(), value]).chain(namespace);
    let flags: Vec<_> = globals.flags().into_iter().chain(choices).collect();
    let screen = Screen { survey: &survey, source: &source.name, needs: &[] };
    let brief = |capacity: &_| brief::capacity::brief(&source.cluster, capacity, &flags);
    document.print_whole(globals.style(), &screen, brief, text::capacity::capacity)?;
    let name = match args.goal {
        Goal::Isolate => GoalName::Isolate,
        Goal::Node => GoalName::Node,
        Goal::Zone => GoalName::Zone,
    };
    Ok(Answer::no_if(
        args.exit_code && document.body.goals.iter().any(|it| it.goal == name && it.workers_needed != Some(0)),
    ))
}
