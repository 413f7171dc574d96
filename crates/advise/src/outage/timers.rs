//! The controller manager's timing flags: as given, else as its pod or k3s shows them, else upstream's defaults.

use cluster::{Text, kept};
use simulate::controllers::node_lifecycle::Timers;

use crate::Survey;
use crate::control_plane::static_pods;

/// What the user said. Each overrides what the cluster shows.
#[derive(Clone, Copy, Debug, Default)]
pub struct GivenTimers {
    pub grace_seconds: Option<u64>,
    pub eviction_rate: Option<f64>,
    pub secondary_eviction_rate: Option<f64>,
    pub large_cluster_size_threshold: Option<usize>,
    pub unhealthy_zone_threshold: Option<f32>,
}

/// The timers, and a sentence on where they come from.
pub(super) fn settle(survey: &Survey, given: GivenTimers) -> (Timers, String) {
    let cluster = survey.cluster;
    let of_pod = static_pods(cluster, "kube-controller-manager").next().map(|pod| {
        cluster[pod]
            .spec
            .containers
            .iter()
            .flat_map(|it| it.command.iter().chain(&it.args))
            .cloned()
            .collect::<Vec<Text>>()
    });
    let seen = of_pod.or_else(|| survey.control_plane.nodes.iter().find_map(|node| cluster[node].server_flags()));
    let flags = seen.as_deref().unwrap_or_default();
    let defaults = Timers::defaults(cluster.version());
    let seen_grace =
        kept::values_of(flags, "--node-monitor-grace-period").last().and_then(|it| humantime::parse_duration(it).ok());
    let timers = Timers {
        grace_seconds: given.grace_seconds.or(seen_grace.map(|it| it.as_secs())).unwrap_or(defaults.grace_seconds),
        eviction_rate: given.eviction_rate.or(number(flags, "--node-eviction-rate")).unwrap_or(defaults.eviction_rate),
        secondary_eviction_rate: (given.secondary_eviction_rate.or(number(flags, "--secondary-node-eviction-rate")))
            .unwrap_or(defaults.secondary_eviction_rate),
        large_cluster_size_threshold: (given
            .large_cluster_size_threshold
            .or(number(flags, "--large-cluster-size-threshold")))
        .unwrap_or(defaults.large_cluster_size_threshold),
        unhealthy_zone_threshold: (given.unhealthy_zone_threshold.or(number(flags, "--unhealthy-zone-threshold")))
            .unwrap_or(defaults.unhealthy_zone_threshold),
    };
    let source = match seen {
        Some(_) => "Timers not given as flags are the controller manager's own",
        None => {
            "The controller manager's flags are not visible, so timers not given as flags are taken as the defaults"
        }
    };
    (
        timers,
        format!(
            "{source}: a grace period of {} s, and {} nodes a second in each zone.",
            timers.grace_seconds, timers.eviction_rate
        ),
    )
}

fn number<T: std::str::FromStr>(flags: &[Text], name: &str) -> Option<T> {
    kept::values_of(flags, name).last()?.parse().ok()
}
