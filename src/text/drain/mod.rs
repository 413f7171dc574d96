//! The answers of `drain`.

pub mod applied;
mod rolling;
mod scenario;

use advise::drain::{Drain, Gate, Scenario};
use advise::words::{count, some_of};

pub use rolling::upgrade_verdict;
pub use scenario::{summary, verdict};

use super::outage::after_loss;
use super::rows::{MOST_ROWS, and_more, headed};
use super::{Page, Tone};

#[derive(Clone, Copy)]
pub struct View<'a> {
    pub is_brief: bool,
    pub is_sweep: bool,
    /// Those to repeat in a suggested command.
    pub flags: &'a [String],
}

pub fn drain(page: &mut Page, drain: &Drain, view: View) {
    for cause in &drain.unknown {
        page.tagged_paragraph(
            Tone::Warning,
            "UNKNOWN: ",
            format!("cannot tell whether a drain completes, as {cause}."),
        );
        page.gap();
    }
    match &drain.rolling {
        Some(rolling) => rolling::upgrade(page, rolling, &drain.scenarios, view.is_brief),
        None if view.is_sweep && view.is_brief => sweep(page, &drain.scenarios),
        None => {
            for each in &drain.scenarios {
                drain.gate.iter().for_each(|own| gate(page, own, each));
                scenario::in_full(page, each);
                drain.apply.iter().for_each(|plan| scenario::what_apply_does(page, each, plan, view.flags));
            }
        }
    }
    page.gap();
    drain.assumptions.iter().for_each(|assumption| page.paragraph("* ", assumption));
}

fn gate(page: &mut Page, gate: &Gate, scenario: &Scenario) {
    let nodes = some_of(&scenario.nodes);
    match gate.may_go {
        true => page.tagged_paragraph(Tone::Good, "GO: ", format!("{nodes} may go now.")),
        false => page.tagged_paragraph(Tone::Bad, "NOT NOW: ", format!("{nodes} may not go.")),
    }
    gate.reasons.iter().take(MOST_ROWS).for_each(|reason| page.paragraph("  - ", reason));
    and_more(page, gate.reasons.len());
    gate.warnings.iter().for_each(|warning| page.tagged_paragraph(Tone::Warning, "Warning: ", warning));
}

fn sweep(page: &mut Page, scenarios: &[Scenario]) {
    let with = |completes| scenarios.iter().filter(|it| it.completes == completes).count();
    let (stuck, unknown, all) = (with(Some(false)), with(None), count(scenarios.len(), "node"));
    let doubt = if unknown > 0 { format!(" For {unknown} it cannot be told.") } else { String::new() };
    match (stuck, unknown) {
        (0, 0) => page.styled(Tone::Good, format!("Every drain completes: {all}, each alone.")),
        (0, _) => page.styled(Tone::Warning, format!("{} of {all} can be drained.{doubt}", with(Some(true)))),
        _ => page.styled(Tone::Bad, format!("{stuck} of {all} cannot be drained.{doubt}")),
    }
    page.gap();
    table(page, "DRAIN", scenarios.iter().map(|it| (some_of(&it.nodes), it)).collect());
    page.line("Reasons, and what to do: name a node, or add --verbose.");
}

/// A few lines for each drain, under its name.
fn table(page: &mut Page, title: &str, scenarios: Vec<(String, &Scenario)>) {
    let mut rows = vec![[title, "RESULT", "QUORUM", "WHAT HAPPENS, WORST FIRST"].map(str::to_owned).to_vec()];
    for (name, scenario) in scenarios.iter().take(MOST_ROWS) {
        let head = [name.clone(), verdict(scenario).1.to_owned(), after_loss(&scenario.control_plane)];
        rows.extend(headed(head, summary(scenario)));
    }
    page.table("", &rows);
    and_more(page, scenarios.len());
}
