//! A whole upgrade.

use advise::drain::{Rolling, Scenario};
use advise::words::{count, some_of};
use itertools::Itertools;

use super::scenario;
use crate::text::apply::list;
use crate::text::rows::MOST_ROWS;
use crate::text::{Page, Tone};

pub fn upgrade(page: &mut Page, rolling: &Rolling, scenarios: &[Scenario], is_brief: bool) {
    let culprit = scenarios.iter().position(|it| it.completes != Some(true) || it.costs_the_quorum);
    let pace = format!("{} at a time", count(rolling.max_unavailable, "worker"));
    let (tone, lead, text) = match culprit.map(|index| (index + 1, &scenarios[index])) {
        None => (Tone::Good, "THE UPGRADE GETS THROUGH ", format!("in {}, {pace}.", count(scenarios.len(), "step"))),
        Some((step, scenario)) => {
            let (tone, lead) = match scenario.completes {
                _ if scenario.costs_the_quorum => (Tone::Bad, "THE UPGRADE STOPS THE CONTROL PLANE "),
                Some(_) => (Tone::Bad, "THE UPGRADE IS STUCK "),
                None => (Tone::Warning, "THE UPGRADE MAY BE STUCK "),
            };
            (tone, lead, format!("at step {step}, {}, with {pace}.", some_of(&scenario.nodes)))
        }
    };
    page.tagged_paragraph(tone, lead, text);
    let down = scenarios.iter().flat_map(|it| &it.workloads).filter(|it| it.may_stay_down());
    list(page, Tone::Bad, "Down on the way: ", down.map(|it| it.workload.path()).unique());
    list(
        page,
        Tone::Bad,
        "Held up as well, in any place of the order: ",
        rolling.also_stuck.iter().map(|it| it.to_string()),
    );
    list(page, Tone::Warning, "Waiting for the control plane: ", rolling.not_reached.iter().map(|it| it.to_string()));
    if let Some(largest) = rolling.largest_safe_max_unavailable {
        page.line(format!("Largest safe --max-unavailable: {largest}. It costs no workload more than 1 does."));
    }
    page.gap();
    if is_brief {
        let steps = scenarios.iter().zip(1..).map(|(it, step)| (format!("{step}. {}", some_of(&it.nodes)), it));
        let mut steps = steps.collect_vec();
        // A long upgrade shows the steps that do most harm first.
        if steps.len() > MOST_ROWS {
            steps.sort_by_key(|(_, it)| std::cmp::Reverse(it.severity()));
        }
        super::table(page, "STEP", steps);
        culprit.iter().for_each(|&index| scenario::in_full(page, &scenarios[index]));
    } else {
        scenarios.iter().for_each(|each| scenario::in_full(page, each));
    }
    page.gap();
    let again = rolling.moved_more_than_once.iter().map(|it| format!("{} ({} times)", it.workload.path(), it.moves));
    list(page, Tone::Strong, "Moved more than once: ", again);
    let bunched = rolling.bunched.iter().map(|it| format!("{} ({} on {})", it.workload.path(), it.pods, it.node));
    list(page, Tone::Warning, "Ends with every pod on one node: ", bunched);
}
