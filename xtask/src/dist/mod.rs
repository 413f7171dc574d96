//! `cargo xtask dist`: the release archive for this machine, and a krew manifest for all the archives at hand.

mod archive;
mod krew;

use std::env::consts::{ARCH, OS};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use sha2::{Digest, Sha256};

const VERSION: &str = env!("CARGO_PKG_VERSION");

#[derive(clap::Parser)]
pub struct Args {
    /// The folder to write to
    #[arg(long, value_name = "FOLDER", default_value = "target/dist")]
    out: PathBuf,
    /// Pack this binary, built for this machine, instead of building one
    #[arg(long, value_name = "FILE")]
    binary: Option<PathBuf>,
    /// Pack nothing: write the manifest for the archives that are in the folder
    #[arg(long, conflicts_with = "binary")]
    manifest_only: bool,
    /// Where the archives will be published; without it, the manifest serves only `krew install --archive`
    #[arg(long)]
    url: Option<String>,
    /// The home page to name in the manifest
    #[arg(long, value_name = "URL")]
    homepage: Option<String>,
    /// Fail unless this git tag is that of the version being packed
    #[arg(long)]
    tag: Option<String>,
}

impl Args {
    pub fn run(self) -> Result<()> {
        if let Some(tag) = &self.tag {
            ensure!(*tag == format!("v{VERSION}"), "the tag is {tag}, but Cargo.toml has version {VERSION}");
        }
        if !self.manifest_only {
            let binary = self.binary.map_or_else(crate::support::build_release, Ok)?;
            fs::create_dir_all(&self.out).with_context(|| format!("cannot create {}", self.out.display()))?;
            let name = Platform::of_this_machine()?.archive_name();
            let archive = archive::pack(&binary, crate::support::checkout())?;
            write(&self.out.join(&name), &archive)?;
            write(&self.out.join(format!("{name}.sha256")), format!("{}  {name}\n", sha256(&archive)))?;
        }
        let manifest = krew::manifest(&self.out, self.url.as_deref(), self.homepage.as_deref())?;
        write(&self.out.join("quarterdeck.yaml"), manifest)
    }
}

/// In Go's words, which are krew's.
#[derive(Clone, Copy)]
struct Platform {
    os: &'static str,
    arch: &'static str,
}

impl Platform {
    const SYSTEMS: [(&str, &str); 3] = [("linux", "linux"), ("macos", "darwin"), ("windows", "windows")];
    const PROCESSORS: [(&str, &str); 2] = [("x86_64", "amd64"), ("aarch64", "arm64")];

    fn all() -> impl Iterator<Item = Self> {
        Self::SYSTEMS.into_iter().flat_map(|(_, os)| Self::PROCESSORS.map(|(_, arch)| Self { os, arch }))
    }

    fn of_this_machine() -> Result<Self> {
        let translate = |names: &[(&str, &'static str)], own: &str| {
            let found = names.iter().find(|(rust, _)| *rust == own);
            found.map(|(_, go)| *go).with_context(|| format!("there is no release for {own}"))
        };
        Ok(Self { os: translate(&Self::SYSTEMS, OS)?, arch: translate(&Self::PROCESSORS, ARCH)? })
    }

    fn archive_name(self) -> String {
        format!("quarterdeck-v{VERSION}-{}-{}.tar.gz", self.os, self.arch)
    }
}

fn sha256(bytes: &[u8]) -> String {
    format!("{:x}", Sha256::digest(bytes))
}

fn write(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    fs::write(path, contents).with_context(|| format!("cannot write {}", path.display()))?;
    eprintln!("Wrote {}", path.display());
    Ok(())
}
