use advise::fit::{Fit, Outcome};

use super::{Brief, MOST_ROWS, Member};
use crate::account::Tone;
use crate::text::fit as words;

pub fn brief(fit: &Fit) -> Brief {
    let mut brief = Brief::new(Tone::good_if(fit.fits), words::word(fit), words::verdict(fit));
    let mut workloads: Vec<_> = fit.workloads.iter().collect();
    workloads.sort_by_key(|it| it.outcome == Outcome::Runs);
    if !workloads.is_empty() {
        let header = ["OUTCOME", "WORKLOAD", "READY PODS"].map(str::to_owned).to_vec();
        let rows = workloads.iter().take(MOST_ROWS).map(|it| words::cells(it).to_vec());
        brief.table = [header].into_iter().chain(rows).collect();
    }
    let more = workloads.len().saturating_sub(MOST_ROWS);
    brief.notes.extend((more > 0).then(|| format!("The table leaves out {more} more, none of them worse.")));
    for finding in &fit.findings {
        let tone = Tone::from(finding.severity);
        let cause = brief.add(tone, if tone == Tone::Bad { "ERROR" } else { "WARNING" }, &finding.message);
        let (name, figure) = (finding.object.to_string(), words::place(&finding.place));
        cause.members.push(Member { name, figure, ..Member::default() });
        cause.advice.extend(finding.fix.iter().map(|fix| format!("to do: {fix}")));
    }
    brief.notes.extend(words::not_judged(fit).map(|kinds| format!("Not judged: {kinds}.")));
    brief
}
