//! How much of each control-plane node to keep from pods, and when its kubelet evicts one.
//!
//! A reservation caps the cgroup that holds all pods. That shields host processes at once. Static pods are inside it,
//! so for them only a hard eviction threshold helps, which the kubelet applies to that cgroup as well as to the node.

use std::fmt;

use cluster::{Node, NodeId, NodeSet, ResourceList};
use itertools::Itertools;
use serde_json::{Value, json};
use simulate::Resources;

use crate::Survey;
use crate::distribution::Distribution;
use crate::eviction::{self, MEBIBYTE, MEMORY};
use crate::words::{amount, some_of};

/// The kubelet looks every 10 s. This outlasts a leak of 50Mi a second, and leaves the API server its page cache.
const THRESHOLD_FOR_STATIC_PODS: i64 = 750;
/// What the control plane's pods need below the threshold, or the node would be under pressure for good.
const ROOM_FOR_STATIC_PODS: i64 = 900;
/// What Talos reserves on a control-plane node by itself.
const RESERVED_BY_TALOS: i64 = 512;

/// For Kubernetes' own daemons and for the operating system, and the kubelet's hard eviction thresholds.
#[derive(Clone)]
pub struct Reservation {
    pub kube: Share,
    pub system: Share,
    /// In mebibytes.
    threshold: i64,
    /// Setting one threshold drops the defaults of all others, so these are written out too.
    other_thresholds: Vec<(String, String)>,
    /// Whether the node is too small for the threshold that its static pods need.
    is_cramped: bool,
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
    /// Sized to the smallest node.
    pub(super) fn new(distribution: Distribution, control_plane: &[&Node]) -> Self {
        let smallest = control_plane.iter().copied().filter_map(|node| memory(&node.status.capacity)).min();
        let (size, is_on_the_host) = (smallest.unwrap_or(6144), distribution.runs_as_host_processes());
        let part = |divisor: i64, least, most| ((size / divisor + 128) / 256 * 256).clamp(least, most);
        let share = |millicores, mebibytes| Share { millicores, mebibytes };
        let (kube, system) = match distribution {
            // A master reserves one such share by default, so no less than two is worth a reboot.
            Distribution::OpenShift => (share(500, 1024), share(500, 1024)),
            Distribution::Talos => (share(500, part(16, 256, 1024)), share(0, RESERVED_BY_TALOS)),
            _ if is_on_the_host => (share(500, part(4, 512, 2048)), share(250, 256)),
            _ => (share(250, part(16, 256, 1024)), share(250, if size < 3072 { 128 } else { 256 })),
        };
        let (wanted, room) = match is_on_the_host {
            true => ((size / 20).clamp(300, 1000), size / 6),
            false => (
                (size / 10).clamp(THRESHOLD_FOR_STATIC_PODS, 2000),
                size - kube.mebibytes - system.mebibytes - ROOM_FOR_STATIC_PODS,
            ),
        };
        let threshold = (wanted.min(room) / 50 * 50).max(100);
        let own = control_plane.iter().find_map(|node| eviction::shown_on(node));
        let usual =
            || distribution.disk_thresholds().iter().map(|&(signal, value)| (signal.into(), value.into())).collect();
        let mut other_thresholds: Vec<_> = own.unwrap_or_else(usual);
        other_thresholds.retain(|(signal, _)| signal != MEMORY);
        let is_cramped = !is_on_the_host && threshold < eviction::LEAST_FOR_STATIC_PODS / MEBIBYTE;
        Self { kube, system, threshold, other_thresholds, is_cramped }
    }

    pub fn total(&self) -> Share {
        let Self { kube, system, .. } = self;
        Share { millicores: kube.millicores + system.millicores, mebibytes: kube.mebibytes + system.mebibytes }
    }

    /// The memory that a node's allocatable lacks of its capacity, in mebibytes.
    fn held_back(&self) -> i64 {
        self.total().mebibytes + self.threshold
    }

    fn thresholds(&self) -> impl Iterator<Item = (String, String)> {
        [(MEMORY.to_owned(), format!("{}Mi", self.threshold))].into_iter().chain(self.other_thresholds.clone())
    }

    /// The value of the flag `eviction-hard`.
    pub fn eviction_flag(&self) -> String {
        self.thresholds().map(|(signal, value)| format!("{signal}<{value}")).join(",")
    }

    /// The value of the field `evictionHard`.
    pub fn eviction_field(&self) -> Value {
        self.thresholds().collect()
    }

    /// The kubelet's flags, without dashes, and their values.
    pub fn flags(&self) -> [(&'static str, String); 3] {
        let value = |share: Share| format!("cpu={},memory={}", share.cpu(), share.memory());
        [
            ("kube-reserved", value(self.kube)),
            ("system-reserved", value(self.system)),
            ("eviction-hard", self.eviction_flag()),
        ]
    }

    /// The same as `name=value`.
    pub fn arguments(&self) -> [String; 3] {
        self.flags().map(|(name, value)| format!("{name}={value}"))
    }

    /// The fields of a KubeletConfiguration.
    pub fn fields(&self) -> Value {
        json!({"kubeReserved": self.kube.fields(), "systemReserved": self.system.fields(), "evictionHard": self.eviction_field()})
    }

    /// What to know before setting the threshold.
    pub(super) fn cautions(&self) -> impl Iterator<Item = String> {
        let threshold = self.threshold;
        let always = format!(
            "The kubelet will evict pods once less than {threshold}Mi is available: see with `kubectl top node` that \
             more is now. The list replaces every eviction threshold, so keep any that you have changed."
        );
        let cramped = self.is_cramped.then(|| {
            format!(
                "The smallest node has room for a threshold of only {threshold}Mi, which a fast leak outruns. Give \
                 every pod there a memory limit, or the node more memory."
            )
        });
        [always].into_iter().chain(cramped)
    }

    /// A kubelet that restarts with less to allocate turns away the pods that no longer fit.
    pub(super) fn overflow(&self, survey: &Survey) -> Option<String> {
        let (cluster, total) = (survey.cluster, self.total());
        let overflows = |&id: &NodeId| {
            let running = || cluster.pods_on(id).iter().filter(|&&pod| !cluster[pod].is_finished());
            let capacity = Resources::of(&cluster[id].status.capacity);
            [("cpu", total.millicores), ("memory", self.held_back() * MEBIBYTE)].into_iter().any(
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
    pub(super) fn no_gain(&self, control_plane: &[&Node]) -> Option<String> {
        let held_back = |node: &Node| Some(memory(&node.status.capacity)? - memory(&node.status.allocatable)?);
        let nodes = control_plane.iter().copied();
        let enough: Vec<_> = nodes.filter(|node| held_back(node) >= Some(self.held_back())).map(Node::name).collect();
        (!enough.is_empty()).then(|| {
            format!(
                "At least this much memory is held back already on {}: keep your own amounts where they are higher.",
                some_of(enough)
            )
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
        let memory = amount("memory", total.mebibytes * MEBIBYTE);
        write!(f, "{} CPU and {memory}, with an eviction threshold of {}Mi", total.cpu(), self.threshold)
    }
}
