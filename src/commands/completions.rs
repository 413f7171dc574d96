use anyhow::Result;
use clap::CommandFactory;
use clap_complete::Shell;

use crate::cli::Cli;
use crate::{Answer, invocation, output};

/// Print the script with which a shell completes our commands and flags; for kubectl, see link
#[derive(clap::Args)]
#[command(after_help = "Examples:
  quarterdeck completions bash > ~/.local/share/bash-completion/completions/quarterdeck
  quarterdeck completions zsh > ~/.zfunc/_quarterdeck
  quarterdeck completions fish > ~/.config/fish/completions/quarterdeck.fish")]
pub struct Args {
    /// The shell to write for
    shell: Shell,
}

pub fn run(args: Args) -> Result<Answer> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), invocation::OWN_NAME, &mut script);
    output::print(&String::from_utf8(script)?)?;
    Ok(Answer::Yes)
}
