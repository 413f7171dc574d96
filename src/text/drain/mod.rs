//! The answers of `drain`.

pub mod applied;
mod rolling;
mod scenario;

use advise::drain::{Drain, Gate};

pub use rolling::upgrade_verdict;
pub use scenario::{apply_command, summary, why_apply_refuses};

use super::rows::and_more;
use super::{Page, Tone, workers};

pub fn in_full(page: &mut Page, drain: &Drain) {
    for cause in &drain.unknown {
        page.tagged(Tone::Warning, "UNKNOWN:", format!("cannot tell whether a drain completes, as {cause}."));
        page.gap();
    }
    drain.gate.iter().for_each(|own| gate(page, own));
    for each in drain.scenarios.iter().take(page.most_rows()) {
        scenario::in_full(page, each);
        drain.apply.iter().for_each(|plan| scenario::what_apply_does(page, each, plan));
    }
    and_more(page, drain.scenarios.len());
    drain.rolling.iter().for_each(|rolling| rolling::whole_upgrade(page, rolling, &drain.scenarios));
    page.gap();
    drain.assumptions.iter().for_each(|assumption| page.paragraph("* ", assumption));
    workers::advice(page, drain.more_workers.as_ref());
}

fn gate(page: &mut Page, gate: &Gate) {
    gate.reasons.iter().take(page.most_rows()).for_each(|reason| page.paragraph("  - ", reason));
    and_more(page, gate.reasons.len());
    gate.warnings.iter().for_each(|warning| page.tagged_paragraph(Tone::Warning, "Warning: ", warning));
}
