use advise::outage::{Impact, Outage, Outcome, Scenario};
use advise::quorum::{AfterLoss, Quorum};
use advise::words::{count, duration, some_of};
use itertools::Itertools;

use super::rows::{and_more, headed};
use super::{Page, Tone, traffic, workers};

pub fn in_full(page: &mut Page, outage: &Outage) {
    for cause in &outage.unknown {
        page.tagged_paragraph(Tone::Warning, "UNKNOWN: ", format!("cannot tell what goes down, as {cause}."));
        page.gap();
    }
    outage.scenarios.iter().take(page.most_rows()).for_each(|each| scenario(page, each, outage.unknown.is_empty()));
    and_more(page, outage.scenarios.len());
    page.gap();
    outage
        .cheapest_gain
        .iter()
        .for_each(|gain| page.tagged_paragraph(Tone::Strong, "Cheapest gain: ", format!("{gain}.")));
    outage.assumptions.iter().for_each(|assumption| page.paragraph("* ", assumption));
    workers::advice(page, outage.more_workers.as_ref());
}

fn quorum(scenario: &Scenario) -> String {
    after_loss(&scenario.control_plane)
}

pub fn after_loss(after: &AfterLoss) -> String {
    let votes = after.voters_left.zip(after.voters).map(|(left, all)| format!("{left} of {all}"));
    match (after.quorum, votes) {
        (Quorum::Lost, Some(votes)) => format!("LOST, {votes}"),
        _ if !after.has_api_server() => "NO API SERVER".to_owned(),
        (Quorum::Held, Some(votes)) => votes,
        (Quorum::NotApplicable, _) => "not applicable".to_owned(),
        _ => "unknown".to_owned(),
    }
}

fn name(impact: &Impact) -> String {
    if impact.is_dns { format!("CLUSTER DNS ({})", impact.workload.path()) } else { impact.workload.path() }
}

fn dns_first<'a>(impacts: impl Iterator<Item = &'a Impact>) -> Vec<&'a Impact> {
    impacts.sorted_by_key(|it| (!it.is_dns, it.outcome)).collect()
}

fn scenario(page: &mut Page, scenario: &Scenario, knows_workloads: bool) {
    page.gap();
    let nodes = if scenario.lost.len() > 1 {
        format!(" ({}: {})", count(scenario.lost.len(), "node"), some_of(&scenario.lost))
    } else {
        String::new()
    };
    page.tagged_paragraph(Tone::Strong, "LOSE ", format!("{}{nodes}. Quorum: {}.", scenario.name, quorum(scenario)));
    if scenario.stops_dns() {
        page.styled(Tone::Bad, "CLUSTER DNS STOPS");
    }
    traffic::losses(page, &scenario.traffic);
    type Test = fn(&Impact) -> bool;
    let sections: [(Tone, &str, Test); 5] = [
        (Tone::Bad, "DOWN until someone acts", |it| it.is_not_back() && it.outcome == Outcome::Down),
        (Tone::Warning, "UNKNOWN", |it| it.is_not_back() && it.outcome == Outcome::Unknown),
        (Tone::Warning, "REDUCED until someone acts", |it| it.is_not_back() && it.outcome == Outcome::Reduced),
        (Tone::Warning, "DOWN, then back by itself", |it| !it.is_not_back() && it.is_interrupted()),
        (Tone::Strong, "REDUCED, then back by itself", |it| {
            it.outcome == Outcome::Recovers && (1..it.ready_before).contains(&it.ready_during)
        }),
    ];
    for (tone, title, test) in sections {
        let members = dns_first(scenario.workloads.iter().filter(|it| test(it)));
        if !members.is_empty() {
            page.gap();
            page.tagged(tone, title, "(ready pods before -> during -> after)");
            page.table("  ", &members.iter().take(page.most_rows()).flat_map(|it| rows(it)).collect_vec());
            and_more(page, members.len());
        }
    }
    page.gap();
    let per_node = scenario.workloads.iter().filter(|it| it.is_per_node);
    let (built_in, of_operators): (Vec<_>, Vec<_>) = per_node.partition(|it| !it.is_per_node_by_operator);
    for (why, members) in [
        ("DaemonSet and static pods are never moved", built_in),
        ("an operator's profile or the policy ties them there", of_operators),
    ] {
        if !members.is_empty() {
            page.paragraph(
                "",
                format!("Lost with their nodes, as {why}: {}.", members.into_iter().map(name).format(", ")),
            );
        }
    }
    if knows_workloads {
        page.paragraph("", "Every other workload is unaffected.");
    }
    scenario.notes.iter().for_each(|note| page.paragraph("", note));
    page.gap();
    page.styled(Tone::Strong, "TIMELINE");
    page.table("  ", &scenario.timeline.iter().map(|it| vec![it.when(), it.event.clone()]).collect_vec());
}

/// When the workload is back, or why not and what to do.
pub fn remarks(impact: &Impact) -> Vec<String> {
    let back = impact.back_after_seconds.map(|seconds| format!("replaced after about {}", duration(seconds)));
    let actions = impact.actions.iter().map(|action| format!("to do: {action}"));
    back.into_iter().chain(impact.reasons.iter().cloned()).chain(actions).collect()
}

fn rows(impact: &Impact) -> Vec<Vec<String>> {
    headed(
        [name(impact), format!("{} -> {} -> {}", impact.ready_before, impact.ready_during, impact.ready_after)],
        remarks(impact),
    )
}
