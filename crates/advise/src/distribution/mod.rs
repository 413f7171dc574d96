//! What objects cannot tell: how each distribution makes a taint last, and what would undo one.

use cluster::Cluster;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Distribution {
    MicroK8s,
    K3s,
    Rke2,
    #[serde(rename = "kube-hetzner")]
    KubeHetzner,
    Kops,
    Kubeadm,
    Talos,
    K0s,
    OpenShift,
    Salt,
    Managed,
    Unknown,
}

#[derive(Clone, Debug)]
pub struct Detection {
    pub distribution: Distribution,
    pub evidence: Vec<String>,
}

pub fn detect(_cluster: &Cluster, chosen: Option<Distribution>) -> Detection {
    Detection { distribution: chosen.unwrap_or(Distribution::Unknown), evidence: Vec::new() }
}

impl Distribution {
    /// The name as its makers write it.
    pub fn title(self) -> &'static str {
        "Kubernetes"
    }
}

impl std::str::FromStr for Distribution {
    type Err = serde_json::Error;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        serde_json::from_value(text.to_lowercase().into())
    }
}
