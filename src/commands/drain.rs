use std::cell::RefCell;
use std::mem::ManuallyDrop;
use std::num::NonZeroUsize;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use advise::drain::{Drain, MovePlan, Request};
use advise::outage::Targets;
use advise::{Policy, Survey, WorkloadName};
use anyhow::{Result, ensure};
use clap::ArgGroup;
use cluster::{Kind, LabelSelector};
use live::RequestError;
use live::drain::Job;

use super::fail_on::FailOn;
use super::quorum::VoterFlags;
use crate::brief::drain::Asked;
use crate::cli::Globals;
use crate::output::{self, Document};
use crate::screen::Screen;
use crate::source::{Loaded, block_on};
use crate::terminal::{Terminal, WriteFlags, duration};
use crate::text::drain::applied::{self, Invocation};
use crate::text::{Page, Tone};
use crate::{Answer, brief, habits, invocation, progress, text};

const SHORTEST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(15);

/// Say what draining nodes would do, or whether an upgrade gets through; with --apply, drain them
#[derive(clap::Args)]
#[command(after_help = "Examples:
  quarterdeck drain --demo
  quarterdeck drain cp-3 --demo
  quarterdeck drain --rolling --max-unavailable 2 --demo
  quarterdeck drain worker-2 --exit-code --wait 10m
  quarterdeck drain worker-2 --apply --accept data/cache")]
#[command(mut_args(only_with_apply))]
#[command(group = ArgGroup::new("targets").multiple(true))]
#[command(group = ArgGroup::new("gate").multiple(true))]
pub struct Args {
    /// The nodes to drain together; with none, each in turn
    #[arg(value_name = "NODE", group = "targets", value_delimiter = ',')]
    nodes: Vec<String>,
    /// Every node of this zone (repeatable)
    #[arg(long, value_name = "NAME", group = "targets", value_delimiter = ',')]
    zone: Vec<String>,
    /// The nodes with these labels
    #[arg(short = 'l', long, value_name = "SELECTOR", group = "targets")]
    selector: Option<LabelSelector>,
    /// Play an upgrade of every node, or of those named: the control plane one by one, and then the workers
    #[arg(long)]
    rolling: bool,
    /// How many workers go at once [default: 1]
    #[arg(long, value_name = "N", requires = "rolling", value_parser = batch_size, allow_negative_numbers = true)]
    max_unavailable: Option<NonZeroUsize>,
    /// Exit with status 1 if the named nodes may not go now; otherwise, if some drain is stuck or leaves a workload down
    #[arg(long, group = "gate")]
    exit_code: bool,
    /// The same, and on a lesser harm too
    #[arg(long, value_enum, value_name = "HARM", group = "gate")]
    fail_on: Option<FailOn>,
    /// Look again until the nodes may go, for at most this long
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    #[arg(requires_all = ["gate", "targets"], conflicts_with = "rolling")]
    wait: Option<Duration>,
    /// This workload may go down, or be unready (repeatable)
    #[arg(long, value_name = "WORKLOAD", value_delimiter = ',')]
    accept: Vec<WorkloadName>,
    #[command(flatten)]
    voters: VoterFlags,
    /// Cordon the nodes of a live cluster and move their pods, the new one first wherever that can be done
    #[arg(long, requires = "targets", conflicts_with_all = ["rolling", "exit_code", "fail_on", "wait"], help_heading = "Draining")]
    apply: bool,
    #[command(flatten, next_help_heading = "Draining")]
    write: WriteFlags,
}

fn only_with_apply(flag: clap::Arg) -> clap::Arg {
    if matches!(flag.get_id().as_str(), "yes" | "dry_run" | "timeout") { flag.requires("apply") } else { flag }
}

fn batch_size(text: &str) -> Result<NonZeroUsize, &'static str> {
    text.parse().map_err(|_| "write a whole number of nodes, from 1 up")
}

impl Args {
    fn request(&self, globals: &Globals) -> Request {
        let (nodes, zones, selector) = (self.nodes.clone(), self.zone.clone(), self.selector.clone());
        Request {
            targets: Targets { nodes, zones, selector, by: None },
            rolling: self.rolling.then(|| self.max_unavailable.map_or(1, NonZeroUsize::get)),
            gate: self.exit_code || self.fail_on.is_some(),
            fails_on: self.fail_on.map(Into::into),
            namespace: globals.source.namespace().map(Into::into),
            accepted: self.accept.clone(),
            voters: self.voters.voters(),
        }
    }

    /// The flags that a suggested `drain --apply` repeats.
    fn flags(&self, globals: &Globals) -> Vec<String> {
        let accepted = self.accept.iter().map(|name| format!("--accept={name}"));
        let namespace = globals.namespace_flag().into_iter().filter(|_| !self.accept.is_empty());
        globals.flags_for_apply().into_iter().chain(accepted).chain(namespace).collect()
    }
}

pub fn run(args: Args, globals: &Globals) -> Result<Answer> {
    habits::refuse_a_dump(&args.nodes)?;
    let (policy, request) = (globals.load_policy()?, args.request(globals));
    if args.apply {
        globals.what_if.refuse("a command that writes")?;
        return apply(&args, globals, &Job { policy, request });
    }
    let source = match args.wait {
        Some(limit) => wait_for_the_gate(globals, &policy, &request, limit)?,
        None => globals.load(&policy)?,
    };
    let survey = Survey::new(&source.cluster, &policy);
    let mut drain = judge(&survey, &request)?;
    progress::during(|| "Counting workers".to_owned(), || advise::drain::advise_workers(&survey, &request, &mut drain));
    // No command can drain a cluster that is only supposed.
    drain.apply.take_if(|_| globals.what_if.is_given());
    let document = Document::new("Drain", Some(&survey), drain);
    let screen = Screen { survey: &survey, source: &source.name, needs: &[Kind::Service] };
    let (flags, apply_flags) = (&invocation::flags_as_typed(), &args.flags(globals));
    let cluster_flags = &[globals.flags(), args.voters.as_typed()].concat();
    let asked = Asked { is_sweep: request.targets.is_sweep(), flags, cluster_flags, apply_flags };
    let brief = |drain: &_| brief::drain::brief(&source.cluster, drain, &asked);
    document.print_brief(globals.style(), &screen, brief, text::drain::in_full)?;
    Ok(Answer::no_if(request.gate && document.body.is_no(&survey, &request)?))
}

fn apply(args: &Args, globals: &Globals, job: &Job) -> Result<Answer> {
    let terminal = Terminal::new(&args.write, globals.output)?;
    let (connection, kubectl_flags) = (globals.source.connect()?, &globals.source.flags());
    let show = |survey: &Survey, plan: &MovePlan| {
        let mut page = Page::default();
        applied::proposal(&mut page, survey, &connection.name(), plan);
        terminal.show(page);
    };
    let reached = RefCell::default();
    let (report, cluster) = block_on(async {
        live::drain::drain(&connection, job, terminal.options, &terminal, &show, &reached).await.map_err(|error| {
            let mut page = Page::default();
            applied::stop(&mut page, &reached.borrow(), kubectl_flags);
            terminal.explain(error, &page.finish())
        })
    })?;
    let survey = Survey::new(&cluster, &job.policy);
    let document = Document::new("DrainApply", Some(&survey), report);
    let source = &connection.name();
    let invocation = Invocation { source, dry_run: terminal.options.dry_run, kubectl_flags };
    document.print(globals.style(), |page, report| applied::report(page, &survey, report, invocation))?;
    Ok(Answer::no_if(document.body.result.is_no()))
}

pub fn judge(survey: &Survey, request: &Request) -> Result<Drain> {
    let done = AtomicUsize::new(0);
    Ok(progress::during(
        || format!("Simulating: {} drains done", done.load(Relaxed)),
        || advise::drain::drain(survey, request, || _ = done.fetch_add(1, Relaxed)),
    )?)
}

/// The cluster once the nodes may go, or as it is when the time is up. The API may be away while the last node reboots.
fn wait_for_the_gate(globals: &Globals, policy: &Policy, request: &Request, limit: Duration) -> Result<Loaded> {
    ensure!(globals.source.is_live(), "--wait watches a live cluster, so it takes neither -f nor --demo");
    globals.what_if.refuse("--wait")?;
    let (started, mut shown) = (Instant::now(), String::new());
    loop {
        let loaded = globals.source.load();
        let holdup = match &loaded {
            Ok(source) => {
                let gate = judge(&Survey::new(&source.cluster, policy), request)?.gate;
                gate.and_then(|gate| gate.reasons.into_iter().next())
            }
            Err(error) => error.downcast_ref::<RequestError>().filter(|it| it.may_pass()).map(ToString::to_string),
        };
        let left = limit.saturating_sub(started.elapsed());
        let Some(holdup) = holdup.filter(|_| !left.is_zero()) else { return loaded };
        drop(loaded.map(|source| ManuallyDrop::into_inner(source.cluster)));
        if holdup != shown {
            let mut page = Page::default();
            page.styled(Tone::Faint, format!("waiting   {holdup}"));
            output::tell(page);
            shown = holdup;
        }
        std::thread::sleep((started.elapsed() / 4).clamp(SHORTEST_PAUSE, LONGEST_PAUSE).min(left));
    }
}
