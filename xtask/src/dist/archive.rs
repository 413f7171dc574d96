//! What a release archive holds. The same files give the same bytes.

use std::collections::BTreeMap;
use std::env::consts::EXE_SUFFIX;
use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use flate2::Compression;
use flate2::write::GzEncoder;

use crate::support::output;

/// Each shell, with the file name under which it looks for our completions.
const SHELLS: [(&str, &str); 3] = [("bash", "quarterdeck.bash"), ("zsh", "_quarterdeck"), ("fish", "quarterdeck.fish")];
/// Any fixed time would do, but GNU tar warns of 1970.
const MODIFIED: u64 = 1_000_000_000;

pub fn pack(binary: &Path, checkout: &Path) -> Result<Vec<u8>> {
    let binary = std::path::absolute(binary)?;
    let program = format!("quarterdeck{EXE_SUFFIX}");
    let mut files = BTreeMap::from([(program.clone(), read(&binary)?)]);
    for name in ["LICENSE", "README.md"] {
        files.insert(name.to_owned(), read(&checkout.join(name))?);
    }
    for (shell, name) in SHELLS {
        files.insert(format!("completions/{name}"), output(Command::new(&binary).args(["completions", shell]))?);
    }
    let manual = tempfile::tempdir()?;
    output(Command::new(&binary).args(["man", "--out"]).arg(manual.path()))?;
    for (name, folder) in [("man", manual.path()), ("docs", &checkout.join("docs"))] {
        for entry in fs::read_dir(folder)? {
            let entry = entry?;
            files.insert(format!("{name}/{}", entry.file_name().display()), read(&entry.path())?);
        }
    }

    let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::default()));
    for (name, contents) in files {
        let mut header = tar::Header::new_ustar();
        header.set_size(contents.len() as u64);
        header.set_mode(if name == program { 0o755 } else { 0o644 });
        header.set_mtime(MODIFIED);
        header.set_uid(0);
        header.set_gid(0);
        archive.append_data(&mut header, name, &contents[..])?;
    }
    Ok(archive.into_inner()?.finish()?)
}

fn read(path: &Path) -> Result<Vec<u8>> {
    fs::read(path).with_context(|| format!("cannot read {}", path.display()))
}
