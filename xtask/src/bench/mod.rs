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
use self::measure::{Cost, Job, measure_each};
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
const CHECK: &[&str] = &["check", "--fail-on", "never"];
const PLAN: &[&str] = &["plan"];
const OUTAGE: &[&str] = &["outage", "--zone", LOST_ZONE];
/// For the baselines that take half a minute.
const MOST_SLOW_RUNS: usize = 3;

#[derive(clap::Args)]
pub struct Args {
    /// The size of the large cluster; the small one has a tenth as many nodes
    #[arg(long, default_value_t = TARGET_NODES, value_parser = clap::value_parser!(u32).range(60..))]
    nodes: u32,
    /// Each time is the median of this many runs; kubectl, and jq on the large cluster, run at most 3 times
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
        bench.shapes(shapes, &self.cluster(Syntax::Json, Variant::Usual, BASELINE_NODES)?, &self.clusters)
    }

    fn sizes(&self) -> [usize; 2] {
        [self.nodes as usize / 10, self.nodes as usize]
    }

    fn of_both_sizes(&self, variant: Variant) -> Result<[PathBuf; 2]> {
        let [small, large] = self.sizes().map(|nodes| self.cluster(Syntax::Json, variant, nodes));
        Ok([small?, large?])
    }

    fn only_drains(&self) -> Result<Vec<String>> {
        let (bench, [small, large]) = (self.bench()?, self.of_both_sizes(Variant::Usual)?);
        let costs = measure_each([
            bench.job(&["drain"], &large),
            bench.jq(&large, MOST_SLOW_RUNS),
            bench.job(&["drain", "--rolling"], &small),
            bench.jq(&small, bench.runs),
        ])?;
        let mut table = Table::begin();
        self.drain_rows(costs, &mut table);
        Ok(self.misses(table))
    }

    fn misses(&self, table: Table) -> Vec<String> {
        if self.nodes == TARGET_NODES { table.misses } else { Vec::new() }
    }

    fn drain_rows(&self, [sweep, jq, upgrade, small_jq]: [Cost; 4], table: &mut Table) {
        let [small, large] = self.sizes();
        let checks = [Check::faster(sweep, "jq", jq.seconds, 5.0), Check::memory(sweep)];
        table.row(&format!("`drain`, each of {large} nodes"), sweep, &checks);
        let check = Check::faster(upgrade, "jq", small_jq.seconds, 1.0);
        table.row(&format!("`drain --rolling`, {small} nodes"), upgrade, &[check]);
    }

    fn everything(&self) -> Result<Vec<String>> {
        let [small, large] = self.sizes();
        let ([small_file, large_file], hard) =
            (self.of_both_sizes(Variant::Usual)?, self.of_both_sizes(Variant::Hard)?);
        let yaml = self.cluster(Syntax::Yaml, Variant::Usual, small)?;
        if self.generate_only {
            return Ok(Vec::new());
        }
        let (bench, manifest) = (self.bench()?, self.clusters.join("deployment.yaml"));
        fs::write(&manifest, ONE_DEPLOYMENT)?;
        let mut piped = bench.job(PLAN, Path::new("-"));
        piped.piped = Some(large_file.clone());
        let [jq, check, plan, outage, sweep, drains, piped, on_small @ ..] = measure_each([
            bench.jq(&large_file, MOST_SLOW_RUNS),
            bench.job(CHECK, &large_file),
            bench.job(PLAN, &large_file),
            bench.job(OUTAGE, &large_file),
            bench.job(&["outage"], &large_file),
            bench.job(&["drain"], &large_file),
            piped,
            bench.jq(&small_file, bench.runs),
            bench.job(CHECK, &small_file),
            bench.job(&["fit", &manifest.to_string_lossy()], &small_file),
            bench.job(PLAN, &small_file),
            bench.job(OUTAGE, &small_file),
            bench.job(&["drain", "--rolling"], &small_file),
            bench.job(&["capacity"], &small_file),
            bench.job(PLAN, &yaml),
        ])?;
        let [small_jq, small_check, fit, small_plan, small_outage, upgrade, capacity, from_yaml] = on_small;
        println!(
            "{large} nodes are {} MB of JSON, which jq empty parses in {:.1} s and {:.0} MB.\n",
            fs::metadata(&large_file)?.len() / 1_000_000,
            jq.seconds,
            jq.megabytes
        );
        let mut table = Table::begin();
        let against_jq = |cost, least| [Check::faster(cost, "jq", jq.seconds, least), Check::memory(cost)];
        for (name, small_cost, cost) in
            [("check", small_check, check), ("plan", small_plan, plan), ("outage --zone", small_outage, outage)]
        {
            table.row(&format!("`{name}`, {large} nodes"), cost, &against_jq(cost, 10.0));
            table.row(&format!("`{name}`, {small} nodes"), small_cost, &[Check::growth(small_cost, cost)]);
        }
        table.row(&format!("the sweep, {large} nodes and 3 zones"), sweep, &against_jq(sweep, 5.0));
        self.drain_rows([drains, jq, upgrade, small_jq], &mut table);
        table.row(&format!("`plan` from a pipe, {large} nodes"), piped, &[Check::memory(piped)]);
        for (name, arguments) in [("check", CHECK), ("plan", PLAN), ("outage --zone", OUTAGE)] {
            let [small_cost, cost] = measure_each(hard.each_ref().map(|file| bench.job(arguments, file)))?;
            table.row(&format!("`{name}`, hard, {large} nodes"), cost, &[Check::memory(cost)]);
            table.row(&format!("`{name}`, hard, {small} nodes"), small_cost, &[Check::growth(small_cost, cost)]);
        }
        let against_json = Check::more_memory(from_yaml, "JSON", small_plan.megabytes, 50.0);
        table.row(&format!("`plan` from YAML, {small} nodes"), from_yaml, &[against_json]);
        let against_jq = Check::faster(capacity, "jq", small_jq.seconds, 1.0);
        table.row(&format!("`capacity`, {small} nodes"), capacity, &[against_jq]);
        let against_check = Check::slower(fit, "`check`", small_check.seconds, 1.5);
        table.row(&format!("`fit` of one Deployment, {small} nodes"), fit, &[against_check]);
        if !self.no_lab {
            bench.against_the_lab(&small_file, small, small_outage, &mut table)?;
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
    fn jq(&self, input: &Path, most_runs: usize) -> Job {
        let mut command = Command::new(&self.jq);
        command.arg("empty").arg(input);
        Job::new(command, self.runs.min(most_runs))
    }

    fn job(&self, arguments: &[&str], input: &Path) -> Job {
        let mut command = Command::new(&self.binary);
        command.args(arguments).args(["-o", "json", "-f"]).arg(input);
        Job::new(command, self.runs)
    }

    /// This comes after all that measures memory, because loading the lab makes this process large.
    fn against_the_lab(&self, dump: &Path, nodes: usize, outage: Cost, table: &mut Table) -> Result<()> {
        setup::install(&[programs::DEFAULT_VERSION])?;
        let lab = in_the_lab::run(&self.binary, dump, LOST_ZONE, self.runs.min(MOST_SLOW_RUNS))?;
        let check = Check::faster(outage, "the real scheduler", lab.real_scheduler_seconds, 150.0);
        table.row(&format!("`outage --zone`, {nodes} nodes"), outage, &[check]);
        let live = Cost { megabytes: 0.0, ..lab.live_plan };
        let check = Check::faster(live, "`kubectl get`", lab.kubectl.seconds, 3.0);
        table.row(&format!("`plan`, live, {nodes} nodes"), live, &[check]);
        Ok(())
    }
}
