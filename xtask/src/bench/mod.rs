//! `cargo xtask bench`: the release binary as a whole process, beside its baselines in the same run.

mod generate;
mod in_the_lab;
mod list_writer;
mod measure;
mod mid_sized;
mod shapes;
mod table;

use std::fs::{self, File};
use std::io::BufWriter;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;

use self::generate::Variant;
use self::list_writer::Syntax;
use self::measure::{Cost, measure};
use self::shapes::Shape;
use self::table::{Check, Table};
use crate::{programs, setup};

/// The shapes are measured against jq on a cluster of this size, whatever `--nodes` says.
const BASELINE_NODES: usize = 500;
/// The other targets are set for this size. A smaller cluster is read too quickly for its ratios to say much.
const TARGET_NODES: u32 = 5000;
const LOST_ZONE: &str = "a";
const ONE_DEPLOYMENT: &str = "\
apiVersion: apps/v1
kind: Deployment
metadata: {name: new, namespace: default}
spec:
  replicas: 10
  selector: {matchLabels: {app: new}}
  template:
    metadata: {labels: {app: new}}
    spec:
      containers: [{name: main, image: app, resources: {requests: {cpu: 500m, memory: 512Mi}}}]
";
const COMMANDS: [(&str, &[&str]); 3] = [
    ("check", &["check", "--fail-on", "never"]),
    ("plan", &["plan"]),
    ("outage --zone", &["outage", "--zone", LOST_ZONE]),
];

#[derive(clap::Args)]
pub struct Args {
    /// The size of the large cluster; the small one has a tenth as many nodes
    #[arg(long, default_value_t = TARGET_NODES, value_parser = clap::value_parser!(u32).range(60..))]
    nodes: u32,
    /// Each time is the median of this many runs; jq and kubectl run at most 3 times
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u32).range(1..))]
    runs: u32,
    /// The quarterdeck to measure [default: a release build of this workspace]
    #[arg(long, value_name = "PATH")]
    binary: Option<PathBuf>,
    /// Where the generated clusters are kept between runs
    #[arg(long, value_name = "FOLDER", default_value = "target/bench")]
    clusters: PathBuf,
    /// Leave out the real scheduler and kubectl, which take some minutes
    #[arg(long)]
    no_lab: bool,
    /// Measure only the mid-sized shapes: these, or all of them
    #[arg(long, value_name = "SHAPE", value_enum, num_args = 0.., conflicts_with = "generate_only")]
    shapes: Option<Vec<Shape>>,
    /// Measure only `drain`
    #[arg(long, conflicts_with_all = ["shapes", "generate_only"])]
    drains: bool,
    /// Generate the clusters, and measure nothing
    #[arg(long)]
    generate_only: bool,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let misses = match self.shapes.as_deref() {
            None if self.drains => self.only_drains()?,
            None => self.everything()?,
            Some([]) => self.mid_sized(&self.bench()?, Shape::value_variants())?,
            Some(shapes) => self.mid_sized(&self.bench()?, shapes)?,
        };
        ensure!(misses.is_empty(), "{}", misses.join("; "));
        Ok(())
    }

    fn bench(&self) -> Result<Bench> {
        let jq = programs::on_path("jq").context("jq, the baseline for reading, is not installed")?;
        let binary = self.binary.clone().map_or_else(crate::support::build_release, Ok)?;
        Ok(Bench { binary, jq, runs: self.runs as usize })
    }

    /// Returns the targets that were missed.
    fn mid_sized(&self, bench: &Bench, shapes: &[Shape]) -> Result<Vec<String>> {
        let jq = bench.jq(&self.cluster(Syntax::Json, Variant::Usual, BASELINE_NODES)?)?;
        bench.shapes(shapes, jq, &self.clusters)
    }

    fn only_drains(&self) -> Result<Vec<String>> {
        let bench = self.bench()?;
        let jq = bench.jq(&self.cluster(Syntax::Json, Variant::Usual, self.nodes as usize)?)?;
        let mut table = Table::begin();
        self.drain_rows(&bench, jq, &mut table)?;
        Ok(self.misses(table))
    }

    fn misses(&self, table: Table) -> Vec<String> {
        if self.nodes == TARGET_NODES { table.misses } else { Vec::new() }
    }

    /// `jq` is its cost on the large cluster.
    fn drain_rows(&self, bench: &Bench, jq: Cost, table: &mut Table) -> Result<()> {
        let (large, small) = (self.nodes as usize, self.nodes as usize / 10);
        let sweep = bench.on_file(&["drain"], &self.cluster(Syntax::Json, Variant::Usual, large)?)?;
        let checks = [Check::faster(sweep, "jq", jq.seconds, 5.0), Check::memory(sweep)];
        table.row(&format!("`drain`, each of {large} nodes"), sweep, &checks);
        let file = self.cluster(Syntax::Json, Variant::Usual, small)?;
        let upgrade = bench.on_file(&["drain", "--rolling"], &file)?;
        let check = Check::faster(upgrade, "jq", bench.jq(&file)?.seconds, 1.0);
        table.row(&format!("`drain --rolling`, {small} nodes"), upgrade, &[check]);
        Ok(())
    }

    fn everything(&self) -> Result<Vec<String>> {
        let (large, small) = (self.nodes as usize, self.nodes as usize / 10);
        let json = |variant, nodes| self.cluster(Syntax::Json, variant, nodes);
        let usual = [json(Variant::Usual, small)?, json(Variant::Usual, large)?];
        let hard = [json(Variant::Hard, small)?, json(Variant::Hard, large)?];
        let yaml = self.cluster(Syntax::Yaml, Variant::Usual, small)?;
        if self.generate_only {
            return Ok(Vec::new());
        }
        let bench = self.bench()?;
        let jq = bench.jq(&usual[1])?;
        println!(
            "{large} nodes are {} MB of JSON, which jq empty parses in {:.1} s and {:.0} MB.\n",
            fs::metadata(&usual[1])?.len() / 1_000_000,
            jq.seconds,
            jq.megabytes
        );
        let (mut table, mut small_costs) = (Table::begin(), Vec::new());
        let against_jq = |cost, least| [Check::faster(cost, "jq", jq.seconds, least), Check::memory(cost)];
        for (name, arguments) in COMMANDS {
            let [small_cost, cost] = bench.both(arguments, &usual)?;
            table.row(&format!("`{name}`, {large} nodes"), cost, &against_jq(cost, 10.0));
            table.row(&format!("`{name}`, {small} nodes"), small_cost, &[Check::growth(small_cost, cost)]);
            small_costs.push(small_cost);
        }
        let sweep = bench.on_file(&["outage"], &usual[1])?;
        table.row(&format!("the sweep, {large} nodes and 3 zones"), sweep, &against_jq(sweep, 5.0));
        self.drain_rows(&bench, jq, &mut table)?;
        let piped = measure(&mut bench.command(&["plan"], Path::new("-")), Some(&usual[1]), bench.runs)?;
        table.row(&format!("`plan` from a pipe, {large} nodes"), piped, &[Check::memory(piped)]);
        for (name, arguments) in COMMANDS {
            let [small_cost, cost] = bench.both(arguments, &hard)?;
            table.row(&format!("`{name}`, hard, {large} nodes"), cost, &[Check::memory(cost)]);
            table.row(&format!("`{name}`, hard, {small} nodes"), small_cost, &[Check::growth(small_cost, cost)]);
        }
        let from_yaml = bench.on_file(&["plan"], &yaml)?;
        let check = Check::more_memory(from_yaml, "JSON", small_costs[1].megabytes, 50.0);
        table.row(&format!("`plan` from YAML, {small} nodes"), from_yaml, &[check]);
        bench.room(&usual[0], small, small_costs[0], &self.clusters, &mut table)?;
        if !self.no_lab {
            bench.against_the_lab(&usual[0], small, small_costs[2], &mut table)?;
        }
        println!();
        Ok([self.misses(table), self.mid_sized(&bench, Shape::value_variants())?].concat())
    }

    fn cluster(&self, syntax: Syntax, variant: Variant, nodes: usize) -> Result<PathBuf> {
        let path = self.clusters.join(format!("{variant:?}-{nodes}.{syntax:?}").to_lowercase());
        if !path.exists() {
            eprintln!("Generating {}", path.display());
            fs::create_dir_all(&self.clusters)?;
            let partial = path.with_extension("partial");
            generate::write(BufWriter::new(File::create(&partial)?), syntax, variant, nodes)?;
            fs::rename(partial, &path)?;
        }
        Ok(path)
    }
}

struct Bench {
    binary: PathBuf,
    jq: PathBuf,
    runs: usize,
}

impl Bench {
    fn jq(&self, input: &Path) -> Result<Cost> {
        measure(Command::new(&self.jq).arg("empty").arg(input), None, self.runs.min(3))
    }

    fn command(&self, arguments: &[&str], input: &Path) -> Command {
        let mut command = Command::new(&self.binary);
        command.args(arguments).args(["-o", "json", "-f"]).arg(input);
        command
    }

    fn on_file(&self, arguments: &[&str], input: &Path) -> Result<Cost> {
        measure(&mut self.command(arguments, input), None, self.runs)
    }

    fn both(&self, arguments: &[&str], [small, large]: &[PathBuf; 2]) -> Result<[Cost; 2]> {
        Ok([self.on_file(arguments, small)?, self.on_file(arguments, large)?])
    }

    /// `check` is its cost on the same file.
    fn room(&self, dump: &Path, nodes: usize, check: Cost, folder: &Path, table: &mut Table) -> Result<()> {
        let (capacity, jq) = (self.on_file(&["capacity"], dump)?, self.jq(dump)?);
        table.row(&format!("`capacity`, {nodes} nodes"), capacity, &[Check::faster(capacity, "jq", jq.seconds, 1.0)]);
        let manifest = folder.join("deployment.yaml");
        fs::write(&manifest, ONE_DEPLOYMENT)?;
        let fit = self.on_file(&["fit", &manifest.to_string_lossy()], dump)?;
        let against_check = Check::slower(fit, "`check`", check.seconds, 1.5);
        table.row(&format!("`fit` of one Deployment, {nodes} nodes"), fit, &[against_check]);
        Ok(())
    }

    /// This comes after all that measures memory, because loading the lab makes this process large.
    fn against_the_lab(&self, dump: &Path, nodes: usize, outage: Cost, table: &mut Table) -> Result<()> {
        setup::install(&[programs::DEFAULT_VERSION])?;
        let lab = in_the_lab::run(&self.binary, dump, LOST_ZONE, self.runs.min(3))?;
        let check = Check::faster(outage, "the real scheduler", lab.real_scheduler_seconds, 150.0);
        table.row(&format!("`outage --zone`, {nodes} nodes"), outage, &[check]);
        let live = Cost { megabytes: 0.0, ..lab.live_plan };
        let check = Check::faster(live, "`kubectl get`", lab.kubectl.seconds, 3.0);
        table.row(&format!("`plan`, live, {nodes} nodes"), live, &[check]);
        Ok(())
    }
}
