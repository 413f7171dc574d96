//! `cargo xtask image`: the controller's container image, made with no daemon and no registry.

mod oci;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

pub(crate) use oci::Image;

use crate::support;

/// What the chart asks for by default.
pub(crate) const NAME: &str = concat!("docker.io/library/quarterdeck:", env!("CARGO_PKG_VERSION"));

#[derive(clap::Parser)]
pub struct Args {
    /// The OCI archive to write
    #[arg(long, value_name = "FILE", default_value = "target/dist/quarterdeck-image.tar")]
    out: PathBuf,
    /// The image's full name, with its registry and tag
    #[arg(long, default_value = NAME)]
    name: String,
    /// Pack this binary, built for this machine, instead of building one
    #[arg(long, value_name = "FILE")]
    binary: Option<PathBuf>,
}

impl Args {
    pub fn run(self) -> Result<()> {
        ensure!(cfg!(target_os = "linux"), "the image holds this machine's binary, so it must be made on Linux");
        let binary = self.binary.map_or_else(support::build_release, Ok)?;
        if let Some(folder) = self.out.parent() {
            fs::create_dir_all(folder).with_context(|| format!("cannot create {}", folder.display()))?;
        }
        of_controller(&binary, &self.name)?.write(&self.out)?;
        eprintln!("Wrote {} to {}", self.name, self.out.display());
        Ok(())
    }
}

pub(crate) fn of_controller(binary: &Path, name: &str) -> Result<Image> {
    let mut image = Image::named([name.to_owned()]);
    image.add_program("quarterdeck", binary)?;
    image.run_as("65532:65532", &["quarterdeck"], &["controller", "--listen=:9477"]);
    Ok(image)
}
