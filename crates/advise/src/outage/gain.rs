//! After a sweep: the change that buys most for least.

use cluster::{Cluster, WorkloadType};

use super::{Impact, Outcome, Scenario};

/// It goes to the worst loss: the control plane, then what stays down, and only then what comes back by itself.
/// `scenarios` are worst first, so the first of each sort of gain is the one that matters most.
pub(super) fn cheapest(cluster: &Cluster, scenarios: &[Scenario]) -> Option<String> {
    let avoidable = || scenarios.iter().filter(|scenario| scenario.lost.len() < cluster.nodes.len());
    let impacts = || avoidable().flat_map(|scenario| scenario.workloads.iter().map(move |impact| (scenario, impact)));
    let workload = |impact: &Impact| Some(&cluster[impact.workload.workload(cluster)?]);
    let can_simply_grow = |impact: &Impact| {
        workload(impact).is_some_and(|it| {
            it.r#type == WorkloadType::Deployment
                && cluster.sample_of(it).is_some_and(|(_, spec)| spec.claim_names().next().is_none())
        })
    };
    let is_all_there = |impact: &Impact| impact.ready_before > 0 && impact.ready_during == 0 && can_simply_grow(impact);
    let another_replica = |(scenario, impact): (&Scenario, &Impact)| match impact.ready_before {
        1 => format!("a second replica of {}, away from {}", impact.workload.path(), scenario.name),
        _ => format!("spread the replicas of {}, which are all on {}", impact.workload.path(), scenario.name),
    };
    let on_one_node = || impacts().filter(|(scenario, impact)| scenario.lost.len() == 1 && is_all_there(impact));
    let is_behind_an_address = |(scenario, impact): &(&Scenario, &Impact)| {
        scenario.traffic.iter().any(|loss| loss.is_public() && loss.caused_by.contains(&impact.workload))
    };
    let quorum = || {
        let fatal = avoidable().filter(|it| !it.control_plane.control_plane_works()).min_by_key(|it| it.lost.len())?;
        Some(format!("a control plane that outlives {}; quarterdeck quorum says how", fatal.name))
    };
    let is_a_service = |impact: &Impact| workload(impact).is_some_and(|it| it.namespace != "kube-system");
    let stays_down = |is_one_node: bool| {
        let is_down = |it: &Impact| it.outcome == Outcome::Down && !it.is_per_node && it.ready_before > 0;
        let down = impacts().filter(|(scenario, it)| (scenario.lost.len() == 1) == is_one_node && is_down(it));
        let (scenario, impact) = down.min_by_key(|(_, it)| (!it.is_dns, it.workload.kind == "Pod"))?;
        let (name, place) = (impact.workload.path(), &scenario.name);
        Some(match impact.unplaced {
            _ if impact.workload.kind == "Pod" => {
                format!("a controller for {name}, which is lost for good with {place}")
            }
            it if it.pods > 0 && it.lacks_room => {
                format!("another node that takes {name}, which stays down without {place}")
            }
            _ => format!("a replica of {name} away from {place}, without which it stays down"),
        })
    };
    quorum()
        .or_else(|| stays_down(true))
        .or_else(|| stays_down(false))
        .or_else(|| on_one_node().find(|(_, impact)| impact.is_dns).map(another_replica))
        .or_else(|| on_one_node().find(is_behind_an_address).map(another_replica))
        .or_else(|| on_one_node().find(|(_, impact)| is_a_service(impact)).map(another_replica))
        .or_else(|| impacts().find(|(_, impact)| is_all_there(impact)).map(another_replica))
}
