//! Where the cluster comes from: a server, files, or the demo.

use anyhow::Result;
use clap::Args;
use cluster::Cluster;

#[derive(Args)]
#[command(next_help_heading = "Source")]
pub struct Source {
    /// Use a built-in example cluster
    #[arg(long, global = true)]
    pub demo: bool,
}

pub struct Loaded {
    pub cluster: Cluster,
    /// For people: `context microk8s`, `dump.json`, `the demo cluster`.
    pub name: String,
}

impl Source {
    pub fn load(&self) -> Result<Loaded> {
        Ok(Loaded { cluster: sketch::demo().cluster(), name: "the demo cluster".to_owned() })
    }

    /// The flags that select this source again, for commands that we suggest.
    pub fn flags(&self) -> Vec<String> {
        self.demo.then(|| "--demo".to_owned()).into_iter().collect()
    }
}
