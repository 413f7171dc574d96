//! What the control plane does about lost nodes, in order.

use itertools::Itertools;
use simulate::Failure;
use simulate::controllers::node_lifecycle::{Pace, ZoneEviction};
use simulate::scenario::outage::{NodeLoss, Outages};

use super::Event;
use crate::quorum::AfterLoss;
use crate::words::{count, duration};

pub(super) fn events(outages: &Outages, loss: &NodeLoss, control_plane: &AfterLoss, nodes: usize) -> Vec<Event> {
    let (key, pods) = (outages.failure.taint_key(), loss.pods.len());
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
    let (times, kept): (Vec<_>, Vec<_>) = loss.pods.iter().map(|(_, after)| *after).partition(Option::is_some);
    if let Some((first, last)) = times.iter().flatten().minmax().into_option() {
        let until = if last > first { format!(", the last after {}", duration(*last)) } else { String::new() };
        let never = if kept.is_empty() { String::new() } else { format!("; {} never", kept.len()) };
        events
            .push((*first, format!("tolerationSeconds run out: {} evicted{until}{never}", count(times.len(), "pod"))));
        events.push((*first, "controllers create replacements, where they can".to_owned()));
    }
    events.into_iter().map(|(after_seconds, event)| Event { after_seconds, event }).collect()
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
