//! What people type out of habit: it either works, or the error names the right form.

use std::ffi::OsString;
use std::path::Path;

use advise::is_a_kind;
use advise::words::shell_word;
use anyhow::{Result, ensure};
use clap::error::{ContextKind, ContextValue, ErrorKind};

/// The flags whose value names an object.
const NAMING_FLAGS: [&str; 7] = ["--fix", "--accept", "--skip", "--node", "--like", "--replace", "--wait-for-node"];

/// Makes `version` a flag, and one word of `--fix statefulset vault`.
pub fn respell(words: &mut Vec<OsString>) {
    if words.get(1).is_some_and(|word| word == "version") {
        words.splice(1.., ["--version".into()]);
    }
    let mut at = 0;
    while let [flag, kind, name, ..] =
        &words.iter().skip(at).map(|it| it.to_string_lossy()).take(3).collect::<Vec<_>>()[..]
    {
        if NAMING_FLAGS.contains(&&**flag) && is_a_kind(kind) && !name.starts_with('-') {
            let joined = format!("{kind}/{name}");
            words.splice(at + 1..at + 3, [joined.into()]);
        }
        at += 1;
    }
}

/// Adds the right form to clap's complaint about a word that no command takes.
pub fn with_a_tip(mut error: clap::Error, verb: &str) -> clap::Error {
    let word = match error.get(ContextKind::InvalidArg) {
        Some(ContextValue::String(word)) if error.kind() == ErrorKind::UnknownArgument => word.clone(),
        _ => return error,
    };
    let tip = match verb {
        _ if word.starts_with('-') => return error,
        "quorum" if word.parse::<usize>().is_ok() => {
            format!("write --members {word} to calculate for so many, or --to {word} for the steps from your cluster")
        }
        _ if is_a_dump(&word) || Path::new(&word).exists() => how_to_read(&word),
        _ => return error,
    };
    error.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![tip.into()]));
    error
}

/// For the commands whose arguments are names.
pub fn refuse_a_dump<'a>(names: impl IntoIterator<Item = &'a String>) -> Result<()> {
    names.into_iter().try_for_each(|name| {
        ensure!(!(is_a_dump(name) && Path::new(name).is_file()), "{name} is a file: {}", how_to_read(name));
        Ok(())
    })
}

fn is_a_dump(word: &str) -> bool {
    [".json", ".yaml", ".yml", ".gz", ".tgz"].iter().any(|end| word.ends_with(end))
}

fn how_to_read(path: &str) -> String {
    format!("to read a dump, write -f {}", shell_word(&crate::text::spelled_out(path.to_owned())))
}
