//! `cargo xtask real-nodes`: trials on a kubeadm cluster with real kubelets, containerd and kube-proxy.
//!
//! This program runs again in several roles. The command itself makes a [`Sandbox`], and starts the *hub* in it: that has
//! the cluster's network to itself, powers the nodes, and runs the trials. Each node, and each application, is a *guest*.

mod cgroups;
mod cluster;
mod guest;
mod images;
mod kubeadm;
mod node;
mod packages;
mod sandbox;
mod trials;
mod workloads;

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::ValueEnum;

use self::cluster::Cluster;
use self::guest::Guest;
use self::sandbox::{Layout, Sandbox};
use self::trials::Trial;
use crate::support;

#[derive(clap::Args)]
pub struct Args {
    /// Run only these trials
    #[arg(long, value_name = "TRIAL", value_delimiter = ',')]
    only: Vec<Trial>,
    /// Try this binary instead of building the release
    #[arg(long, value_name = "FILE")]
    binary: Option<PathBuf>,
    #[command(subcommand)]
    role: Option<Role>,
}

#[derive(clap::Subcommand)]
enum Role {
    #[command(hide = true)]
    Hub { folder: PathBuf, trials: Vec<Trial> },
    #[command(hide = true, subcommand)]
    Guest(Guest),
}

impl Args {
    pub fn run(self) -> Result<()> {
        match self.role {
            Some(Role::Hub { folder, trials }) => trials::run(&trials, Cluster::start(Layout::at(folder)?)?),
            Some(Role::Guest(guest)) => guest.run(),
            None => {
                cgroups::ensure_usable()?;
                let path = packages::install()?;
                let binary = self.binary.map_or_else(support::build_release, Ok)?;
                let sandbox = Sandbox::create(&binary)?;
                let chosen = Trial::value_variants().iter().filter(|it| self.only.is_empty() || self.only.contains(it));
                let status = sandbox.hub(&path)?.args(chosen.map(Trial::to_string)).status()?;
                ensure!(status.success(), "the trials failed ({status})");
                Ok(())
            }
        }
    }
}
