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

pub fn script(path: &str, purpose: &str, lines: impl IntoIterator<Item = String>) -> File {
    let body: String = lines.into_iter().map(|line| line + "\n").collect();
    File::new(path, Syntax::Shell, purpose, format!("set -euo pipefail\n{body}"))
}
