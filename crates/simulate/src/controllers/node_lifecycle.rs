//! The node lifecycle controller: when it notices a lost node, and when it lets pods be evicted from it.
//! Follows upstream's `pkg/controller/nodelifecycle/node_lifecycle_controller.go`.

use std::collections::BTreeMap;

use cluster::{Cluster, NodeId, NodeSet, Text, Version, keys};

use crate::state::Failure;

const EXCLUDE_DISRUPTION: &str = "node.kubernetes.io/exclude-disruption";
/// How often the controller looks at its nodes.
const MONITOR_PERIOD: u64 = 5;

/// The controller manager's flags of the same names.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Timers {
    pub grace_seconds: u64,
    pub eviction_rate: f64,
    pub secondary_eviction_rate: f64,
    pub large_cluster_size_threshold: usize,
    pub unhealthy_zone_threshold: f32,
}

impl Timers {
    pub fn defaults(version: Version) -> Self {
        Self {
            grace_seconds: if version >= Version(32) { 50 } else { 40 },
            eviction_rate: 0.1,
            secondary_eviction_rate: 0.01,
            large_cluster_size_threshold: 50,
            unhealthy_zone_threshold: 0.55,
        }
    }

    pub fn seconds_to_notice(&self, failure: Failure) -> u64 {
        if failure == Failure::NotReady { MONITOR_PERIOD } else { self.grace_seconds }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pace {
    Normal,
    /// Most of a large zone is lost.
    Slowed,
    /// Most of a small zone is lost, but not all.
    Stalled,
    /// No zone has a ready node.
    StalledEverywhere,
}

/// How one zone's lost nodes get their `NoExecute` taint.
#[derive(Clone, Debug)]
pub struct ZoneEviction {
    /// Empty for the nodes with no zone label.
    pub zone: Text,
    pub unready: usize,
    pub size: usize,
    pub pace: Pace,
    /// Each node with the seconds from the loss to its taint. Empty where eviction stalls.
    pub tainted: Vec<(NodeId, u64)>,
}

#[derive(Default)]
struct Zone {
    name: Text,
    size: usize,
    unready: usize,
}

/// The nodes as the controller groups them, by region and zone.
pub(crate) struct Zones {
    zones: Vec<Zone>,
    /// Each node's zone, and whether losing it adds to that zone's unready count.
    of_node: Vec<(usize, bool)>,
}

impl Zones {
    pub fn new(cluster: &Cluster) -> Self {
        let (mut zones, mut numbers) = (Vec::<Zone>::new(), BTreeMap::new());
        let place = |node: &cluster::Node| {
            let labels = &node.metadata.labels;
            let label = |old, new| labels.get(old).or_else(|| labels.get(new)).cloned().unwrap_or_default();
            let name = label(keys::BETA_ZONE, keys::ZONE);
            let number = *numbers.entry((label(keys::BETA_REGION, keys::REGION), name.clone())).or_insert(zones.len());
            if number == zones.len() {
                zones.push(Zone { name, ..Zone::default() });
            }
            let counts = !labels.has(EXCLUDE_DISRUPTION);
            zones[number].size += usize::from(counts);
            zones[number].unready += usize::from(counts && !node.is_ready());
            (number, counts && node.is_ready())
        };
        let of_node = cluster.nodes.iter().map(place).collect();
        Self { zones, of_node }
    }

    /// The order of nodes within a zone's queue cannot be known, and is taken to be that of their names.
    pub fn evictions(&self, lost: &NodeSet, failure: Failure, timers: &Timers) -> Vec<ZoneEviction> {
        let mut unready: Vec<_> = self.zones.iter().map(|zone| zone.unready).collect();
        let mut queues = BTreeMap::<_, Vec<_>>::new();
        for node in lost.iter() {
            let (zone, counts) = self.of_node[node.index()];
            unready[zone] += usize::from(counts);
            queues.entry(zone).or_default().push(node);
        }
        let is_all_dark = self.zones.iter().zip(&unready).all(|(zone, &unready)| unready == zone.size);
        let eviction = |(number, queue): (usize, Vec<NodeId>)| {
            let (Zone { name, size, .. }, unready) = (&self.zones[number], unready[number]);
            let is_partial =
                unready > 2 && unready < *size && unready as f32 / *size as f32 >= timers.unhealthy_zone_threshold;
            let (pace, rate) = match (is_all_dark, is_partial) {
                (true, _) => (Pace::StalledEverywhere, 0.0),
                (_, true) if *size > timers.large_cluster_size_threshold => {
                    (Pace::Slowed, timers.secondary_eviction_rate)
                }
                (_, true) => (Pace::Stalled, 0.0),
                _ => (Pace::Normal, timers.eviction_rate),
            };
            let noticed = timers.seconds_to_notice(failure);
            let times = (0..).map(|ahead| noticed.saturating_add((f64::from(ahead) / rate).round() as u64));
            let tainted = queue.into_iter().filter(|_| rate > 0.0).zip(times).collect();
            ZoneEviction { zone: name.clone(), unready, size: *size, pace, tainted }
        };
        queues.into_iter().map(eviction).collect()
    }
}

#[cfg(test)]
mod tests {
    use sketch::{Sketch, node};

    use super::*;

    /// The seconds until each lost node is tainted, for zones given as `(size, lost)`.
    fn seconds(zones: &[(usize, usize)]) -> Vec<u64> {
        let nodes = zones.iter().enumerate().flat_map(|(zone, &(size, lost))| {
            (0..size).map(move |n| {
                node(&format!("{}-{zone}-{n}", if n < lost { "lost" } else { "kept" })).zone(&format!("z{zone}"))
            })
        });
        let cluster = Sketch::default().with(nodes.collect::<Vec<_>>()).cluster();
        let lost = cluster.nodes_where(|node| node.name().starts_with("lost"));
        let evictions = Zones::new(&cluster).evictions(&lost, Failure::Unreachable, &Timers::defaults(Version(34)));
        evictions.iter().flat_map(|zone| &zone.tainted).map(|(_, seconds)| *seconds).collect()
    }

    #[test]
    fn the_rate_follows_the_state_of_the_zone() {
        assert_eq!(seconds(&[(3, 2)]), [50, 60]);
        assert_eq!(seconds(&[(6, 3)]), [50, 60, 70]);
        assert_eq!(seconds(&[(5, 3)]), [0u64; 0]);
        assert_eq!(seconds(&[(3, 3), (1, 0)]), [50, 60, 70]);
        assert_eq!(seconds(&[(3, 3), (1, 1)]), [0u64; 0]);
        assert_eq!(seconds(&[(50, 30)]), [0u64; 0]);
        assert_eq!(seconds(&[(51, 30)])[..2], [50, 150]);
    }
}
