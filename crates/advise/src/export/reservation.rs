//! How much of each control-plane node to keep from pods.

use std::fmt;

use cluster::{Node, NodeId, NodeSet, ResourceList};
use serde_json::{Value, json};
use simulate::Resources;

use crate::Survey;
use crate::distribution::Distribution;
use crate::words::{amount, some_of};

const MEBIBYTE: i64 = 1 << 20;

/// For Kubernetes' own daemons, and for the operating system.
#[derive(Clone, Copy)]
pub struct Reservation {
    pub kube: Share,
    pub system: Share,
}

#[derive(Clone, Copy)]
pub struct Share {
    millicores: i64,
    mebibytes: i64,
}

fn memory(list: &ResourceList) -> Option<i64> {
    list.get("memory").map(|quantity| quantity.units() / MEBIBYTE)
}

impl Reservation {
    /// A control plane of host processes has no requests to protect it, so it gets a quarter of the smallest node.
    pub(super) fn new(distribution: Distribution, control_plane: &[&Node]) -> Self {
        if distribution == Distribution::OpenShift {
            // A master reserves one such share by default, so no less than two is worth a reboot.
            let share = Share { millicores: 500, mebibytes: 1024 };
            return Self { kube: share, system: share };
        }
        let smallest = control_plane.iter().copied().filter_map(|node| memory(&node.status.capacity)).min();
        let quarter = smallest.map_or(1536, |mebibytes| ((mebibytes / 4 + 128) / 256 * 256).clamp(512, 2048));
        let kube = match distribution.runs_as_host_processes() {
            true => Share { millicores: 500, mebibytes: quarter },
            false => Share { millicores: 250, mebibytes: 768 },
        };
        Self { kube, system: Share { millicores: 250, mebibytes: 256 } }
    }

    pub fn total(self) -> Share {
        let Self { kube, system } = self;
        Share { millicores: kube.millicores + system.millicores, mebibytes: kube.mebibytes + system.mebibytes }
    }

    /// The kubelet's flags, without dashes, and their values.
    pub fn flags(self) -> [(&'static str, String); 2] {
        let value = |share: Share| format!("cpu={},memory={}", share.cpu(), share.memory());
        [("kube-reserved", value(self.kube)), ("system-reserved", value(self.system))]
    }

    /// The same as `name=value`.
    pub fn arguments(self) -> [String; 2] {
        self.flags().map(|(name, value)| format!("{name}={value}"))
    }

    /// The fields of a KubeletConfiguration.
    pub fn fields(self) -> Value {
        json!({"kubeReserved": self.kube.fields(), "systemReserved": self.system.fields()})
    }

    /// A kubelet that restarts with less to allocate turns away the pods that no longer fit.
    pub(super) fn overflow(self, survey: &Survey) -> Option<String> {
        let (cluster, total) = (survey.cluster, self.total());
        let overflows = |&id: &NodeId| {
            let running = || cluster.pods_on(id).iter().filter(|&&pod| !cluster[pod].is_finished());
            let capacity = Resources::of(&cluster[id].status.capacity);
            [("cpu", total.millicores), ("memory", total.mebibytes * MEBIBYTE)].into_iter().any(
                |(resource, reserved)| {
                    let requested =
                        running().map(|&pod| survey.model().requests(pod).get(resource)).fold(0, i64::saturating_add);
                    capacity.get(resource) > 0 && requested > capacity.get(resource) - reserved
                },
            )
        };
        let nodes: NodeSet = survey.control_plane.nodes.iter().filter(overflows).collect();
        (!nodes.is_empty()).then(|| {
            format!(
                "The pods now on {} request more than would be left. Move some first, or reserve less: a \
                 restarted kubelet turns away those that no longer fit.",
                some_of(cluster.node_names(&nodes))
            )
        })
    }

    /// Our amounts replace those that a node has, and so may lower them.
    pub(super) fn no_gain(self, control_plane: &[&Node]) -> Option<String> {
        let held_back = |node: &Node| Some(memory(&node.status.capacity)? - memory(&node.status.allocatable)?);
        let nodes = control_plane.iter().copied();
        let enough: Vec<_> =
            nodes.filter(|node| held_back(node) >= Some(self.total().mebibytes)).map(Node::name).collect();
        (!enough.is_empty()).then(|| {
            format!("At least this much memory is held back already on {}: keep your own amounts.", some_of(enough))
        })
    }
}

impl Share {
    pub fn cpu(self) -> String {
        format!("{}m", self.millicores)
    }

    pub fn memory(self) -> String {
        format!("{}Mi", self.mebibytes)
    }

    pub fn fields(self) -> Value {
        json!({"cpu": self.cpu(), "memory": self.memory()})
    }
}

impl fmt::Display for Reservation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let total = self.total();
        write!(f, "{} CPU and {}", total.cpu(), amount("memory", total.mebibytes * MEBIBYTE))
    }
}
