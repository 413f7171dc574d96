use std::fmt::{Display, Write};

use anstyle::{AnsiColor, Style};
use textwrap::core::display_width;

use crate::invocation;

/// Fixed, so that the same input gives the same bytes on any terminal.
const WIDTH: usize = 110;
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
#[derive(Default)]
pub struct Page(String);

impl Page {
    /// One line, never wrapped: for commands and anything else that is copied.
    pub fn line(&mut self, text: impl Display) {
        self.push(&escaped(text));
    }

    pub fn styled(&mut self, tone: Tone, text: impl Display) {
        self.push(&paint(tone, &escaped(text)));
    }

    /// A coloured word, and a line after it.
    pub fn tagged(&mut self, tone: Tone, tag: &str, text: impl Display) {
        self.push(&format!("{} {}", paint(tone, &escaped(tag)), escaped(text)));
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
        if !self.0.is_empty() && !self.0.ends_with("\n\n") {
            self.0.push('\n');
        }
    }

    pub fn finish(self) -> String {
        self.0
    }

    fn wrapped(&mut self, lead: &str, text: &str) {
        let indent = " ".repeat(display_width(lead));
        let options = textwrap::Options::new(WIDTH.saturating_sub(indent.len()).max(40))
            .break_words(false)
            .word_splitter(textwrap::WordSplitter::NoHyphenation);
        for (index, line) in textwrap::wrap(text, options).iter().enumerate() {
            self.push(&format!("{}{line}", if index == 0 { lead } else { &indent }));
        }
    }

    fn push(&mut self, line: &str) {
        self.0.push_str(line.trim_end());
        self.0.push('\n');
    }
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
