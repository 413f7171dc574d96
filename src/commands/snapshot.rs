use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::{Path, PathBuf};

use advise::words::count;
use anyhow::{Context, Result, ensure};
use cluster::{Cluster, snapshot};
use flate2::Compression;
use flate2::write::GzEncoder;
use itertools::Itertools;

use crate::cli::Globals;
use crate::output::{self, Format};
use crate::text::{Page, Tone};
use crate::{Answer, whole_file};

/// Save the cluster without its secrets, for any command to read with -f
#[derive(clap::Args)]
#[command(after_help = "Examples:
  quarterdeck snapshot --out cluster.json.gz
  quarterdeck snapshot -f support-bundle.tar.gz > cluster.json
  quarterdeck plan -f cluster.json.gz")]
pub struct Args {
    /// Write to this file instead of stdout; it is compressed if it ends with .gz
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
}

pub fn run(args: Args, globals: &Globals) -> Result<Answer> {
    ensure!(globals.output != Format::Sarif, "a snapshot is JSON, or YAML with -o yaml");
    let write = if globals.output == Format::Yaml { snapshot::write_yaml } else { snapshot::write_json };
    let cluster = globals.source.load_with_metrics()?.cluster;
    let contents = |out: &mut dyn Write| write(&cluster, out);
    let path = args.out.filter(|path| path != Path::new("-"));
    match &path {
        Some(path) if path.extension().is_some_and(|ending| ending == "gz") => whole_file::write(path, |file| {
            let mut compressed = GzEncoder::new(file, Compression::default());
            contents(&mut compressed).and_then(|()| compressed.try_finish())
        })?,
        Some(path) => whole_file::write(path, contents)?,
        None => to_stdout(contents)?,
    }
    output::tell(receipt(&cluster, path.as_deref()));
    Ok(Answer::Yes)
}

fn to_stdout(contents: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let mut stdout = BufWriter::new(io::stdout().lock());
    match contents(&mut stdout).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write the snapshot"),
    }
}

fn receipt(cluster: &Cluster, path: Option<&Path>) -> Page {
    let mut page = Page::default();
    if let Some(path) = path {
        let (nodes, pods) = (count(cluster.nodes.len(), "node"), count(cluster.pods.len(), "pod"));
        page.line(format!("Saved {nodes} and {pods} to {}.", path.display()));
    }
    if !cluster.coverage.refused.is_empty() {
        let kinds = cluster.coverage.refused.iter().format(", ");
        page.tagged_paragraph(Tone::Warning, "Not in the snapshot, as the server refused them: ", kinds);
    }
    page
}
