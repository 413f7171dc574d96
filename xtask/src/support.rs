//! Small pieces that the commands share.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::{Context, Result, ensure};
use ureq::tls::{RootCerts, TlsConfig};

/// Locks even after a panic elsewhere, so that a failing test still cleans up and shows its own message.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Waits for an exclusive lock, among threads and processes alike, which lasts until the file is closed.
pub fn lock_file(path: &Path) -> Result<File> {
    // Another user's lock file can be opened, but not created anew.
    let file = File::open(path).or_else(|_| File::create(path));
    file.and_then(|file| file.lock().map(|()| file)).with_context(|| format!("cannot lock {}", path.display()))
}

/// Runs a command to its end, with its output on ours.
pub fn run(command: &mut Command) -> Result<()> {
    let program = command.get_program().to_string_lossy().into_owned();
    let status = command.status().with_context(|| format!("cannot run {program}"))?;
    ensure!(status.success(), "{program} failed ({status})");
    Ok(())
}

/// Builds the optimised quarterdeck, and returns where it is.
pub fn build_release() -> Result<PathBuf> {
    let mut cargo = crate::programs::cargo();
    cargo.args(["build", "--release", "--locked", "--bin", "quarterdeck", "--message-format=json-render-diagnostics"]);
    let output = cargo.stderr(Stdio::inherit()).output().context("cannot run cargo")?;
    ensure!(output.status.success(), "cannot build quarterdeck");
    let messages = serde_json::Deserializer::from_slice(&output.stdout).into_iter::<serde_json::Value>().flatten();
    messages
        .filter_map(|message| message["executable"].as_str().map(PathBuf::from))
        .last()
        .context("cargo built no program")
}

#[expect(deprecated, reason = "ring has no post-quantum key exchange, which loopback and public downloads do not need")]
pub fn tls(roots: RootCerts) -> TlsConfig {
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    TlsConfig::builder().unversioned_rustls_crypto_provider(provider).root_certs(roots).build()
}
