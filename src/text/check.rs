use advise::check::{Report, Rule, Severity};
use advise::words::{count, shell_word};
use itertools::Itertools;

use super::{Page, Tone};

const INDENT: &str = "      ";

pub fn findings(page: &mut Page, report: &Report) {
    for finding in &report.findings {
        let (tone, tag) = match finding.severity {
            Severity::Error => (Tone::Bad, "FAIL  "),
            Severity::Warning => (Tone::Warning, "WARN  "),
            Severity::Info => (Tone::Strong, "INFO  "),
        };
        page.tagged_paragraph(tone, tag, format!("{} [{}]", finding.message, finding.code));
        page.tagged_paragraph(Tone::Faint, &format!("{INDENT}fix: "), &finding.fix);
    }
    let remarks = [
        (Tone::Good, "OK    ", &report.passed),
        (Tone::Warning, "?     ", &report.unknown),
        (Tone::Faint, "N/A   ", &report.not_applicable),
    ];
    for (tone, tag, remarks) in remarks {
        remarks.iter().for_each(|remark| page.tagged_paragraph(tone, tag, &remark.message));
    }
    page.gap();
}

/// The counts, and the command to run next. `source` is the flags that select the same cluster.
pub fn summary(page: &mut Page, report: &Report, source: &[String]) {
    let mut counts =
        vec![count(report.count(Severity::Error), "failure"), count(report.count(Severity::Warning), "warning")];
    let others = [
        (report.count(Severity::Info), "for information"),
        (report.unknown.len(), "unknown"),
        (report.ignored.len(), "ignored by the policy"),
    ];
    counts.extend(others.iter().filter(|(number, _)| *number > 0).map(|(number, what)| format!("{number} {what}")));
    page.styled(Tone::Strong, format!("{}.", counts.join(", ")));
    let Some(worst) = report.findings.first() else { return };
    match report.findings.iter().any(|finding| finding.fix.contains("`quarterdeck plan`")) {
        true => {
            let flags = source.iter().map(|flag| shell_word(flag)).join(" ");
            page.line(format!("Next: quarterdeck plan {flags}"));
        }
        false => page.line(format!("More about a finding: quarterdeck check --explain {}", worst.code)),
    }
}

pub fn help(page: &mut Page, rule: &Rule) {
    page.styled(Tone::Strong, format!("{}: {}", rule.code, rule.title));
    page.line(format!("Highest severity: {}", rule.severity));
    page.gap();
    page.paragraph("", rule.why);
    page.gap();
    page.tagged_paragraph(Tone::Strong, "What to do: ", rule.remedy);
}
