use std::path::PathBuf;

use advise::apply::Stamp;
use advise::plan::{Plan, Request};
use advise::{Policy, Survey, WorkloadName};
use anyhow::Result;
use cluster::{Kind, Taint, Text, keys};

use crate::brief::plan::Asked;
use crate::brief::{self, Brief};
use crate::cli::Globals;
use crate::output::{self, Document};
use crate::screen::Screen;
use crate::text::{self, Page};
use crate::{Answer, plan_file, policy_file, progress};

/// Say what isolating the control plane would do, and change nothing
#[derive(clap::Args)]
#[command(after_help = "Examples:
  quarterdeck plan --demo
  quarterdeck plan -f dump.json --taint dedicated=cp:NoSchedule
  quarterdeck plan --fix shop/api --accept ingress/nginx --move --out plan.json
  quarterdeck plan --fix sts/vault -n vault --save-policy policy.yaml")]
pub struct Args {
    #[command(flatten)]
    flags: PlanFlags,
    /// Also save the plan, for `apply --plan`
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Also write the taint and your choices to a new policy file, for --policy
    #[arg(long, value_name = "FILE")]
    save_policy: Option<PathBuf>,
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
    #[arg(long, value_name = "WORKLOAD", value_delimiter = ',')]
    fix: Vec<WorkloadName>,
    /// Accept what happens to this workload or Service (repeatable)
    #[arg(long, value_name = "WORKLOAD", value_delimiter = ',')]
    accept: Vec<WorkloadName>,
    /// Neither move this workload nor wait for its rollout (repeatable)
    #[arg(long, value_name = "WORKLOAD", value_delimiter = ',')]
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
    pub fn as_typed(&self, globals: &Globals) -> Vec<String> {
        let labels = self.label.iter().map(|(key, value)| ("--label", format!("{key}={value}")));
        let skips = self.skip.iter().map(|name| ("--skip", name.to_string()));
        let valued = labels.chain(skips).flat_map(|(flag, value)| [flag.to_owned(), value]);
        let switches = [("--move", self.move_pods), ("--expect-workers", self.expect_workers)];
        let switches = switches.into_iter().filter(|(_, is_on)| *is_on).map(|(flag, _)| flag.to_owned());
        self.those_of_export(globals).into_iter().chain(valued).chain(switches).collect()
    }

    pub fn those_of_export(&self, globals: &Globals) -> Vec<String> {
        let taint = self.taint.iter().map(|taint| ("--taint", taint.to_string()));
        let fixes = self.fix.iter().map(|name| ("--fix", name.to_string()));
        let accepts = self.accept.iter().map(|name| ("--accept", name.to_string()));
        let names_one = !(self.fix.is_empty() && self.accept.is_empty() && self.skip.is_empty());
        let flags = taint.chain(fixes).chain(accepts).flat_map(|(flag, value)| [flag.to_owned(), value]);
        flags.chain(globals.namespace_flag().into_iter().filter(|_| names_one)).collect()
    }

    /// The policy file under these flags.
    pub fn over(&self, globals: &Globals) -> Result<(Policy, Request)> {
        let mut policy = globals.load_policy()?;
        policy.taint = self.taint.clone().or(policy.taint);
        policy.labels = policy.labels.merged(&self.label.iter().cloned().collect());
        policy.fixes.extend(globals.choices(&self.fix));
        policy.accepts.extend(globals.choices(&self.accept));
        policy.skips.extend(globals.choices(&self.skip));
        Ok((policy, Request { move_pods: self.move_pods, expect_workers: self.expect_workers, only_nodes: Vec::new() }))
    }

    pub fn brief(&self, globals: &Globals, survey: &Survey, plan: &Plan) -> Brief {
        let flags = &[globals.flags(), self.as_typed(globals)].concat();
        let export_flags = &[globals.flags(), self.those_of_export(globals)].concat();
        brief::plan::brief(survey.cluster, plan, &Asked { verb: globals.verb_after_a_plan(), flags, export_flags })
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
    let (policy, request) = args.flags.over(globals)?;
    let source = globals.load_with_metrics(&policy)?;
    let survey = Survey::new(&source.cluster, &policy);
    let plan = progress::during(|| "Planning".to_owned(), || advise::plan::plan_with_advice(&survey, &request))?;
    let document = Document::new("Plan", Some(&survey), plan);
    if let Some(path) = &args.out {
        plan_file::write(path, &document, Stamp::new(&survey, &request, &document.body))?;
    }
    if let Some(path) = &args.save_policy {
        policy_file::write(path, &survey.policy_of(&document.body))?;
    }
    let screen = Screen { survey: &survey, source: &source.name, needs: &[Kind::Service] };
    let brief = |plan: &Plan| args.flags.brief(globals, &survey, plan);
    document.print_brief(globals.style(), &screen, brief, text::plan::in_full)?;
    let saved = [("Saved for apply --plan", &args.out), ("Saved for --policy", &args.save_policy)];
    let mut page = Page::default();
    for (purpose, path) in saved {
        path.iter().for_each(|path| page.line(format!("{purpose}: {}", path.display())));
    }
    output::tell(page);
    Ok(Answer::no_if(args.exit_code && !document.body.safe))
}
