//! Where the cluster comes from: a server, files, or the demo.

use std::io::IsTerminal;
use std::mem::ManuallyDrop;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};

use advise::words::{count, some_of};
use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::Args;
use cluster::read::{LeftOut, Overruled, ReadError, Reader};
use cluster::{Cluster, Kind};
use indicatif::HumanBytes;
use itertools::Itertools;
use live::{ConnectError, Connection};
use tokio::runtime::Runtime;

use crate::kubectl_flags::KubectlFlags;
use crate::text::{Page, Tone};
use crate::{output, progress};

const STDIN: &str = "standard input";

#[derive(Args)]
#[command(next_help_heading = "Source")]
pub struct Source {
    /// Read a dump instead of a live cluster: JSON or YAML, a folder, .gz, .tar.gz, or - for stdin (repeatable)
    #[arg(short = 'f', long = "filename", visible_alias = "file", global = true, value_name = "PATH")]
    pub files: Vec<PathBuf>,
    /// Use a built-in example cluster
    #[arg(long, global = true)]
    pub demo: bool,
    #[command(flatten)]
    kubectl: KubectlFlags,
}

pub struct Loaded {
    /// Never freed: for a large cluster that takes a tenth of the run, and the process is about to end.
    pub cluster: ManuallyDrop<Cluster>,
    /// For people: `context microk8s`, `dump.json`, `the demo cluster`.
    pub name: String,
    /// The namespace that kubectl would assume. Only a live cluster has one.
    pub namespace: Option<String>,
}

impl Source {
    pub fn is_live(&self) -> bool {
        !self.demo && self.files.is_empty()
    }

    /// Files must hold a Node: without one, every answer would be "all fine".
    pub fn load(&self) -> Result<Loaded> {
        self.load_with(Extras::None, |cluster| !cluster.nodes.is_empty())
    }

    /// The same, with the Leases of the control plane's leaders where the cluster is live.
    pub fn load_with_leaders(&self) -> Result<Loaded> {
        self.load_with(Extras::Leaders, |cluster| !cluster.nodes.is_empty())
    }

    /// The same, with what metrics-server has too. A dump's Leases and metrics are always read.
    pub fn load_with_metrics(&self) -> Result<Loaded> {
        self.load_with(Extras::LeadersAndMetrics, |cluster| !cluster.nodes.is_empty())
    }

    /// The value of `-n`.
    pub fn namespace(&self) -> Option<&str> {
        self.kubectl.namespace.as_deref().filter(|name| !name.is_empty())
    }

    /// For `quorum`, to which a kOps Cluster spec is as good as nodes.
    pub fn load_nodes_or_kops_spec(&self) -> Result<Loaded> {
        self.load_with(Extras::None, |cluster| !cluster.nodes.is_empty() || !cluster.kops_clusters.is_empty())
    }

    /// For the commands that write. It sends nothing yet.
    pub fn connect(&self) -> Result<Connection> {
        ensure!(self.is_live(), "this command changes a live cluster, so it takes neither -f nor --demo");
        block_on(Connection::open(&self.kubectl.options()))
    }

    /// The flags that select this source again, for commands that we suggest. They are not quoted for a shell.
    pub fn flags(&self) -> Vec<String> {
        let files = self.files.iter().map(|path| ("-f", path.display().to_string()));
        let pairs = files.chain(self.kubectl.repeated()).flat_map(|(flag, value)| [flag.to_owned(), value]);
        let switches = [("--demo", self.demo), ("--insecure-skip-tls-verify", self.kubectl.skips_tls_verify())];
        pairs.chain(switches.into_iter().filter(|(_, is_on)| *is_on).map(|(flag, _)| flag.to_owned())).collect()
    }

    fn load_with(&self, extras: Extras, is_enough: impl Fn(&Cluster) -> bool) -> Result<Loaded> {
        let chosen = [self.demo, !self.files.is_empty(), self.kubectl.names_a_cluster()];
        ensure!(
            chosen.iter().filter(|&&is_chosen| is_chosen).count() <= 1,
            "choose one source: --demo, -f, or a live cluster (--context, --cluster, --server)"
        );
        let (cluster, name, namespace) = if self.demo {
            (sketch::demo().cluster(), "the demo cluster".to_owned(), None)
        } else if self.is_live() {
            let connection = self.connect().map_err(with_other_sources)?;
            let cluster = read_live(&connection)?;
            (with_extras(cluster, extras, &connection)?, connection.name(), Some(connection.namespace))
        } else {
            (read_files(&self.files)?, some_of(self.files.iter().map(|path| name_of(path))), None)
        };
        let loaded = Loaded { cluster: ManuallyDrop::new(cluster), name, namespace };
        match is_enough(&loaded.cluster) {
            true => Ok(loaded),
            false if self.is_live() => bail!("{} has no Node yet", loaded.name),
            false => bail!("found no Node in {}, {}\n{}", loaded.name, inventory(&loaded.cluster), how_to_dump()),
        }
    }
}

/// Runs async work on the process's one runtime, which a [`Connection`] needs for as long as it lives.
pub fn block_on<T, E: Into<anyhow::Error>>(work: impl Future<Output = Result<T, E>>) -> Result<T> {
    static RUNTIME: OnceLock<std::io::Result<Runtime>> = OnceLock::new();
    let runtime = RUNTIME.get_or_init(Runtime::new).as_ref().context("cannot start the network threads")?;
    runtime.block_on(work).map_err(Into::into)
}

/// Reads a live cluster, with progress on a terminal.
pub fn read_live(connection: &Connection) -> Result<Cluster> {
    let objects = AtomicUsize::default();
    let status = || format!("Reading the cluster: {}", count(objects.load(Ordering::Relaxed), "object"));
    progress::during(status, || block_on(connection.read_cluster_counting(&objects)))
}

/// What only some commands read from a live cluster.
#[derive(Clone, Copy)]
enum Extras {
    None,
    Leaders,
    LeadersAndMetrics,
}

fn with_extras(cluster: Cluster, extras: Extras, connection: &Connection) -> Result<Cluster> {
    let more = block_on(async {
        anyhow::Ok(match extras {
            Extras::None => Vec::new(),
            Extras::Leaders => connection.read_leaders().await,
            Extras::LeadersAndMetrics => [connection.read_leaders().await, connection.read_metrics().await].concat(),
        })
    })?;
    Ok(if more.is_empty() { cluster } else { Cluster::new([cluster.records(), &more].concat(), cluster.coverage) })
}

fn read_files(paths: &[PathBuf]) -> Result<Cluster> {
    let reads_stdin = paths.iter().any(|path| is_stdin(path));
    ensure!(!(reads_stdin && std::io::stdin().is_terminal()), "-f - reads a dump from a pipe, but stdin is a terminal");
    let bytes = AtomicU64::default();
    let mut reader = Reader::new(&bytes);
    let read = |path: &PathBuf| match is_stdin(path) {
        true => reader.stream(STDIN, &mut std::io::stdin().lock()),
        false => reader.path(path),
    };
    let status = || format!("Reading: {}", HumanBytes(bytes.load(Ordering::Relaxed)));
    progress::during(status, || paths.iter().unique().try_for_each(read)).map_err(with_the_cure)?;
    let (cluster, left_out) = reader.finish().map_err(with_the_cure)?;
    output::tell(what_was_left_out(&left_out));
    Ok(cluster)
}

fn what_was_left_out(LeftOut { files, unopened, copies }: &LeftOut) -> Page {
    let mut page = Page::default();
    if !files.is_empty() {
        page.styled(Tone::Faint, format!("Skipped {} with no Kubernetes objects:", count(files.len(), "file")));
        page.paragraph("  ", files.join(", "));
    }
    if !unopened.is_empty() {
        page.styled(Tone::Faint, format!("Skipped {} of logs or of a host's own:", count(unopened.len(), "file")));
        page.paragraph("  ", some_of(unopened));
    }
    for Overruled { kind, path, file, by_file } in copies {
        let message =
            format!("{kind} {path} in {file}. It differs from the copy in {by_file}, which is the one judged.");
        page.tagged_paragraph(Tone::Warning, "Ignored: ", message);
    }
    page
}

pub fn is_stdin(path: &Path) -> bool {
    path == Path::new("-")
}

pub fn name_of(path: &Path) -> String {
    if is_stdin(path) { STDIN.to_owned() } else { path.display().to_string() }
}

fn inventory(cluster: &Cluster) -> String {
    let kinds = cluster.records().iter().map(|record| record.kind()).dedup().collect_vec();
    match kinds[..] {
        [] => "nor any other object that bears on scheduling".to_owned(),
        [Kind::KopsCluster, ..] => "only a kOps spec, which `quorum` alone can use".to_owned(),
        _ => format!("only objects of kind {}", some_of(kinds)),
    }
}

fn with_the_cure(error: ReadError) -> anyhow::Error {
    if error.cause.needs_a_new_dump() { anyhow!("{error}\n{}", how_to_dump()) } else { error.into() }
}

fn with_other_sources(error: anyhow::Error) -> anyhow::Error {
    match error.downcast_ref() {
        Some(ConnectError::NoKubeconfig(_)) => anyhow!("{error}\nOr read a dump with -f PATH, or try --demo."),
        _ => error,
    }
}

fn how_to_dump() -> String {
    let kinds = Kind::built_in().map(Kind::plural).join(",");
    format!(
        "Make a dump with either of these:\n  quarterdeck snapshot --out cluster.json\n  \
         kubectl get {kinds} -A -o json > cluster.json"
    )
}
