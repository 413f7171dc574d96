//! One account of each answer: the word, the tone and the figure of every workload and scenario.
//!
//! The HTML report and the briefs only lay these out, so that no two parts of a page can disagree.

mod commands;
pub mod drain;
pub mod outage;
mod parts;
pub mod plan;
pub mod verdict;

use advise::drain::Drain;
use advise::outage::Outage;
use advise::plan::Plan;
use advise::{Survey, check, quorum};
use cluster::{Cluster, Kind};
use itertools::Itertools;

pub use self::commands::{Commands, Piece};
pub use self::parts::{Few, Tone};

/// All that a report shows.
pub struct Answers<'a> {
    pub source: &'a str,
    pub commands: Commands,
    pub today: &'a Survey<'a>,
    pub plan: Plan,
    /// A sentence, and the command to which it leads.
    pub next: (String, Option<String>),
    /// `None` where no taint is advised.
    pub isolated: Option<&'a Cluster>,
    pub capacity: advise::capacity::Capacity,
    pub fit: Option<advise::fit::Fit>,
    pub check: check::Report,
    pub outages_today: Outage,
    pub outages_isolated: Option<Outage>,
    pub drains: Drain,
    /// `None` for a cluster so large that it would hold the page up.
    pub upgrade: Option<Drain>,
    pub quorum: quorum::Report,
}

impl Answers<'_> {
    pub fn sweeps(&self) -> Vec<outage::Sweep<'_>> {
        let isolated = self.outages_isolated.iter().map(|it| outage::Sweep::new(it, Some(&self.plan)));
        [outage::Sweep::new(&self.outages_today, None)].into_iter().chain(isolated).collect()
    }
}

/// What the input lacks, as sentences.
pub fn gaps_in_the_input(survey: &Survey, matters: impl Fn(Kind) -> bool) -> Vec<String> {
    let cluster = survey.cluster;
    let lead = |kind: &Kind| match kind {
        _ if cluster.coverage.refused.contains(kind) => "Not checked, as the server refused them",
        _ if kind.is_controller() && cluster.workloads.iter().any(|it| it.kind == kind.name()) => {
            "Not in the input, so judged by their pods alone"
        }
        _ => "Not in the input, so not checked",
    };
    let groups = survey
        .not_checked()
        .into_iter()
        .filter(|&kind| matters(kind))
        .into_group_map_by(lead)
        .into_iter()
        .sorted_by_key(|(lead, _)| *lead);
    groups.map(|(lead, kinds)| format!("{lead}: {}.", kinds.iter().format(", "))).collect()
}
