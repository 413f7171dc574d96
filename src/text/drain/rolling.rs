//! A whole upgrade.

use advise::drain::{Rolling, Scenario};
use advise::words::{count, some_of};
use itertools::Itertools;

use super::scenario;
use crate::text::apply::list;
use crate::text::rows::MOST_ROWS;
use crate::text::{Page, Tone};

/// The first step that is stuck, may be, or costs the quorum.
fn culprit(scenarios: &[Scenario]) -> Option<usize> {
    scenarios.iter().position(|it| it.completes != Some(true) || it.costs_the_quorum)
}

/// The two parts of a sentence that begins "The upgrade".
pub fn upgrade_verdict(rolling: &Rolling, scenarios: &[Scenario]) -> (Tone, &'static str, String) {
    let pace = format!("{} at a time", count(rolling.max_unavailable, "worker"));
    let Some(index) = culprit(scenarios) else {
        return (Tone::Good, "gets through", format!("in {}, {pace}.", count(scenarios.len(), "step")));
    };
    let (tone, verdict) = match scenarios[index].completes {
        _ if scenarios[index].costs_the_quorum => (Tone::Bad, "stops the control plane"),
        Some(_) => (Tone::Bad, "is stuck"),
        None => (Tone::Warning, "may be stuck"),
    };
    (tone, verdict, format!("at step {}, {}, with {pace}.", index + 1, some_of(&scenarios[index].nodes)))
}

pub fn upgrade(page: &mut Page, rolling: &Rolling, scenarios: &[Scenario], is_brief: bool) {
    let (tone, verdict, rest) = upgrade_verdict(rolling, scenarios);
    page.tagged_paragraph(tone, &format!("THE UPGRADE {} ", verdict.to_uppercase()), rest);
    let down = scenarios.iter().flat_map(|it| &it.workloads).filter(|it| it.may_stay_down());
    list(page, Tone::Bad, "Down on the way: ", down.map(|it| it.workload.path()).unique());
    let silent = scenarios.iter().flat_map(|it| &it.silent_once_off);
    list(page, Tone::Warning, "Answers nowhere while a batch is off: ", silent.map(|it| it.path()).unique());
    list(
        page,
        Tone::Bad,
        "Held up as well, in any place of the order: ",
        rolling.also_stuck.iter().map(|it| it.to_string()),
    );
    list(page, Tone::Warning, "Waiting for the control plane: ", rolling.not_reached.iter().map(|it| it.to_string()));
    if let Some(largest) = rolling.largest_safe_max_unavailable {
        page.line(format!(
            "Largest safe --max-unavailable: {largest}. It costs no workload or address more than 1 does."
        ));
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
        culprit(scenarios).iter().for_each(|&index| scenario::in_full(page, &scenarios[index]));
    } else {
        scenarios.iter().for_each(|each| scenario::in_full(page, each));
    }
    page.gap();
    let again = rolling.moved_more_than_once.iter().map(|it| format!("{} ({} times)", it.workload.path(), it.moves));
    list(page, Tone::Strong, "Moved more than once: ", again);
    let bunched = rolling.bunched.iter().map(|it| format!("{} ({} on {})", it.workload.path(), it.pods, it.node));
    list(page, Tone::Warning, "Ends with every pod on one node: ", bunched);
}
