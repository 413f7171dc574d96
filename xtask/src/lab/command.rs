//! `cargo xtask lab`: a lab to try things in by hand.

use std::fs::File;
use std::io::{BufReader, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use flate2::read::GzDecoder;
use serde_json::Value;

use super::{Lab, LabOptions};
use crate::programs;

#[derive(clap::Args)]
pub struct Args {
    /// A JSON `List` to load, which may be gzipped; its pods stay on their nodes
    #[arg(long, value_name = "FILE")]
    load: Option<PathBuf>,
    /// Kubernetes version
    #[arg(long, default_value = programs::DEFAULT_VERSION, value_parser = programs::VERSIONS)]
    version: String,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let read = |path: &Path| read_list(path).with_context(|| format!("cannot read {}", path.display()));
        let objects = self.load.as_deref().map(read).transpose()?.unwrap_or_default();
        let lab = Lab::start_with(LabOptions { version: self.version, ..LabOptions::default() }, &objects)?;
        println!("export KUBECONFIG={}", lab.kubeconfig().display());
        eprintln!("kubectl is {}. Ctrl-C ends the lab.", lab.program("kubectl")?.display());
        loop {
            std::thread::park();
        }
    }
}

/// The items of a JSON `List` in a file, which is gzipped if its name ends in `.gz`.
pub fn read_list(path: &Path) -> Result<Vec<Value>> {
    match read_json(path)?.get_mut("items").map(Value::take) {
        Some(Value::Array(items)) => Ok(items),
        _ => bail!("it is not a List with items"),
    }
}

pub fn read_json(path: &Path) -> Result<Value> {
    let file = File::open(path)?;
    let is_gzipped = path.extension().is_some_and(|extension| extension == "gz");
    let reader: Box<dyn Read> = if is_gzipped { Box::new(GzDecoder::new(file)) } else { Box::new(file) };
    Ok(serde_json::from_reader(BufReader::new(reader))?)
}
