//! The verdict, and the figures under it, each of which leads to its section.

use advise::check::{self, Severity};
use advise::plan::{Outcome, Plan};
use advise::words::{count, some_of};
use advise::{ObjectRef, quorum};
use itertools::Itertools;

use super::outage::{End, Sweep};
use super::{Answers, Tone};

pub struct Tile {
    pub section: &'static str,
    pub title: String,
    pub tone: Tone,
    pub figure: String,
    pub detail: String,
}

pub fn headline(plan: &Plan) -> (Tone, &'static str) {
    match plan.safe {
        _ if plan.taint.is_none() => (Tone::Neutral, "No control-plane node to isolate"),
        true if plan.has_nothing_to_do() => (Tone::Good, "Safe, and the control plane has its taint already"),
        true => (Tone::Good, "Safe to isolate the control plane"),
        false => (Tone::Bad, "Not safe to isolate the control plane"),
    }
}

/// The workloads and Services that keep the plan from being safe.
pub fn blocking(plan: &Plan) -> String {
    some_of(plan.blockers.iter().filter_map(|blocker| blocker.object.as_ref()).unique().map(ObjectRef::path))
}

pub fn tiles(answers: &Answers, sweeps: &[Sweep]) -> Vec<Tile> {
    let first = [workloads(&answers.plan), findings(&answers.check)];
    first.into_iter().chain(sweeps.iter().map(outages)).chain([quorum(&answers.quorum)]).collect()
}

pub fn workloads(plan: &Plan) -> Tile {
    let with = |outcome| plan.workloads.iter().filter(|it| it.outcome == outcome).count();
    let (tone, figure) = match (with(Outcome::Breaks), with(Outcome::Unknown)) {
        (0, 0) if plan.safe => (Tone::Good, "None breaks".to_owned()),
        (0, 0) => (Tone::Neutral, "None known to break".to_owned()),
        (0, unknown) => (Tone::Warning, format!("{unknown} may break")),
        (breaks, 0) => (Tone::Bad, format!("{breaks} would break")),
        (breaks, unknown) => (Tone::Bad, format!("{breaks} would break, {unknown} may")),
    };
    let [shrinks, moves, stays] = [Outcome::Shrinks, Outcome::Moves, Outcome::Stays].map(with);
    let others = if plan.workloads.iter().any(|it| it.outcome.blocks()) { "Of the others, " } else { "" };
    let detail = format!("{others}{moves} would move, {shrinks} shrink, {stays} stay");
    Tile { section: "changes", title: "Workloads".into(), tone, figure, detail }
}

pub fn findings(report: &check::Report) -> Tile {
    let [errors, warnings, infos] = [Severity::Error, Severity::Warning, Severity::Info].map(|it| report.count(it));
    let otherwise = if report.unknown.is_empty() { Tone::Good } else { Tone::Neutral };
    Tile {
        section: "findings",
        title: "Findings today".into(),
        tone: report.worst().map_or(otherwise, Tone::from),
        figure: format!("{}, {}", count(errors, "error"), count(warnings, "warning")),
        detail: format!("{infos} for information, {} unknown", report.unknown.len()),
    }
}

fn outages(sweep: &Sweep) -> Tile {
    let others = format!("{} degraded, {} survived", sweep.count(End::Degraded), sweep.count(End::Survives));
    Tile {
        section: if sweep.is_isolated { "outages-isolated" } else { "outages" },
        title: format!("Outages {}", sweep.when()),
        tone: sweep.tone(),
        figure: sweep.figure(),
        detail: match (sweep.outage.unknown.is_empty(), sweep.short_already.is_empty()) {
            (false, _) => "No pod was read: only the quorum is judged".to_owned(),
            (true, false) => format!("{others}, beyond what isolation breaks"),
            (true, true) => others,
        },
    }
}

fn quorum(report: &quorum::Report) -> Tile {
    let tone = match report.survives_any_member {
        _ if report.is_fragile() => Tone::Bad,
        Some(_) => Tone::Good,
        None => Tone::Neutral,
    };
    let figure = match (report.survives_any_member, report.survives_any_zone) {
        (Some(false), _) => "No voter to spare",
        (_, Some(false)) => "One zone can end it",
        (_, Some(true)) => "Outlives any zone",
        (Some(true), None) => "Outlives any voter",
        (None, None) => "Not visible",
    };
    let size = report.voters.map(|voters| crate::text::quorum::size(quorum::Size::of(voters)));
    let detail = size.unwrap_or_else(|| "No voter is among the nodes".to_owned());
    Tile { section: "quorum", title: "Quorum".into(), tone, figure: figure.to_owned(), detail }
}
