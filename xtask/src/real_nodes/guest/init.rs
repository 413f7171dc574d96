//! What a node has in place of systemd: it sets the node up, and keeps containerd and the kubelet running.

use std::fs::{self, File};
use std::path::Path;
use std::process::{Child, Command};
use std::thread::sleep;
use std::time::Duration;

use anyhow::Result;
use serde_json::json;
use sha2::{Digest, Sha256};

use super::mounts;
use crate::lab::{PATIENCE, wait_for};
use crate::real_nodes::node::{self, HUB, NAMES};
use crate::support;

/// In the node's home. It stands for `KUBELET_EXTRA_ARGS`.
pub const EXTRA_FLAGS: &str = "kubelet-extra-args";
pub const KUBELET_LOG: &str = "kubelet.log";
const KUBELET_CONFIG: &str = "/var/lib/kubelet/config.yaml";
const ORDER: &str = "/run/kubelet.order";
/// kubeadm stops and starts the kubelet through it.
const SYSTEMCTL: &str =
    "#!/bin/sh\ncase \"$1 $2\" in 'stop kubelet'|*'start kubelet') echo $1 > /run/kubelet.order;; esac\n";

pub fn run(home: &Path, name: &str) -> Result<()> {
    fs::write(home.join("unshared"), "")?;
    mounts::set_up(home)?;
    configure(name)?;
    connect(name)?;
    let (mut containerd, mut kubelet, mut is_stopped) = (None, None::<Child>, false);
    loop {
        if let Some(order) = fs::read_to_string(ORDER).ok().filter(|order| !order.is_empty()) {
            fs::remove_file(ORDER)?;
            is_stopped = order.trim() == "stop";
            kubelet.iter_mut().try_for_each(|it| it.kill().and_then(|()| it.wait().map(drop)))?;
        }
        keep_running(&mut containerd, &home.join("containerd.log"), || {
            let mut command = Command::new("containerd");
            command.arg("--config").arg(home.join("containerd.toml"));
            command
        })?;
        if !is_stopped && Path::new(KUBELET_CONFIG).exists() {
            keep_running(&mut kubelet, &home.join(KUBELET_LOG), || kubelet_command(home))?;
        }
        sleep(Duration::from_millis(500));
    }
}

fn configure(name: &str) -> Result<()> {
    let network = json!({"cniVersion": "0.4.0", "name": "lab", "plugins": [{
        "type": "bridge", "isDefaultGateway": true, "hairpinMode": true,
        "ipam": {"type": "host-local", "subnet": node::pod_subnet(name), "dataDir": "/run/cni-ipam"},
    }]});
    // Whatever the machine has there is not this node's.
    let _ = fs::remove_dir_all("/etc/cni");
    fs::create_dir_all("/etc/cni/net.d")?;
    for (path, content) in [
        ("/etc/cni/net.d/10-lab.conflist", network.to_string()),
        ("/etc/hosts", format!("127.0.0.1 localhost\n{} {name}\n", node::address(name))),
        ("/etc/resolv.conf", format!("nameserver {HUB}\n")),
        ("/etc/machine-id", format!("{:.32x}\n", Sha256::digest(name))),
        ("/usr/sbin/systemctl", SYSTEMCTL.to_owned()),
    ] {
        // It may be a link to a file of the machine's.
        let _ = fs::remove_file(path);
        fs::write(path, content)?;
    }
    support::run(Command::new("chmod").args(["+x", "/usr/sbin/systemctl"]))?;
    support::run(Command::new("hostname").arg(name))
}

fn connect(name: &str) -> Result<()> {
    wait_for("the hub's cable", PATIENCE, || Ok(Path::new("/sys/class/net/eth0").exists()))?;
    node::ip("link set lo up")?;
    node::ip("link set eth0 up")?;
    node::ip(&format!("addr add {}/24 dev eth0", node::address(name)))?;
    node::ip(&format!("route add default via {HUB}"))?;
    for other in NAMES.into_iter().filter(|other| *other != name) {
        node::ip(&format!("route add {} via {}", node::pod_subnet(other), node::address(other)))?;
    }
    Ok(fs::write("/proc/sys/net/ipv4/ip_forward", "1")?)
}

fn kubelet_command(home: &Path) -> Command {
    let from_kubeadm = fs::read_to_string("/var/lib/kubelet/kubeadm-flags.env").unwrap_or_default();
    let extra = fs::read_to_string(home.join(EXTRA_FLAGS)).unwrap_or_default();
    let mut command = Command::new("kubelet");
    command.args(["--config", KUBELET_CONFIG, "--kubeconfig", "/etc/kubernetes/kubelet.conf"]);
    command.args(["--bootstrap-kubeconfig", "/etc/kubernetes/bootstrap-kubelet.conf"]);
    command.args(from_kubeadm.split('"').nth(1).unwrap_or_default().split_whitespace()).args(extra.split_whitespace());
    command
}

fn keep_running(child: &mut Option<Child>, log: &Path, command: impl Fn() -> Command) -> Result<()> {
    if child.as_mut().is_none_or(|it| !matches!(it.try_wait(), Ok(None))) {
        let log = File::options().create(true).append(true).open(log)?;
        *child = Some(command().stdout(log.try_clone()?).stderr(log).spawn()?);
    }
    Ok(())
}
