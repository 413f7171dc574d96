//! A node as the hub sees it: a folder for its disk, a cgroup, a cable and a power switch.

use std::fs::{self, File};
use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};

use anyhow::{Context, Result};

use super::cgroups::Cgroup;
use super::sandbox::{Layout, UNDER_A_SHELL};
use crate::lab::{PATIENCE, wait_for};
use crate::support;

pub const CONTROL_PLANE: [&str; 3] = ["cp-1", "cp-2", "cp-3"];
pub const WORKERS: [&str; 2] = ["worker-1", "worker-2"];
/// The control-plane node that joins in a trial.
pub const LATECOMER: &str = "cp-4";
pub const NAMES: [&str; 6] = ["cp-1", "cp-2", "cp-3", LATECOMER, "worker-1", "worker-2"];
pub const HUB: Ipv4Addr = Ipv4Addr::new(10, 99, 0, 1);
pub const BRIDGE: &str = "br0";
pub const MEMORY_BYTES: u64 = 2 << 30;

pub struct Node {
    pub name: &'static str,
    pub home: PathBuf,
    cgroup: Cgroup,
    xtask: PathBuf,
    /// The `unshare` that holds its namespaces, while it is on.
    power: Option<Child>,
}

fn number(name: &str) -> u8 {
    10 + NAMES.iter().position(|it| *it == name).expect("one of NAMES") as u8
}

pub fn address(name: &str) -> Ipv4Addr {
    Ipv4Addr::new(10, 99, 0, number(name))
}

pub fn pod_subnet(name: &str) -> String {
    format!("10.244.{}.0/24", number(name))
}

pub fn ip(arguments: &str) -> Result<()> {
    support::output(Command::new("ip").args(arguments.split(' '))).map(drop)
}

impl Node {
    pub fn new(name: &'static str, layout: &Layout, pause_image: &str) -> Result<Self> {
        let home = layout.folder.join(name);
        fs::create_dir(&home)?;
        // A negative OOM score needs CAP_SYS_RESOURCE, which root in a container lacks.
        let containerd = format!(
            "version = 2\n[plugins.\"io.containerd.grpc.v1.cri\"]\nsandbox_image = \"{pause_image}\"\n\
             restrict_oom_score_adj = true\ndisable_apparmor = true\n\
             cni = {{ bin_dir = \"/usr/lib/cni\", conf_dir = \"/etc/cni/net.d\" }}\n"
        );
        fs::write(home.join("containerd.toml"), containerd)?;
        Ok(Self { name, home, cgroup: layout.cgroup.child(name), xtask: layout.xtask(), power: None })
    }

    /// Returns once containerd listens.
    pub fn power_on(&mut self) -> Result<()> {
        self.cgroup.create()?;
        self.cgroup.set("memory.limit_in_bytes", &MEMORY_BYTES.to_string())?;
        self.cgroup.set("memory.swappiness", "0")?;
        let (sign, log) = (self.home.join("unshared"), self.home.join("init.log"));
        let output = File::create(&log)?;
        let mut command = self.cgroup.command();
        command.args(["unshare", "--net", "--mount", "--uts", "--ipc", "--cgroup", "--pid", "--kill-child"]);
        command.arg("--mount-proc").args(UNDER_A_SHELL).arg(&self.xtask).args(["real-nodes", "guest", "node"]);
        command.arg(&self.home).arg(self.name).stdout(output.try_clone()?).stderr(output);
        let power = self.power.insert(command.spawn()?);
        let id = power.id();
        let mut wait_until_there_is = |path: &Path| {
            wait_for(&format!("{} to start", self.name), PATIENCE, || {
                anyhow::ensure!(power.try_wait()?.is_none(), "{} failed: {}", self.name, fs::read_to_string(&log)?);
                Ok(path.exists())
            })
        };
        wait_until_there_is(&sign)?;
        fs::remove_file(&sign)?;
        ip(&format!("link add {} up master {BRIDGE} type veth peer eth0 netns {id}", self.name))?;
        wait_until_there_is(Path::new(&format!("/proc/{id}/root/run/containerd/containerd.sock")))
    }

    /// The cable goes first, so that no peer is told that its connection has closed.
    pub fn power_off(&mut self) -> Result<()> {
        let Some(mut power) = self.power.take() else { return Ok(()) };
        ip(&format!("link del {}", self.name))?;
        power.kill()?;
        power.wait()?;
        wait_for(&format!("{} to stop", self.name), PATIENCE, || {
            // Its page cache goes with the power.
            let _ = self.cgroup.set("memory.force_empty", "0");
            Ok(self.cgroup.remove().is_ok())
        })
    }

    pub fn command(&self, program: &str) -> Result<Command> {
        let id = self.power.as_ref().with_context(|| format!("{} is off", self.name))?.id();
        let mut command = self.cgroup.command();
        command.args(["nsenter", "--target", &id.to_string(), "--mount", "--uts", "--ipc", "--net", "--cgroup"]);
        command.arg(format!("--pid=/proc/{id}/ns/pid_for_children")).arg(program);
        Ok(command)
    }

    pub fn load(&self, image: &Path) -> Result<()> {
        support::output(self.command("ctr")?.args(["--namespace", "k8s.io", "images", "import"]).arg(image)).map(drop)
    }
}
