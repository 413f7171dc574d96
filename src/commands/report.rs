use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use advise::{Survey, capacity, check, drain, fit, outage, plan, quorum};
use anyhow::{Result, bail, ensure};

use super::plan::PlanFlags;
use super::quorum::VoterFlags;
use crate::account::{Answers, Commands};
use crate::cli::Globals;
use crate::output::{self, Format};
use crate::text::{self, Page};
use crate::{Answer, progress, report, what_if, whole_file};

const MOST_NODES_TO_UPGRADE: usize = 100;

/// Write the plan, the findings, the outages, the drains and the quorum as one page, for a change review
#[derive(clap::Args)]
#[command(after_help = "Examples:
  quarterdeck report --demo --out report.html
  quarterdeck report --demo --fix library/search --move > report.html
  quarterdeck report --context production --policy policy.yaml --out review.html")]
pub struct Args {
    /// Write to this file, as Markdown if its name ends in .md, and otherwise as HTML
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Also say whether these manifests would run, as fit does (repeatable)
    #[arg(long, value_name = "FILE")]
    fit: Vec<PathBuf>,
    #[command(flatten)]
    flags: PlanFlags,
    #[command(flatten)]
    voters: VoterFlags,
}

pub fn run(args: Args, globals: &Globals) -> Result<Answer> {
    let extension = args.out.as_deref().and_then(Path::extension).unwrap_or_default();
    let is_markdown = match globals.output {
        Format::Text => ["md", "markdown"].iter().any(|it| extension.eq_ignore_ascii_case(it)),
        Format::Markdown => true,
        _ => bail!("a report is HTML or Markdown: for data, give -o to plan, check, outage or quorum"),
    };
    let has_a_place = is_markdown || args.out.is_some() || !std::io::stdout().is_terminal();
    ensure!(has_a_place, "a report is an HTML page, which a terminal cannot show: add --out report.html");
    globals.refuse_to_overwrite_an_input(args.out.as_deref())?;
    let content = with_answers(&args, globals, |answers| match is_markdown {
        true => Ok(report::markdown(answers, args.flags.brief(globals, answers.today, &answers.plan))),
        false => report::render(answers),
    })?;
    match args.out.filter(|path| path != Path::new("-")) {
        Some(path) => {
            whole_file::write(&path, |file| file.write_all(content.as_bytes()))?;
            let mut page = Page::default();
            page.line(format!("Saved the report to {}.", path.display()));
            output::tell(page);
        }
        None => output::print(&content)?,
    }
    Ok(Answer::Yes)
}

fn with_answers(args: &Args, globals: &Globals, render: impl FnOnce(&Answers) -> Result<String>) -> Result<String> {
    globals.refuse_to_read_stdin_twice(&args.fit)?;
    let manifests = what_if::read_manifests(&args.fit)?;
    let (policy, request) = args.flags.over(globals)?;
    let source = globals.load_with_metrics(&policy)?;
    let today = Survey::new(&source.cluster, &policy);
    let (mut plan, isolated) = plan::plan_with_result(&today, &request)?;
    plan::advise_workers(&today, &request, &mut plan);
    let isolated = isolated.as_ref().map(|cluster| Survey::new(cluster, &policy));

    let scenarios = AtomicUsize::new(0);
    let sweep = |survey: &Survey| {
        let request = outage::Request { voters: args.voters.voters(), ..Default::default() };
        progress::during(
            || format!("Simulating: {} scenarios done", scenarios.load(Relaxed)),
            || outage::outage(survey, &request, || _ = scenarios.fetch_add(1, Relaxed)),
        )
    };
    let drains = |rolling| {
        super::drain::judge(&today, &drain::Request { rolling, voters: args.voters.voters(), ..Default::default() })
    };
    let verb = globals.verb_after_a_plan();
    let mut commands = Commands::new(globals);
    (commands.plan, commands.voters) = (args.flags.as_typed(globals), args.voters.as_typed());
    render(&Answers {
        commands,
        source: &source.name,
        next: text::plan::next_in_words(&plan, verb, &[globals.flags(), args.flags.as_typed(globals)].concat()),
        capacity: capacity::capacity(&today, &Default::default())?,
        fit: (!manifests.is_empty()).then(|| fit::fit(&today, &manifests, &globals.namespace(&source))).transpose()?,
        check: check::check(&today)?,
        quorum: quorum::report(&today, &quorum::Request { voters: args.voters.voters(), ..Default::default() })?,
        outages_today: sweep(&today)?,
        outages_isolated: isolated.as_ref().map(sweep).transpose()?,
        drains: drains(None)?,
        upgrade: (source.cluster.nodes.len() <= MOST_NODES_TO_UPGRADE).then(|| drains(Some(1))).transpose()?,
        isolated: isolated.as_ref().map(|survey| survey.cluster),
        today: &today,
        plan,
    })
}
