use std::path::PathBuf;

use advise::Survey;
use advise::plan::Plan;
use anyhow::{Result, ensure};
use cluster::Text;
use itertools::Itertools;
use live::apply::Job;

use super::plan::PlanFlags;
use crate::cli::Globals;
use crate::output::{self, Document};
use crate::source::block_on;
use crate::terminal::{Terminal, WriteFlags};
use crate::text::apply::Invocation;
use crate::text::{self, Page};
use crate::{Answer, plan_file};

/// All of the plan's flags but `--skip`, which only takes steps away.
const HELD_BY_A_SAVED_PLAN: [&str; 7] =
    ["taint", "fix", "accept", "label", "move_pods", "expect_workers", "wait_for_node"];

/// Isolate the control plane of a live cluster, if the plan is safe
#[derive(clap::Args)]
#[command(after_help = "Examples:
  quarterdeck apply --move --fix shop/api --accept ingress/nginx
  quarterdeck apply --plan plan.json --yes
  quarterdeck apply --wait-for-node cp-1 --expect-workers --yes")]
pub struct Args {
    #[command(flatten)]
    flags: PlanFlags,
    /// Carry out a plan saved by `plan --out`, unless the cluster has changed in a way that matters
    #[arg(long, value_name = "FILE", conflicts_with_all = HELD_BY_A_SAVED_PLAN)]
    plan: Option<PathBuf>,
    /// Wait for this node to register, take it for control plane, and change no other (repeatable)
    #[arg(long, value_name = "NAME", value_parser = node_name, value_delimiter = ',')]
    wait_for_node: Vec<Text>,
    #[command(flatten)]
    write: WriteFlags,
}

fn node_name(text: &str) -> Result<Text, &'static str> {
    let text = advise::node_name(text);
    // A node's name is a DNS name, as the prefix of a label's key is.
    let is_valid = !text.contains('/') && cluster::keys::is_valid_key(&format!("{text}/x"));
    is_valid.then(|| text.into()).ok_or("a node's name has only lower-case letters, digits, '-' and '.'")
}

pub fn run(args: Args, globals: &Globals) -> Result<Answer> {
    let job = job(&args, globals)?;
    let terminal = Terminal::new(&args.write, globals.output)?;
    let connection = globals.source.connect()?;
    let show = |survey: &Survey, plan: &Plan| {
        output::note(job.policy.slips(survey.cluster));
        let mut page = Page::default();
        text::apply::proposal(&mut page, survey, &connection.name(), plan);
        terminal.show(page);
    };
    let (mut report, cluster) = block_on(async {
        let applied = live::apply::apply(&connection, &job, terminal.options, &terminal, &show).await;
        applied.map_err(|error| terminal.explain(error, text::apply::HOW_TO_GO_ON))
    })?;
    let survey = Survey::new(&cluster, &job.policy);
    if report.result == live::apply::Ending::Refused {
        advise::plan::advise_workers(&survey, &job.request, &mut report.plan);
    }
    let document = Document::new("Apply", Some(&survey), report);
    let nodes = args.wait_for_node.iter().map(|node| format!("--wait-for-node={node}")).collect();
    let flags = [globals.flags(), args.flags.as_typed(globals), nodes].concat();
    let retry = args.plan.is_none().then_some(&flags[..]);
    let invocation = Invocation { source: &connection.name(), dry_run: terminal.options.dry_run, retry };
    document.print(globals.style(), |page, report| text::apply::report(page, &survey, report, invocation))?;
    Ok(Answer::no_if(document.body.result.is_no()))
}

fn job(args: &Args, globals: &Globals) -> Result<Job> {
    let Some(path) = &args.plan else {
        let (policy, mut request) = args.flags.over(globals)?;
        request.only_nodes = args.wait_for_node.iter().cloned().unique().collect();
        return Ok(Job { policy, request, saved: None });
    };
    ensure!(
        globals.policy.is_none() && globals.control_plane_selector.is_none() && globals.distribution.is_none(),
        "a saved plan holds its own policy: --plan takes no --policy, --control-plane-selector or --distribution"
    );
    let mut saved = plan_file::read(path)?;
    let (mut policy, request) = saved.stamp.inputs.to_plan_again();
    args.flags.skip.iter().for_each(|name| saved.skip(name, globals.source.namespace()));
    policy.skips.extend(globals.choices(&args.flags.skip));
    Ok(Job { policy, request, saved: Some(saved) })
}
