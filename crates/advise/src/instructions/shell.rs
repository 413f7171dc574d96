//! Bash in which a cluster's text stays text.

use super::{File, Syntax};
use crate::words::shell_word;

/// A word that Bash takes literally, on one line and in printable ASCII.
pub fn word(text: &str) -> String {
    if text.bytes().all(|byte| matches!(byte, b' '..=b'~')) {
        shell_word(text)
    } else {
        format!("$'{}'", text.as_bytes().escape_ascii())
    }
}

/// A comment that no text can break out of.
pub fn comment(text: &str) -> String {
    let printable = |letter: char| {
        if matches!(letter, ' '..='~') { letter.to_string() } else { letter.escape_default().to_string() }
    };
    format!("# {}", text.chars().map(printable).collect::<String>())
}

pub fn script(path: &str, purpose: &str, lines: impl IntoIterator<Item = String>) -> File {
    let body: String = lines.into_iter().map(|line| line + "\n").collect();
    File::new(path, Syntax::Shell, purpose, format!("#!/usr/bin/env bash\nset -euo pipefail\n{body}"))
}
