//! `--add-node` and `--with`: what is laid over the cluster before a question is asked of it.

use std::io::IsTerminal;
use std::mem::ManuallyDrop;
use std::path::PathBuf;

use advise::change::{self, Namespace};
use advise::words::some_of;
use advise::workers::{self, NewWorkers};
use advise::{Policy, Survey};
use anyhow::{Result, ensure};
use clap::Args;
use cluster::read::manifests::{self, Manifest};

use crate::source::{Loaded, is_stdin, name_of};

#[derive(Args)]
#[command(next_help_heading = "What if, for commands that only answer")]
pub struct WhatIf {
    /// As if workers had joined: [like=NODE][,count=N][,cpu=Q][,memory=Q][,zone=Z]; by default one like the commonest
    /// (repeatable)
    #[arg(long, global = true, value_name = "WORKERS", num_args = 0..=1, default_missing_value = "count=1")]
    add_node: Vec<NewWorkers>,
    /// As if `kubectl apply -f` had been run on this file, folder, or - for stdin, and had settled (repeatable)
    #[arg(long = "with", global = true, value_name = "FILE")]
    pub manifests: Vec<PathBuf>,
}

impl WhatIf {
    pub fn is_given(&self) -> bool {
        !self.add_node.is_empty() || !self.manifests.is_empty()
    }

    /// `what` writes to a cluster or saves one, and so must see the real one.
    pub fn refuse(&self, what: &str) -> Result<()> {
        ensure!(
            !self.is_given(),
            "{what} is about the cluster as it really is, so it takes neither --add-node nor --with"
        );
        Ok(())
    }

    pub fn flags(&self, namespace: Option<&str>) -> Vec<String> {
        let workers = self.add_node.iter().map(|it| ("--add-node", it.to_string()));
        let files = self.manifests.iter().map(|path| ("--with", path.display().to_string()));
        let namespace = namespace.filter(|_| !self.manifests.is_empty()).map(|name| ("-n", name.to_owned()));
        workers.chain(files).chain(namespace).flat_map(|(flag, value)| [flag.to_owned(), value]).collect()
    }

    /// The workers join first, so that the pods of `manifests` can use them.
    pub fn lay_over(
        &self,
        loaded: &mut Loaded,
        manifests: &[Manifest],
        namespace: &Namespace,
        policy: &Policy,
    ) -> Result<()> {
        for new in self.add_node.iter().filter(|it| it.count > 0) {
            let grown = workers::added(&Survey::new(&loaded.cluster, policy), new)?;
            drop(ManuallyDrop::into_inner(std::mem::replace(&mut loaded.cluster, ManuallyDrop::new(grown))));
        }
        if !self.manifests.is_empty() {
            let names = some_of(self.manifests.iter().map(|path| name_of(path)));
            let changed = change::applied(&Survey::new(&loaded.cluster, policy), manifests, namespace, &names)?;
            loaded.cluster = ManuallyDrop::new(changed);
        }
        Ok(())
    }
}

pub fn read_manifests(paths: &[PathBuf]) -> Result<Vec<Manifest>> {
    let mut all = Vec::new();
    for path in paths {
        ensure!(
            !(is_stdin(path) && std::io::stdin().is_terminal()),
            "- reads manifests from a pipe, but stdin is a terminal"
        );
        all.extend(match is_stdin(path) {
            true => manifests::stream(&name_of(path), &mut std::io::stdin().lock())?,
            false => manifests::path(path)?,
        });
    }
    // A command that failed before the pipe must not pass for a change that fits.
    ensure!(
        paths.is_empty() || !all.is_empty(),
        "there is no Kubernetes object in {}",
        some_of(paths.iter().map(|path| name_of(path)))
    );
    Ok(all)
}
