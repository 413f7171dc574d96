//! Measures each [`Shape`] in processor time, and checks that its answer was not bought by giving up.

use std::fs::{self, File};
use std::io::BufReader;
use std::path::Path;

use anyhow::{Result, ensure};
use serde::Deserialize;
use serde_json::json;

use super::Bench;
use super::measure::measure;
use super::shapes::Shape;

/// What is read of a plan, or of an outage and each of its scenarios.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Answer {
    safe: Option<bool>,
    workloads: Vec<Outlook>,
    scenarios: Vec<Answer>,
}

#[derive(Deserialize)]
struct Outlook {
    outcome: String,
}

impl Answer {
    fn outlooks(&self) -> impl Iterator<Item = &Outlook> {
        self.workloads.iter().chain(self.scenarios.iter().flat_map(|scenario| &scenario.workloads))
    }
}

impl Bench {
    /// Prints the table, and returns the targets that were missed. `baseline` is the 500-node file.
    pub fn shapes(&self, shapes: &[Shape], baseline: &Path, folder: &Path) -> Result<Vec<String>> {
        let (mut jobs, mut cases) = (vec![self.jq(baseline, self.runs)], Vec::new());
        for &shape in shapes {
            for &(pods, nodes) in shape.sizes() {
                let name = format!("{shape:?} {pods} {nodes}").to_lowercase();
                let input = folder.join(name.replace(' ', "-")).with_extension("json");
                let output = input.with_extension("answer.json");
                let list = json!({"apiVersion": "v1", "kind": "List", "items": shape.objects(pods, nodes)});
                fs::write(&input, list.to_string())?;
                let mut job = self.job(&[shape.command()], &input);
                job.output = Some(output.clone());
                jobs.push(job);
                cases.push((shape, name, output));
            }
        }
        let mut costs = measure(&mut jobs)?;
        let jq = costs.remove(0);
        println!("jq empty takes {:.2} s of processor time on 500 nodes.\n", jq.processor_seconds);
        println!("| Shape, pods, nodes | Command | Processor seconds | Times jq (target: 1) | Safe | `unknown` |");
        println!("|---|---|---|---|---|---|");
        let mut misses = Vec::new();
        for ((shape, name, output), cost) in cases.into_iter().zip(costs) {
            let answer: Answer = serde_json::from_reader(BufReader::new(File::open(&output)?))?;
            let listed = answer.outlooks().count();
            ensure!(listed > 0, "the answer for {name} lists no workload");
            let unknown = answer.outlooks().filter(|outlook| outlook.outcome == "unknown").count();
            let (seconds, ratio) = (cost.processor_seconds, cost.processor_seconds / jq.processor_seconds);
            let safe = answer.safe.map_or("", |safe| if safe { "yes" } else { "no" });
            let command = shape.command();
            println!("| `{name}` | `{command}` | {seconds:.2} | {ratio:.2} | {safe} | {unknown} of {listed} |");
            if ratio > 1.0 {
                misses.push(format!("{name} takes {ratio:.2} times as long as jq"));
            }
            if shape == Shape::Tight && answer.safe != Some(true) {
                misses.push(format!("{name} is not called safe"));
            }
        }
        println!();
        Ok(misses)
    }
}
