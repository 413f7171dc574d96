//! Takes predictions as a user does: from the binary, on a dump.

use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

pub trait Product {
    /// The JSON document that a command prints for a cluster of these objects.
    fn answer(&self, objects: &[Value], arguments: &[String]) -> Result<Value>;
}

/// The path of a `quarterdeck` program.
pub struct Binary(pub PathBuf);

impl Binary {
    /// Builds the workspace's own, optimised.
    pub fn build() -> Result<Self> {
        let mut cargo = Command::new(std::env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
        cargo.args(["build", "--release", "--bin", "quarterdeck", "--message-format=json-render-diagnostics"]);
        let output = cargo.stderr(Stdio::inherit()).output().context("cannot run cargo")?;
        ensure!(output.status.success(), "cannot build quarterdeck");
        let messages = serde_json::Deserializer::from_slice(&output.stdout).into_iter::<Value>().flatten();
        let path = messages.filter_map(|message| message["executable"].as_str().map(PathBuf::from)).last();
        path.map(Self).context("cargo built no program")
    }
}

impl Product for Binary {
    fn answer(&self, objects: &[Value], arguments: &[String]) -> Result<Value> {
        let home = tempfile::tempdir()?;
        let dump = home.path().join("cluster.json");
        std::fs::write(&dump, json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string())?;
        let mut command = Command::new(&self.0);
        command.args(arguments).args(["-o", "json", "-f"]).arg(dump).env_clear().env("HOME", home.path());
        let output = command.output().with_context(|| format!("cannot run {}", self.0.display()))?;
        let complaint = String::from_utf8_lossy(&output.stderr);
        ensure!(output.status.success(), "quarterdeck {} failed: {complaint}", arguments.join(" "));
        serde_json::from_slice(&output.stdout).context("quarterdeck printed no JSON")
    }
}
