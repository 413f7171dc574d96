use std::borrow::Cow;
use std::fmt::{Display, Write};

use anstyle::{AnsiColor, Style};
use textwrap::core::display_width;

use crate::invocation;

/// Also the width in a file or a pipe, so that the same input gives the same bytes there.
const WIDEST: usize = 110;
const NARROWEST: usize = 40;
/// With less room than this beside its lead, text starts on the next line.
const NARROWEST_TEXT: usize = 30;
const DEEPEST_INDENT: usize = 13;
/// More rows than this in one section are summed up, unless `-v` asks for all.
const MOST_ROWS: usize = 40;
/// A longer cell pushes its own row out, and not the whole column.
pub(super) const WIDEST_COLUMN: usize = 48;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Tone {
    Good,
    Bad,
    Warning,
    Strong,
    Faint,
}

/// Text for a terminal. Whatever is added is escaped, so a cluster's text cannot steer the terminal.
pub struct Page {
    text: String,
    width: usize,
    /// An error or a line of progress stays one line, for whoever searches a log.
    wraps_every_line: bool,
    is_verbose: bool,
}

impl Default for Page {
    fn default() -> Self {
        let of_the_terminal = terminal_size::terminal_size_of(std::io::stdout()).map(|(width, _)| usize::from(width.0));
        let width = std::env::var("COLUMNS").ok().and_then(|it| it.parse().ok()).or(of_the_terminal);
        let width = width.unwrap_or(WIDEST).clamp(NARROWEST, WIDEST);
        Self { text: String::new(), width, wraps_every_line: false, is_verbose: false }
    }
}

impl Page {
    pub fn for_an_answer(is_verbose: bool) -> Self {
        Self { wraps_every_line: true, is_verbose, ..Self::default() }
    }

    pub fn is_verbose(&self) -> bool {
        self.is_verbose
    }

    pub fn most_rows(&self) -> usize {
        if self.is_verbose { usize::MAX } else { MOST_ROWS }
    }

    /// One line, never wrapped: for commands and anything else that is copied.
    pub fn line(&mut self, text: impl Display) {
        self.push(&escaped(text));
    }

    pub fn styled(&mut self, tone: Tone, text: impl Display) {
        let width = if self.wraps_every_line { self.width } else { usize::MAX };
        wrap(&escaped(text), width).iter().for_each(|line| self.push(&paint(tone, line)));
    }

    /// A coloured word, and a line after it.
    pub fn tagged(&mut self, tone: Tone, tag: &str, text: impl Display) {
        if self.wraps_every_line {
            self.tagged_paragraph(tone, &format!("{tag} "), text)
        } else {
            self.tagged_line(tone, tag, text)
        }
    }

    /// The same, never wrapped.
    pub fn tagged_line(&mut self, tone: Tone, tag: &str, text: impl Display) {
        self.push(&format!("{} {}", paint(tone, &escaped(tag)), escaped(text)));
    }

    /// Items with commas between them, after any `label`. A line ends only between two items, unless one is too long.
    pub fn list(&mut self, indent: &str, label: &str, items: &[String]) {
        let room = self.width.saturating_sub(indent.len());
        let mut line = label.to_owned();
        for (index, item) in items.iter().enumerate() {
            let item = format!("{}{}", escaped(item), if index + 1 < items.len() { "," } else { "" });
            if !line.is_empty() && display_width(&line) + 1 + display_width(&item) > room {
                self.wrapped(indent, &std::mem::take(&mut line));
            }
            line = if line.is_empty() { item } else { format!("{line} {item}") };
        }
        self.wrapped(indent, &line);
    }

    /// Wrapped prose. `lead` starts the first line, and the others are indented to match it.
    pub fn paragraph(&mut self, lead: &str, text: impl Display) {
        self.wrapped(&escaped(lead), &escaped(text));
    }

    /// The same, with a coloured lead.
    pub fn tagged_paragraph(&mut self, tone: Tone, lead: &str, text: impl Display) {
        self.wrapped(&paint(tone, &escaped(lead)), &escaped(text));
    }

    /// Aligned columns. The last cell of each row is wrapped.
    pub fn table(&mut self, indent: &str, rows: &[Vec<String>]) {
        let rows: Vec<Vec<_>> = rows.iter().map(|row| row.iter().map(escaped).collect()).collect();
        let width = |column: usize| {
            let widths = rows.iter().filter(|row| column + 1 < row.len()).map(|row| display_width(&row[column]));
            widths.filter(|&width| width <= WIDEST_COLUMN).max().unwrap_or(0)
        };
        let widths: Vec<_> = (0..rows.iter().map(Vec::len).max().unwrap_or(0)).map(width).collect();
        let mut above = 0;
        for (last, cells) in rows.iter().filter_map(|row| row.split_last()) {
            let mut lead = indent.to_owned();
            for (cell, width) in cells.iter().zip(&widths) {
                let _ = write!(lead, "{cell}{:1$}", "", width.saturating_sub(display_width(cell)) + 2);
            }
            // A row that continues one with too wide a cell lines up with that.
            if lead.trim().is_empty() && !cells.is_empty() {
                lead = " ".repeat(above.max(lead.len()));
            }
            above = display_width(&lead);
            self.wrapped(&lead, last);
        }
    }

    /// An empty line, unless the page is empty or ends with one.
    pub fn gap(&mut self) {
        if !self.text.is_empty() && !self.text.ends_with("\n\n") {
            self.text.push('\n');
        }
    }

    pub fn finish(self) -> String {
        self.text
    }

    fn wrapped(&mut self, lead: &str, text: &str) {
        let longest_word = text.split(' ').map(display_width).max().unwrap_or(0);
        let needed = longest_word.max(display_width(text).min(NARROWEST_TEXT));
        let mut indent = display_width(lead);
        let is_beside = indent + needed <= self.width;
        if !is_beside {
            let margin = lead.len() - lead.trim_start().len();
            if !lead.trim().is_empty() {
                let lines = wrap(lead.trim(), self.width.saturating_sub(margin));
                lines.iter().for_each(|line| self.push(&format!("{}{line}", &lead[..margin])));
            }
            indent = indent.min(DEEPEST_INDENT).min(self.width.saturating_sub(needed));
        }
        let spaces = " ".repeat(indent);
        for (index, line) in
            wrap(text, self.width - indent).iter().enumerate().filter(|_| is_beside || !text.is_empty())
        {
            self.push(&format!("{}{line}", if index == 0 && is_beside { lead } else { &spaces }));
        }
    }

    fn push(&mut self, line: &str) {
        self.text.push_str(line.trim_end());
        self.text.push('\n');
    }
}

/// Only a word that is longer than a whole line is broken.
fn wrap(text: &str, width: usize) -> Vec<Cow<'_, str>> {
    let options = textwrap::Options::new(width).word_splitter(textwrap::WordSplitter::NoHyphenation);
    textwrap::wrap(text, options)
}

/// Control characters, and those that reverse the direction of text or break a line.
pub fn steers_a_terminal(letter: char) -> bool {
    letter.is_control() || matches!(letter, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

fn escaped(text: impl Display) -> String {
    spelled_out(invocation::respelled(text.to_string()))
}

/// With each character that would steer a terminal written as its escape.
pub fn spelled_out(text: String) -> String {
    if !text.contains(steers_a_terminal) {
        return text;
    }
    text.chars().map(|c| if steers_a_terminal(c) { c.escape_default().to_string() } else { c.to_string() }).collect()
}

fn paint(tone: Tone, text: &str) -> String {
    let style = match tone {
        Tone::Good => AnsiColor::Green.on_default().bold(),
        Tone::Bad => AnsiColor::Red.on_default().bold(),
        Tone::Warning => AnsiColor::Yellow.on_default().bold(),
        Tone::Strong => Style::new().bold(),
        Tone::Faint => Style::new().dimmed(),
    };
    format!("{style}{text}{style:#}")
}
