//! What objects cannot tell: how each distribution makes a taint last, and what would undo one.
//!
//! Each distribution has one file, which fills in one [`Profile`]. Its files and steps are in `export` and `quorum`.

mod add_ons;
mod configured;
pub(crate) mod k0s;
pub(crate) mod k3s;
pub(crate) mod k3s_charts;
pub(crate) mod kops;
pub(crate) mod kube_hetzner;
pub(crate) mod kubeadm;
mod managed;
mod microk8s;
mod openshift;
pub(crate) mod reverter;
pub(crate) mod rke2;
mod salt;
mod signs;
mod talos;
#[cfg(test)]
mod tests;
mod unknown;

use std::fmt;
use std::str::FromStr;

use cluster::{Cluster, Effect, Node, NodeSet, Taint, Version, Workload};
use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub(crate) use add_ons::is_add_on;
pub use configured::ConfiguredTaints;
pub(crate) use configured::is_lifted_at_start_up;
pub(crate) use reverter::{is_system, reverter};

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
    // Only ever chosen: a cluster of its making is detected as kubeadm.
    Kubespray,
    Talos,
    K0s,
    OpenShift,
    Salt,
    Managed,
    Unknown,
}

/// All that we know of one distribution.
pub(crate) struct Profile {
    /// As flags and JSON spell it.
    name: &'static str,
    /// Other names that flags accept.
    aliases: &'static [&'static str],
    title: &'static str,
    /// The evidence that a cluster is of this distribution; none if it is not.
    signs: fn(&Cluster) -> Vec<String>,
    runs_as: RunsAs,
    /// The key of the `NoSchedule` taint that its own add-ons expect.
    usual_key: fn(Version) -> &'static str,
    native_setting: &'static str,
    /// The labels that the native setting takes off the control plane along with the usual taint.
    removed_labels: &'static [&'static str],
    /// What else the native setting would do to these nodes and their pods, in whole sentences.
    side_effect: fn(&Cluster, &NodeSet) -> Option<String>,
    undone_by: &'static str,
    reservations: &'static str,
    /// Its kubelets' hard eviction thresholds for disks.
    disk_thresholds: &'static [(&'static str, &'static str)],
    /// Those of the controller manager and of the scheduler.
    elections: [Election; 2],
    configured_taints: fn(&Node) -> ConfiguredTaints,
    /// The namespaces of its add-ons, beyond those common to all.
    add_on_namespaces: &'static [&'static str],
    /// When the distribution reverts a patch of this workload, and where the change belongs instead.
    reverter: fn(&Cluster, &Workload) -> Option<String>,
}

/// How a component elects its leader.
#[derive(Clone, Copy)]
pub(crate) struct Election {
    pub lease_seconds: u64,
    pub retry_seconds: u64,
}

/// How the control plane runs.
#[derive(Clone, Copy, PartialEq, Eq)]
enum RunsAs {
    Pods,
    HostProcesses,
    /// Host processes, on machines that are Nodes only if the operator asks for it.
    HostProcessesOffNodes,
    Service,
}

#[derive(Clone, Debug)]
pub struct Detection {
    pub distribution: Distribution,
    pub evidence: Vec<String>,
}

/// A `chosen` distribution overrides what the cluster looks like.
pub fn detect(cluster: &Cluster, chosen: Option<Distribution>) -> Detection {
    if let Some(distribution) = chosen {
        return Detection { distribution, evidence: vec!["chosen by a flag or by the policy".to_owned()] };
    }
    let look_for =
        |distribution: Distribution| Detection { distribution, evidence: (distribution.profile().signs)(cluster) };
    let found = Distribution::ALL.into_iter().map(look_for).find(|found| !found.evidence.is_empty());
    found.unwrap_or(Detection { distribution: Distribution::Unknown, evidence: Vec::new() })
}

impl Distribution {
    /// In the order of detection: each comes before the one that it builds on, and the weakest signs come last.
    pub const ALL: [Self; 13] = [
        Self::MicroK8s,
        Self::KubeHetzner,
        Self::Rke2,
        Self::K3s,
        Self::K0s,
        Self::Talos,
        Self::OpenShift,
        Self::Kops,
        Self::Managed,
        Self::Kubeadm,
        Self::Kubespray,
        Self::Salt,
        Self::Unknown,
    ];

    fn profile(self) -> &'static Profile {
        match self {
            Self::MicroK8s => &microk8s::PROFILE,
            Self::K3s => &k3s::PROFILE,
            Self::Rke2 => &rke2::PROFILE,
            Self::KubeHetzner => &kube_hetzner::PROFILE,
            Self::Kops => &kops::PROFILE,
            Self::Kubeadm => &kubeadm::PROFILE,
            Self::Kubespray => &kubeadm::KUBESPRAY,
            Self::Talos => &talos::PROFILE,
            Self::K0s => &k0s::PROFILE,
            Self::OpenShift => &openshift::PROFILE,
            Self::Salt => &salt::PROFILE,
            Self::Managed => &managed::PROFILE,
            Self::Unknown => &unknown::PROFILE,
        }
    }

    /// The name as its makers write it.
    pub fn title(self) -> &'static str {
        self.profile().title
    }

    /// Whether the control plane runs outside pods, so that no request accounts for what it uses.
    pub fn runs_as_host_processes(self) -> bool {
        matches!(self.profile().runs_as, RunsAs::HostProcesses | RunsAs::HostProcessesOffNodes)
    }

    /// Whether a cluster with no control-plane Node is as its makers intend.
    pub fn has_no_control_plane_nodes_by_design(self) -> bool {
        matches!(self.profile().runs_as, RunsAs::HostProcessesOffNodes | RunsAs::Service)
    }

    /// The taint that it sets itself, and that its add-ons expect.
    pub fn usual_taint(self, version: Version) -> Taint {
        Taint::new((self.profile().usual_key)(version), "", Effect::NoSchedule)
    }

    /// The labels that cannot stay on a node that has a role taint.
    pub fn removed_labels(self) -> &'static [&'static str] {
        self.profile().removed_labels
    }

    /// What the native setting would do to these nodes beyond tainting them, where that touches this cluster.
    pub fn side_effect(self, cluster: &Cluster, nodes: &NodeSet) -> Option<String> {
        (self.profile().side_effect)(cluster, nodes)
    }

    /// The distribution that detection takes it for.
    pub fn detected_as(self) -> Self {
        if self == Self::Kubespray { Self::Kubeadm } else { self }
    }

    /// The setting that makes a taint last, as a phrase that can follow "set".
    pub fn native_setting(self) -> &'static str {
        self.profile().native_setting
    }

    /// What would undo a taint that was set with kubectl, in whole sentences.
    pub fn undone_by(self) -> &'static str {
        self.profile().undone_by
    }

    pub(crate) fn disk_thresholds(self) -> &'static [(&'static str, &'static str)] {
        self.profile().disk_thresholds
    }

    /// The defaults, in the order of [`cluster::Lease::OF_LEADERS`].
    pub(crate) fn elections(self) -> [Election; 2] {
        self.profile().elections
    }

    /// Where resources are reserved, as a phrase that can follow "set".
    pub fn reservations(self) -> &'static str {
        self.profile().reservations
    }

    /// The taints that the native setting gives this node, as far as the API shows them.
    pub fn configured_taints(self, node: &Node) -> ConfiguredTaints {
        (self.profile().configured_taints)(node)
    }
}

/// As flags and JSON spell it.
impl fmt::Display for Distribution {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.profile().name)
    }
}

#[derive(Debug, thiserror::Error)]
#[error("{0:?} is not a distribution: write one of {choices}", choices = names())]
pub struct NoSuchDistribution(String);

fn names() -> String {
    Distribution::ALL.iter().map(ToString::to_string).sorted().join(", ")
}

impl FromStr for Distribution {
    type Err = NoSuchDistribution;

    fn from_str(text: &str) -> Result<Self, NoSuchDistribution> {
        let name = text.to_lowercase();
        let is_called = |each: &Self| each.profile().name == name || each.profile().aliases.contains(&name.as_str());
        Self::ALL.into_iter().find(is_called).ok_or_else(|| NoSuchDistribution(text.to_owned()))
    }
}
