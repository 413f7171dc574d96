//! How each drain ends, and an upgrade of all.

use advise::drain::{Drain, Impact, Outcome, Scenario};
use itertools::Itertools;

use super::Tone;
use crate::text;

pub struct Case<'a> {
    pub scenario: &'a Scenario,
    pub tone: Tone,
    pub word: &'static str,
    /// Those that hold the drain up, or stay down.
    pub culprits: Vec<&'a Impact>,
}

impl<'a> Case<'a> {
    pub fn new(scenario: &'a Scenario) -> Self {
        let has_a_cost = scenario.workloads.iter().any(|it| it.outcome != Outcome::Moves && it.is_missed())
            || scenario.traffic.iter().any(|it| it.is_public());
        let (tone, word) = match scenario.completes {
            Some(false) => (Tone::Bad, "stuck"),
            None => (Tone::Warning, "may be stuck"),
            Some(true) if scenario.costs_the_quorum => (Tone::Bad, "costs the quorum"),
            Some(true) if scenario.is_serious() => (Tone::Bad, "completes, with an outage"),
            Some(true) if has_a_cost => (Tone::Warning, "completes, at a cost"),
            Some(true) => (Tone::Good, "completes"),
        };
        let culprits = scenario.workloads.iter().filter(|it| it.holds_up || it.may_stay_down()).collect();
        Self { scenario, tone, word, culprits }
    }
}

pub fn worst_first(sweep: &Drain) -> Vec<Case<'_>> {
    sweep.scenarios.iter().map(Case::new).sorted_by_key(|case| case.tone).collect()
}

/// A tone, and a sentence.
pub fn upgrade(upgrade: &Drain) -> Option<(Tone, String)> {
    let rolling = upgrade.rolling.as_ref()?;
    let largest =
        rolling.largest_safe_max_unavailable.map(|size| format!(" The largest safe --max-unavailable is {size}."));
    let (_, verdict, rest) = text::drain::upgrade_verdict(rolling, &upgrade.scenarios);
    let steps = upgrade.scenarios.iter().map(|it| Case::new(it).tone);
    let tone = steps.fold(Tone::good_if(rolling.gets_through), Tone::min);
    Some((tone, format!("The upgrade {verdict} {rest}{}", largest.unwrap_or_default())))
}
