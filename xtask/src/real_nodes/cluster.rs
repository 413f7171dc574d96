//! The running cluster: its network, its load balancer, its nodes, and the ways to ask it.

use std::collections::BTreeMap;
use std::fs;
use std::net::Ipv4Addr;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use serde_json::Value;

use super::images::Images;
use super::kubeadm;
use super::node::{self, BRIDGE, CONTROL_PLANE, HUB, Node, WORKERS};
use super::sandbox::Layout;
use crate::lab::{Api, is_ready, text, wait_for};
use crate::support;

/// Enough for a node to boot and a leader to fail over.
pub const LONG: Duration = Duration::from_secs(300);

pub struct Cluster {
    pub layout: Layout,
    /// Through the load balancer.
    pub api: Api,
    nodes: BTreeMap<&'static str, Node>,
    images: Images,
    token: String,
}

pub fn kubectl(arguments: &str) -> Result<String> {
    support::text_of(Command::new("kubectl").args(arguments.split(' ')))
}

impl Cluster {
    pub fn start(layout: Layout) -> Result<Self> {
        let start = Instant::now();
        let say = |what: &str| eprintln!("{:4} s  {what}", start.elapsed().as_secs());
        start_network(&layout)?;
        let images = Images::make(&layout)?;
        let first = boot(CONTROL_PLANE[0], &layout, &images)?;
        kubeadm::init(&first, &images.etcd_tag)?;
        fs::copy(first.home.join("etc/kubernetes/admin.conf"), layout.folder.join("kubeconfig"))?;
        fs::copy(first.home.join("etc/kubernetes/pki/ca.crt"), layout.folder.join("ca.crt"))?;
        kubectl("-n kube-system create serviceaccount hub")?;
        kubectl("create clusterrolebinding hub --clusterrole cluster-admin --serviceaccount kube-system:hub")?;
        let token = kubectl("-n kube-system create token hub --duration 24h")?.trim().to_owned();
        say("cp-1 is initialised");

        let api = api_at(HUB, &layout, &token, Duration::from_secs(10))?;
        let mut cluster = Self { layout, api, nodes: BTreeMap::from([(first.name, first)]), images, token };
        for name in CONTROL_PLANE.into_iter().skip(1).chain(WORKERS) {
            kubeadm::join(cluster.add_node(name)?, kubeadm::stock_join(CONTROL_PLANE.contains(&name)))?;
            say(&format!("{name} has joined"));
        }
        cluster.settle()?;
        say("every node and pod is ready");
        Ok(cluster)
    }

    /// Switched on, with its images, and not yet joined.
    pub fn add_node(&mut self, name: &'static str) -> Result<&Node> {
        let node = boot(name, &self.layout, &self.images)?;
        Ok(self.nodes.entry(name).or_insert(node))
    }

    pub fn node(&mut self, name: &str) -> Result<&mut Node> {
        self.nodes.get_mut(name).with_context(|| format!("there is no node {name}"))
    }

    /// Returns once its kubelet has reported in. Its pods may still be starting.
    pub fn power_on(&mut self, name: &str) -> Result<()> {
        self.node(name)?.power_on()?;
        self.wait_for_its_kubelet(name)
    }

    pub fn wait_for_its_kubelet(&mut self, name: &str) -> Result<()> {
        let path = format!("/api/v1/nodes/{name}");
        let boot = support::text_of(self.node(name)?.command("cat")?.arg("/proc/sys/kernel/random/boot_id"))?;
        self.until(&format!("{name} to be back"), |api| {
            let node = api.get(&path)?;
            Ok(node["status"]["nodeInfo"]["bootID"] == boot.trim() && is_ready(&node))
        })
    }

    /// The API server of one node alone.
    pub fn api_of(&self, name: &str, timeout: Duration) -> Result<Api> {
        api_at(node::address(name), &self.layout, &self.token, timeout)
    }

    /// An error counts as "not yet", since API servers come and go.
    pub fn until(&self, what: &str, mut holds: impl FnMut(&Api) -> Result<bool>) -> Result<()> {
        let mut last_error = None;
        let waited = wait_for(what, LONG, || Ok(holds(&self.api).map_err(|it| last_error = Some(it)).unwrap_or(false)));
        waited.with_context(|| {
            let error = last_error.map(|it| format!("the last error was: {it:#}\n")).unwrap_or_default();
            format!("{error}{}", kubectl("get nodes,pods -A -o wide").unwrap_or_default())
        })
    }

    /// Waits until every node and pod is ready, and no pod is on its way out.
    pub fn settle(&self) -> Result<()> {
        self.until("the cluster to settle", |api| {
            let objects = [api.list("/api/v1/nodes")?, api.list("/api/v1/pods")?].concat();
            let members = self.nodes.keys().filter(|name| !WORKERS.contains(name)).count();
            let is_static = |it: &&Value| it["metadata"]["labels"]["tier"] == "control-plane";
            let is_settled = |it: &Value| is_ready(it) && text(&it["metadata"]["deletionTimestamp"]).is_empty();
            Ok(objects.iter().all(is_settled) && objects.iter().filter(is_static).count() == 4 * members)
        })
    }

    /// The JSON that the binary prints for the live cluster. A status other than 0 is an error.
    pub fn quarterdeck(&self, arguments: &str) -> Result<Value> {
        let mut command = Command::new(self.layout.quarterdeck());
        let output = support::output(command.args(arguments.split(' ')).args(["-o", "json"]));
        Ok(serde_json::from_slice(&output.with_context(|| format!("quarterdeck {arguments}"))?)?)
    }

    /// One YAML file of what `export` gives for this cluster.
    pub fn exported(&self, distribution: &str, file: &str) -> Result<Value> {
        let mut command = Command::new(self.layout.quarterdeck());
        Ok(serde_saphyr::from_str(&support::text_of(command.args(["export", "--for", distribution, "--only", file]))?)?)
    }
}

fn boot(name: &'static str, layout: &Layout, images: &Images) -> Result<Node> {
    let mut node = Node::new(name, layout, &images.pause)?;
    node.power_on()?;
    let own = (!WORKERS.contains(&name)).then_some(&images.for_the_control_plane);
    images.for_every_node.iter().chain(own).try_for_each(|image| node.load(image))?;
    Ok(node)
}

fn api_at(address: Ipv4Addr, layout: &Layout, token: &str, timeout: Duration) -> Result<Api> {
    Api::new(format!("https://{address}:6443"), &fs::read(layout.folder.join("ca.crt"))?, token, Some(timeout))
}

/// A bridge with no way out, and a load balancer before the API servers.
fn start_network(layout: &Layout) -> Result<()> {
    node::ip("link set lo up")?;
    // Without an address of its own, a bridge takes that of a port, and changes it when that node goes.
    node::ip(&format!("link add {BRIDGE} address 02:00:00:00:00:01 up type bridge"))?;
    node::ip(&format!("addr add {HUB}/24 dev {BRIDGE}"))?;
    let servers = CONTROL_PLANE.map(|name| format!("  server {name} {}:6443\n", node::address(name))).concat();
    let configuration = format!(
        "global\n  maxconn 1000\nlisten api\n  bind {}\n  timeout connect 3s\n  timeout client 1h\n  timeout server 1h\n  \
         option redispatch\n  option httpchk GET /readyz\n  \
         default-server check check-ssl verify none inter 2s fall 3 rise 1 on-marked-down shutdown-sessions\n{servers}",
        kubeadm::endpoint()
    );
    let file = layout.folder.join("haproxy.cfg");
    fs::write(&file, configuration)?;
    support::output(Command::new("haproxy").args(["-D", "-f"]).arg(file)).map(drop)
}
