//! A node's view of the file system. What it writes goes to its own folder, and what is machine-wide is read-only.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::Result;

use crate::real_nodes::cgroups::CONTROLLERS;
use crate::real_nodes::node::MEMORY_BYTES;
use crate::real_nodes::packages;
use crate::support;

/// The kubelet would set these for the whole machine. It is shown the values that it wants instead.
const SYSCTLS: [(&str, &str); 6] = [
    ("vm/overcommit_memory", "1"),
    ("vm/panic_on_oom", "0"),
    ("kernel/panic", "10"),
    ("kernel/panic_on_oops", "1"),
    ("kernel/keys/root_maxkeys", "1000000"),
    ("kernel/keys/root_maxbytes", "25000000"),
];

pub fn set_up(home: &Path) -> Result<()> {
    let own = |name: &str| fs::create_dir_all(home.join(name)).map(|()| home.join(name).display().to_string());
    let usr = format!("{}:/usr", packages::usr()?.display());
    for (name, lower) in [("etc", "/etc"), ("opt", "/opt"), ("usr", &usr)] {
        let options = format!("lowerdir={lower},upperdir={},workdir={}", own(name)?, own(&format!("{name}.work"))?);
        mount(&["-t", "overlay", "-o", &options, "none", &format!("/{name}")])?;
    }
    mount(&["--bind", &own("lib")?, "/var/lib"])?;
    mount(&["--bind", &own("log")?, "/var/log"])?;
    mount(&["-t", "tmpfs", "none", "/run"])?;
    mount(&["-t", "sysfs", "-o", "ro", "none", "/sys"])?;
    mount(&["-t", "tmpfs", "none", "/sys/fs/cgroup"])?;
    for controller in CONTROLLERS {
        let folder = format!("/sys/fs/cgroup/{controller}");
        fs::create_dir(&folder)?;
        mount(&["-t", "cgroup", "-o", &controller.replace("systemd", "none,name=systemd"), "none", &folder])?;
    }
    // Only the network's sysctls belong to the node.
    mount(&["--rbind", "/proc/sys/net", "/proc/sys/net"])?;
    mount(&["--rbind", "/proc/sys", "/proc/sys"])?;
    mount(&["-o", "remount,bind,ro", "/proc/sys"])?;
    SYSCTLS.iter().try_for_each(|(name, value)| mask(&format!("/proc/sys/{name}"), value))?;
    mask("/proc/sys/kernel/random/boot_id", &fs::read_to_string("/proc/sys/kernel/random/uuid")?)?;
    let meminfo = fs::read_to_string("/proc/meminfo")?;
    let after_total = meminfo.split_once('\n').unwrap_or_default().1;
    mask("/proc/meminfo", &format!("MemTotal: {} kB\n{after_total}", MEMORY_BYTES / 1024))?;
    mount(&["--make-rshared", "/"])
}

fn mask(path: &str, content: &str) -> Result<()> {
    let file = format!("/run/mask{}", path.replace('/', "."));
    fs::write(&file, content)?;
    mount(&["--bind", &file, path])
}

fn mount(arguments: &[&str]) -> Result<()> {
    support::run(Command::new("mount").args(arguments))
}
