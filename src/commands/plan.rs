use std::path::PathBuf;

use advise::apply::Stamp;
use advise::plan::Request;
use advise::{Policy, Survey, WorkloadName};
use anyhow::Result;
use cluster::{Taint, Text, keys};

use crate::cli::Globals;
use crate::output::Document;
use crate::{Answer, plan_file, progress, text};

/// Say what isolating the control plane would do, and change nothing
#[derive(clap::Args)]
#[command(after_help = "Examples:
  quarterdeck plan --demo
  quarterdeck plan -f dump.json --taint dedicated=cp:NoSchedule
  quarterdeck plan --fix shop/api --accept ingress/nginx --move --out plan.json")]
pub struct Args {
    #[command(flatten)]
    flags: PlanFlags,
    /// Also save the plan, for `apply --plan`
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Exit with status 1 if the plan is not safe
    #[arg(long)]
    exit_code: bool,
}

/// The flags that `plan` and `apply` share.
#[derive(clap::Args)]
pub struct PlanFlags {
    /// The taint; by default the one in use, or else the usual one that breaks least
    #[arg(long, value_name = "KEY[=VALUE]:EFFECT")]
    taint: Option<Taint>,
    /// Apply the patch that the plan offers for this workload (repeatable)
    #[arg(long, value_name = "NAMESPACE/NAME", value_delimiter = ',')]
    fix: Vec<WorkloadName>,
    /// Accept what happens to this workload or Service (repeatable)
    #[arg(long, value_name = "NAMESPACE/NAME", value_delimiter = ',')]
    accept: Vec<WorkloadName>,
    /// Neither move this workload nor wait for its rollout (repeatable)
    #[arg(long, value_name = "NAMESPACE/NAME", value_delimiter = ',')]
    pub skip: Vec<WorkloadName>,
    /// Also put this label on the nodes (repeatable)
    #[arg(long, value_name = "KEY=VALUE", value_parser = label)]
    label: Vec<(Text, Text)>,
    /// Also move applications off the control plane, one workload at a time
    #[arg(long = "move")]
    move_pods: bool,
    /// The cluster is still being built: waive the need for a worker, and the breaks that one would cure
    #[arg(long)]
    expect_workers: bool,
}

impl PlanFlags {
    pub fn as_typed(&self) -> Vec<String> {
        let taint = self.taint.iter().map(|taint| ("--taint", taint.to_string()));
        let labels = self.label.iter().map(|(key, value)| ("--label", format!("{key}={value}")));
        let fixes = self.fix.iter().map(|name| ("--fix", name.to_string()));
        let accepts = self.accept.iter().map(|name| ("--accept", name.to_string()));
        let skips = self.skip.iter().map(|name| ("--skip", name.to_string()));
        let valued = taint
            .chain(labels)
            .chain(fixes)
            .chain(accepts)
            .chain(skips)
            .flat_map(|(flag, value)| [flag.to_owned(), value]);
        let switches = [("--move", self.move_pods), ("--expect-workers", self.expect_workers)];
        valued.chain(switches.into_iter().filter(|(_, is_on)| *is_on).map(|(flag, _)| flag.to_owned())).collect()
    }

    pub fn over(&self, mut policy: Policy) -> (Policy, Request) {
        policy.taint = self.taint.clone().or(policy.taint);
        policy.labels = policy.labels.merged(&self.label.iter().cloned().collect());
        policy.fixes.extend(self.fix.iter().cloned().map(Into::into));
        policy.accepts.extend(self.accept.iter().cloned().map(Into::into));
        policy.skips.extend(self.skip.iter().cloned().map(Into::into));
        (policy, Request { move_pods: self.move_pods, expect_workers: self.expect_workers, only_nodes: Vec::new() })
    }
}

fn label(text: &str) -> Result<(Text, Text), &'static str> {
    match text.split_once('=') {
        Some((key, value)) if keys::is_valid_key(key) && keys::is_valid_value(value) => Ok((key.into(), value.into())),
        Some(_) => Err("a label's name and value are up to 63 letters, digits, '-', '_' and '.'"),
        None => Err("write KEY=VALUE; the value may be empty"),
    }
}

pub fn run(args: Args, globals: &Globals) -> Result<Answer> {
    globals.refuse_to_overwrite_an_input(args.out.as_deref())?;
    args.out.iter().try_for_each(|_| globals.what_if.refuse("a plan that is saved for apply"))?;
    let (policy, request) = args.flags.over(globals.load_policy()?);
    let source = globals.load_with_metrics(&policy)?;
    let survey = Survey::new(&source.cluster, &policy);
    let plan = progress::during(|| "Planning".to_owned(), || advise::plan::plan_with_advice(&survey, &request))?;
    let document = Document::new("Plan", Some(&survey), plan);
    if let Some(path) = &args.out {
        plan_file::write(path, &document, Stamp::new(&survey, &request, &document.body))?;
    }
    document.print(globals.output, |page, plan| {
        text::heading(page, &survey, &source.name);
        text::plan::outlook(page, plan);
        text::plan::alternatives(page, plan);
        text::plan::patches(page, plan);
        text::plan::steps(page, plan);
        page.gap();
        text::not_checked(page, &survey);
        let verb = globals.verb_after_a_plan();
        text::plan::next(page, plan, verb, &[globals.flags(), args.flags.as_typed()].concat());
        args.out.iter().for_each(|path| page.line(format!("Saved for apply --plan: {}", path.display())));
    })?;
    Ok(Answer::no_if(args.exit_code && !document.body.safe))
}
