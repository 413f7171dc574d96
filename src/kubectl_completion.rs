//! Answers kubectl, which runs `kubectl_complete-quarterdeck` with the words so far, the last one unfinished.

use anyhow::Result;
use clap::builder::StyledStr;
use clap::{Arg, Command, ValueHint};

use crate::{Answer, invocation, output};

/// Cobra's directives, which tell the shell what to do where there is no candidate.
const OFFER_FILES: u8 = 0;
const OFFER_NO_FILES: u8 = 4;

type Candidate = (String, Option<StyledStr>);

pub fn run() -> Result<Answer> {
    let mut words: Vec<_> = std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned()).collect();
    let unfinished = words.pop().unwrap_or_default();
    let mut root = invocation::command();
    root.build();

    let (command, mut awaited) = walk(&root, &words);
    let mut prefix = unfinished.as_str();
    // The shell keeps `--flag=` and completes what follows.
    if let Some((flag, value)) = prefix.split_once('=').filter(|_| awaited.is_none() && prefix.starts_with('-')) {
        (awaited, prefix) = (flag_named(command, flag), value);
    }
    let candidates = match awaited {
        Some(flag) => values(flag),
        None if prefix.starts_with('-') => flags(command),
        None => verbs(command).chain(command.get_positionals().flat_map(values)).collect(),
    };
    let line = |(word, help): Candidate| help.map_or(format!("{word}\n"), |help| format!("{word}\t{help}\n"));
    let lines: String = candidates.into_iter().filter(|(word, _)| word.starts_with(prefix)).map(line).collect();
    let takes_a_path = awaited.is_some_and(|flag| flag.get_value_hint() == ValueHint::AnyPath);
    output::print(&format!("{lines}:{}\n", if takes_a_path { OFFER_FILES } else { OFFER_NO_FILES }))?;
    Ok(Answer::Yes)
}

/// The command that the words select, and the flag that still awaits its value.
fn walk<'a>(root: &'a Command, words: &[String]) -> (&'a Command, Option<&'a Arg>) {
    let awaits = |flag: &&Arg| flag.get_action().takes_values() && !flag.is_require_equals_set();
    words.iter().fold((root, None), |(command, awaited), word| match awaited {
        Some(_) => (command, None),
        None => (command.find_subcommand(word).unwrap_or(command), flag_named(command, word).filter(awaits)),
    })
}

fn spellings(flag: &Arg) -> impl Iterator<Item = String> {
    let long = flag.get_long_and_visible_aliases().into_iter().flatten().map(|long| format!("--{long}"));
    long.chain(flag.get_short().map(|short| format!("-{short}")))
}

fn flag_named<'a>(command: &'a Command, word: &str) -> Option<&'a Arg> {
    command.get_arguments().find(|flag| spellings(flag).any(|spelling| spelling == word))
}

fn flags(command: &Command) -> Vec<Candidate> {
    let shown = command.get_arguments().filter(|flag| !flag.is_hide_set());
    shown.flat_map(|flag| spellings(flag).map(|spelling| (spelling, flag.get_help().cloned()))).collect()
}

fn verbs(command: &Command) -> impl Iterator<Item = Candidate> {
    let shown = command.get_subcommands().filter(|verb| !verb.is_hide_set());
    shown.map(|verb| (verb.get_name().to_owned(), verb.get_about().cloned()))
}

fn values(argument: &Arg) -> Vec<Candidate> {
    let shown = argument.get_possible_values().into_iter().filter(|value| !value.is_hide_set());
    shown.map(|value| (value.get_name().to_owned(), value.get_help().cloned())).collect()
}
