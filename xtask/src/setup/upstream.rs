//! The upstream releases for Linux, checked against the SHA-256 sums published beside them.

use std::fs::{self, File};
use std::io::{self, Read, Seek};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use flate2::read::GzDecoder;
use sha2::{Digest, Sha256};
use ureq::Agent;
use ureq::tls::RootCerts;

use crate::support::{self, GO_ARCH as ARCH};

const ETCD_VERSION: &str = "3.5.21";
const HELM_VERSION: &str = "4.2.0";
const ACTIONLINT_VERSION: &str = "1.7.7";

/// A bare program, or a `.tar.gz` of several.
pub struct Download {
    folder_url: String,
    file: String,
    checksum_file: String,
    programs: Vec<&'static str>,
}

pub fn kubernetes(version: &str, name: &'static str) -> Download {
    Download {
        folder_url: format!("https://dl.k8s.io/release/v{version}/bin/linux/{ARCH}"),
        file: name.into(),
        checksum_file: format!("{name}.sha256"),
        programs: vec![name],
    }
}

pub fn etcd() -> Download {
    Download {
        folder_url: format!("https://github.com/etcd-io/etcd/releases/download/v{ETCD_VERSION}"),
        file: format!("etcd-v{ETCD_VERSION}-linux-{ARCH}.tar.gz"),
        checksum_file: "SHA256SUMS".into(),
        programs: super::ETCD.into(),
    }
}

pub fn helm() -> Download {
    let file = format!("helm-v{HELM_VERSION}-linux-{ARCH}.tar.gz");
    let checksum_file = format!("{file}.sha256sum");
    Download { folder_url: "https://get.helm.sh".into(), file, checksum_file, programs: vec!["helm"] }
}

pub fn actionlint() -> Download {
    Download {
        folder_url: format!("https://github.com/rhysd/actionlint/releases/download/v{ACTIONLINT_VERSION}"),
        file: format!("actionlint_{ACTIONLINT_VERSION}_linux_{ARCH}.tar.gz"),
        checksum_file: format!("actionlint_{ACTIONLINT_VERSION}_checksums.txt"),
        programs: vec!["actionlint"],
    }
}

pub fn install(downloads: &[Download], bin: &Path) -> Result<()> {
    ensure!(cfg!(target_os = "linux"), "Kubernetes releases its servers for Linux only");
    let config = Agent::config_builder().tls_config(support::tls(RootCerts::WebPki));
    let agent = config.timeout_global(Some(Duration::from_secs(30 * 60))).build().new_agent();
    downloads.iter().try_for_each(|download| download.install(&agent, bin))
}

impl Download {
    fn install(&self, agent: &Agent, bin: &Path) -> Result<()> {
        let fetched = self.fetch(agent).with_context(|| format!("cannot download {}/{}", self.folder_url, self.file));
        let file = fetched?;
        fs::create_dir_all(bin)?;
        if !self.file.ends_with(".tar.gz") {
            return write_program(file, &bin.join(&self.file));
        }
        for entry in tar::Archive::new(GzDecoder::new(file)).entries()? {
            let entry = entry?;
            let path = entry.path()?.into_owned();
            let wanted = self.programs.iter().find(|name| path.ends_with(name));
            if let Some(name) = wanted.filter(|_| entry.header().entry_type().is_file()) {
                write_program(entry, &bin.join(name))?;
            }
        }
        match self.programs.iter().find(|name| !bin.join(name).is_file()) {
            Some(name) => bail!("{} does not contain {name}", self.file),
            None => Ok(()),
        }
    }

    /// Downloads into an unnamed file, which is returned only if its checksum is right.
    fn fetch(&self, agent: &Agent) -> Result<File> {
        let get = |name: &str| agent.get(format!("{}/{name}", self.folder_url)).call().map(|reply| reply.into_body());
        let sums = get(&self.checksum_file).with_context(|| format!("no {}", self.checksum_file))?.read_to_string()?;
        let expected = checksum_of(&self.file, &sums).context("no checksum is published for it")?;
        let mut file = tempfile::tempfile()?;
        io::copy(&mut get(&self.file)?.into_reader(), &mut file)?;
        let mut hasher = Sha256::new();
        file.rewind()?;
        io::copy(&mut file, &mut hasher)?;
        let actual = format!("{:x}", hasher.finalize());
        ensure!(actual.eq_ignore_ascii_case(expected), "wrong checksum: expected {expected}, got {actual}");
        file.rewind()?;
        Ok(file)
    }
}

/// Reads a bare sum, or the lines that `sha256sum` prints.
fn checksum_of<'a>(file: &str, sums: &'a str) -> Option<&'a str> {
    sums.lines().find_map(|line| {
        let mut words = line.split_whitespace();
        let sum = words.next()?;
        words.next().is_none_or(|name| name.trim_start_matches('*') == file).then_some(sum)
    })
}

fn write_program(mut content: impl Read, path: &Path) -> Result<()> {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o755);
    io::copy(&mut content, &mut options.write(true).create(true).truncate(true).open(path)?)?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use flate2::write::GzEncoder;
    use tempfile::TempDir;

    use super::*;
    use crate::loopback::{Server, respond};

    const PROGRAM: &[u8] = b"#!/bin/sh\necho installed\n";

    fn sum(content: &[u8]) -> String {
        format!("{:x}", Sha256::digest(content))
    }

    fn archive(paths: &[&str]) -> Vec<u8> {
        let mut builder = tar::Builder::new(GzEncoder::new(Vec::new(), Default::default()));
        for path in paths {
            let mut header = tar::Header::new_gnu();
            header.set_size(PROGRAM.len() as u64);
            builder.append_data(&mut header, path, PROGRAM).unwrap();
        }
        builder.into_inner().unwrap().finish().unwrap()
    }

    /// Installs from a mock that publishes `content` and `sums` under the download's names.
    fn install_from_mock(download: Download, content: Vec<u8>, sums: String) -> (TempDir, Result<()>) {
        let files = [(download.file.clone(), content), (download.checksum_file.clone(), sums.into_bytes())];
        let mock = Server::start(move |request, stream| {
            let (_, body) = files.iter().find(|(name, _)| request.path[1..] == *name).context("no such file")?;
            Ok(respond(stream, 200, &[], body.as_slice())?)
        })
        .unwrap();
        let bin = TempDir::new().unwrap();
        let agent = Agent::config_builder().proxy(None).build().new_agent();
        let result = Download { folder_url: mock.url(), ..download }.install(&agent, bin.path());
        (bin, result)
    }

    fn names_in(bin: &TempDir) -> Vec<String> {
        let entries = fs::read_dir(bin).unwrap();
        let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    #[test]
    fn a_bare_program_is_installed_as_an_executable() {
        let (bin, result) = install_from_mock(kubernetes("1.34.3", "kubectl"), PROGRAM.into(), sum(PROGRAM));
        result.unwrap();
        let path = bin.path().join("kubectl");
        assert_eq!(fs::read(&path).unwrap(), PROGRAM);
        assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o100, 0o100);
    }

    #[test]
    fn only_the_wanted_programs_leave_an_archive() {
        let content = archive(&["release/README.md", "release/etcd", "release/etcdctl"]);
        let sums = format!("{}  another.zip\n{}  {}\n", sum(b"another"), sum(&content), etcd().file);
        let (bin, result) = install_from_mock(etcd(), content, sums);
        result.unwrap();
        assert_eq!(names_in(&bin), ["etcd", "etcdctl"]);
    }

    #[test]
    fn a_bad_download_installs_nothing() {
        let (good, lacking) = (archive(&["linux/helm"]), archive(&["linux/LICENSE"]));
        for (content, sums, cause) in [
            (good.clone(), sum(b"something else"), "wrong checksum"),
            (good.clone(), format!("{}  another.zip", sum(&good)), "no checksum"),
            (lacking.clone(), sum(&lacking), "does not contain helm"),
        ] {
            let (bin, result) = install_from_mock(helm(), content, sums);
            let error = format!("{:#}", result.unwrap_err());
            assert!(error.contains(cause), "{error}");
            assert_eq!(names_in(&bin), [""; 0]);
        }
    }
}
