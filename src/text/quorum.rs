use advise::Survey;
use advise::quorum::{
    Comparison, DatastoreKind, GroupVerdict, Member, Order, Replacement, Report, Resize, Row, Size, ZoneVerdict,
};
use advise::words::{count, some_of};
use itertools::Itertools;
use textwrap::core::display_width;

use super::{Page, Tone, export};

const BOXES_IN_A_ROW: usize = 5;
const MEMBERS_IN_A_BOX: usize = 11;

pub fn heading(page: &mut Page, survey: &Survey, source: &str) {
    if survey.cluster.nodes.is_empty() {
        page.paragraph("", format!("A kOps spec, from {source}."));
        page.gap();
    } else {
        super::heading(page, survey, source);
    }
}

pub fn report(page: &mut Page, report: &Report) {
    figures(page, report);
    drawing(page, report);
    zones(page, report);
    // With --to or --replace, the steps are the answer.
    match &report.resize {
        Some(resize) => steps(page, resize),
        None => {
            export::notes(page, &report.explanations);
            report.comparison.iter().for_each(|each| comparison(page, each));
        }
    }
}

pub fn size(size: Size) -> String {
    format!("{}, quorum {}, tolerates {}", count(size.voters, "voter"), size.quorum, count(size.tolerates, "failure"))
}

fn figures(page: &mut Page, report: &Report) {
    let datastore = report.datastore.unwrap_or(DatastoreKind::Unknown).title();
    if report.groups.is_empty() {
        page.styled(Tone::Strong, format!("Datastore: {datastore}. No voter is visible."));
    }
    for GroupVerdict { name, size: own, spare, members } in &report.groups {
        let name = if report.groups.len() == 1 { String::new() } else { format!(" cluster {name}") };
        let among = if members.len() > own.voters { format!(" ({} nodes)", members.len()) } else { String::new() };
        let down = members.iter().filter(|member| member.is_down).count();
        let doubtful = some_of(members.iter().filter(|member| member.doubt.is_some()).map(|member| &member.name));
        let now = match spare {
            Some(spare) if !doubtful.is_empty() => format!(" Now {doubtful} may be down: count on {spare} to spare."),
            _ if down == 0 => String::new(),
            Some(spare) => format!(" Now {down} down, {spare} to spare."),
            None => format!(" Now {down} down: the quorum is lost."),
        };
        let tone = if *spare > Some(0) { Tone::Good } else { Tone::Bad };
        page.styled(tone, format!("{datastore}{name}{among}: {}.{now}", size(*own)));
    }
    report.api_servers.iter().for_each(|servers| page.paragraph("", format!("API servers: {servers}.")));
    report.assumptions.iter().for_each(|each| page.tagged_paragraph(Tone::Warning, "Assumed: ", format!("{each}.")));
}

/// A box for each zone, with a mark for each member.
fn drawing(page: &mut Page, report: &Report) {
    let Some(group) = report.groups.first() else { return };
    let (up, legend) =
        if group.members.len() > group.size.voters { ("◐", "◐ may vote") } else { ("●", "● votes") };
    let mark = |member: &Member| match member.doubt {
        Some(_) => "?",
        None if member.is_down => "○",
        None => up,
    };
    let marks = |members: &[Member]| {
        let marks = members.iter().take(MEMBERS_IN_A_BOX).map(mark).join(" ");
        members.len().checked_sub(MEMBERS_IN_A_BOX + 1).map_or(marks.clone(), |more| format!("{marks} +{}", more + 1))
    };
    let unplaced: Vec<_> = group.members.iter().filter(|member| member.zone.is_none()).cloned().collect();
    let zones = report.zones.iter().map(|zone| (zone.name.as_str(), marks(&zone.members)));
    let boxes: Vec<_> = zones.chain((!unplaced.is_empty()).then(|| ("zone unknown", marks(&unplaced)))).collect();
    page.gap();
    for row in boxes.chunks(BOXES_IN_A_ROW) {
        let row: Vec<_> = row.iter().map(|(title, inside)| boxed(title, inside)).collect();
        (0..3).for_each(|line| page.line(row.iter().map(|lines| &lines[line]).join(" ")));
    }
    let others = [("○", ", ○ is down"), ("?", ", ? may be down")];
    let others = others.iter().filter(|(sign, _)| group.members.iter().any(|member| mark(member) == *sign));
    page.styled(Tone::Faint, format!("{legend}{}", others.map(|(_, words)| words).join("")));
}

fn boxed(title: &str, inside: &str) -> [String; 3] {
    let width = display_width(title).max(display_width(inside));
    let fill = |text: &str, with: &str| with.repeat(width - display_width(text));
    [
        format!("┌ {title} {}┐", fill(title, "─")),
        format!("│ {inside}{} │", fill(inside, " ")),
        format!("└─{}─┘", fill("", "─")),
    ]
}

fn zones(page: &mut Page, report: &Report) {
    let Some(size) = report.voters.map(Size::of).filter(|_| !report.zones.is_empty()) else { return };
    let names_members = report.api_servers.is_some();
    let row = |zone: &ZoneVerdict| {
        let voters = zone.voters.map_or("?".to_owned(), |voters| voters.to_string());
        let members = names_members.then(|| some_of(zone.members.iter().map(|member| &member.name)));
        [zone.name.to_string(), voters].into_iter().chain(members).chain([verdict(zone, size)]).collect()
    };
    let titles = ["ZONE", "VOTERS"].into_iter().chain(names_members.then_some("MEMBERS")).chain(["IF IT IS LOST"]);
    let rows: Vec<Vec<_>> =
        [titles.map(str::to_owned).collect()].into_iter().chain(report.zones.iter().map(row)).collect();
    page.gap();
    page.table("", &rows);
}

pub fn verdict(zone: &ZoneVerdict, size: Size) -> String {
    let left = zone.voters_left.unwrap_or_default();
    let api = if zone.api_servers_left == Some(0) { ", but no API server" } else { "" };
    match (zone.survives_loss, zone.spare) {
        (Some(true), Some(spare)) => format!("survives: {left} of {} left, {spare} to spare{api}", size.voters),
        (Some(false), _) => format!("QUORUM LOST: {left} of {} left, {} needed", size.voters, size.quorum),
        _ => format!("unknown: as few as {left} of {} left, {} needed", size.voters, size.quorum),
    }
}

fn comparison(page: &mut Page, comparison: &Comparison) {
    let titles = ["VOTERS", "LAYOUT", "QUORUM", "TOLERATES", "ANY ZONE", "AVAILABLE", "DOWN A YEAR"].map(str::to_owned);
    let titles = titles.into_iter().chain([String::new()]).collect();
    let rows: Vec<Vec<_>> = [titles].into_iter().chain(comparison.layouts.iter().map(cells)).collect();
    page.gap();
    page.table("", &rows);
    page.paragraph("", premise(comparison));
    page.gap();
    page.tagged_paragraph(Tone::Strong, "Recommended: ", &comparison.recommendation);
}

/// What the estimates of availability rest on.
pub fn premise(comparison: &Comparison) -> String {
    let rates = comparison.failure_rates;
    let zones = match comparison.layouts.iter().any(|row| row.layout.is_some()) {
        true => format!("and a zone {} (--zone-failure-rate), all independently", rates.zone),
        false => "independently; zones are not known, so their failures are left out".to_owned(),
    };
    format!("Estimates, if a machine is down {} of the time (--node-failure-rate), {zones}.", rates.node)
}

pub fn cells(row: &Row) -> Vec<String> {
    let marks = [(row.current, "now"), (row.recommended, "recommended")];
    vec![
        row.size.voters.to_string(),
        row.layout.as_ref().map_or("?".to_owned(), |layout| layout.iter().join("+")),
        row.size.quorum.to_string(),
        row.size.tolerates.to_string(),
        row.survives_any_zone.map_or("?", |survives| if survives { "survives" } else { "no" }).to_owned(),
        percent(row.availability),
        duration(row.downtime_minutes_per_year),
        marks.iter().filter(|(applies, _)| *applies).map(|(_, mark)| mark).join(", "),
    ]
}

/// Rounding must not promise 100%.
fn percent(share: f64) -> String {
    if share > 0.999_999 && share < 1.0 { ">99.9999%".to_owned() } else { format!("{:.4}%", share * 100.0) }
}

fn duration(minutes: f64) -> String {
    match minutes {
        ..1.0 => "<1 min".to_owned(),
        ..120.0 => format!("{minutes:.0} min"),
        _ => format!("{:.1} h", minutes / 60.0),
    }
}

fn steps(page: &mut Page, resize: &Resize) {
    page.gap();
    match &resize.replaces {
        Some(Replacement { node, order, reason }) => {
            let order = match order {
                Some(Order::RemoveFirst) => "remove first, then add",
                Some(Order::AddFirst) => "add first, then remove",
                Some(Order::InPlace) => "in place",
                None => "not yet",
            };
            page.styled(Tone::Strong, format!("REPLACE {node}: {order}"));
            page.paragraph("", reason);
        }
        None => page.styled(Tone::Strong, format!("FROM {} TO {}", resize.from, resize.to)),
    }
    for (step, number) in resize.steps.iter().zip(1..) {
        export::step(page, number, &step.instruction);
        let spare = step.spare.map(|spare| format!(" With what is down, {spare} to spare.")).unwrap_or_default();
        step.after.iter().for_each(|&after| page.paragraph("    ", format!("Then: {}.{spare}", size(after))));
    }
    export::notes(page, &resize.notes);
    resize.files.iter().for_each(|file| export::file(page, file));
}
