//! The command line: flags in, rendered answers out. The logic is in the libraries.

mod account;
mod brief;
mod cli;
mod commands;
mod habits;
mod invocation;
mod kubectl_completion;
mod kubectl_flags;
mod markdown;
mod output;
mod plan_file;
mod policy_file;
mod progress;
mod report;
mod sarif;
mod screen;
mod signals;
mod source;
mod terminal;
mod text;
mod what_if;
mod whole_file;

use std::process::ExitCode;

use clap::FromArgMatches;

/// Reading and simulating make many small, short-lived values, for which the system's allocator is slow.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// A command that could not answer fails instead, with status 2.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Answer {
    Yes,
    No,
}

impl Answer {
    pub fn no_if(condition: bool) -> Self {
        if condition { Self::No } else { Self::Yes }
    }
}

fn run() -> anyhow::Result<Answer> {
    if invocation::is_completer() {
        return kubectl_completion::run();
    }
    let mut command = invocation::command();
    let words = invocation::arguments(&command);
    let verb = words.get(1).map(|word| word.to_string_lossy()).unwrap_or_default();
    if verb == "help" && words.len() > 2 || command.find_subcommand(&*verb).is_some() {
        command = command.mut_args(kubectl_flags::hide_the_rare);
    }
    let matches =
        command.try_get_matches_from_mut(&words).unwrap_or_else(|error| habits::with_a_tip(error, &verb).exit());
    cli::Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.format(&mut command).exit()).run()
}

fn main() -> ExitCode {
    match run() {
        Ok(Answer::Yes) => ExitCode::SUCCESS,
        Ok(Answer::No) => ExitCode::from(1),
        Err(error) => {
            output::complain(&error);
            ExitCode::from(2)
        }
    }
}
