//! Where the programs that tests run are. Nothing here downloads: that is the job of [`crate::setup`].

use std::env;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};

pub const DEFAULT_VERSION: &str = "1.34.3";
/// The Kubernetes versions that the project is tested against.
pub const VERSIONS: [&str; 3] = ["1.29.4", "1.31.4", DEFAULT_VERSION];

pub fn kubectl() -> Result<PathBuf> {
    kubernetes(DEFAULT_VERSION, "kubectl")
}

pub fn kubeadm() -> Result<PathBuf> {
    kubernetes(DEFAULT_VERSION, "kubeadm")
}

pub fn helm() -> Result<PathBuf> {
    kubernetes(DEFAULT_VERSION, "helm")
}

pub fn etcd() -> Result<PathBuf> {
    kubernetes(DEFAULT_VERSION, "etcd")
}

pub fn etcdctl() -> Result<PathBuf> {
    kubernetes(DEFAULT_VERSION, "etcdctl")
}

/// A program of the given Kubernetes version. For the default version, `K8S_BIN` comes before the cache.
pub fn kubernetes(version: &str, name: &str) -> Result<PathBuf> {
    let chosen = variable("K8S_BIN").filter(|_| version == DEFAULT_VERSION);
    let folders = chosen.into_iter().chain(kubernetes_prefix(version).ok().map(|prefix| prefix.join("bin")));
    find(name, folders).with_context(|| {
        format!("{name} for Kubernetes {version} is missing: run cargo xtask setup --version {version}")
    })
}

pub fn actionlint() -> Result<PathBuf> {
    let installed = actionlint_prefix().ok().and_then(|prefix| find("actionlint", [prefix.join("bin")]));
    installed.or_else(|| on_path("actionlint")).context("actionlint is missing: run cargo xtask setup")
}

/// The browser that `CHROMIUM` names, or else the one on `PATH`.
pub fn chromium() -> Result<PathBuf> {
    if let Some(path) = variable("CHROMIUM") {
        ensure!(path.is_file(), "CHROMIUM is {}, which is not a file", path.display());
        return Ok(path);
    }
    let names = ["chromium", "chromium-browser", "google-chrome", "google-chrome-stable"];
    names.into_iter().find_map(on_path).context("Chromium is missing: run cargo xtask setup, or set CHROMIUM")
}

/// The official schema of SARIF 2.1.0, which the crate serde-sarif carries in its source.
pub fn sarif_schema() -> Result<PathBuf> {
    let output = cargo().args(["metadata", "--format-version=1", "--frozen"]).output().context("cannot run cargo")?;
    ensure!(output.status.success(), "the SARIF schema is missing: run cargo xtask setup");
    let metadata: serde_json::Value = serde_json::from_slice(&output.stdout)?;
    let mut packages = metadata["packages"].as_array().into_iter().flatten();
    let manifest = packages.find(|each| each["name"] == "serde-sarif").and_then(|each| each["manifest_path"].as_str());
    Ok(PathBuf::from(manifest.context("serde-sarif is no dependency")?).with_file_name("src").join("schema.json"))
}

/// The cargo that runs us, in this workspace.
pub(crate) fn cargo() -> Command {
    let mut command = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    command.current_dir(crate::support::checkout());
    command
}

pub fn on_path(name: &str) -> Option<PathBuf> {
    find(name, env::split_paths(&env::var_os("PATH")?))
}

pub(crate) fn kubernetes_prefix(version: &str) -> Result<PathBuf> {
    Ok(cache()?.join(format!("kubernetes-{version}")))
}

pub(crate) fn actionlint_prefix() -> Result<PathBuf> {
    Ok(cache()?.join("actionlint"))
}

pub(crate) fn cache() -> Result<PathBuf> {
    let base = variable("XDG_CACHE_HOME").or_else(|| Some(env::home_dir()?.join(".cache")));
    Ok(base.context("no cache folder: set HOME or XDG_CACHE_HOME")?.join("quarterdeck"))
}

pub(crate) fn variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

/// The path is absolute, because the lab runs its programs in another folder.
fn find(name: &str, folders: impl IntoIterator<Item = PathBuf>) -> Option<PathBuf> {
    let path = folders.into_iter().map(|folder| folder.join(name)).find(|path| path.is_file())?;
    std::path::absolute(path).ok()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_missing_program_names_the_command_that_installs_it() {
        let error = super::kubernetes("0.0.0", "kube-apiserver").unwrap_err();
        assert!(error.to_string().ends_with("run cargo xtask setup --version 0.0.0"), "{error}");
    }
}
