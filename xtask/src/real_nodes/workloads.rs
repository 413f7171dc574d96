//! The applications of the trials, each behind a node port.

use anyhow::Result;
use serde_json::{Value, json};

use super::cluster::{Cluster, kubectl};
use super::guest::PORT;
use super::images::APPLICATION;
use crate::lab::text;

pub const NAMESPACE: &str = "default";
pub const PODS: &str = "/api/v1/namespaces/default/pods";
const DEPLOYMENTS: &str = "/apis/apps/v1/namespaces/default/deployments";

#[derive(Clone)]
pub struct Workload {
    pub name: &'static str,
    pub replicas: usize,
    pub has_probe: bool,
    pub pauses: bool,
    pub strategy: &'static str,
    pub tolerations: Value,
}

impl Workload {
    /// With all that it needs to move without losing a request.
    pub fn new(name: &'static str, replicas: usize) -> Self {
        Self { name, replicas, has_probe: true, pauses: true, strategy: "RollingUpdate", tolerations: json!([]) }
    }

    fn deployment(&self) -> Value {
        let labels = json!({"app": self.name});
        let mut container = json!({"name": "app", "image": APPLICATION, "args": ["serve", "3"]});
        container["resources"] = json!({"requests": {"cpu": "10m", "memory": "16Mi"}});
        if self.has_probe {
            container["readinessProbe"] = json!({"httpGet": {"port": PORT}, "periodSeconds": 2, "timeoutSeconds": 5});
        }
        if self.pauses {
            container["lifecycle"] = json!({"preStop": {"sleep": {"seconds": 5}}});
        }
        // As the first process of its namespace, the server would ignore SIGTERM.
        let pod = json!({"containers": [container], "shareProcessNamespace": true, "tolerations": self.tolerations});
        json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": self.metadata(), "spec": {
            "replicas": 1, "strategy": {"type": self.strategy}, "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": pod},
        }})
    }

    fn service(&self) -> Value {
        let spec = json!({"type": "NodePort", "selector": {"app": self.name}, "ports": [{"port": PORT}]});
        json!({"apiVersion": "v1", "kind": "Service", "metadata": self.metadata(), "spec": spec})
    }

    fn metadata(&self) -> Value {
        json!({"namespace": NAMESPACE, "name": self.name, "labels": {"trial": "yes"}})
    }
}

/// Replaces the last trial's workloads. The first pod of each goes to `first`, and its others to `second`.
/// Returns their node ports.
pub fn deploy(cluster: &Cluster, workloads: &[Workload], first: &str, second: &str) -> Result<Vec<u16>> {
    clear(cluster)?;
    open_only(cluster, |name| name == first)?;
    let mut ports = Vec::new();
    for workload in workloads {
        cluster.api.create(&workload.deployment())?;
        ports.push(serde_json::from_value(
            cluster.api.create(&workload.service())?["spec"]["ports"][0]["nodePort"].take(),
        )?);
    }
    wait_until_bound(cluster, workloads.len())?;
    open_only(cluster, |name| name == second)?;
    for Workload { name, replicas, .. } in workloads {
        cluster.api.patch(&format!("{DEPLOYMENTS}/{name}"), &json!({"spec": {"replicas": replicas}}))?;
    }
    wait_until_bound(cluster, workloads.iter().map(|it| it.replicas).sum())?;
    open_only(cluster, |_| true)?;
    cluster.settle().map(|()| ports)
}

pub fn clear(cluster: &Cluster) -> Result<()> {
    kubectl("delete deployments,services -l trial")?;
    cluster.until("the last trial's pods to go", |api| Ok(api.list(PODS)?.is_empty()))
}

fn open_only(cluster: &Cluster, is_open: impl Fn(&str) -> bool) -> Result<()> {
    for node in cluster.api.list("/api/v1/nodes")? {
        let name = text(&node["metadata"]["name"]);
        cluster.api.patch(&format!("/api/v1/nodes/{name}"), &json!({"spec": {"unschedulable": !is_open(name)}}))?;
    }
    Ok(())
}

fn wait_until_bound(cluster: &Cluster, pods: usize) -> Result<()> {
    let is_bound = |pod: &&Value| pod["spec"]["nodeName"].is_string();
    cluster.until("the pods to be bound", |api| Ok(api.list(PODS)?.iter().filter(is_bound).count() == pods))
}
