use advise::undo::Undo;
use anyhow::Result;

use crate::Answer;
use crate::cli::Globals;
use crate::output::Document;
use crate::source::block_on;
use crate::terminal::{Terminal, WriteFlags};
use crate::text::{self, Page};

/// Take back the taints, fixes and labels that `apply` set; pods do not move back
#[derive(clap::Args)]
#[command(after_help = "Examples:
  quarterdeck undo --dry-run
  quarterdeck undo --yes")]
pub struct Args {
    #[command(flatten)]
    write: WriteFlags,
}

pub fn run(args: Args, globals: &Globals) -> Result<Answer> {
    let terminal = Terminal::new(&args.write, globals.output)?;
    let policy = globals.load_policy()?;
    let connection = globals.source.connect()?;
    let show = |undo: &Undo| {
        let mut page = Page::default();
        text::undo::proposal(&mut page, &connection.name(), undo);
        terminal.show(page);
    };
    let report = block_on(async {
        let undone = live::undo::undo(&connection, &policy, terminal.options, &terminal, &show).await;
        undone.map_err(|error| terminal.explain(error, "Run undo again to finish."))
    })?;
    let document = Document::new("Undo", None, report);
    document.print(globals.style(), |page, report| text::undo::report(page, report, terminal.options.dry_run))?;
    Ok(Answer::no_if(document.body.result.is_no()))
}
