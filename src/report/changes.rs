//! What the plan does to each workload and to traffic, worst first.

use advise::plan::{Outcome, Outlook, Plan};
use advise::traffic::Loss;
use itertools::Itertools;

use super::{Few, Tone};
use crate::text;

const MOST_ROWS: usize = 60;

pub struct Changes<'a> {
    pub notable: Few<Change<'a>>,
    pub moving: Few<Change<'a>>,
    pub staying: Few<Change<'a>>,
    pub traffic: Few<&'a Loss>,
    pub steps: Few<String>,
    pub breaks_something: bool,
}

pub struct Change<'a> {
    pub outlook: &'a Outlook,
    pub tone: Tone,
    pub word: &'static str,
}

impl<'a> Changes<'a> {
    pub fn new(plan: &'a Plan) -> Self {
        let worst_first = plan.workloads.iter().sorted_by_key(|it| (it.outcome, it.accepted, !it.is_dns, it.when));
        // A workload that the plan patches needs a reviewer's eye, however well it then fares.
        let group_of = |it: &Outlook| (it.outcome >= Outcome::Moves && !it.fixed).then_some(it.outcome);
        let take = |group| Few::new(MOST_ROWS, worst_first.clone().filter(|it| group_of(it) == group)).map(Change::new);
        Self {
            notable: take(None),
            moving: take(Some(Outcome::Moves)),
            staying: take(Some(Outcome::Stays)),
            traffic: Few::new(MOST_ROWS, plan.traffic.iter().sorted_by_key(|loss| !loss.is_public())),
            steps: Few::new(MOST_ROWS, text::plan::steps_in_words(plan)),
            breaks_something: plan.workloads.iter().any(|it| it.outcome.blocks()),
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
