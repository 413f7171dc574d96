use advise::check::Severity;
use advise::fit::{Code, Finding, Fit, Outcome, Place, Prospect};
use advise::words::{count, some_of};
use itertools::Itertools;

use super::rows::and_more;
use super::{Page, Tone};

pub fn fit(page: &mut Page, fit: &Fit) {
    for finding in fit.findings.iter().take(page.most_rows()) {
        page.gap();
        let tone = if finding.severity == Severity::Error { Tone::Bad } else { Tone::Warning };
        page.tagged(tone, &format!("{}: {}:", place(&finding.place), finding.severity), &finding.object);
        page.paragraph("  ", &finding.message);
        finding.fix.iter().for_each(|fix| page.paragraph("  to do: ", fix));
    }
    and_more(page, fit.findings.len());
    if !fit.workloads.is_empty() {
        page.gap();
        page.tagged(Tone::Strong, "WORKLOADS", "(ready pods before -> after, of those wanted)");
        page.table("  ", &fit.workloads.iter().take(page.most_rows()).map(|it| cells(it).into()).collect_vec());
        and_more(page, fit.workloads.len());
    }
    page.gap();
    not_judged(fit).iter().for_each(|kinds| page.paragraph("Not judged: ", kinds));
    fit.assumptions.iter().for_each(|it| page.paragraph("* ", it));
}

pub fn word(fit: &Fit) -> &'static str {
    match fit.fits {
        Some(true) => "FITS:",
        Some(false) => "DOES NOT FIT:",
        None => "CANNOT TELL:",
    }
}

pub fn verdict(fit: &Fit) -> String {
    let of = |code| fit.findings.iter().filter(|it: &&Finding| it.code == code).count();
    let counted = [
        (of(Code::ObjectRejected), "object", "would be refused"),
        (of(Code::WorkloadStalls), "workload", "would stall"),
        (of(Code::WorkloadUnknown), "workload", "may stall"),
    ];
    let problems = counted
        .iter()
        .filter(|(number, ..)| *number > 0)
        .map(|(number, noun, verb)| format!("{} {verb}", count(*number, noun)))
        .join("; ");
    match (problems.is_empty(), fit.workloads.len(), fit.findings.len()) {
        (false, ..) => format!("{problems}."),
        (true, 0, _) => "nothing here that we can judge creates a pod.".to_owned(),
        (true, workloads, 0) => format!("{} would run.", count(workloads, "workload")),
        (true, workloads, warnings) => {
            format!("{} would run, with {}.", count(workloads, "workload"), count(warnings, "warning"))
        }
    }
}

pub fn place(Place { file, line, template }: &Place) -> String {
    format!("{file}:{line}{}", template.as_ref().map(|it| format!(" ({it})")).unwrap_or_default())
}

pub fn cells(it: &Prospect) -> [String; 3] {
    let outcome = match it.outcome {
        Outcome::Runs => "runs",
        Outcome::Stalls => "stalls",
        Outcome::Unknown => "unknown",
    };
    let hook = if it.is_hook { " (hook)" } else { "" };
    [
        outcome.to_owned(),
        format!("{}{hook}", it.workload),
        format!("{} -> {} of {}", it.ready_before, it.ready_after, it.wanted),
    ]
}

pub fn not_judged(fit: &Fit) -> Option<String> {
    let by_kind =
        fit.not_judged.iter().into_group_map_by(|it| &it.object.kind).into_iter().sorted_by_key(|(kind, _)| *kind);
    let kinds = by_kind
        .map(|(kind, objects)| format!("{kind} {}", some_of(objects.iter().map(|it| &it.object.name))))
        .join("; ");
    (!kinds.is_empty()).then_some(kinds)
}
