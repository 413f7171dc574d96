//! An image of one layer, as an archive in the OCI image layout. The same files give the same bytes.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tar::{Builder, EntryType, Header};

use crate::support::GO_ARCH;

const PROGRAMS: &str = "usr/local/bin";
const LIBRARIES: &str = "usr/lib";
const MEDIA_TYPE: &str = "application/vnd.oci.image";

pub(crate) struct Image {
    names: Vec<String>,
    /// By its path in the image, which has no leading slash.
    entries: BTreeMap<PathBuf, Entry>,
    config: Value,
}

enum Entry {
    Folder,
    CopyOf(PathBuf),
    LinkTo(String),
}

impl Image {
    pub fn named(names: impl IntoIterator<Item = String>) -> Self {
        let config = json!({"Env": [format!("PATH=/{PROGRAMS}"), format!("LD_LIBRARY_PATH=/{LIBRARIES}")]});
        Self { names: names.into_iter().collect(), entries: BTreeMap::new(), config }
    }

    pub fn run_as(&mut self, user: &str, entrypoint: &[&str], arguments: &[&str]) {
        self.config["User"] = json!(user);
        self.config["Entrypoint"] = json!(entrypoint);
        self.config["Cmd"] = json!(arguments);
    }

    pub fn add_program(&mut self, name: &str, source: &Path) -> Result<()> {
        self.add_with_libraries(Path::new(PROGRAMS).join(name), source)
    }

    pub fn add_alias(&mut self, name: &str, program: &str) {
        self.add(Path::new(PROGRAMS).join(name), Entry::LinkTo(program.to_owned()));
    }

    /// Copies a file to `path`, with the loader and the libraries that `ldd` names for it.
    pub fn add_with_libraries(&mut self, path: PathBuf, source: &Path) -> Result<()> {
        ensure!(source.is_file(), "{} is not a file", source.display());
        // It fails for a static program, which needs none.
        let listed = Command::new("ldd").arg(source).output().context("cannot run ldd")?.stdout;
        for line in String::from_utf8_lossy(&listed).lines() {
            ensure!(!line.ends_with("not found"), "{} lacks a library:{line}", source.display());
            let Some((library, _address)) = line.trim().rsplit_once(" (0x") else { continue };
            let (name, found) = library.split_once(" => ").unwrap_or((library, library));
            if found.starts_with('/') {
                // The loader is asked for by its full path, and a library by its name.
                let place = name.strip_prefix('/').map_or_else(|| Path::new(LIBRARIES).join(name), PathBuf::from);
                self.add(place, Entry::CopyOf(found.into()));
            }
        }
        self.add(path, Entry::CopyOf(source.to_owned()));
        Ok(())
    }

    fn add(&mut self, path: PathBuf, entry: Entry) {
        let folders = path.ancestors().skip(1).filter(|folder| !folder.as_os_str().is_empty());
        self.entries.extend(folders.map(|folder| (folder.to_owned(), Entry::Folder)));
        self.entries.insert(path, entry);
    }

    pub fn write(&self, path: &Path) -> Result<()> {
        let file = File::create(path).with_context(|| format!("cannot write {}", path.display()))?;
        let mut archive = Builder::new(file);
        let mut put =
            |name: &str, bytes: &[u8]| archive.append_data(&mut header(EntryType::Regular, bytes), name, bytes);
        let mut blob = |media_type: &str, bytes: &[u8]| {
            let sum = format!("{:x}", Sha256::digest(bytes));
            put(&format!("blobs/sha256/{sum}"), bytes)?;
            let (media_type, digest) = (format!("{MEDIA_TYPE}.{media_type}"), format!("sha256:{sum}"));
            anyhow::Ok(json!({"mediaType": media_type, "digest": digest, "size": bytes.len()}))
        };
        let layer = blob("layer.v1.tar", &self.layer()?)?;
        let rootfs = json!({"type": "layers", "diff_ids": [layer["digest"]]});
        let config = json!({"os": "linux", "architecture": GO_ARCH, "config": self.config, "rootfs": rootfs});
        let config = blob("config.v1+json", config.to_string().as_bytes())?;
        let media_type = format!("{MEDIA_TYPE}.manifest.v1+json");
        let manifest = json!({"schemaVersion": 2, "mediaType": media_type, "config": config, "layers": [layer]});
        let manifest = blob("manifest.v1+json", manifest.to_string().as_bytes())?;
        let named = |name: &String| {
            let mut manifest = manifest.clone();
            manifest["annotations"] =
                json!({"io.containerd.image.name": name, "org.opencontainers.image.ref.name": name});
            manifest
        };
        let index = json!({"schemaVersion": 2, "manifests": self.names.iter().map(named).collect::<Vec<_>>()});
        put("index.json", index.to_string().as_bytes())?;
        put("oci-layout", br#"{"imageLayoutVersion":"1.0.0"}"#)?;
        archive.finish().with_context(|| format!("cannot write {}", path.display()))
    }

    fn layer(&self) -> Result<Vec<u8>> {
        let mut layer = Builder::new(Vec::new());
        for (path, entry) in &self.entries {
            match entry {
                Entry::Folder => layer.append_data(&mut header(EntryType::Directory, &[]), path, std::io::empty())?,
                Entry::LinkTo(target) => layer.append_link(&mut header(EntryType::Symlink, &[]), path, target)?,
                Entry::CopyOf(source) => {
                    let bytes = fs::read(source).with_context(|| format!("cannot read {}", source.display()))?;
                    layer.append_data(&mut header(EntryType::Regular, &bytes), path, bytes.as_slice())?;
                }
            }
        }
        Ok(layer.into_inner()?)
    }
}

fn header(kind: EntryType, content: &[u8]) -> Header {
    let mut header = Header::new_gnu();
    header.set_entry_type(kind);
    header.set_size(content.len() as u64);
    header.set_mode(0o755);
    header.set_uid(0);
    header.set_gid(0);
    header.set_mtime(0);
    header
}
