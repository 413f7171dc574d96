//! The advice about room, and the warnings, which several answers share.

use advise::Warning;
use advise::words::{count, shell_word, some_of};
use advise::workers::MoreWorkers;
use itertools::Itertools;

use super::rows::and_more;
use super::{Page, Tone};

pub fn command<'a>(verb: &str, flags: impl IntoIterator<Item = &'a String>) -> String {
    [format!("quarterdeck {verb}")].into_iter().chain(flags.into_iter().map(|word| shell_word(word))).join(" ")
}

pub fn in_words(advice: &MoreWorkers) -> String {
    format!("Room is short for {}: add {}.", cured(advice), advice.description)
}

pub fn cured(advice: &MoreWorkers) -> String {
    match advice.cures.len() {
        0..=3 => some_of(advice.cures.iter().map(|it| it.path())),
        many => count(many, "workload"),
    }
}

pub fn advice(page: &mut Page, advice: Option<&MoreWorkers>) {
    advice.iter().for_each(|advice| page.paragraph("", in_words(advice)));
}

pub fn warnings(page: &mut Page, warnings: &[Warning]) {
    for warning in warnings.iter().take(page.most_rows()) {
        page.tagged_paragraph(Tone::Warning, "WARNING: ", format!("{}.", warning.message));
        if page.is_verbose() && warning.objects.len() > 2 {
            page.list("         ", "All of them:", &warning.objects.iter().map(|it| it.path()).collect_vec());
        }
    }
    and_more(page, warnings.len());
}
