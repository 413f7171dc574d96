//! Prints each measurement beside its targets, and remembers those that are missed.

use super::measure::Cost;

const MOST_MEGABYTES: f64 = 400.0;
/// For ten times the nodes.
const MOST_GROWTH: f64 = 12.0;

/// One figure, held against its target.
pub struct Check {
    /// Empty where another column has the figure.
    ratio: String,
    target: String,
    is_met: bool,
}

impl Check {
    pub fn faster(cost: Cost, baseline: &str, seconds: f64, least: f64) -> Self {
        let times = seconds / cost.seconds;
        let ratio = format!("{times:.1}x faster than {baseline} ({seconds:.1} s)");
        Self { ratio, target: format!("{least}x"), is_met: times >= least }
    }

    pub fn slower(cost: Cost, baseline: &str, seconds: f64, most: f64) -> Self {
        let times = cost.seconds / seconds;
        Self { ratio: format!("{times:.2}x the time of {baseline}"), target: format!("{most}x"), is_met: times <= most }
    }

    pub fn memory(cost: Cost) -> Self {
        Self { ratio: String::new(), target: format!("{MOST_MEGABYTES} MB"), is_met: cost.megabytes <= MOST_MEGABYTES }
    }

    pub fn more_memory(cost: Cost, baseline: &str, megabytes: f64, most: f64) -> Self {
        let more = cost.megabytes - megabytes;
        Self { ratio: format!("{more:+.0} MB on {baseline}"), target: format!("+{most} MB"), is_met: more <= most }
    }

    pub fn growth(small: Cost, large: Cost) -> Self {
        let (time, memory) = (large.seconds / small.seconds, large.megabytes / small.megabytes);
        let ratio = format!("10x the nodes take {time:.1}x the time, {memory:.1}x the memory");
        Self { ratio, target: format!("{MOST_GROWTH}x"), is_met: time.max(memory) <= MOST_GROWTH }
    }
}

pub struct Table {
    pub misses: Vec<String>,
}

impl Table {
    pub fn begin() -> Self {
        println!("| Work, with `-o json` | Seconds | Peak MB | Ratio | Target |\n|---|---|---|---|---|");
        Self { misses: Vec::new() }
    }

    /// At most one of `checks` has a ratio.
    pub fn row(&mut self, work: &str, cost: Cost, checks: &[Check]) {
        let ratios: String = checks.iter().map(|it| it.ratio.as_str()).collect();
        let targets = checks.iter().map(|it| it.target.as_str()).collect::<Vec<_>>().join(", ");
        // A child starts from its parent's peak, so some rows have no figure of their own.
        let peak = if cost.megabytes > 0.0 { format!("{:.0}", cost.megabytes) } else { String::new() };
        println!("| {work} | {:.2} | {peak} | {ratios} | {targets} |", cost.seconds);
        self.misses.extend(checks.iter().filter(|it| !it.is_met).map(|it| format!("{work} misses {}", it.target)));
    }
}

#[cfg(test)]
mod tests {
    use super::{Check, Cost, Table};

    #[test]
    fn each_missed_target_is_named() {
        let cost = |seconds, megabytes| Cost { seconds, processor_seconds: seconds, megabytes };
        let checks = |it| {
            [
                Check::faster(it, "jq", 30.0, 10.0),
                Check::slower(it, "check", 2.0, 1.5),
                Check::memory(it),
                Check::more_memory(it, "JSON", 350.0, 50.0),
                Check::growth(cost(0.25, 40.0), it),
            ]
        };
        let (within, beyond, mut table) = (cost(3.0, 400.0), cost(3.1, 401.0), Table::begin());
        table.row("within", within, &checks(within));
        table.row("beyond", beyond, &checks(beyond));
        assert_eq!(table.misses, ["10x", "1.5x", "400 MB", "+50 MB", "12x"].map(|it| format!("beyond misses {it}")));
    }
}
