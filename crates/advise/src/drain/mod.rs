//! What draining nodes would do, whether an upgrade gets through, whether a node may go now, and how to drain it gently.

mod answer;
mod gate;
mod impact;
mod more_workers;
mod moves;
mod order;
mod progress;
mod quorum;
mod rolling;
mod unblock;

use std::cmp::Reverse;
use std::sync::{Mutex, PoisonError};

use cluster::{Kind, NodeId, NodeSet, Text, WorkloadType};
use rayon::prelude::*;
use simulate::World;
use simulate::scenario::drain::{self, Drained};

pub use answer::*;
pub use gate::{Gate, Objection};
pub use more_workers::advise_workers;
pub use moves::{DrainStep, Eviction, MovePlan, PodsToMove, plan_moves};
pub use rolling::{Bunched, MovedAgain, Rolling};

use self::impact::Aftermath;
use self::quorum::Margin;
use crate::outage::{OutageError, Targets};
use crate::quorum::{Datastore, Voters, VotersError};
use crate::traffic::{Backends, Traffic};
use crate::{Harm, NameError, ObjectRef, Survey, WorkloadName, roles};

/// The steps of `--apply` take far longer to find than the answer that they would be added to.
const MOST_PODS_TO_PLAN: usize = 1000;

#[derive(Clone, Debug, Default)]
pub struct Request {
    /// With none, each node alone, or all of them in a rolling upgrade.
    pub targets: Targets,
    /// For a rolling upgrade: how many workers go at once.
    pub rolling: Option<usize>,
    /// Whether to say if the named nodes may go now.
    pub gate: bool,
    /// The workloads that may suffer.
    pub accepted: Vec<WorkloadName>,
    /// The value of `-n`, for those names.
    pub namespace: Option<Text>,
    /// A lesser harm on which to say no too.
    pub fails_on: Option<Harm>,
    pub voters: Voters,
}

#[derive(Debug, thiserror::Error)]
pub enum DrainError {
    #[error(transparent)]
    Targets(#[from] OutageError),
    #[error(transparent)]
    Voters(#[from] VotersError),
    #[error(transparent)]
    Name(#[from] NameError),
}

impl Request {
    /// The named nodes, or else all.
    fn nodes(&self, survey: &Survey) -> Result<NodeSet, DrainError> {
        if self.targets.is_sweep() {
            return Ok(survey.model().all_nodes.clone());
        }
        Ok(self.targets.resolve(survey.cluster)?.pop().map(|(_, nodes)| nodes).unwrap_or_default())
    }

    /// The same request, with each accepted workload named as answers name it.
    ///
    /// A name that means no workload is an error, until the nodes are cordoned: an evicted bare pod is gone.
    fn resolved(&self, survey: &Survey) -> Result<Self, DrainError> {
        let cluster = survey.cluster;
        let has_begun = self.nodes(survey)?.iter().all(|node| cluster[node].spec.unschedulable);
        let in_full = |name: WorkloadName| match name.find(cluster) {
            Ok(id) => Ok(WorkloadName::from(&ObjectRef::from(&cluster[id]))),
            Err(NameError::NotFound { .. }) if has_begun => Ok(name),
            Err(error) => Err(error),
        };
        let names = self.accepted.iter().flat_map(|name| name.resolved(cluster, self.namespace.as_deref(), false));
        Ok(Self { accepted: names.map(in_full).collect::<Result<_, _>>()?, ..self.clone() })
    }

    /// The same with the nodes by name, for a run that looks many times: one that gets the labels later is not meant.
    pub fn fixed(&self, survey: &Survey) -> Result<Self, DrainError> {
        let nodes = survey.cluster.node_names(&self.nodes(survey)?).iter().map(Text::to_string).collect();
        Ok(Self { targets: Targets { nodes, ..Targets::default() }, ..self.resolved(survey)? })
    }

    fn failing_harm(&self, impact: &Impact) -> Option<Harm> {
        impact.harm().filter(|&harm| Some(harm) <= self.fails_on)
    }

    pub fn accepts(&self, workload: &ObjectRef) -> bool {
        self.accepted.iter().any(|name| name.matches(&workload.kind, &workload.namespace, &workload.name))
    }
}

impl Drain {
    /// What `--exit-code` says.
    pub fn is_no(&self, survey: &Survey, request: &Request) -> Result<bool, DrainError> {
        let request = &request.resolved(survey)?;
        let fails = |scenario: &Scenario| {
            scenario.is_serious_to(request)
                || scenario
                    .workloads
                    .iter()
                    .any(|it| request.failing_harm(it).is_some() && !request.accepts(&it.workload))
        };
        Ok(self.gate.as_ref().map_or_else(|| self.scenarios.iter().any(fails), |gate| !gate.may_go))
    }
}

/// `progress` is called after each drain that is played.
pub fn drain(survey: &Survey, request: &Request, progress: impl Fn() + Sync) -> Result<Drain, DrainError> {
    let request = &request.resolved(survey)?;
    let (nodes, judge) = (request.nodes(survey)?, Judge::new(survey, request)?);
    let (mut rolling, mut gate, mut apply) = (None, None, None);
    let scenarios = if let Some(max_unavailable) = request.rolling {
        let (scenarios, summary) = rolling::upgrade(&judge, &nodes, max_unavailable, &progress);
        rolling = Some(summary);
        scenarios
    } else if request.targets.is_sweep() {
        judge.each_alone(&progress)
    } else {
        let scenario = judge.play(&mut judge.today.clone(), &nodes);
        gate = request.gate.then(|| gate::decide(&judge, request, &nodes, &scenario));
        let is_small = drain::pods_to_evict(&judge.today, &nodes).len() <= MOST_PODS_TO_PLAN;
        apply = is_small.then(|| moves::plan(&judge, request, &nodes, &PodsToMove::All));
        vec![scenario]
    };
    let impacts = scenarios.iter().flat_map(|it| &it.workloads).chain(apply.iter().flat_map(|it| &it.workloads));
    let mut caveats = judge.caveats();
    caveats.extend(judge.backends.doubt(impacts.filter_map(Impact::restart)));
    let assumptions = [caveats.clone(), judge.assumptions()].concat();
    Ok(Drain { scenarios, rolling, gate, apply, more_workers: None, assumptions, caveats, unknown: judge.unknown })
}

/// What every drain of one cluster shares.
struct Judge<'a> {
    survey: &'a Survey<'a>,
    today: World<'a>,
    traffic: Traffic,
    backends: Backends<'a>,
    datastore: Datastore,
    unknown: Vec<String>,
}

impl<'a> Judge<'a> {
    fn new(survey: &'a Survey<'a>, request: &Request) -> Result<Self, DrainError> {
        let today = World::new(survey.model());
        let budgets = (survey.cluster.coverage.refused.contains(&Kind::PodDisruptionBudget))
            .then_some("the server refused to list disruption budgets");
        let unknown = survey.why_no_pods().into_iter().chain(budgets).map(str::to_owned).collect();
        let datastore = Datastore::find(survey, &request.voters)?;
        Ok(Self {
            survey,
            traffic: Traffic::of(&today),
            backends: Backends::of(survey.cluster),
            today,
            datastore,
            unknown,
        })
    }

    /// Each thread takes the next node, on a world of its own.
    fn each_alone(&self, progress: &(impl Fn() + Sync)) -> Vec<Scenario> {
        let worlds: Vec<_> = (0..rayon::current_num_threads()).map(|_| Mutex::new(None)).collect();
        let play = |node: NodeId| {
            let slot = &worlds[rayon::current_thread_index().unwrap_or(0)];
            let mut slot = slot.lock().unwrap_or_else(PoisonError::into_inner);
            let world = slot.get_or_insert_with(|| self.today.clone());
            progress();
            world.with_rollback(|world| self.play(world, &NodeSet::from_iter([node])))
        };
        let mut scenarios: Vec<_> = self.survey.cluster.node_ids().par_bridge().map(play).collect();
        scenarios.sort_by_cached_key(|scenario| (Reverse(scenario.severity()), scenario.nodes.clone()));
        scenarios
    }

    fn play(&self, world: &mut World, nodes: &NodeSet) -> Scenario {
        let drained = drain::drain(world, nodes);
        self.scenario(world, nodes, &drained)
    }

    /// `world` is as the drain left it.
    fn scenario(&self, world: &World, nodes: &NodeSet, drained: &Drained) -> Scenario {
        let (completes, workloads) = self.verdict(world, nodes, drained);
        Scenario {
            nodes: self.names(nodes),
            completes,
            control_plane: self.datastore.after_losing(nodes),
            costs_the_quorum: matches!(self.margin(nodes), Margin::Lost(_)),
            warnings: self.backends.warnings(workloads.iter().filter_map(Impact::restart)),
            workloads,
            traffic: self.traffic.losses(world, nodes),
            silent_once_off: self.traffic.resting_on(world, nodes),
            kubectl_flags: kubectl_flags(world, nodes, drained),
        }
    }

    fn verdict(&self, world: &World, nodes: &NodeSet, drained: &Drained) -> (Option<bool>, Vec<Impact>) {
        let (completes, workloads) = Aftermath { survey: self.survey, world, nodes, drained }.verdict();
        (completes.filter(|&completes| !completes || self.unknown.is_empty()), workloads)
    }

    fn margin(&self, nodes: &NodeSet) -> Margin {
        quorum::margin(self.survey, &self.datastore, nodes)
    }

    fn names(&self, nodes: &NodeSet) -> Vec<Text> {
        self.survey.cluster.node_names(nodes)
    }

    fn caveats(&self) -> Vec<String> {
        let cluster = self.survey.cluster;
        let budgets = (!cluster.has_read(Kind::PodDisruptionBudget) && self.unknown.is_empty()).then(|| {
            "The input has no disruption budget to judge by. If the cluster has any, they can block a drain.".to_owned()
        });
        let autoscaler =
            roles::autoscaler(cluster).map(|it| format!("{} may add nodes, which is not modelled.", it.path()));
        budgets.into_iter().chain(autoscaler).collect()
    }

    fn assumptions(&self) -> Vec<String> {
        self.datastore.note().into_iter().chain(self.traffic.assumptions(&self.today.model.all_nodes)).collect()
    }
}

/// A finished pod needs none of them, and is not among a world's pods.
fn kubectl_flags(world: &World, nodes: &NodeSet, drained: &Drained) -> Vec<&'static str> {
    let cluster = world.model.cluster;
    let mut staying = nodes.iter().flat_map(|node| world.pods_on(node));
    let leaving = || drained.leaving.values().flatten().map(|&(pod, _)| pod);
    let has_no_controller = |pod| world.id_of(pod).is_some_and(|id| cluster[id].metadata.controlling_owner().is_none());
    let flags = [
        ("--ignore-daemonsets", staying.any(|pod| cluster[world.pod(pod).workload].r#type == WorkloadType::DaemonSet)),
        ("--delete-emptydir-data", leaving().any(|pod| world.pod(pod).spec.empty_dirs().next().is_some())),
        ("--force", leaving().any(has_no_controller)),
    ];
    flags.into_iter().filter(|&(_, is_needed)| is_needed).map(|(flag, _)| flag).collect()
}
