use std::path::Path;

use advise::export::Export;
use advise::export::admission::Guard;
use advise::instructions::{File, Instruction};

use super::{Page, Tone};

/// Files that were written to `folder` are listed, and not printed.
pub fn export(page: &mut Page, export: &Export, folder: Option<&Path>) {
    page.paragraph("", &export.summary);
    export.guard.iter().for_each(|each| guard(page, each));
    if !export.steps.is_empty() {
        page.gap();
        page.styled(Tone::Strong, "STEPS");
    }
    export.steps.iter().zip(1..).for_each(|(instruction, number)| step(page, number, instruction));
    notes(page, &export.notes);
    for each in &export.files {
        match folder {
            Some(folder) => {
                title(page, each);
                page.paragraph("", &each.purpose);
                page.paragraph("", format!("Written to {}", folder.join(each.name()).display()));
            }
            None => file(page, each),
        }
    }
}

fn guard(page: &mut Page, guard: &Guard) {
    page.gap();
    page.styled(Tone::Strong, "WOULD DENY TODAY");
    if guard.would_deny.is_empty() {
        page.paragraph("", "Nothing.");
    }
    guard.would_deny.iter().for_each(|each| page.paragraph("- ", format!("{}: {}", each.workload, each.reason)));
    page.gap();
    page.styled(Tone::Strong, "EXEMPT NAMESPACES");
    guard.exceptions.iter().for_each(|(namespace, why)| page.paragraph("- ", format!("{namespace}: {why}")));
}

pub fn step(page: &mut Page, number: usize, instruction: &Instruction) {
    page.paragraph(&format!("{number:2}. "), &instruction.text);
    instruction.commands.iter().for_each(|command| page.line(format!("      {command}")));
}

pub fn notes(page: &mut Page, notes: &[String]) {
    page.gap();
    notes.iter().for_each(|note| page.paragraph("- ", note));
}

/// The content is neither indented nor wrapped, so that it can be copied. It starts with its purpose.
pub fn file(page: &mut Page, file: &File) {
    title(page, file);
    page.gap();
    file.content.lines().for_each(|line| page.line(line));
}

fn title(page: &mut Page, file: &File) {
    page.gap();
    page.styled(Tone::Strong, format!("==> {} <==", file.path));
}
