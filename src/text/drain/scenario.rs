//! One drain.

use advise::drain::{Impact, MovePlan, Outcome, Scenario};
use advise::words::{count, drain_command, shell_word, some_of};
use itertools::Itertools;

use crate::account::drain::Case;
use crate::text::apply::list;
use crate::text::outage::after_loss;
use crate::text::page::WIDEST_COLUMN;
use crate::text::rows::{and_more, headed};
use crate::text::{Page, Tone, traffic};

/// Each outcome with its word in a summary, and its title in a full answer.
const SECTIONS: [(Outcome, Tone, &str, &str); 6] = [
    (Outcome::Blocks, Tone::Bad, "blocked by", "BLOCKS THE DRAIN"),
    (Outcome::Down, Tone::Bad, "down", "DOWN"),
    (Outcome::Unknown, Tone::Warning, "unknown", "UNKNOWN"),
    (Outcome::Reduced, Tone::Warning, "reduced", "REDUCED"),
    (Outcome::Gap, Tone::Warning, "gap", "GAP: no ready pod for a while"),
    (Outcome::Moves, Tone::Strong, "moves", "MOVES"),
];

/// A line for each kind of harm, worst first.
pub fn summary(scenario: &Scenario) -> Vec<String> {
    let harms = SECTIONS
        .iter()
        .filter(|section| section.0 != Outcome::Moves)
        .map(|&(outcome, _, label, _)| (label, some_of(scenario.with_outcome(outcome).map(|it| it.workload.path()))));
    let addresses = scenario.traffic.iter().filter(|it| it.is_public()).flat_map(|it| &it.lost_addresses).unique();
    let lines = harms.chain([("stops answering", some_of(addresses))]).filter(|(_, what)| !what.is_empty());
    let otherwise = match scenario.workloads.iter().map(|it| it.pods).sum() {
        _ if scenario.completes.is_none() => "cannot tell".to_owned(),
        0usize => "no pod to evict".to_owned(),
        pods => format!("{} evicted, with no gap", count(pods, "pod")),
    };
    lines.map(|(label, what)| format!("{label}: {what}")).pad_using(1, |_| otherwise.clone()).collect()
}

pub fn in_full(page: &mut Page, scenario: &Scenario) {
    page.gap();
    let down = scenario.with_outcome(Outcome::Down).count();
    let end = match scenario.completes {
        Some(true) if down > 0 => format!("completes, and leaves {} down", count(down, "workload")),
        Some(true) => "completes".to_owned(),
        Some(false) => "NEVER COMPLETES".to_owned(),
        None => "may not complete".to_owned(),
    };
    let (nodes, quorum) = (some_of(&scenario.nodes), after_loss(&scenario.control_plane));
    page.tagged_paragraph(
        Case::new(scenario).tone.into(),
        "DRAIN ",
        format!("{nodes}: {end}. Quorum once switched off: {quorum}."),
    );
    impacts(page, scenario.workloads.iter());
    traffic::losses(page, &scenario.traffic);
    page.gap();
    losses(page, &scenario.workloads);
    crate::text::workers::warnings(page, &scenario.warnings);
    if !scenario.kubectl_flags.is_empty() {
        page.paragraph("", format!("kubectl drain refuses to start without: {}", scenario.kubectl_flags.join(" ")));
    }
}

pub fn impacts<'a>(page: &mut Page, impacts: impl Iterator<Item = &'a Impact> + Clone) {
    for (outcome, tone, _, title) in SECTIONS {
        let members = impacts.clone().filter(|it| it.outcome == outcome && it.is_missed()).collect_vec();
        if !members.is_empty() {
            page.gap();
            page.tagged(tone, title, "(ready pods before -> lowest -> after)");
            page.table("  ", &members.iter().take(page.most_rows()).flat_map(|it| rows(it)).collect_vec());
            and_more(page, members.len());
        }
    }
}

/// What does not come back with the pods.
pub fn losses(page: &mut Page, impacts: &[Impact]) {
    let with_empty_dirs = impacts.iter().filter(|it| !it.loses_empty_dirs.is_empty());
    let named = |it: &Impact| format!("{} ({})", it.workload.path(), some_of(&it.loses_empty_dirs));
    list(page, Tone::Warning, "emptyDir volumes lost: ", with_empty_dirs.map(named));
    let data = impacts.iter().filter_map(|it| Some(format!("{} ({})", it.workload.path(), it.leaves_data.as_ref()?)));
    list(page, Tone::Warning, "Data that stays behind on the node: ", data);
    for impact in impacts.iter().filter(|it| !it.is_missed()).take(page.most_rows()) {
        page.paragraph(
            "* ",
            format!("{} is away with the node: {}.", impact.workload.path(), impact.reasons.join("; ")),
        );
    }
}

fn rows(impact: &Impact) -> Vec<Vec<String>> {
    let moves = (!impact.moves_to.is_empty()).then(|| format!("to {}", some_of(&impact.moves_to)));
    let left = (impact.pods_left > 0 && impact.pods > 1)
        .then(|| format!("never evicted: {} of its {} here", impact.pods_left, count(impact.pods, "pod")));
    let actions = impact.actions.iter().map(|action| format!("to do: {action}"));
    let counts = format!("{} -> {} -> {}", impact.ready_before, impact.ready_lowest, impact.ready_after);
    let lines = impact.reasons.iter().cloned().chain(left).chain(moves).chain(actions);
    match impact.workload.path() {
        // On a line of its own, it leaves room for the reasons.
        name if name.len() > WIDEST_COLUMN => [vec![vec![name]], headed([String::new(), counts], lines)].concat(),
        name => headed([name, counts], lines),
    }
}

pub fn what_apply_does(page: &mut Page, scenario: &Scenario, plan: &MovePlan) {
    page.gap();
    let spared = plan.spares(scenario).map(|it| it.workload.path()).join(", ");
    if !spared.is_empty() {
        let text =
            format!("takes one workload at a time, the new pod first where it can, and so would spare {spared}.");
        page.tagged_paragraph(Tone::Good, "--apply ", text);
    }
    for reason in &plan.refusals {
        page.tagged_paragraph(Tone::Warning, "--apply ", format!("would refuse, as {reason}."));
    }
}

/// As a next step. It gives no command with `--accept`: that is the operator's decision, and not our advice.
pub fn why_apply_refuses(plan: &MovePlan) -> Option<String> {
    let culprits = some_of(plan.objections.iter().map(|it| it.workload.path()).unique());
    match plan.refusals.first()? {
        reason if culprits.is_empty() => Some(format!("--apply would refuse, as {reason}.")),
        _ => Some(format!("see to {culprits}. Until then, --apply refuses.")),
    }
}

pub fn apply_command(plan: &MovePlan, flags: &[String]) -> String {
    let nodes = plan.nodes.iter().map(|node| shell_word(node)).collect_vec();
    drain_command(&nodes, flags.iter().map(|flag| shell_word(flag)))
}
