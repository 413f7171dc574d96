//! The failure matrix: a row for each of the worst outages, and a column for each workload that they hurt most.

use advise::ObjectRef;
use advise::outage::{Impact, Outage, Outcome, Scenario};
use advise::quorum::Quorum;
use advise::traffic::Loss;
use advise::words::duration;
use itertools::Itertools;

use super::{Few, Tone};
use crate::text;

const MOST_SCENARIOS: usize = 20;
const MOST_COLUMNS: usize = 8;
const MOST_DETAILS: usize = 12;
/// Paper has no click, so these many timelines are printed under the matrix.
pub const PRINTED: usize = 5;

pub struct Matrix<'a> {
    pub title: &'static str,
    pub outage: &'a Outage,
    pub columns: Vec<&'a ObjectRef>,
    pub rows: Few<Row<'a>>,
    pub serious_but_not_shown: usize,
}

pub struct Row<'a> {
    pub scenario: &'a Scenario,
    pub quorum: Cell,
    /// One for each column; `None` where the workload loses no pod.
    pub cells: Vec<Option<Cell>>,
    /// Of the workloads with no column: how many stay down, or else how many have a gap or stay short.
    pub others: Option<Cell>,
    pub impacts: Few<(&'a Impact, Cell)>,
    pub traffic: Few<&'a Loss>,
}

pub struct Cell {
    pub tone: Tone,
    pub text: String,
}

impl<'a> Matrix<'a> {
    pub fn new(title: &'static str, outage: &'a Outage) -> Self {
        let scenarios = Few::new(MOST_SCENARIOS, outage.scenarios.iter());
        let left_out = &outage.scenarios[scenarios.shown.len()..];
        let impacts = scenarios.shown.iter().flat_map(|scenario| hurt(scenario));
        let columns = impacts.sorted_by_key(|it| rank(it)).map(|it| &it.workload).unique().take(MOST_COLUMNS);
        let columns = columns.collect_vec();
        Self {
            title,
            outage,
            rows: scenarios.map(|scenario| Row::new(scenario, &columns)),
            columns,
            serious_but_not_shown: left_out.iter().filter(|it| it.is_serious()).count(),
        }
    }
}

impl<'a> Row<'a> {
    fn new(scenario: &'a Scenario, columns: &[&ObjectRef]) -> Self {
        let impacts = hurt(scenario).sorted_by_key(|it| rank(it)).collect_vec();
        let cell = |column: &&ObjectRef| scenario.workloads.iter().find(|it| it.workload == **column).map(Cell::of);
        let others = impacts.iter().filter(|it| !columns.contains(&&it.workload)).map(|it| tone(it));
        let others = others.counts();
        let worst = |(tone, word)| Some(Cell { tone, text: format!("{} {word}", others.get(&tone)?) });
        let after = &scenario.control_plane;
        let quorum = match after.quorum {
            _ if !after.control_plane_works() => Tone::Bad,
            Quorum::Held => Tone::Good,
            Quorum::NotApplicable => Tone::Neutral,
            _ => Tone::Warning,
        };
        Self {
            scenario,
            quorum: Cell { tone: quorum, text: text::outage::quorum(scenario) },
            cells: columns.iter().map(cell).collect(),
            others: [(Tone::Bad, "down"), (Tone::Warning, "hurt")].into_iter().find_map(worst),
            impacts: Few::new(MOST_DETAILS, impacts).map(|impact| (impact, Cell::of(impact))),
            traffic: Few::new(MOST_DETAILS, scenario.traffic.iter().sorted_by_key(|loss| !loss.is_public())),
        }
    }
}

impl Cell {
    fn of(impact: &Impact) -> Self {
        let text = match impact.outcome {
            Outcome::Unknown => "unknown".to_owned(),
            Outcome::Down if impact.ready_before == 0 => "next run".to_owned(),
            Outcome::Down => "down".to_owned(),
            Outcome::Reduced => format!("{} of {}", impact.ready_after, impact.ready_before),
            Outcome::Recovers => match impact.back_after_seconds.filter(|_| impact.is_interrupted()) {
                Some(seconds) => format!("{} gap", duration(seconds)),
                None => "stays up".to_owned(),
            },
        };
        Self { tone: tone(impact), text }
    }
}

/// The pod that a DaemonSet or a kubelet loses with a node is no news, unless it was the DaemonSet's last.
fn hurt(scenario: &Scenario) -> impl Iterator<Item = &Impact> {
    scenario.workloads.iter().filter(|it| !it.is_per_node || (it.outcome == Outcome::Down && it.workload.kind != "Pod"))
}

fn tone(impact: &Impact) -> Tone {
    match impact.outcome {
        Outcome::Down => Tone::Bad,
        Outcome::Recovers if !impact.is_interrupted() => Tone::Good,
        _ => Tone::Warning,
    }
}

fn rank(impact: &Impact) -> impl Ord + use<> {
    let tone = tone(impact);
    (!(impact.is_dns && tone != Tone::Good), tone, impact.outcome)
}
