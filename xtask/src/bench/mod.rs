//! `cargo xtask bench`: the release binary as a whole process, beside its baselines in the same run.

mod generate;
mod in_the_lab;
mod list_writer;
mod measure;
mod mid_sized;
mod shapes;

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
use crate::{programs, setup};

/// The shapes are measured against jq on a cluster of this size, whatever `--nodes` says.
const BASELINE_NODES: usize = 500;
const HEADING: &str = "| Work, with `-o json` | Seconds | Peak MB | Ratio | Target |\n|---|---|---|---|---|";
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
    #[arg(long, default_value_t = 5000, value_parser = clap::value_parser!(u32).range(60..))]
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
        println!("{HEADING}");
        self.drain_rows(&bench, jq)?;
        Ok(Vec::new())
    }

    /// `jq` is its cost on the large cluster.
    fn drain_rows(&self, bench: &Bench, jq: Cost) -> Result<()> {
        let (large, small) = (self.nodes as usize, self.nodes as usize / 10);
        let faster =
            |jq: Cost, cost: Cost| format!("{:.1}x faster than jq ({:.1} s)", jq.seconds / cost.seconds, jq.seconds);
        let sweep = bench.on_file(&["drain"], &self.cluster(Syntax::Json, Variant::Usual, large)?)?;
        row(&format!("`drain`, each of {large} nodes"), sweep, faster(jq, sweep), "5x, 400 MB");
        let file = self.cluster(Syntax::Json, Variant::Usual, small)?;
        let upgrade = bench.on_file(&["drain", "--rolling"], &file)?;
        row(&format!("`drain --rolling`, {small} nodes"), upgrade, faster(bench.jq(&file)?, upgrade), "1x");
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
        println!("{HEADING}");
        let mut small_costs = Vec::new();
        for (name, arguments) in COMMANDS {
            let [small_cost, cost] = bench.both(arguments, &usual)?;
            row(
                &format!("`{name}`, {large} nodes"),
                cost,
                format!("{:.1}x faster than jq", jq.seconds / cost.seconds),
                "10x, 400 MB",
            );
            row(&format!("`{name}`, {small} nodes"), small_cost, growth(small_cost, cost), "12x");
            small_costs.push(small_cost);
        }
        let sweep = bench.on_file(&["outage"], &usual[1])?;
        row(
            &format!("the sweep, {large} nodes and 3 zones"),
            sweep,
            format!("{:.1}x faster than jq", jq.seconds / sweep.seconds),
            "5x, 400 MB",
        );
        self.drain_rows(&bench, jq)?;
        let piped = measure(&mut bench.command(&["plan"], Path::new("-")), Some(&usual[1]), bench.runs)?;
        row(
            &format!("`plan` from a pipe, {large} nodes"),
            piped,
            format!("{:.1}x faster than jq", jq.seconds / piped.seconds),
            "400 MB",
        );
        for (name, arguments) in COMMANDS {
            let [small_cost, cost] = bench.both(arguments, &hard)?;
            row(&format!("`{name}`, hard, {large} nodes"), cost, String::new(), "400 MB");
            row(&format!("`{name}`, hard, {small} nodes"), small_cost, growth(small_cost, cost), "12x");
        }
        let from_yaml = bench.on_file(&["plan"], &yaml)?;
        row(
            &format!("`plan` from YAML, {small} nodes"),
            from_yaml,
            format!("{:+.0} MB on JSON", from_yaml.megabytes - small_costs[1].megabytes),
            "+50 MB",
        );
        bench.room(&usual[0], small, small_costs[0], &self.clusters)?;
        if !self.no_lab {
            bench.against_the_lab(&usual[0], small, small_costs[2])?;
        }
        println!();
        self.mid_sized(&bench, Shape::value_variants())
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
    fn room(&self, dump: &Path, nodes: usize, check: Cost, folder: &Path) -> Result<()> {
        let (capacity, jq) = (self.on_file(&["capacity"], dump)?, self.jq(dump)?);
        let ratio = format!("{:.1}x faster than jq", jq.seconds / capacity.seconds);
        row(&format!("`capacity`, {nodes} nodes"), capacity, ratio, "1x");
        let manifest = folder.join("deployment.yaml");
        fs::write(&manifest, ONE_DEPLOYMENT)?;
        let fit = self.on_file(&["fit", &manifest.to_string_lossy()], dump)?;
        let ratio = format!("{:.2}x the time of `check`", fit.seconds / check.seconds);
        row(&format!("`fit` of one Deployment, {nodes} nodes"), fit, ratio, "1.5x");
        Ok(())
    }

    /// This comes after all that measures memory, because loading the lab makes this process large.
    fn against_the_lab(&self, dump: &Path, nodes: usize, outage: Cost) -> Result<()> {
        setup::install(&[programs::DEFAULT_VERSION])?;
        let lab = in_the_lab::run(&self.binary, dump, LOST_ZONE, self.runs.min(3))?;
        let (real, kubectl, live) = (lab.real_scheduler_seconds, lab.kubectl.seconds, lab.live_plan.seconds);
        let ratio =
            format!("{:.0}x faster than the real scheduler ({real:.0} s, loading included)", real / outage.seconds);
        row(&format!("`outage --zone`, {nodes} nodes"), outage, ratio, "150x");
        println!(
            "| `plan`, live, {nodes} nodes | {live:.2} | | {:.1}x faster than `kubectl get` ({kubectl:.1} s) | 3x |",
            kubectl / live
        );
        Ok(())
    }
}

fn growth(small: Cost, large: Cost) -> String {
    format!(
        "10x the nodes take {:.1}x the time, {:.1}x the memory",
        large.seconds / small.seconds,
        large.megabytes / small.megabytes
    )
}

fn row(work: &str, cost: Cost, ratio: String, target: &str) {
    println!("| {work} | {:.2} | {:.0} | {ratio} | {target} |", cost.seconds, cost.megabytes);
}
