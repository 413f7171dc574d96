//! What the plan does to each workload and to traffic, worst first.

use advise::plan::{Outcome, Outlook, Plan};
use advise::traffic::Loss;
use itertools::Itertools;

use super::Tone;

pub struct Changes<'a> {
    /// Those that break, may break, shrink or are patched.
    pub notable: Vec<Change<'a>>,
    pub moving: Vec<Change<'a>>,
    pub staying: Vec<Change<'a>>,
    pub traffic: Vec<&'a Loss>,
}

#[derive(Clone, Copy)]
pub struct Change<'a> {
    pub outlook: &'a Outlook,
    pub tone: Tone,
    pub word: &'static str,
    /// Ready pods once the plan has had its effect, at worst.
    pub ready_after: usize,
}

impl<'a> Changes<'a> {
    pub fn new(plan: &'a Plan) -> Self {
        let worst_first = plan.workloads.iter().sorted_by_key(|it| (it.outcome, it.accepted, !it.is_dns, it.when));
        // A workload that the plan patches needs a reviewer's eye, however well it then fares.
        let group_of = |it: &Outlook| (it.outcome >= Outcome::Moves && !it.fixed).then_some(it.outcome);
        let take = |group| worst_first.clone().filter(|it| group_of(it) == group).map(Change::new).collect();
        Self {
            notable: take(None),
            moving: take(Some(Outcome::Moves)),
            staying: take(Some(Outcome::Stays)),
            traffic: plan.traffic.iter().sorted_by_key(|loss| !loss.is_public()).collect(),
        }
    }
}

impl<'a> Change<'a> {
    pub fn new(outlook: &'a Outlook) -> Self {
        let (tone, word) = match outlook.outcome {
            Outcome::Breaks => (Tone::Bad, "breaks"),
            Outcome::Unknown => (Tone::Warning, "may break"),
            Outcome::Shrinks => (Tone::Warning, "shrinks"),
            Outcome::Moves => (Tone::Good, "moves"),
            Outcome::Stays => (Tone::Neutral, "stays"),
        };
        // The plan does not count on a bare pod, but nothing that it does ends one that stays.
        let is_left_alone = outlook.outcome == Outcome::Stays && outlook.workload.kind == "Pod";
        let ready_after = if is_left_alone { outlook.ready_before } else { outlook.ready_after_plan };
        Self { outlook, tone, word, ready_after }
    }

    /// Where the count may well be higher: how high.
    pub fn ready_at_best(&self) -> Option<usize> {
        let unknown = (self.outlook.outcome == Outcome::Unknown).then_some(self.outlook.ready_before);
        self.outlook.ready_at_best.or(unknown).filter(|&best| best > self.ready_after)
    }

    /// Ready pods, before and after.
    pub fn figure(&self) -> String {
        match (self.outlook.ready_before, self.ready_after) {
            (0, 0) => "none".to_owned(),
            (before, after) => format!("{before} → {after}{}", at_worst(self.ready_at_best().is_some())),
        }
    }
}

pub fn at_worst(may_be_better: bool) -> &'static str {
    if may_be_better { " at worst" } else { "" }
}

/// Whether the usual taints differ in their effect, so that a table of them says something.
pub fn taints_differ(plan: &Plan) -> bool {
    !plan.alternatives.iter().map(|it| (&it.breaks, it.unknown, it.shrinks, it.moves)).all_equal()
}
