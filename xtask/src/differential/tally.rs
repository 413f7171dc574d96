//! The figures of a run, with those that show whether it tested anything.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use super::compare::Kind;

/// Every filter but NodeName, which no pod that waits for the scheduler can fail.
const FILTERS: [&str; 11] = [
    "NodeUnschedulable",
    "TaintToleration",
    "NodeAffinity",
    "NodePorts",
    "NodeResourcesFit",
    "VolumeRestrictions",
    "NodeVolumeLimits",
    "VolumeBinding",
    "VolumeZone",
    "PodTopologySpread",
    "InterPodAffinity",
];

/// A scenario with more pods than this is large.
pub const LARGE: usize = 150;
/// Among this many large scenarios, some must be safe and some must meet a refusal.
const TELLING_LARGE: usize = 20;
/// Among this many drain scenarios, some must complete and some must not.
const TELLING_DRAINS: usize = 20;

/// Where capacity is ample, at most this percentage of workloads may be `unknown`.
const MOST_UNKNOWN: f64 = 5.0;
/// At most this percentage of drain scenarios may have a `completes` that is null.
const MOST_UNDECIDED: f64 = 10.0;

#[derive(Debug, Default)]
pub struct Tally {
    pub versions: BTreeSet<String>,
    pub mismatches: BTreeMap<Kind, usize>,
    /// Verdicts that agree, by their answer.
    pub fits: usize,
    pub refusals: usize,
    /// Verdicts on pods that the scheduler never tried, which do not count as agreeing.
    pub outside_the_model: usize,
    /// For each filter, the agreeing refusals in which no other filter had a part.
    pub decided_alone: BTreeMap<String, usize>,
    pub large: usize,
    pub large_and_tight: usize,
    pub large_and_safe: usize,
    pub most_pods: usize,
    /// Those that were left short of a pod by admission.
    pub refused_workloads: usize,
    pub taints: usize,
    pub safe_plans: usize,
    pub safe_by_fixes: usize,
    pub outages: usize,
    pub stalled_outages: usize,
    pub counts: usize,
    pub evictions: usize,
    pub restarts: usize,
    pub stuck_anyway: usize,
    pub breaks: usize,
    pub ample: Unknowns,
    pub tight: Unknowns,
    pub drains: DrainTally,
}

/// A rolling upgrade is one scenario of several batches.
#[derive(Debug, Default)]
pub struct DrainTally {
    pub scenarios: usize,
    pub rolling: usize,
    pub tight: usize,
    pub large: usize,
    /// The scenarios in which kubectl did not get through.
    pub stuck: usize,
    /// The scenarios in which `completes` is null.
    pub undecided: usize,
    pub batches: usize,
    pub counts: usize,
}

/// Among the workloads that the answers list.
#[derive(Debug, Default)]
pub struct Unknowns {
    pub listed: usize,
    pub unknown: usize,
}

impl Tally {
    pub fn verdicts(&self) -> usize {
        self.fits + self.refusals + self.wrong_verdicts()
    }

    /// Why a run of some length proves too little, even with no mismatch.
    pub fn weaknesses(&self) -> Vec<String> {
        let mut weaknesses = Vec::new();
        if self.verdicts() > 0 {
            let idle = FILTERS.iter().filter(|&&filter| !self.decided_alone.contains_key(filter));
            weaknesses.extend(idle.map(|filter| format!("{filter} decided no verdict alone")));
            if !(10.0..=90.0).contains(&percent(self.fits, self.verdicts())) {
                weaknesses.push("nearly all verdicts are the same".into());
            }
        }
        if self.taints > 0 && self.safe_plans == 0 {
            weaknesses.push("no plan was called safe".into());
        }
        if self.large >= TELLING_LARGE && self.large_and_safe == 0 {
            weaknesses.push(format!("no plan was called safe above {LARGE} pods"));
        }
        if self.large >= TELLING_LARGE && self.refused_workloads == 0 {
            weaknesses.push("no pod was refused".into());
        }
        if percent(self.ample.unknown, self.ample.listed) > MOST_UNKNOWN {
            weaknesses.push(format!("over {MOST_UNKNOWN}% of workloads are unknown where capacity is ample"));
        }
        let drains = &self.drains;
        if percent(drains.undecided, drains.scenarios) > MOST_UNDECIDED {
            weaknesses.push(format!("`completes` is null in over {MOST_UNDECIDED}% of drain scenarios"));
        }
        if drains.scenarios >= TELLING_DRAINS && (drains.stuck == 0 || drains.stuck == drains.scenarios) {
            weaknesses.push("all drains end the same".into());
        }
        weaknesses
    }

    fn wrong(&self, kind: Kind) -> usize {
        self.mismatches.get(&kind).copied().unwrap_or(0)
    }

    fn wrong_verdicts(&self) -> usize {
        self.wrong(Kind::Verdict) + self.wrong(Kind::NoVerdict)
    }

    fn verdict_rows(&self) -> Vec<(String, String)> {
        let mut rows = vec![
            row("Pod-and-node verdicts", self.verdicts()),
            row("  mismatches", self.wrong_verdicts()),
            row("  fits", share(self.fits, self.verdicts())),
        ];
        let alone = |filter: &str| self.decided_alone.get(filter).copied().unwrap_or(0);
        rows.extend(FILTERS.map(|filter| row(&format!("  refused by {filter} alone"), alone(filter))));
        rows.push(row("Verdicts outside the model, not counted", self.outside_the_model));
        rows
    }

    fn drain_rows(&self) -> Vec<(String, String)> {
        let drains = &self.drains;
        let of_all = |part| share(part, drains.scenarios);
        vec![
            row("Drain scenarios", drains.scenarios),
            row("  rolling upgrades", of_all(drains.rolling)),
            row("  with tight capacity", of_all(drains.tight)),
            row(&format!("  above {LARGE} pods"), of_all(drains.large)),
            row("  stuck in Kubernetes", of_all(drains.stuck)),
            row("  `completes` is null", of_all(drains.undecided)),
            row("  drains compared", drains.batches),
            row("  said to complete, and did not", self.wrong(Kind::DrainHangs)),
            row("  said to hang, and completed", self.wrong(Kind::DrainCompletes)),
            row("  wrong counts of ready pods or pods left", share(self.wrong(Kind::DrainCount), drains.counts)),
            row("  other nodes than were drained", self.wrong(Kind::Order)),
        ]
    }

    fn scenario_rows(&self) -> Vec<(String, String)> {
        vec![
            row("Scenarios", self.taints + self.outages),
            row(&format!("  above {LARGE} pods"), share(self.large, self.taints + self.outages)),
            row("    with tight capacity", self.large_and_tight),
            row("    with a plan called safe", self.large_and_safe),
            row("  most pods", self.most_pods),
            row("  workloads with a refused pod", self.refused_workloads),
            row("Taint scenarios", self.taints),
            row("  plans called safe", share(self.safe_plans, self.taints)),
            row("  safe with --fix", self.safe_by_fixes),
            row("  workloads left stuck by a safe plan", self.wrong(Kind::NotSafe)),
            row("  left stuck and not named by an unsafe plan", self.wrong(Kind::Missed)),
            row("  false alarms among `breaks`", share(self.wrong(Kind::FalseAlarm), self.breaks)),
            row("  rollouts and runs played", self.restarts),
            row("  stuck without the taint too", self.stuck_anyway),
            row("Outage scenarios", self.outages),
            row("  eviction stalled", self.stalled_outages),
            row("  wrong evictions", share(self.wrong(Kind::Eviction), self.evictions)),
            row("Wrong counts of ready pods", share(self.wrong(Kind::Count), self.counts)),
            row("Unknown where capacity is ample", share(self.ample.unknown, self.ample.listed)),
            row("Unknown where capacity is tight", share(self.tight.unknown, self.tight.listed)),
        ]
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let versions: Vec<_> = self.versions.iter().map(String::as_str).collect();
        let mut rows = vec![row("Kubernetes", versions.join(", "))];
        if self.verdicts() > 0 {
            rows.extend(self.verdict_rows());
        }
        if self.taints + self.outages > 0 {
            rows.extend(self.scenario_rows());
        }
        if self.drains.scenarios > 0 {
            rows.extend(self.drain_rows());
        }
        rows.iter().try_for_each(|(label, figure)| writeln!(f, "{label:<48}{figure}"))
    }
}

fn row(label: &str, figure: impl ToString) -> (String, String) {
    (label.to_owned(), figure.to_string())
}

fn share(part: usize, whole: usize) -> String {
    format!("{part} of {whole} ({:.1}%)", percent(part, whole))
}

fn percent(part: usize, whole: usize) -> f64 {
    100.0 * part as f64 / whole.max(1) as f64
}
