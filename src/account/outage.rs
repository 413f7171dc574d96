//! How each outage ends, and what becomes of each workload in it.

use advise::outage::{Impact, Outage, Outcome, Scenario};
use advise::plan::Plan;
use advise::quorum::{AfterLoss, Quorum};
use advise::traffic::Loss;
use advise::words::{duration, some_of};
use itertools::Itertools;

use super::Tone;
use super::plan::at_worst;

/// The outages of the cluster as it is today, or after isolation.
pub struct Sweep<'a> {
    pub outage: &'a Outage,
    pub is_isolated: bool,
    /// What isolation has already cost pods, which no outage counts again.
    pub short_already: String,
    /// Serious first.
    pub cases: Vec<Case<'a>>,
}

pub struct Case<'a> {
    pub scenario: &'a Scenario,
    pub end: End,
    /// Worst first.
    pub hurts: Vec<Hurt<'a>>,
    pub traffic: Vec<&'a Loss>,
}

/// Worst first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum End {
    Serious,
    Unknown,
    Degraded,
    Survives,
}

#[derive(Clone, Copy)]
pub struct Hurt<'a> {
    pub impact: &'a Impact,
    pub fate: Fate,
}

/// Worst first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fate {
    Down,
    NoNextRun,
    Unknown,
    Short,
    Gap,
    NotReady,
    StaysUp,
}

impl<'a> Sweep<'a> {
    /// `isolated_by` is the plan whose result the outages were played on.
    pub fn new(outage: &'a Outage, isolated_by: Option<&Plan>) -> Self {
        let cases = outage.scenarios.iter().map(|scenario| Case::new(scenario, outage.unknown.is_empty()));
        let outlooks = isolated_by.iter().flat_map(|plan| &plan.workloads);
        let short = outlooks.filter(|it| it.outcome.blocks() && it.ready_after_plan < it.ready_before);
        Self {
            outage,
            is_isolated: isolated_by.is_some(),
            short_already: some_of(short.map(|it| it.workload.path())),
            cases: cases.sorted_by_key(|case| case.end).collect(),
        }
    }

    pub fn when(&self) -> &'static str {
        if self.is_isolated { "after isolation" } else { "today" }
    }

    pub fn count(&self, end: End) -> usize {
        self.cases.iter().filter(|case| case.end == end).count()
    }

    /// Green only where every outage is known to be survived whole.
    pub fn tone(&self) -> Tone {
        let worst = self.cases.first().map_or(Tone::Neutral, |case| case.end.tone());
        if self.short_already.is_empty() { worst } else { worst.min(Tone::Warning) }
    }

    pub fn figure(&self) -> String {
        let unknown = Some(self.count(End::Unknown)).filter(|&it| it > 0).map(|it| format!(", {it} unknown"));
        format!("{} of {} serious{}", self.count(End::Serious), self.cases.len(), unknown.unwrap_or_default())
    }

    /// What the outages after isolation rest on.
    pub fn premise(&self) -> Option<String> {
        let caveat = match self.short_already.as_str() {
            "" => String::new(),
            names => format!(
                " So it can look better than it is: isolation alone may cost pods of {names}, which no outage counts again."
            ),
        };
        self.is_isolated.then(|| format!("These outages start from one possible placement after isolation.{caveat}"))
    }
}

impl<'a> Case<'a> {
    fn new(scenario: &'a Scenario, knows_workloads: bool) -> Self {
        let hurts = scenario.workloads.iter().filter(|it| is_news(it)).map(Hurt::new).sorted_by_key(Hurt::rank);
        let hurts = hurts.collect_vec();
        let has = |fate| hurts.iter().any(|it| it.fate == fate);
        let end = if scenario.is_serious() {
            End::Serious
        } else if !knows_workloads || has(Fate::Unknown) || scenario.control_plane.quorum == Quorum::Unknown {
            End::Unknown
        } else if has(Fate::Short) || has(Fate::Gap) || scenario.traffic.iter().any(Loss::is_public) {
            End::Degraded
        } else {
            End::Survives
        };
        Self { scenario, end, hurts, traffic: scenario.traffic.iter().sorted_by_key(|it| !it.is_public()).collect() }
    }
}

/// A pod that goes with its node is no news, unless it was a DaemonSet's last.
fn is_news(impact: &Impact) -> bool {
    !impact.is_per_node
        || (impact.outcome == Outcome::Down && !impact.is_per_node_by_operator && impact.workload.kind != "Pod")
}

impl End {
    pub const ALL: [Self; 4] = [Self::Serious, Self::Unknown, Self::Degraded, Self::Survives];

    pub fn tone(self) -> Tone {
        match self {
            Self::Serious => Tone::Bad,
            Self::Unknown | Self::Degraded => Tone::Warning,
            Self::Survives => Tone::Good,
        }
    }

    pub fn word(self) -> &'static str {
        match self {
            Self::Serious => "serious",
            Self::Unknown => "unknown",
            Self::Degraded => "degraded",
            Self::Survives => "survives",
        }
    }

    pub fn meaning(self) -> &'static str {
        match self {
            Self::Serious => "the control plane or a workload stays down until someone acts",
            Self::Unknown => "it cannot be told how it ends, and it may be serious",
            Self::Degraded => "a workload has a gap or stays short, or an address stops answering",
            Self::Survives => "every workload keeps a ready pod and gets its pods back",
        }
    }
}

impl<'a> Hurt<'a> {
    fn new(impact: &'a Impact) -> Self {
        let fate = match impact.outcome {
            Outcome::Down if impact.ready_before == 0 && impact.workload.kind == "CronJob" => Fate::NoNextRun,
            Outcome::Down => Fate::Down,
            Outcome::Unknown => Fate::Unknown,
            Outcome::Reduced => Fate::Short,
            Outcome::Recovers if impact.is_interrupted() => Fate::Gap,
            Outcome::Recovers if impact.ready_before == 0 => Fate::NotReady,
            Outcome::Recovers => Fate::StaysUp,
        };
        Self { impact, fate }
    }

    /// What stays down comes before what blinks, and the cluster's DNS before its like.
    pub fn rank(&self) -> (Fate, bool) {
        (self.fate, !self.impact.is_dns)
    }

    /// Its word, with a figure where that says more.
    pub fn text(&self) -> String {
        match (self.fate, self.impact.back_after_seconds) {
            (Fate::Short, _) => format!("short: {} of {}", self.impact.ready_after, self.impact.ready_before),
            (Fate::Gap, Some(seconds)) => format!("gap: {}", duration(seconds)),
            (fate, _) => fate.word().to_owned(),
        }
    }

    /// Ready pods before, during and after.
    pub fn figure(&self) -> String {
        let Impact { ready_before, ready_during, ready_after, ready_at_best, .. } = *self.impact;
        match ready_before + ready_after {
            0 => "no ready pod".to_owned(),
            _ => {
                let end = at_worst(self.fate == Fate::Unknown || ready_at_best.is_some());
                format!("{ready_before} → {ready_during} → {ready_after}{end}")
            }
        }
    }
}

impl Fate {
    pub const ALL: [Self; 7] =
        [Self::Down, Self::NoNextRun, Self::Unknown, Self::Short, Self::Gap, Self::NotReady, Self::StaysUp];

    pub fn tone(self) -> Tone {
        match self {
            Self::Down | Self::NoNextRun => Tone::Bad,
            Self::Unknown | Self::Short | Self::Gap => Tone::Warning,
            Self::NotReady => Tone::Neutral,
            Self::StaysUp => Tone::Good,
        }
    }

    pub fn word(self) -> &'static str {
        match self {
            Self::Down => "down",
            Self::NoNextRun => "no next run",
            Self::Unknown => "unknown",
            Self::Short => "short",
            Self::Gap => "gap",
            Self::NotReady => "not ready",
            Self::StaysUp => "stays up",
        }
    }

    pub fn meaning(self) -> &'static str {
        match self {
            Self::Down => "no ready pod, until someone acts",
            Self::NoNextRun => "a CronJob could not start",
            Self::Unknown => "its pods may not come back; the timeline has the worst case",
            Self::Short => "only so many of its pods are ready, until someone acts",
            Self::Gap => "no ready pod for about so long, then back by itself",
            Self::NotReady => "it had no ready pod to lose",
            Self::StaysUp => "it keeps a ready pod, and gets the others back",
        }
    }
}

/// The control plane once nodes are gone.
pub fn quorum(after: &AfterLoss) -> (Tone, String) {
    let votes = after.voters_left.zip(after.voters).map(|(left, all)| format!(": {left} of {all}")).unwrap_or_default();
    match after.quorum {
        Quorum::Lost => (Tone::Bad, format!("lost{votes}")),
        _ if !after.has_api_server() => (Tone::Bad, "no API server".to_owned()),
        Quorum::Held => (Tone::Good, format!("holds{votes}")),
        Quorum::Unknown => (Tone::Warning, "unknown".to_owned()),
        Quorum::NotApplicable => (Tone::Neutral, "not applicable".to_owned()),
    }
}
