use advise::check::Rule;

use super::{Page, Tone};

pub fn help(page: &mut Page, rule: &Rule) {
    page.styled(Tone::Strong, format!("{}: {}", rule.code, rule.title));
    page.paragraph("", format!("Highest severity: {}", rule.severity));
    page.gap();
    page.paragraph("", rule.why);
    page.gap();
    page.tagged_paragraph(Tone::Strong, "What to do: ", rule.remedy);
}
