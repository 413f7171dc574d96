//! What the plan does to each workload and to traffic, worst first.

use advise::plan::{Outcome, Outlook, Plan};
use advise::traffic::Loss;
use itertools::Itertools;

use super::{Few, Tone};
use crate::text;

const MOST_ROWS: usize = 60;

pub struct Changes<'a> {
    pub workloads: Few<Change<'a>>,
    /// Folded away: nothing happens to them.
    pub staying: Few<Change<'a>>,
    pub traffic: Few<&'a Loss>,
    pub steps: Few<String>,
}

pub struct Change<'a> {
    pub outlook: &'a Outlook,
    pub tone: Tone,
    pub word: &'static str,
}

impl<'a> Changes<'a> {
    pub fn new(plan: &'a Plan) -> Self {
        let worst_first = plan.workloads.iter().sorted_by_key(|it| (it.outcome, it.accepted, !it.is_dns, it.when));
        let (staying, changing): (Vec<_>, Vec<_>) =
            worst_first.partition(|it| it.outcome == Outcome::Stays && !it.fixed);
        Self {
            workloads: Few::new(MOST_ROWS, changing).map(Change::new),
            staying: Few::new(MOST_ROWS, staying).map(Change::new),
            traffic: Few::new(MOST_ROWS, plan.traffic.iter().sorted_by_key(|loss| !loss.is_public())),
            steps: Few::new(MOST_ROWS, text::plan::steps_in_words(plan)),
        }
    }
}

impl<'a> Change<'a> {
    fn new(outlook: &'a Outlook) -> Self {
        let (tone, word) = match outlook.outcome {
            Outcome::Breaks => (Tone::Bad, "breaks"),
            Outcome::Unknown => (Tone::Warning, "unknown"),
            Outcome::Shrinks => (Tone::Warning, "shrinks"),
            Outcome::Moves => (Tone::Good, "moves"),
            Outcome::Stays => (Tone::Neutral, "stays"),
        };
        Self { outlook, tone, word }
    }
}
