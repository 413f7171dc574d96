//! The advice about room, and the warnings, which several answers share.

use advise::Warning;
use advise::words::{count, shell_word, some_of};
use advise::workers::MoreWorkers;
use itertools::Itertools;

use super::rows::{MOST_ROWS, and_more};
use super::{Page, Tone};

pub fn command<'a>(verb: &str, flags: impl IntoIterator<Item = &'a String>) -> String {
    format!("quarterdeck {verb} {}", flags.into_iter().map(|word| shell_word(word)).format(" "))
}

pub fn in_words(advice: &MoreWorkers) -> String {
    let names = match advice.cures.len() {
        0..=3 => some_of(advice.cures.iter().map(|it| it.path())),
        many => count(many, "workload"),
    };
    format!("Room is short for {names}: add {}.", advice.description)
}

/// With the command `verb` that shows it, given the `flags` of this run.
pub fn advice(page: &mut Page, advice: Option<&MoreWorkers>, verb: &str, flags: &[String]) {
    let Some(advice) = advice else { return };
    page.gap();
    page.paragraph("", format!("{} This shows it:", in_words(advice)));
    page.line(format!("  {}", command(verb, flags.iter().chain(&advice.flags))));
}

pub fn warnings(page: &mut Page, warnings: &[Warning]) {
    for warning in warnings.iter().take(MOST_ROWS) {
        page.tagged_paragraph(Tone::Warning, "WARNING: ", format!("{}.", warning.message));
    }
    and_more(page, warnings.len());
}
