//! How long the controller manager and the scheduler are without a leader. Follows client-go's `leaderelection.go`.

use cluster::{Cluster, Lease, NodeId, NodeSet, Text, kept, keys};

use super::TimeRange;
use crate::Survey;
use crate::control_plane::static_pods;
use crate::distribution::Election;

/// A candidate waits up to this many retry periods between two looks at the Lease.
const LONGEST_JITTER: f64 = 2.2;
/// For a new leader to fill its caches, and to look at the nodes after the grace period.
const START_SECONDS: u64 = 15;

/// A component of which one instance acts at a time.
pub(super) struct Leader {
    /// The node that holds its Lease, or else each that may.
    nodes: NodeSet,
    is_known: bool,
    election: Election,
}

/// The wait for a new leader, counted from the loss.
#[derive(Clone, Copy)]
pub(super) struct Failover {
    /// False where a lost node only may hold the Lease.
    pub is_certain: bool,
    pub lease_seconds: u64,
    pub range: TimeRange,
}

/// How much later than usual the controller manager does everything.
#[derive(Clone, Copy, Default)]
pub(super) struct Delay(pub Option<Failover>);

impl Leader {
    /// The controller manager and the scheduler.
    pub fn both(survey: &Survey) -> [Self; 2] {
        [0, 1].map(|index| Self::find(survey, Lease::OF_LEADERS[index], survey.distribution().elections()[index]))
    }

    fn find(survey: &Survey, component: &str, usual: Election) -> Self {
        let cluster = survey.cluster;
        let lease = cluster.add_ons.leases.get("kube-system", component).map(|it| &it.spec);
        let holder = lease.and_then(|it| node_of_holder(cluster, &it.holder_identity));
        let with_a_pod: NodeSet = static_pods(cluster, component).filter_map(|pod| cluster.node_of(pod)).collect();
        let candidates = if with_a_pod.is_empty() { survey.control_plane.nodes.clone() } else { with_a_pod };
        let seconds = |flag: &str| {
            let of_node = |node| flag_on(cluster, node, component, flag);
            let value = holder.into_iter().chain(candidates.iter()).find_map(of_node)?;
            Some(humantime::parse_duration(&value).ok()?.as_secs().min(u32::MAX.into()))
        };
        let recorded = lease.map(|it| u64::from(it.lease_duration_seconds)).filter(|&seconds| seconds > 0);
        let election = Election {
            lease_seconds: seconds("--leader-elect-lease-duration").or(recorded).unwrap_or(usual.lease_seconds),
            retry_seconds: seconds("--leader-elect-retry-period").unwrap_or(usual.retry_seconds),
        };
        Self {
            nodes: holder.map_or(candidates, |node| NodeSet::from_iter([node])),
            is_known: holder.is_some(),
            election,
        }
    }

    /// The Lease was last renewed up to a retry before the loss. A candidate takes a look to see that renewal, and
    /// another to see that it has run out.
    pub fn failover(&self, lost: &NodeSet) -> Option<Failover> {
        let Election { lease_seconds, retry_seconds } = self.election;
        let two_looks = (2.0 * LONGEST_JITTER * retry_seconds as f64).ceil() as u64;
        let range = TimeRange {
            earliest_seconds: lease_seconds.saturating_sub(retry_seconds),
            latest_seconds: lease_seconds + two_looks,
        };
        self.nodes.overlaps(lost).then_some(Failover { is_certain: self.is_known, lease_seconds, range })
    }
}

impl Delay {
    /// The likeliest time of what usually comes after `seconds`. A new leader starts the grace period afresh.
    pub fn time(self, seconds: u64) -> u64 {
        seconds.saturating_add(self.0.filter(|it| it.is_certain).map_or(0, |it| it.lease_seconds))
    }

    pub fn range(self, seconds: u64) -> Option<TimeRange> {
        self.0.map(|Failover { is_certain, range, .. }| TimeRange {
            earliest_seconds: seconds.saturating_add(if is_certain { range.earliest_seconds } else { 0 }),
            latest_seconds: seconds.saturating_add(range.latest_seconds + START_SECONDS),
        })
    }
}

/// An identity is the machine's host name, an underscore and a UUID. The node may have its name with or without a domain.
fn node_of_holder(cluster: &Cluster, identity: &str) -> Option<NodeId> {
    let host = identity.rsplit_once('_').map_or(identity, |(host, _)| host).to_lowercase();
    let is_longer = |name: &str, short: &str| name.strip_prefix(short).is_some_and(|rest| rest.starts_with('.'));
    cluster.node_named(&host).or_else(|| {
        let alike = cluster.nodes_where(|node| {
            is_longer(node.name(), &host)
                || is_longer(&host, node.name())
                || node.metadata.labels.is(keys::HOSTNAME, &host)
        });
        alike.iter().next().filter(|_| alike.len() == 1)
    })
}

/// From the component's static pod on the node, or else from the arguments that k3s and RKE2 show there.
fn flag_on(cluster: &Cluster, node: NodeId, component: &str, flag: &str) -> Option<Text> {
    if let Some(pod) = static_pods(cluster, component).find(|&pod| cluster.node_of(pod) == Some(node)) {
        return cluster[pod].spec.flag(flag).map(Text::from);
    }
    let name = match component {
        "kube-scheduler" => format!("{}={}", kept::SCHEDULER_FLAG, flag.trim_start_matches('-')),
        _ => flag.to_owned(),
    };
    kept::values_of(&cluster[node].server_flags()?, &name).last().map(Text::from)
}
