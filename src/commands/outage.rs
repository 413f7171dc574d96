use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use advise::outage::{Failure, GivenTimers, Request, Targets};
use advise::words::some_of;
use advise::{Survey, plan};
use anyhow::{Result, bail, ensure};
use cluster::{Kind, LabelSelector};

use super::fail_on::FailOn;
use super::plan::PlanFlags;
use super::quorum::VoterFlags;
use crate::cli::Globals;
use crate::output::Document;
use crate::screen::Screen;
use crate::source::Source;
use crate::{Answer, brief, habits, invocation, progress, text};

/// Say what happens if nodes are lost together; with none named, each node and zone in turn
#[derive(clap::Args)]
#[command(after_help = "Examples:
  quarterdeck outage --demo
  quarterdeck outage cp-1 worker-2 --demo
  quarterdeck outage --zone rack-a --isolated --fix library/search --demo")]
pub struct Args {
    /// The nodes to lose together
    #[arg(value_name = "NODE", value_delimiter = ',')]
    nodes: Vec<String>,
    /// The same as NODE (repeatable)
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    node: Vec<String>,
    /// Lose every node of this zone (repeatable)
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    zone: Vec<String>,
    /// Lose the nodes with these labels
    #[arg(short = 'l', long, value_name = "SELECTOR")]
    selector: Option<LabelSelector>,
    /// Sweep by this node label, such as a rack or a host, in place of zones
    #[arg(long, value_name = "LABEL", conflicts_with_all = ["nodes", "node", "zone", "selector"])]
    by: Option<String>,
    /// The nodes report Ready=False, and do not fall silent
    #[arg(long)]
    not_ready: bool,
    /// Ask it of the cluster as it would be after the plan
    #[arg(long)]
    isolated: bool,
    /// Exit with status 1 if the quorum is lost, a workload stays down, or no pod could be read
    #[arg(long)]
    exit_code: bool,
    /// The same, and on a lesser harm too
    #[arg(long, value_enum, value_name = "HARM")]
    fail_on: Option<FailOn>,
    #[command(flatten)]
    voters: VoterFlags,
    #[command(flatten, next_help_heading = "The plan, for --isolated")]
    plan: PlanFlags,
    #[command(flatten)]
    timers: TimerFlags,
}

#[derive(clap::Args)]
#[command(next_help_heading = "The controller manager's flags, where its pod does not show them")]
struct TimerFlags {
    /// How long a node may be silent [default: 50s; 40s before 1.32]
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    node_monitor_grace_period: Option<Duration>,
    /// Nodes a second that are tainted for eviction, in each zone [default: 0.1]
    #[arg(long, value_name = "RATE", value_parser = rate)]
    node_eviction_rate: Option<f64>,
    /// The same, once most of a large zone is lost [default: 0.01]
    #[arg(long, value_name = "RATE", value_parser = rate)]
    secondary_node_eviction_rate: Option<f64>,
    /// The size up to which eviction stalls in a zone that is mostly lost [default: 50]
    #[arg(long, value_name = "NODES")]
    large_cluster_size_threshold: Option<usize>,
    /// The share of unready nodes from which a zone is mostly lost [default: 0.55]
    #[arg(long, value_name = "SHARE", value_parser = rate)]
    unhealthy_zone_threshold: Option<f64>,
}

fn rate(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|rate: &f64| rate.is_finite() && *rate >= 0.0)
        .ok_or("write a number from 0 up, such as 0.1")
}

impl Args {
    fn request(&self) -> Request {
        Request {
            targets: Targets {
                nodes: [&self.nodes[..], &self.node].concat(),
                zones: self.zone.clone(),
                selector: self.selector.clone(),
                by: self.by.clone(),
            },
            failure: if self.not_ready { Failure::NotReady } else { Failure::Unreachable },
            timers: GivenTimers {
                grace_seconds: self.timers.node_monitor_grace_period.map(|period| period.as_secs()),
                eviction_rate: self.timers.node_eviction_rate,
                secondary_eviction_rate: self.timers.secondary_node_eviction_rate,
                large_cluster_size_threshold: self.timers.large_cluster_size_threshold,
                unhealthy_zone_threshold: self.timers.unhealthy_zone_threshold.map(|share| share as f32),
            },
            voters: self.voters.voters(),
        }
    }
}

pub fn run(args: Args, globals: &Globals) -> Result<Answer> {
    ensure!(
        args.isolated || args.plan.as_typed(globals).is_empty(),
        "the plan's flags have an effect only with --isolated"
    );
    habits::refuse_a_dump(&args.nodes)?;
    let (policy, plan_request) = args.plan.over(globals)?;
    let source = globals.load_from(Source::load_with_leaders, &policy)?;
    let survey = Survey::new(&source.cluster, &policy);
    let isolated = match args.isolated.then(|| plan::plan_with_result(&survey, &plan_request)).transpose()? {
        Some((plan, Some(cluster))) => Some((premise(&plan), cluster)),
        Some((plan, None)) => bail!("this cluster cannot be isolated: {}", plan.blockers[0].message),
        None => None,
    };
    let subject = isolated.as_ref().map(|(_, cluster)| Survey::new(cluster, &policy));

    let request = args.request();
    let done = AtomicUsize::new(0);
    let mut outage = progress::during(
        || format!("Simulating: {} scenarios done", done.load(Relaxed)),
        || advise::outage::outage(subject.as_ref().unwrap_or(&survey), &request, || _ = done.fetch_add(1, Relaxed)),
    )?;
    progress::during(
        || "Counting workers".to_owned(),
        || advise::outage::advise_workers(&survey, &request, args.isolated.then_some(&plan_request), &mut outage),
    );
    for list in [&mut outage.assumptions, &mut outage.caveats] {
        list.splice(0..0, isolated.iter().map(|(premise, _)| premise.clone()));
    }
    let document = Document::new("Outage", Some(&survey), outage);
    let screen = Screen { survey: &survey, source: &source.name, needs: &[Kind::Service] };
    let (is_sweep, flags) = (request.targets.is_sweep(), invocation::flags_as_typed());
    let brief = |outage: &_| brief::outage::brief(&source.cluster, outage, is_sweep, &flags);
    document.print_brief(globals.style(), &screen, brief, text::outage::in_full)?;
    let is_a_gate = args.exit_code || args.fail_on.is_some();
    Ok(Answer::no_if(is_a_gate && document.body.is_no(args.fail_on.map(Into::into))))
}

/// What the plan has broken is missing from the cluster that is asked about, which must not pass for health.
fn premise(plan: &plan::Plan) -> String {
    let taint = plan.taint.as_deref().unwrap_or_default();
    let short = plan.workloads.iter().filter(|it| it.outcome.blocks() && it.ready_after_plan < it.ready_before);
    let caveat = match some_of(short.map(|it| it.workload.path())) {
        none if none.is_empty() => none,
        names => format!(" Already short of pods before any node is lost: {names}."),
    };
    format!(
        "The control plane has {taint}, and each pod that must leave is on one of the nodes that it may get.{caveat}"
    )
}
