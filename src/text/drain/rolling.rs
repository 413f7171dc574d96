//! A whole upgrade.

use advise::drain::{Rolling, Scenario};
use advise::words::{count, some_of};
use itertools::Itertools;

use crate::text::apply::list;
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

pub fn whole_upgrade(page: &mut Page, rolling: &Rolling, scenarios: &[Scenario]) {
    page.gap();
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
    let again = rolling.moved_more_than_once.iter().map(|it| format!("{} ({} times)", it.workload.path(), it.moves));
    list(page, Tone::Strong, "Moved more than once: ", again);
    let bunched = rolling.bunched.iter().map(|it| format!("{} ({} on {})", it.workload.path(), it.pods, it.node));
    list(page, Tone::Warning, "Ends with every pod on one node: ", bunched);
}
