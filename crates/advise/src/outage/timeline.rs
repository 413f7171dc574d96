//! What the control plane does about lost nodes, in order.

use cluster::Cluster;
use itertools::Itertools;
use simulate::Failure;
use simulate::controllers::node_lifecycle::{Pace, ZoneEviction};
use simulate::scenario::outage::{NodeLoss, Outages};

use super::Event;
use super::failover::{Delay, Failover};
use crate::quorum::AfterLoss;
use crate::words::{count, duration};

/// `failovers` are those of the controller manager and of the scheduler.
pub(super) fn events(
    cluster: &Cluster,
    outages: &Outages,
    loss: &NodeLoss,
    control_plane: &AfterLoss,
    nodes: usize,
    failovers: [Option<Failover>; 2],
) -> Vec<Event> {
    let delay = Delay(failovers[0]);
    let unfinished = || loss.pods.iter().filter(|(pod, _)| !cluster[*pod].is_finished());
    let (key, pods) = (outages.failure.taint_key(), unfinished().count());
    let how = if outages.failure == Failure::NotReady { "reporting Ready=False" } else { "silent" };
    let mut events = vec![(
        0,
        format!("{} {how}, with {}; Services still send them traffic", count(nodes, "node"), count(pods, "pod")),
    )];
    if !control_plane.control_plane_works() {
        let cause =
            if control_plane.has_api_server() { "the datastore has no quorum" } else { "no API server is left" };
        events.push((
            0,
            format!("{cause}: pods on other nodes keep running, but nothing is marked unready, evicted or replaced"),
        ));
    } else {
        let noticed = outages.timers.seconds_to_notice(outages.failure);
        events.push((
            noticed,
            format!("noticed: the pods turn unready and leave their Services; taint {key}:NoSchedule"),
        ));
        events.extend(loss.zones.iter().map(|zone| (noticed, tainting(zone, key))));
    }
    let (times, kept): (Vec<_>, Vec<_>) = unfinished().map(|(_, after)| *after).partition(Option::is_some);
    if let Some((first, last)) = times.iter().flatten().minmax().into_option() {
        let until =
            if last > first { format!(", the last after {}", duration(delay.time(*last))) } else { String::new() };
        let never = if kept.is_empty() { String::new() } else { format!("; {} never", kept.len()) };
        events
            .push((*first, format!("tolerationSeconds run out: {} evicted{until}{never}", count(times.len(), "pod"))));
        events.push((*first, "controllers create replacements, where they can".to_owned()));
    }
    // Only the loss itself does not wait for the controller manager.
    let timed = events.into_iter().enumerate().map(|(index, (usual, event))| {
        let delay = if index == 0 { Delay::default() } else { delay };
        Event { after_seconds: delay.time(usual), range: delay.range(usual), event }
    });
    timed.chain(elections(failovers)).sorted_by_key(|event| event.after_seconds).collect()
}

/// One event for both leaders, where they fare alike.
fn elections([manager, scheduler]: [Option<Failover>; 2]) -> Vec<Event> {
    let event = |failover: Failover, whose: &str, until_then: &str| {
        let holds = if failover.is_certain { "holds" } else { "may hold" };
        let lease = failover.lease_seconds;
        let event = format!("failover: a lost node {holds} the {whose} Lease of {lease} s; until then {until_then}");
        Event { after_seconds: lease, range: Some(failover.range), event }
    };
    let (unnoticed, unplaced) = ("nothing is noticed", "no pod is scheduled");
    match (manager, scheduler) {
        (Some(one), Some(other)) if (one.is_certain, one.range) == (other.is_certain, other.range) => {
            vec![event(one, "controller manager's and the scheduler's", unnoticed)]
        }
        _ => {
            let manager = manager.map(|it| event(it, "controller manager's", unnoticed));
            manager.into_iter().chain(scheduler.map(|it| event(it, "scheduler's", unplaced))).collect()
        }
    }
}

fn tainting(zone: &ZoneEviction, key: &str) -> String {
    let place = if zone.zone.is_empty() { String::new() } else { format!(" in zone {}", zone.zone) };
    let share = format!("{} of {} nodes{place} are not ready", zone.unready, zone.size);
    match (zone.pace, &zone.tainted[..]) {
        (Pace::StalledEverywhere, _) => {
            "no zone has a ready node, so eviction stalls; a few nodes may still be evicted".to_owned()
        }
        (_, []) => format!("{share}, so eviction stalls; a few nodes may still be evicted"),
        (_, [_]) => format!("taint {key}:NoExecute{place}"),
        (pace, [(_, first), (_, second), ..]) => {
            let slowed = if pace == Pace::Slowed { format!(", slowed because {share}") } else { String::new() };
            format!("taint {key}:NoExecute{place}, one node every {}{slowed}", duration(second - first))
        }
    }
}
