//! What happens if nodes are lost together: to the control plane, to each workload, and to traffic.

mod answer;
mod failover;
mod gain;
mod impact;
mod more_workers;
mod targets;
mod timeline;
mod timers;

use std::cmp::Reverse;
use std::collections::BTreeMap;

use cluster::{NodeSet, WorkloadId};
use rayon::prelude::*;
use rustc_hash::FxHashSet;
use simulate::scenario::outage::Outages;
use simulate::{Cause, Resources, Stuck, WorkloadEffect, World};

pub use answer::*;
pub use more_workers::advise_workers;
pub use simulate::Failure;
pub use targets::Targets;
pub use timers::GivenTimers;

use self::failover::{Delay, Leader};
use self::impact::Aftermath;
use crate::quorum::{Datastore, Quorum, Voters, VotersError};
use crate::traffic::{Loss, Traffic};
use crate::words::{amount, count};
use crate::{Survey, roles};

#[derive(Clone, Debug, Default)]
pub struct Request {
    pub targets: Targets,
    pub failure: Failure,
    pub timers: GivenTimers,
    pub voters: Voters,
}

#[derive(Debug, thiserror::Error)]
pub enum OutageError {
    #[error("there is no {what} {name:?}: {choices}")]
    NoSuch { what: &'static str, name: String, choices: String },
    #[error(transparent)]
    Voters(#[from] VotersError),
}

/// `progress` is called after each scenario.
pub fn outage(survey: &Survey, request: &Request, progress: impl Fn() + Sync) -> Result<Outage, OutageError> {
    let (losses, is_sweep) = (request.targets.resolve(survey.cluster)?, request.targets.is_sweep());
    let (timers, timers_note) = timers::settle(survey, request.timers);
    let today = World::new(survey.model());
    let runner = Runner {
        outages: Outages::new(&today, timers, request.failure),
        traffic: Traffic::of(&today),
        datastore: Datastore::find(survey, &request.voters)?,
        leaders: Leader::both(survey),
        today: &today,
        lists_pods: !is_sweep,
    };
    // Each thread takes the next scenario, on a world of its own. Zones take longest, and come first.
    let worlds: Vec<_> = (0..rayon::current_num_threads()).map(|_| std::sync::Mutex::new(None)).collect();
    let run = |(index, (name, lost)): (usize, &(String, NodeSet))| {
        let slot = &worlds[rayon::current_thread_index().unwrap_or(0)];
        let mut slot = slot.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
        let scenario =
            slot.get_or_insert_with(|| today.clone()).with_rollback(|world| runner.scenario(world, name, lost));
        progress();
        (index, scenario)
    };
    let mut scenarios: Vec<_> = losses.iter().enumerate().par_bridge().map(run).collect();
    scenarios.sort_by_cached_key(|(index, scenario)| (Reverse(scenario.severity()), *index));
    let scenarios: Vec<_> = scenarios.into_iter().map(|(_, scenario)| scenario).collect();

    let failure_note = match request.failure {
        Failure::Unreachable => {
            "The Node objects are taken to remain; a cloud controller that deletes them frees what is stuck Terminating."
        }
        Failure::NotReady => {
            "The kubelet is taken to be alive and to stop evicted pods; if it cannot, they stay Terminating, as on an unreachable node."
        }
    };
    let autoscaler =
        roles::autoscaler(survey.cluster).map(|it| format!("{} may add nodes, which is not modelled.", it.path()));
    let of_traffic = runner.traffic.assumptions(&losses.iter().flat_map(|(_, lost)| lost.iter()).collect());
    let general = runner.datastore.note().into_iter().chain([timers_note, failure_note.to_owned()]);
    let assumptions = general.chain(autoscaler.clone()).chain(of_traffic).collect();
    let unknown = survey.why_no_pods().into_iter().map(str::to_owned).collect();
    let cheapest_gain = is_sweep.then(|| gain::cheapest(survey.cluster, &scenarios)).flatten();
    Ok(Outage {
        scenarios,
        unknown,
        assumptions,
        caveats: Vec::from_iter(autoscaler),
        cheapest_gain,
        more_workers: None,
    })
}

struct Runner<'a> {
    outages: Outages,
    traffic: Traffic,
    datastore: Datastore,
    leaders: [Leader; 2],
    today: &'a World<'a>,
    lists_pods: bool,
}

impl Runner<'_> {
    fn scenario(&self, world: &mut World, name: &str, lost: &NodeSet) -> Scenario {
        let (cluster, control_plane) = (world.model.cluster, self.datastore.after_losing(lost));
        let loss = self.outages.lose(world, lost, control_plane.control_plane_works());
        // A node that reports Ready=False still runs its containers, and they keep their Leases.
        let fails_over = control_plane.control_plane_works() && self.outages.failure == Failure::Unreachable;
        let failovers = self.leaders.each_ref().map(|leader| leader.failover(lost).filter(|_| fails_over));
        let delay = Delay(failovers[0]);
        let losses_during = self.traffic.losses(world, lost);
        let mut hit = BTreeMap::<WorkloadId, (usize, Option<u64>)>::new();
        for &(pod, evicted_after) in loss.pods.iter().filter(|(pod, _)| !cluster[*pod].is_finished()) {
            let id = cluster.workload_of(pod);
            let (_, first) = hit.entry(id).or_insert((world.ready_pods(id), None));
            *first = first.iter().copied().chain(evicted_after.filter(|_| cluster[pod].is_ready())).min();
        }

        let effects = self.outages.recover(world, &loss);
        let aftermath = Aftermath {
            today: self.today,
            world,
            effects: &effects,
            lost,
            control_plane_works: control_plane.control_plane_works(),
            delay,
        };
        let stranded: BTreeMap<_, _> =
            self.outages.stranded_runs(world, lost).map(|run| (run.template.workload, run)).collect();
        let is_touched = |&(&id, effect): &(&WorkloadId, &WorkloadEffect)| {
            effect.preempted_by.is_some() || effect.ready_at_best > self.today.ready_pods(id)
        };
        let touched = effects.workloads.iter().filter(is_touched).map(|(id, _)| id);
        touched.chain(stranded.keys()).for_each(|&id| _ = hit.entry(id).or_insert((self.today.ready_pods(id), None)));
        let impact = |(id, (ready_during, evicted_after))| {
            let mut impact = aftermath.impact(id, ready_during, evicted_after);
            stranded.get(&id).inspect(|run| aftermath.strand(&mut impact, run));
            impact
        };

        let eviction = |&(pod, after): &(cluster::PodId, Option<u64>)| {
            let metadata = &cluster[pod].metadata;
            PodEviction {
                namespace: metadata.namespace.clone(),
                name: metadata.name.clone(),
                evicted_after_seconds: after.map(|it| delay.time(it)),
                evicted_after_range: after.and_then(|it| delay.range(it)),
            }
        };
        let unknown_quorum = (control_plane.quorum == Quorum::Unknown)
            .then(|| "Whether the quorum holds is unknown; it is simulated as held.".to_owned());
        Scenario {
            name: name.to_owned(),
            lost: cluster.node_names(lost),
            timeline: timeline::events(cluster, &self.outages, &loss, &control_plane, lost.len(), failovers),
            control_plane,
            workloads: hit.into_iter().map(impact).collect(),
            traffic: merged(losses_during, self.traffic.losses(world, lost)),
            pods: self.lists_pods.then(|| loss.pods.iter().map(eviction).collect()),
            notes: unknown_quorum.into_iter().chain(shortfall(&aftermath)).collect(),
        }
    }
}

/// An address is lost for good, or else until pods are replaced.
fn merged(during: Vec<Loss>, mut after: Vec<Loss>) -> Vec<Loss> {
    let lasting = |loss: Loss| match after.iter().position(|other| other.object == loss.object) {
        Some(index) => {
            let mut lasting = after.remove(index);
            let for_good: FxHashSet<_> = lasting.lost_addresses.iter().cloned().collect();
            lasting.interrupted_addresses =
                loss.lost_addresses.into_iter().filter(|it| !for_good.contains(it)).collect();
            lasting.lost_addresses.extend(lasting.interrupted_addresses.clone());
            lasting
        }
        None => Loss { comes_back: true, ..loss },
    };
    let mut losses: Vec<_> = during.into_iter().map(lasting).collect();
    losses.append(&mut after);
    losses
}

/// How much the pods without a node ask for, and how much of that more room could not help.
fn shortfall(aftermath: &Aftermath) -> Option<String> {
    let is_pending = |it: &&Stuck| it.replaces.is_some() && matches!(it.cause, Cause::Unschedulable(_));
    let (mut pinned, mut movable) = (Resources::default(), Resources::default());
    for stuck in aftermath.effects.most_stuck.iter().filter(is_pending) {
        if aftermath.is_pinned(stuck) { &mut pinned } else { &mut movable }.add(&stuck.template.requests);
    }
    let describe = |(total, state): (&Resources, &str)| {
        let (cpu, memory) = (amount("cpu", total.cpu), amount("memory", total.memory));
        (total.pods > 0).then(|| format!("{} {state} ({cpu} CPU and {memory} of memory)", count(total.pods, "pod")))
    };
    let parts: Vec<_> =
        [(&movable, "that could move"), (&pinned, "pinned by volumes")].into_iter().filter_map(describe).collect();
    (!parts.is_empty()).then(|| format!("Left Pending, preemption included: {}.", parts.join("; ")))
}
