//! Sets a layout beside its neighbours, and recommends one.

use std::fmt;
use std::str::FromStr;

use itertools::Itertools;
use schemars::JsonSchema;
use serde::Serialize;

use super::majority::{FailureRates, Layout};
use super::{DatastoreKind, Group, Member, Size};
use crate::words::count;

/// The fewest zones over which a quorum can outlive any one of them.
pub(super) const ZONES_NEEDED: usize = 3;
const MINUTES_A_YEAR: f64 = 365.25 * 24.0 * 60.0;

/// A share of the time, from 0 to 1.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Rate(f64);

/// How much of the time one machine is down by itself, and one whole zone.
#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
pub struct Rates {
    pub node: Rate,
    pub zone: Rate,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Comparison {
    pub failure_rates: Rates,
    pub layouts: Vec<Row>,
    pub recommendation: String,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Row {
    /// The voters of each zone; null where the zones are not known, and only machines are taken to fail.
    pub layout: Option<Vec<usize>>,
    #[serde(flatten)]
    pub size: Size,
    pub survives_any_zone: Option<bool>,
    /// The estimated share of the time with a quorum.
    pub availability: f64,
    pub downtime_minutes_per_year: f64,
    pub current: bool,
    pub recommended: bool,
}

impl Default for Rates {
    fn default() -> Self {
        Self { node: Rate(0.005), zone: Rate(0.001) }
    }
}

impl FromStr for Rate {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (number, whole) = text.strip_suffix('%').map_or((text, 1.0), |percent| (percent, 100.0));
        let share = number.parse().ok().map(|number: f64| number / whole).filter(|share| (0.0..=1.0).contains(share));
        share
            .map(|share| Self(share.abs()))
            .ok_or("write a share of the time, from 0 to 1 or from 0% to 100%, such as 0.5%")
    }
}

impl fmt::Display for Rate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}%", format!("{:.8}", self.0 * 100.0).trim_end_matches('0').trim_end_matches('.'))
    }
}

/// How `members` lie in zones, the fuller zones first; `None` if one of them has no zone.
pub(super) fn layout_of(members: &[Member]) -> Option<Layout> {
    let zones: Vec<_> = members.iter().map(|member| member.zone.as_ref()).collect::<Option<_>>()?;
    Some(Layout(zones.into_iter().counts().into_values().sorted().rev().collect()))
}

/// `2+2+1`.
pub(super) fn spelled(layout: &Layout) -> String {
    layout.0.iter().join("+")
}

impl Comparison {
    pub(super) fn new(kind: DatastoreKind, group: &Group, zones_at_hand: usize, rates: Rates) -> Self {
        let placed = layout_of(&group.members).filter(|_| group.all_vote());
        let zones = placed.as_ref().map(|layout| zones_at_hand.max(layout.0.len()));
        let spread = |voters| Layout::spread(voters, zones.unwrap_or(1));
        let current = placed.unwrap_or_else(|| spread(group.voters));
        let voters = current.voters();

        let best_size = if voters < 5 { 3 } else { 5 };
        let best = match zones {
            Some(_) if voters == best_size && current.survives_any_zone() => current.clone(),
            Some(zones) => Layout::spread(best_size, zones.max(ZONES_NEEDED)),
            None => spread(best_size),
        };
        let sizes = [voters.saturating_sub(1), voters, voters + 1, 3, 5].into_iter();
        let sizes = sizes.filter(|&size| size > 0 && kind.voters_among(size) == size);
        let one_in_each = zones.map(|_| Layout::spread(best_size, best_size));
        let layouts = sizes.map(spread).chain([current.clone(), best.clone()]).chain(one_in_each);
        let layouts = layouts.sorted_by_key(|layout| (layout.voters(), layout.0.len(), layout.0.clone())).dedup();
        let row = |layout: Layout| Row {
            current: layout == current,
            recommended: layout == best,
            ..Row::of(&layout, zones.is_some(), rates)
        };
        let recommendation = recommend(&current, &best, zones);
        Self { failure_rates: rates, layouts: layouts.map(row).collect(), recommendation }
    }
}

impl Row {
    fn of(layout: &Layout, has_zones: bool, rates: Rates) -> Self {
        let downtime =
            layout.downtime(FailureRates { node: rates.node.0, zone: if has_zones { rates.zone.0 } else { 0.0 } });
        Self {
            layout: has_zones.then(|| layout.0.clone()),
            size: Size::of(layout.voters()),
            survives_any_zone: has_zones.then(|| layout.survives_any_zone()),
            availability: 1.0 - downtime,
            downtime_minutes_per_year: downtime * MINUTES_A_YEAR,
            current: false,
            recommended: false,
        }
    }
}

fn recommend(current: &Layout, best: &Layout, zones: Option<usize>) -> String {
    let Size { voters, tolerates, .. } = Size::of(best.voters());
    let verb = if current == best { "Keep" } else { "Use" };
    let failures = count(tolerates, "failed member");
    let advice = match zones {
        None => {
            format!("{verb} {voters} voters, which survive {failures}. If you can, put them in {ZONES_NEEDED} zones.")
        }
        Some(_) => format!(
            "{verb} {voters} voters in {} zones, as {}: that survives {failures}, or any one zone.",
            best.0.len(),
            spelled(best)
        ),
    };
    match zones {
        Some(zones) if zones < ZONES_NEEDED => format!(
            "{advice} With only {}, {voters} voters still survive {failures}, and no number survives every zone.",
            count(zones, "zone")
        ),
        _ => advice,
    }
}
