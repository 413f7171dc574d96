//! The drain of each node, and an upgrade of all.

use advise::drain::{Drain, Impact, Outcome, Scenario};

use super::{Few, Tone};
use crate::text;

const MOST_DRAINS: usize = 20;
const MOST_DETAILS: usize = 5;

pub struct Row<'a> {
    pub scenario: &'a Scenario,
    pub tone: Tone,
    pub verdict: &'static str,
    /// Those that hold the drain up, or stay down.
    pub culprits: Few<&'a Impact>,
}

pub fn rows(sweep: &Drain) -> Few<Row<'_>> {
    Few::new(MOST_DRAINS, &sweep.scenarios).map(|scenario| {
        let has_a_cost = scenario.workloads.iter().any(|it| it.outcome != Outcome::Moves && it.is_missed());
        let tone = match scenario.completes {
            Some(_) if scenario.is_serious() => Tone::Bad,
            Some(_) if !has_a_cost => Tone::Good,
            _ => Tone::Warning,
        };
        let culprits = Few::new(MOST_DETAILS, scenario.workloads.iter().filter(|it| it.holds_up || it.may_stay_down()));
        Row { scenario, tone, verdict: text::drain::verdict(scenario).1, culprits }
    })
}

/// A tone, and a sentence.
pub fn upgrade(upgrade: &Drain) -> Option<(Tone, String)> {
    let rolling = upgrade.rolling.as_ref()?;
    let largest =
        rolling.largest_safe_max_unavailable.map(|size| format!(" The largest safe --max-unavailable is {size}."));
    let (_, verdict, rest) = text::drain::upgrade_verdict(rolling, &upgrade.scenarios);
    Some((Tone::good_if(rolling.gets_through), format!("The upgrade {verdict} {rest}{}", largest.unwrap_or_default())))
}
