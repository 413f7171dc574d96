//! Keeps long answers to a page.

use itertools::Itertools;

use super::Page;

/// More rows than this in one section are summed up; JSON has them all.
pub const MOST_ROWS: usize = 40;

pub fn and_more(page: &mut Page, rows: usize) {
    if rows > MOST_ROWS {
        page.line(format!("  and {} more, which -o json lists", rows - MOST_ROWS));
    }
}

/// A table row for each line, of which only the first has `head`.
pub fn headed<const N: usize>(mut head: [String; N], lines: impl IntoIterator<Item = String>) -> Vec<Vec<String>> {
    let lines = lines.into_iter().pad_using(1, |_| String::new());
    lines.map(|line| head.iter_mut().map(std::mem::take).chain([line]).collect()).collect()
}
