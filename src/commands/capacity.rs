use advise::capacity::{GoalName, Request};
use advise::workers::Size;
use advise::{Survey, WorkloadName};
use anyhow::Result;
use clap::ValueEnum;
use cluster::{Taint, Text};

use crate::cli::Globals;
use crate::output::Document;
use crate::{Answer, progress, text};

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
    #[arg(long, value_name = "NAMESPACE/NAME", value_delimiter = ',')]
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
    policy.fixes.extend(args.fix.iter().cloned().map(Into::into));
    let source = globals.load_with_metrics(&policy)?;
    let survey = Survey::new(&source.cluster, &policy);
    let request = Request { like: args.like, size: args.size.unwrap_or_default(), at_max_replicas: args.max_replicas };
    let capacity = progress::during(|| "Simulating".to_owned(), || advise::capacity::capacity(&survey, &request))?;
    let document = Document::new("Capacity", Some(&survey), capacity);
    document.print(globals.output, |page, capacity| {
        let choices = args
            .taint
            .iter()
            .map(|it| ("--taint", it.to_string()))
            .chain(args.fix.iter().map(|it| ("--fix", it.to_string())));
        let flags: Vec<_> =
            globals.flags().into_iter().chain(choices.flat_map(|(flag, value)| [flag.to_owned(), value])).collect();
        text::heading(page, &survey, &source.name);
        text::capacity::capacity(page, capacity);
        text::not_checked(page, &survey);
        text::capacity::next(page, capacity, &flags);
    })?;
    let name = match args.goal {
        Goal::Isolate => GoalName::Isolate,
        Goal::Node => GoalName::Node,
        Goal::Zone => GoalName::Zone,
    };
    Ok(Answer::no_if(
        args.exit_code && document.body.goals.iter().any(|it| it.goal == name && it.workers_needed != Some(0)),
    ))
}
