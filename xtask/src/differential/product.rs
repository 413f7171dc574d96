//! Takes predictions as a user does: from the binary, on a dump.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

pub trait Product {
    /// The JSON document that a command prints for a cluster of these objects.
    fn answer(&self, objects: &[Value], arguments: &[String]) -> Result<Value>;
}

/// The path of a `quarterdeck` program.
pub struct Binary(pub PathBuf);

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
