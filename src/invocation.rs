//! The name under which the binary was started: its own, that of a kubectl plugin, or that of the plugin's completer.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::LazyLock;

use clap::{Command, CommandFactory};

use crate::cli::Cli;

pub const OWN_NAME: &str = "quarterdeck";
pub const PLUGIN_FILE: &str = "kubectl-quarterdeck";
pub const COMPLETER_FILE: &str = "kubectl_complete-quarterdeck";

static IS_PLUGIN: LazyLock<bool> = LazyLock::new(|| is_called(PLUGIN_FILE));

/// The path as the caller gave it, with its links not followed.
pub fn path() -> PathBuf {
    std::env::args_os().next().unwrap_or_default().into()
}

pub fn is_completer() -> bool {
    is_called(COMPLETER_FILE)
}

fn is_called(name: &str) -> bool {
    path().file_stem().is_some_and(|stem| stem == name)
}

/// The command line, with help that says what the user must type.
pub fn command() -> Command {
    fn with_examples_respelled(command: Command) -> Command {
        let examples = command.get_after_help().map(|text| respelled(text.to_string()));
        examples.into_iter().fold(command, Command::after_help).mut_subcommands(with_examples_respelled)
    }
    if *IS_PLUGIN { with_examples_respelled(Cli::command()).bin_name("kubectl quarterdeck") } else { Cli::command() }
}

/// The arguments, with the command's name moved to the front. Of a repeatable flag that stands on both sides of the
/// name, clap would keep only the later values, and so drop a file unread.
pub fn arguments(command: &Command) -> Vec<OsString> {
    let takes_the_next_word = |word: &str| {
        let mut valued =
            command.get_arguments().filter(|it| it.get_action().takes_values() && !it.is_require_equals_set());
        valued.any(|flag| {
            let long = flag.get_long_and_visible_aliases().into_iter().flatten().map(|name| format!("--{name}"));
            long.chain(flag.get_short().map(|letter| format!("-{letter}"))).any(|spelling| spelling == word)
        })
    };
    let (mut words, mut at): (Vec<_>, _) = (std::env::args_os().collect(), 1);
    while let Some(flag) = words.get(at).map(|word| word.to_string_lossy()).filter(|word| word.starts_with('-')) {
        at += 1 + usize::from(takes_the_next_word(&flag));
    }
    if words.get(at).is_some_and(|word| command.find_subcommand(word).is_some()) {
        words[1..=at].rotate_right(1);
    }
    crate::habits::respell(&mut words);
    words
}

/// What follows the command's name, to suggest the same run with more flags, as text. A token must reach no output.
pub fn flags_as_typed() -> Vec<String> {
    let mut words = arguments(&Cli::command()).into_iter().skip(2).map(|word| word.to_string_lossy().into_owned());
    let takes_a_namespace =
        |word: String| ["--with", "--fix", "--accept", "--skip"].iter().any(|it| word.starts_with(it));
    let (mut flags, needs_the_namespace) = (Vec::new(), words.clone().any(takes_a_namespace));
    while let Some(word) = words.next() {
        match word.as_str() {
            "--token" => _ = words.next(),
            "-n" | "--namespace" if !needs_the_namespace => _ = words.next(),
            "-o" | "--output" => _ = words.next(),
            _ if ["--token=", "--output=", "-o"].iter().any(|start| word.starts_with(start)) => {}
            _ => flags.push(word),
        }
    }
    flags
}

/// Under kubectl, makes each command that `text` suggests one that the user can run: krew installs no `quarterdeck`.
pub fn respelled(text: String) -> String {
    if *IS_PLUGIN && text.contains(OWN_NAME) { through_kubectl(&text) } else { text }
}

fn through_kubectl(text: &str) -> String {
    static VERBS: LazyLock<Vec<String>> =
        LazyLock::new(|| Cli::command().get_subcommands().map(|verb| verb.get_name().to_owned()).collect());
    // Only where a command can begin: a namespace or a file may have our name too.
    let starts_a_command = |before: &str, after: &str| {
        let verb = after.strip_prefix(' ').and_then(|rest| rest.split(|c: char| !c.is_alphanumeric()).next());
        let is_first = before.is_empty() || ["`", "  ", ": ", "; ", "run ", "| "].iter().any(|it| before.ends_with(it));
        is_first && verb.is_some_and(|verb| VERBS.iter().any(|known| known == verb))
    };
    let mut text = text.to_owned();
    let starts: Vec<_> = text.rmatch_indices(OWN_NAME).map(|(start, _)| start).collect();
    for start in starts {
        if starts_a_command(&text[..start], &text[start + OWN_NAME.len()..]) {
            text.insert_str(start, "kubectl ");
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_our_own_commands_go_through_kubectl() {
        assert_eq!(
            through_kubectl("quarterdeck plan, then `quarterdeck apply`. Next: quarterdeck check"),
            "kubectl quarterdeck plan, then `kubectl quarterdeck apply`. Next: kubectl quarterdeck check"
        );
        for text in ["kubectl -n quarterdeck apply -f x", "kubectl quarterdeck plan", "error: quarterdeck is too old"] {
            assert_eq!(through_kubectl(text), text);
        }
    }

    #[test]
    fn no_two_flags_clash() {
        command().debug_assert();
    }
}
