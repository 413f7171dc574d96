//! Puts an answer about a cluster together: its brief, its long form under `-v`, and what it rests on.

use advise::Survey;
use cluster::Kind;

use crate::brief::Brief;
use crate::markdown;
use crate::text::{self, Page};

pub struct Screen<'a> {
    pub survey: &'a Survey<'a>,
    pub source: &'a str,
    /// The kinds whose absence from the input would make this answer wrong.
    pub needs: &'a [Kind],
}

impl Screen<'_> {
    /// `in_full` writes what `-v` shows in place of the brief's causes.
    pub fn text(&self, page: &mut Page, brief: &Brief, in_full: impl FnOnce(&mut Page)) {
        self.whole(page, brief, |page| if page.is_verbose() { in_full(page) } else { text::brief::body(page, brief) });
    }

    /// `body` goes between the brief's verdict and its next step.
    pub fn whole(&self, page: &mut Page, brief: &Brief, body: impl FnOnce(&mut Page)) {
        text::brief::verdict(page, brief);
        self.around(page, body);
        text::brief::next(page, brief.next.as_ref());
    }

    /// What is supposed comes before an answer, and the source after it.
    pub fn around(&self, page: &mut Page, answer: impl FnOnce(&mut Page)) {
        text::premises(page, self.survey);
        answer(page);
        page.gap();
        match page.is_verbose() {
            true => text::source_in_full(page, self.survey, self.source),
            false => text::source_in_brief(page, self.survey, self.source, self.needs),
        }
    }

    pub fn markdown(&self, brief: &Brief, in_full: impl FnOnce(&mut Page)) -> String {
        let mut details = Page::default();
        in_full(&mut details);
        let source =
            [text::premises_in_words(self.survey), text::source_in_words(self.survey, self.source, self.needs)];
        markdown::section(brief, &source.concat(), &details.finish())
    }
}
