//! The nodes' programs, unpacked into the cache. Nothing is installed on the machine.

use std::env::{self, consts::ARCH};
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result};

use crate::programs::{self, DEFAULT_VERSION};
use crate::{setup, support};

const DEBIAN: [&str; 7] =
    ["containerd", "runc", "containernetworking-plugins", "iptables", "conntrack", "iproute2", "haproxy"];
/// The one program behind every name of iptables.
pub const XTABLES: &str = "xtables-nft-multi";
pub const IPTABLES: [&str; 6] =
    ["iptables", "iptables-save", "iptables-restore", "ip6tables", "ip6tables-save", "ip6tables-restore"];

pub fn folder() -> Result<PathBuf> {
    Ok(programs::cache()?.join("real-nodes"))
}

/// What a node lays over the machine's `/usr`.
pub fn usr() -> Result<PathBuf> {
    Ok(folder()?.join("debian/usr"))
}

pub fn libraries() -> Result<PathBuf> {
    Ok(usr()?.join(format!("lib/{ARCH}-linux-gnu")))
}

/// Gets what is missing, and returns a `PATH` that has everything.
pub fn install() -> Result<OsString> {
    let (folder, usr) = (folder()?, usr()?);
    let node = folder.join(format!("node-{DEFAULT_VERSION}"));
    fs::create_dir_all(&folder).with_context(|| format!("cannot create {}", folder.display()))?;
    let _turn = setup::take_turn()?;
    setup::install_kubernetes(DEFAULT_VERSION)?;
    if !node.exists() {
        setup::install_node_programs(&node, DEFAULT_VERSION)?;
    }
    if !usr.exists() {
        unpack_debian(&folder).context("cannot get containerd and the network tools from Debian's packages")?;
    }
    let control_plane = programs::kubeadm()?.with_file_name("");
    let ours = [control_plane, node.join("bin"), usr.join("bin"), usr.join("sbin")];
    Ok(env::join_paths(ours.into_iter().chain(["/usr/sbin", "/usr/bin", "/sbin", "/bin"].map(PathBuf::from)))?)
}

/// apt gets lists and a cache of its own, and only downloads: the packages, and those of their dependencies that are missing.
fn unpack_debian(folder: &Path) -> Result<()> {
    eprintln!("Unpacking {} into {}", DEBIAN.join(" "), folder.display());
    let work = tempfile::tempdir_in(folder)?;
    let (lists, archives, root) = (work.path().join("lists"), work.path().join("archives"), work.path().join("root"));
    [&lists, &archives].into_iter().try_for_each(|folder| fs::create_dir_all(folder.join("partial")))?;
    let apt = |arguments: &[&str]| {
        let mut command = Command::new("apt-get");
        command.args(["-qq", "-o", "APT::Sandbox::User=root", "-o", "Debug::NoLocking=1"]);
        command.arg("-o").arg(format!("Dir::State::lists={}", lists.display()));
        command.arg("-o").arg(format!("Dir::Cache={}", work.path().display()));
        support::run(command.args(arguments).stdin(Stdio::null()))
    };
    apt(&["update"])?;
    apt(&[&["install", "--download-only", "--reinstall", "--no-install-recommends"][..], &DEBIAN].concat())?;

    // Older packages have /bin and /lib, which the machine links into /usr.
    for name in ["bin", "sbin", "lib"] {
        fs::create_dir_all(root.join("usr").join(name))?;
        link(&format!("usr/{name}"), &root.join(name))?;
    }
    for package in fs::read_dir(&archives)?.flatten().filter(|it| it.path().extension().is_some_and(|it| it == "deb")) {
        let content = support::output(Command::new("dpkg-deb").arg("--fsys-tarfile").arg(package.path()))?;
        let tarball = work.path().join("content.tar");
        fs::write(&tarball, content)?;
        support::run(Command::new("tar").arg("--keep-directory-symlink").arg("-xf").arg(tarball).arg("-C").arg(&root))?;
    }
    IPTABLES.iter().try_for_each(|name| link(XTABLES, &root.join("usr/sbin").join(name)))?;
    Ok(fs::rename(root, folder.join("debian"))?)
}

fn link(target: &str, path: &Path) -> Result<()> {
    support::run(Command::new("ln").args(["-s", target]).arg(path))
}
