//! `cargo xtask setup`: installs the programs that [`crate::programs`] looks for into the user's cache folder.

mod chromium;
mod upstream;

use std::fs::{self, File};
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

use crate::{programs, support};
use upstream::Download;

const KUBERNETES: [&str; 5] = ["kube-apiserver", "kube-scheduler", "kube-controller-manager", "kubectl", "kubeadm"];
const ETCD: [&str; 2] = ["etcd", "etcdctl"];

#[derive(clap::Args)]
pub struct Args {
    /// Kubernetes version to install (repeatable)
    #[arg(long, default_value = programs::DEFAULT_VERSION, value_parser = programs::VERSIONS)]
    version: Vec<String>,
}

impl Args {
    pub fn run(self) -> Result<()> {
        install(&self.version)
    }
}

/// Installs whatever is missing of these Kubernetes versions, actionlint, the SARIF schema and Chromium.
pub fn install(versions: &[impl AsRef<str>]) -> Result<()> {
    let _turn = take_turn()?;
    for version in versions {
        install_kubernetes(version.as_ref())?;
    }
    if programs::actionlint().is_err() {
        install_into(&programs::actionlint_prefix()?, &["actionlint"], &[upstream::actionlint()])?;
    }
    if programs::sarif_schema().is_err() {
        support::run(programs::cargo().args(["fetch", "--locked"]))?;
    }
    chromium::install()
}

/// Only one process installs at a time.
pub(crate) fn take_turn() -> Result<File> {
    let cache = programs::cache()?;
    fs::create_dir_all(&cache).with_context(|| format!("cannot create {}", cache.display()))?;
    support::lock_file(&cache.join("setup.lock"))
}

/// The kubelet and kube-proxy, which only real nodes need.
pub(crate) fn install_node_programs(prefix: &Path, version: &str) -> Result<()> {
    let downloads = ["kubelet", "kube-proxy"].map(|name| upstream::kubernetes(version, name));
    install_into(prefix, &[&format!("kubernetes-node={version}")], &downloads)
}

pub(crate) fn install_kubernetes(version: &str) -> Result<()> {
    let mut names = KUBERNETES.into_iter().chain(ETCD);
    if names.all(|name| programs::kubernetes(version, name).is_ok()) && has_helm_4(version) {
        return Ok(());
    }
    let (server, client) = (format!("kubernetes-server={version}"), format!("kubernetes-client={version}"));
    let mut downloads = Vec::from(KUBERNETES.map(|name| upstream::kubernetes(version, name)));
    downloads.extend([upstream::etcd(), upstream::helm()]);
    install_into(&programs::kubernetes_prefix(version)?, &[&server, &client, "etcd", "kubernetes-helm=4"], &downloads)?;
    ensure!(has_helm_4(version), "the tests need Helm 4: replace or remove the helm in K8S_BIN");
    Ok(())
}

/// Helm 3 does not apply on the server, so it would never meet a field that `apply --fix` owns.
fn has_helm_4(version: &str) -> bool {
    let Ok(helm) = programs::kubernetes(version, "helm") else { return false };
    Command::new(helm).args(["version", "--short"]).output().is_ok_and(|output| output.stdout.starts_with(b"v4."))
}

/// Builds the folder beside its place and then moves it there, so that an interrupted run leaves no half of it.
/// A conda environment cannot be moved in general, but these are self-contained Go programs.
fn install_into(prefix: &Path, packages: &[&str], downloads: &[Download]) -> Result<()> {
    eprintln!("Installing {} into {}", packages.join(" "), prefix.display());
    let staging = prefix.with_added_extension("partial");
    if !from_conda_forge(&staging, packages)? {
        eprintln!("Downloading the upstream releases");
        remove(&staging)?;
        upstream::install(downloads, &staging.join("bin"))?;
    }
    remove(prefix)?;
    fs::rename(&staging, prefix).with_context(|| format!("cannot create {}", prefix.display()))
}

/// Whether any of the package managers succeeded.
fn from_conda_forge(prefix: &Path, packages: &[&str]) -> Result<bool> {
    for manager in ["micromamba", "mamba", "conda"].into_iter().filter_map(programs::on_path) {
        remove(prefix)?;
        let mut command = Command::new(manager);
        command.args(["create", "--yes", "--quiet", "--override-channels", "--channel", "conda-forge", "--prefix"]);
        match support::run(command.arg(prefix).args(packages).stdin(Stdio::null())) {
            Ok(()) => return Ok(true),
            Err(error) => eprintln!("{error:#}"),
        }
    }
    Ok(false)
}

fn remove(folder: &Path) -> Result<()> {
    if folder.exists() {
        fs::remove_dir_all(folder).with_context(|| format!("cannot remove {}", folder.display()))?;
    }
    Ok(())
}
