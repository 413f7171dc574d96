use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::{Command, CommandFactory};
use clap_mangen::Man;
use itertools::Itertools;

use crate::cli::Cli;
use crate::{Answer, output, whole_file};

/// Print a manual page, or write them all to a folder
#[derive(clap::Args)]
#[command(after_help = "Examples:
  quarterdeck man plan | man -l -
  quarterdeck man --out ~/.local/share/man/man1")]
pub struct Args {
    /// The command whose page to print; by default the overview
    #[arg(conflicts_with = "out")]
    command: Option<String>,
    /// Write every page to this folder
    #[arg(long, value_name = "FOLDER")]
    out: Option<PathBuf>,
}

pub fn run(args: Args) -> Result<Answer> {
    let mut root = Cli::command().disable_help_subcommand(true);
    root.build();
    if let Some(folder) = &args.out {
        std::fs::create_dir_all(folder).with_context(|| format!("cannot create {}", folder.display()))?;
        for command in root.get_subcommands().chain([&root]) {
            let (name, page) = page(command)?;
            whole_file::write(&folder.join(name), |file| file.write_all(page.as_bytes()))?;
        }
    } else {
        let named = |name: &String| {
            let choices = root.get_subcommands().map(Command::get_name).join(", ");
            root.find_subcommand(name).with_context(|| format!("there is no command {name:?}: choose from {choices}"))
        };
        output::print(&page(args.command.as_ref().map_or(Ok(&root), named)?)?.1)?;
    }
    Ok(Answer::Yes)
}

/// The file's name and its contents.
fn page(command: &Command) -> Result<(String, String)> {
    // clap_mangen leaves out the description of a flag that -h hides.
    let man = Man::new(command.clone().mut_args(|flag| flag.hide_short_help(false)))
        .source(concat!("quarterdeck ", env!("CARGO_PKG_VERSION")));
    let mut roff = Vec::new();
    man.render(&mut roff)?;
    // clap_mangen files the examples under "EXTRA", and would wrap them like prose.
    Ok((man.get_filename(), String::from_utf8(roff)?.replace(".SH EXTRA\nExamples:\n", ".SH EXAMPLES\n.nf\n")))
}
