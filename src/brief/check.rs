use advise::check::{Report, Severity};
use advise::words::count;
use itertools::Itertools;

use super::{Brief, Next};
use crate::account::Tone;
use crate::text::workers::command;

/// `flags` select the same cluster. What is in order is only counted, unless `lists_all`.
pub fn brief(report: &Report, flags: &[String], lists_all: bool) -> Brief {
    let (tone, verdict) = match report.worst() {
        Some(Severity::Error) => (Tone::Bad, "FAILS:"),
        Some(Severity::Warning) => (Tone::Warning, "WARNS:"),
        _ => (Tone::Good, "PASSES:"),
    };
    let others = [
        (report.count(Severity::Info), "for information"),
        (report.unknown.len(), "unknown"),
        (report.ignored.len(), "ignored by the policy"),
        (report.passed.len(), "in order"),
    ];
    let others = others.iter().filter(|(number, _)| *number > 0).map(|(number, what)| format!("{number} {what}"));
    let counts = [count(report.count(Severity::Error), "failure"), count(report.count(Severity::Warning), "warning")];
    let mut brief = Brief::new(tone, verdict, format!("{}.", counts.into_iter().chain(others).format(", ")));
    for finding in &report.findings {
        let tag = match finding.severity {
            Severity::Error => "FAIL",
            Severity::Warning => "WARN",
            Severity::Info => "INFO",
        };
        let cause = brief.add(finding.severity.into(), tag, format!("{} [{}]", finding.message, finding.code));
        cause.advice.push(format!("fix: {}", finding.fix));
    }
    let passed = if lists_all { &report.passed[..] } else { &[] };
    for (tone, tag, remarks) in [
        (Tone::Warning, "?", &report.unknown[..]),
        (Tone::Neutral, "N/A", &report.not_applicable),
        (Tone::Good, "OK", passed),
    ] {
        remarks.iter().for_each(|remark| _ = brief.add(tone, tag, &remark.message));
    }
    for ignored in report.ignored.iter().filter(|_| lists_all) {
        let cause =
            brief.add(Tone::Neutral, "IGNORED", format!("{} [{}]", ignored.finding.message, ignored.finding.code));
        cause.advice.push(format!("reason: {}", ignored.reason));
    }
    let advised = |verb: &&str| report.findings.iter().any(|it| it.fix.contains(&format!("`quarterdeck {verb}`")));
    brief.next = match ["plan", "capacity", "drain"].into_iter().find(advised) {
        Some(verb) => Some(Next::run(command(verb, flags))),
        None => report.findings.first().map(|worst| Next::run(format!("quarterdeck check --explain {}", worst.code))),
    };
    brief
}
