//! Nodes are lost together: who is evicted and when, and what comes back with nobody stepping in.

mod lifecycle;
mod replacement;
mod webhooks;

use std::collections::BTreeMap;

use cluster::{Effect, NodeSet, PodId, Taint, WorkloadId, WorkloadType};
use rustc_hash::FxHashMap;

pub use lifecycle::{Failure, Pace, Timers, ZoneEviction};
pub use replacement::Hold;

use self::lifecycle::Zones;
use self::webhooks::Gatekeeper;
use crate::eviction::seconds_of_pod;
use crate::filters::{self, Prepared};
use crate::queue::Waiting;
use crate::scheduler::SAMPLE;
use crate::trials::{self, Fate};
use crate::{State, Template, World};

/// What every outage of one cluster shares.
pub struct Outages<'m> {
    pub timers: Timers,
    pub failure: Failure,
    zones: Zones,
    gatekeepers: Vec<Gatekeeper<'m>>,
    /// The next pod of each CronJob that could run today, with the nodes open to it and their number.
    next_runs: Vec<(Template, NodeSet, usize)>,
}

/// The loss itself, before any replacement.
pub struct Strike {
    /// Empty where no controller is left to act.
    pub zones: Vec<ZoneEviction>,
    /// Each pod of the lost nodes, with the seconds until it is evicted; `None` is never.
    pub pods: Vec<(PodId, Option<u64>)>,
    tainted: NodeSet,
}

#[derive(Default)]
pub struct Recovery {
    pub fates: BTreeMap<WorkloadId, Fate>,
    pub holds: BTreeMap<WorkloadId, Vec<Hold>>,
}

impl<'m> Outages<'m> {
    pub fn new(today: &World<'m>, timers: Timers, failure: Failure) -> Self {
        let cluster = today.model.cluster;
        let next_run = |id: WorkloadId| {
            cluster[id]
                .controller
                .as_ref()
                .filter(|own| cluster[id].r#type == WorkloadType::CronJob && !own.spec.suspend)?;
            let template = Template::next(today.model, id, None).filter(|template| today.has_room_for(template))?;
            let open = Prepared::new(today, &template).gate.open;
            let count = open.len();
            Some((template, open, count))
        };
        let next_runs = cluster.workload_ids().filter_map(next_run).collect();
        Self { timers, failure, zones: Zones::new(cluster), gatekeepers: webhooks::gatekeepers(today), next_runs }
    }

    /// Takes the nodes away. Without a working control plane nothing is tainted, evicted or replaced.
    pub fn strike(&self, world: &mut World, lost: &NodeSet, control_plane_works: bool) -> Strike {
        let cluster = world.model.cluster;
        world.lose(lost);
        world.taint(lost, &Taint::new(self.failure.taint_key(), "", Effect::NoSchedule));
        let zones =
            if control_plane_works { self.zones.evictions(lost, self.failure, &self.timers) } else { Vec::new() };
        let tainted_after: FxHashMap<_, _> = zones.iter().flat_map(|zone| &zone.tainted).copied().collect();
        let (tainted, evicting) =
            (tainted_after.keys().copied().collect(), Taint::new(self.failure.taint_key(), "", Effect::NoExecute));
        world.taint(&tainted, &evicting);
        let pods_of = |node| {
            let (evicting, start) = (&evicting, tainted_after.get(&node).copied());
            let evicted_after = move |pod: PodId| Some(start?.saturating_add(seconds_of_pod(cluster, pod, evicting)?));
            cluster.pods_on(node).iter().map(move |&pod| (pod, evicted_after(pod)))
        };
        let mut pods: Vec<_> = lost.iter().flat_map(pods_of).collect();
        pods.sort_unstable();
        Strike { pods, zones, tainted }
    }

    /// Evicts and replaces, and leaves `world` as one order of arrival does.
    pub fn recover(&self, world: &mut World, strike: &Strike) -> Recovery {
        let (cluster, mut recovery, mut queue) = (world.model.cluster, Recovery::default(), Vec::new());
        for &(pod, evicted_after) in strike.pods.iter().filter(|(pod, _)| cluster[*pod].is_active()) {
            let mut hold = |hold| recovery.holds.entry(cluster.workload_of(pod)).or_default().push(hold);
            let is_tainted = cluster.node_of(pod).is_some_and(|node| strike.tainted.contains(node));
            let siblings = || {
                let evicted =
                    strike.pods.iter().filter(|(other, after)| after.is_some() && cluster[*other].is_active());
                evicted.filter(|(other, _)| cluster.workload_of(*other) == cluster.workload_of(pod)).count()
            };
            if evicted_after.is_some() {
                world.set_state(
                    pod.into(),
                    if self.failure == Failure::NotReady { State::Gone } else { State::Terminating },
                );
            }
            match replacement::refusal(cluster, pod, self.failure, siblings) {
                Some(Hold::TiedToItsNode) => hold(Hold::TiedToItsNode),
                _ if evicted_after.is_none() => {
                    hold(if is_tainted { Hold::ToleratesForGood } else { Hold::EvictionStalls })
                }
                Some(Hold::StaysTerminating) => hold(replacement::pin(world, pod).unwrap_or(Hold::StaysTerminating)),
                Some(refusal) => hold(refusal),
                None => queue.push(self.replacement(world, pod, hold)),
            }
        }
        self.hold_back_what_webhooks_refuse(world, &mut queue, &mut recovery);
        if !strike.zones.is_empty() {
            recovery.fates = trials::run(world, queue);
        }
        recovery
    }

    fn replacement(&self, world: &World, pod: PodId, mut hold: impl FnMut(Hold)) -> Waiting {
        let cluster = world.model.cluster;
        let template = Template::replacing(world.model, pod, None);
        filters::doubts(world, &template).into_iter().for_each(|doubt| hold(Hold::Doubt(doubt)));
        if cluster[template.workload].r#type == WorkloadType::Custom {
            hold(Hold::Operator);
        }
        let attached = replacement::attached_claim(cluster, pod).filter(|_| self.failure == Failure::Unreachable);
        let turns_ready = cluster[pod].is_ready() && attached.is_none();
        if let Some(claim) = attached {
            hold(replacement::attachment_doubt(cluster, pod, &claim).map_or(Hold::Attached(claim), Hold::Doubt));
        }
        Waiting { template, replaces: Some(pod), turns_ready }
    }

    /// A webhook comes back if its own pods can, and then lets the others through.
    fn hold_back_what_webhooks_refuse(&self, world: &mut World, queue: &mut Vec<Waiting>, recovery: &mut Recovery) {
        let cluster = world.model.cluster;
        let mut silent: Vec<_> = self.gatekeepers.iter().filter(|gatekeeper| !gatekeeper.answers(world)).collect();
        while !silent.is_empty() {
            let is_admitted = |waiting: &&Waiting| !silent.iter().any(|it| it.matches(cluster, &waiting.template));
            let (admitted, before): (Vec<_>, _) = (queue.iter().filter(is_admitted).cloned().collect(), silent.len());
            world.and_back(|world| {
                trials::attempt(world, &admitted, 0);
                silent.retain(|gatekeeper| !gatekeeper.answers(world));
            });
            if silent.len() == before {
                break;
            }
        }
        queue.retain(|Waiting { template, .. }| {
            let refusing =
                silent.iter().filter(|it| it.matches(cluster, template)).max_by_key(|it| it.is_certain(cluster));
            let hold =
                refusing.map(|it| Hold::Webhook { name: it.webhook.name.clone(), is_certain: it.is_certain(cluster) });
            hold.map(|hold| recovery.holds.entry(template.workload).or_default().push(hold)).is_none()
        });
    }

    /// The CronJobs whose next run has a node today, and none in `after`.
    pub fn stranded_runs<'a>(&'a self, after: &'a World, lost: &'a NodeSet) -> impl Iterator<Item = &'a Template> {
        let few = lost.len() + SAMPLE;
        let exposed = self.next_runs.iter().filter(move |(_, open, count)| *count <= few && open.overlaps(lost));
        exposed.map(|(template, ..)| template).filter(|template| !after.has_room_for(template))
    }
}
