//! Keeps long answers to a page.

use itertools::Itertools;

use super::Page;

pub fn and_more(page: &mut Page, rows: usize) {
    if rows > page.most_rows() {
        page.paragraph("  ", format!("and {} more, which -v lists", rows - page.most_rows()));
    }
}

/// A table row for each line, of which only the first has `head`.
pub fn headed<const N: usize>(mut head: [String; N], lines: impl IntoIterator<Item = String>) -> Vec<Vec<String>> {
    let lines = lines.into_iter().pad_using(1, |_| String::new());
    lines.map(|line| head.iter_mut().map(std::mem::take).chain([line]).collect()).collect()
}
