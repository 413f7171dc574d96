//! Lays out a [`Brief`].

use itertools::Itertools;

use super::rows::headed;
use super::{Page, Tone};
use crate::account::{self, Few};
use crate::brief::{Brief, Cause, MOST_ROWS, Member, Next};

const TAG_WIDTH: usize = 9;
/// The members of one cause that get advice of their own. The others are only named.
const MOST_ADVISED: usize = 6;
const MOST_NAMES: usize = 60;

impl From<account::Tone> for Tone {
    fn from(tone: account::Tone) -> Self {
        match tone {
            account::Tone::Bad => Self::Bad,
            account::Tone::Warning => Self::Warning,
            account::Tone::Neutral => Self::Strong,
            account::Tone::Good => Self::Good,
        }
    }
}

pub fn verdict(page: &mut Page, brief: &Brief) {
    match brief.subject.as_str() {
        "" => page.styled(brief.tone.into(), &brief.verdict),
        subject => page.tagged(brief.tone.into(), &brief.verdict, subject),
    }
    if !brief.counts.is_empty() {
        page.paragraph("", &brief.counts);
    }
    page.gap();
}

pub fn body(page: &mut Page, brief: &Brief) {
    page.table("", &brief.table);
    page.gap();
    let most = if page.is_verbose() { usize::MAX } else { 2 * MOST_ROWS };
    let Few { shown, more } = Few::new(most, &brief.causes);
    shown.into_iter().for_each(|it| cause(page, it));
    if more > 0 {
        page.paragraph("", format!("and {more} more causes, which -v lists"));
    }
    page.gap();
    page.table("  ", &brief.timeline);
    page.gap();
    brief.notes.iter().for_each(|note| page.paragraph("", note));
}

fn cause(page: &mut Page, cause: &Cause) {
    let indent = " ".repeat(TAG_WIDTH);
    // Where they all fare alike, the title says how.
    let shared = cause.members.iter().map(|it| it.outcome.as_str()).all_equal_value().ok();
    let when = shared.and_then(|it| it.find(" at the ").map(|start| format!("{}: ", &it[start + 1..])));
    let lead = format!("{:<TAG_WIDTH$}", cause.tag);
    page.tagged_paragraph(cause.tone.into(), &lead, format!("{}{}", when.unwrap_or_default(), cause.title));

    let (mut advised, mut named) = (Vec::new(), Vec::new());
    for member in &cause.members {
        if member.advice.is_empty() || advised.len() == MOST_ADVISED { &mut named } else { &mut advised }.push(member);
    }
    let row = |member: &&Member| {
        let outcome = shared.is_none().then(|| format!("it {}", member.outcome)).filter(|it| it.contains(" at the "));
        let lines = outcome.into_iter().chain(member.advice.clone());
        match advised.iter().any(|it| !it.figure.is_empty()) {
            true => headed([member.name.clone(), member.figure.clone()], lines),
            false => headed([member.name.clone()], lines),
        }
    };
    page.table(&indent, &advised.iter().flat_map(row).collect_vec());
    for group in named.chunk_by(|a, b| a.outcome == b.outcome) {
        let label = if shared.is_some() { String::new() } else { format!("{}:", group[0].outcome) };
        // The unit is said once.
        let names = group.iter().enumerate().map(|(index, it)| {
            let figure = if index == 0 { &it.figure } else { it.figure.trim_end_matches(" ready") };
            format!("{} {figure}", it.name).trim_end().to_owned()
        });
        let Few { mut shown, more } = Few::new(MOST_NAMES, names);
        shown.extend((more > 0).then(|| format!("and {more} more")));
        page.list(&indent, &label, &shown);
    }
    cause.advice.iter().for_each(|advice| page.paragraph(&indent, advice));
}

pub fn next(page: &mut Page, next: Option<&Next>) {
    match next {
        Some(Next { command: Some(command), .. }) => page.tagged_line(Tone::Strong, "Next:", command),
        Some(Next { words, .. }) => page.tagged(Tone::Strong, "Next:", words),
        None => {}
    }
}
