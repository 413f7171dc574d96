//! A [`Brief`] as GitHub and GitLab render it. Whatever they could take for markup, a link or a mention is set as code.

use std::fmt::Write;

use itertools::Itertools;

use crate::account::{Few, Tone};
use crate::brief::{Brief, Cause, Next};
use crate::invocation;
use crate::text::spelled_out;

const MOST_CAUSES: usize = 30;
const MOST_NAMES: usize = 20;
/// A comment on GitHub holds 65,536 characters.
const MOST_DETAILS: usize = 30_000;

/// `details` is the long text of the same answer, if it has one, and `source` says of which cluster.
pub fn section(brief: &Brief, source: &[String], details: &str) -> String {
    let sign = match brief.tone {
        Tone::Bad => "❌",
        Tone::Warning => "⚠️",
        Tone::Neutral => "ℹ️",
        Tone::Good => "✅",
    };
    let mut blocks =
        vec![format!("### {sign} {}", prose(&format!("{} {}", brief.verdict, brief.subject))), prose(&brief.counts)];
    blocks.push(table(brief.table.iter().map(|row| row.iter().map(|cell| prose(cell)).collect()).collect()));
    let Few { shown, more } = Few::new(MOST_CAUSES, &brief.causes).map(row);
    if !shown.is_empty() {
        let header = ["", "Cause", "Workloads", "What to do"].map(str::to_owned).to_vec();
        blocks.push(table([header].into_iter().chain(shown).collect()));
    }
    blocks.extend((more > 0).then(|| format!("The table leaves out {more} more causes.")));
    blocks.push(brief.notes.iter().chain(source).map(|note| format!("- {}", prose(note))).join("\n"));
    blocks.extend(brief.next.as_ref().map(|Next { words, command }| match command {
        Some(command) => format!("**Next:** {}", code(&invocation::respelled(command.clone()))),
        None => format!("**Next:** {}", prose(words)),
    }));
    blocks.extend((!details.trim().is_empty()).then(|| folded(details)));
    blocks.iter().filter(|block| !block.is_empty()).join("\n\n") + "\n"
}

fn row(cause: &Cause) -> Vec<String> {
    let is_mixed = !cause.members.iter().map(|it| &it.outcome).all_equal();
    let Few { mut shown, more } = Few::new(MOST_NAMES, &cause.members).map(|it| {
        let outcome = if is_mixed || it.outcome.contains(" at the ") { it.outcome.as_str() } else { "" };
        format!("{} {}", code(&it.name), prose(&format!("{} {outcome}", it.figure))).trim_end().to_owned()
    });
    shown.extend((more > 0).then(|| format!("and {more} more")));
    let of_members = cause.members.iter().take(MOST_NAMES).flat_map(|member| {
        let name = if cause.members.len() > 1 { code(&member.name) + " " } else { String::new() };
        member.advice.iter().map(move |advice| format!("{name}{}", prose(advice)))
    });
    let advice = cause.advice.iter().map(|it| prose(it)).chain(of_members).join("<br>");
    vec![format!("**{}**", cause.tag), prose(&cause.title), shown.join("<br>"), advice]
}

/// The first row is the header. A bar would end its cell, even in code.
fn table(rows: Vec<Vec<String>>) -> String {
    let mut lines = rows
        .iter()
        .map(|row| format!("| {} |", row.iter().map(|cell| cell.replace('|', r"\|")).format(" | ")))
        .collect_vec();
    if let Some(header) = rows.first() {
        lines.insert(1, format!("|{}", "---|".repeat(header.len())));
    }
    lines.join("\n")
}

fn folded(details: &str) -> String {
    let plain = anstream::adapter::strip_str(details).to_string();
    let mut kept = plain[..plain.floor_char_boundary(MOST_DETAILS)].trim_end().to_owned();
    if plain.len() > MOST_DETAILS {
        let _ = write!(kept, "\n[cut short: -v has the rest]");
    }
    let fence = "`".repeat(longest_run_of_backticks(&kept).max(2) + 1);
    format!("<details><summary>Details</summary>\n\n{fence}text\n{kept}\n{fence}\n\n</details>")
}

/// Our own sentences have what can be copied between backticks.
fn prose(text: &str) -> String {
    let text = invocation::respelled(text.trim().to_owned());
    let mut parts = text.split('`').collect_vec();
    let is_ours = |(before, _, after): (&&str, &&str, &&str)| {
        before.chars().next_back().is_none_or(char::is_whitespace) && !after.starts_with(char::is_alphanumeric)
    };
    if parts.len().is_multiple_of(2) || !parts.iter().tuple_windows().step_by(2).all(is_ours) {
        parts = vec![&text];
    }
    let pieces = parts.into_iter().zip([false, true].into_iter().cycle()).filter(|(part, _)| !part.is_empty());
    let words =
        |part: &str| part.split(' ').map(|word| if is_plain(word) { word.to_owned() } else { code(word) }).join(" ");
    // Two spans that touched would be read as one with other bounds.
    pieces.map(|(part, is_code)| if is_code { code(part) } else { words(part) }).fold(String::new(), |all, piece| {
        if all.ends_with('`') && piece.starts_with('`') { all + " " + &piece } else { all + &piece }
    })
}

fn is_plain(word: &str) -> bool {
    let is_harmless = |letter: char| letter.is_alphanumeric() || ".,;:()/='\"%+-?".contains(letter);
    word == "->" || (word.chars().all(is_harmless) && !word.contains("://") && !word.contains("www."))
}

fn code(text: &str) -> String {
    let (text, ticks) = (spelled_out(text.to_owned()), longest_run_of_backticks(text));
    let (fence, space) = ("`".repeat(ticks + 1), if ticks > 0 { " " } else { "" });
    format!("{fence}{space}{text}{space}{fence}")
}

fn longest_run_of_backticks(text: &str) -> usize {
    text.split(|letter| letter != '`').map(str::len).max().unwrap_or(0)
}
