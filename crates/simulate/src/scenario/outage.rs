//! The script of an outage: nodes are lost together, their pods are evicted, and nobody steps in.

use cluster::{Effect, NodeId, NodeSet, PodId, Taint, WorkloadId, WorkloadType, keys};
use rustc_hash::FxHashMap;

use super::trace::why_unschedulable;
use super::{Action, Effects, Interleaving, Pods, Stuck, explore, run};
use crate::cause::Cause;
use crate::controllers::is_tied_to_nodes;
use crate::controllers::node_lifecycle::{Timers, ZoneEviction, Zones};
use crate::controllers::taint_eviction::seconds_of_pod;
use crate::scheduler::SAMPLE;
use crate::scheduler::filters::Prepared;
use crate::state::{Failure, PodToSchedule, Revision, Slot, World};

/// What every outage of one cluster shares.
pub struct Outages {
    pub timers: Timers,
    pub failure: Failure,
    zones: Zones,
    /// The next pod of each CronJob that could run today, with the nodes open to it and their number.
    next_runs: Vec<(std::sync::Arc<PodToSchedule>, NodeSet, usize)>,
}

/// The loss itself, before any replacement.
pub struct NodeLoss {
    /// Empty where no controller is left to act.
    pub zones: Vec<ZoneEviction>,
    /// Each pod of the lost nodes, with the seconds until it is evicted; `None` is never.
    pub pods: Vec<(PodId, Option<u64>)>,
    tainted: NodeSet,
}

impl Outages {
    pub fn new(today: &World, timers: Timers, failure: Failure) -> Self {
        let cluster = today.model.cluster;
        let is_scheduled = |&id: &WorkloadId| {
            cluster[id].r#type == WorkloadType::CronJob
                && cluster[id].controller.as_ref().is_some_and(|own| !own.spec.suspend)
        };
        let next_run = |id| {
            let template = PodToSchedule::of(today.model, id, Slot::Any, &Revision::default())?;
            let open = Prepared::new(today, &template).feasible.open;
            let count = open.len();
            today.has_room_for(&template).then_some((template, open, count))
        };
        let next_runs = cluster.workload_ids().filter(is_scheduled).filter_map(next_run).collect();
        Self { timers, failure, zones: Zones::new(cluster), next_runs }
    }

    /// Takes the nodes away. Without a working control plane nothing is tainted, evicted or replaced.
    pub fn lose(&self, world: &mut World, lost: &NodeSet, control_plane_works: bool) -> NodeLoss {
        let cluster = world.model.cluster;
        let zones =
            if control_plane_works { self.zones.evictions(lost, self.failure, &self.timers) } else { Vec::new() };
        let tainted_after: FxHashMap<_, _> = zones.iter().flat_map(|zone| &zone.tainted).copied().collect();
        let tainted: NodeSet = tainted_after.keys().copied().collect();
        // A node that is silent already can report nothing.
        let is_silent = |&node: &NodeId| cluster[node].spec.taints.iter().any(|it| it.key == keys::UNREACHABLE);
        let (silent, others): (Vec<_>, Vec<_>) = lost.iter().partition(is_silent);

        let (mut script, mut pods) = (Vec::new(), Vec::new());
        for (nodes, failure) in [(silent, Failure::Unreachable), (others, self.failure)] {
            if nodes.is_empty() {
                continue;
            }
            let evicting = Taint::new(failure.taint_key(), "", Effect::NoExecute);
            for &node in &nodes {
                let evicted_after =
                    |pod| Some(tainted_after.get(&node)?.saturating_add(seconds_of_pod(cluster, pod, &evicting)?));
                pods.extend(cluster.pods_on(node).iter().map(|&pod| (pod, evicted_after(pod))));
            }
            let emptied = nodes.iter().copied().filter(|&node| tainted.contains(node)).collect();
            script.extend([Action::Fail(nodes.into_iter().collect(), failure), Action::Taint(emptied, evicting)]);
        }
        run(world, &script, &Interleaving::nth(0));
        pods.sort_unstable();
        NodeLoss { pods, zones, tainted }
    }

    /// Evicts and replaces, and leaves `world` as one order does.
    pub fn recover(&self, world: &mut World, loss: &NodeLoss) -> Effects {
        let cluster = world.model.cluster;
        let active = || loss.pods.iter().filter(|(pod, _)| cluster[*pod].is_active());
        let evicted = active().filter(|(_, after)| after.is_some()).map(|&(pod, _)| pod.into()).collect();
        let script = [Action::Delete(Pods::These(evicted)), Action::Settle];
        let mut effects = if loss.zones.is_empty() { Effects::default() } else { explore(world, &script) };
        for &(pod, _) in active().filter(|(_, after)| after.is_none()) {
            let id = cluster.workload_of(pod);
            let cause = match cluster.node_of(pod) {
                _ if is_tied_to_nodes(world.model, id) => Cause::TiedToItsNode,
                Some(node) if loss.tainted.contains(node) => Cause::ToleratesForGood,
                _ => Cause::EvictionStalls,
            };
            effects.note(world, id, cause);
        }
        effects
    }

    /// The next pod of each CronJob whose next run has a node today, and none in `after`.
    pub fn stranded_runs<'a>(&'a self, after: &'a World, lost: &'a NodeSet) -> impl Iterator<Item = Stuck> + 'a {
        let few = lost.len() + SAMPLE;
        let exposed = self.next_runs.iter().filter(move |(_, open, count)| *count <= few && open.overlaps(lost));
        let stranded = exposed.map(|(template, ..)| template).filter(|template| !after.has_room_for(template));
        stranded.map(|it| Stuck { template: it.clone(), replaces: None, cause: why_unschedulable(after, it) })
    }
}
