//! The steps of `drain --apply`: one workload at a time, and the new pod first wherever a Deployment can do that.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use cluster::{Effect, NodeSet, PodId, Taint, Text, WorkloadId, WorkloadType, keys};
use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use simulate::scenario::drain::{drain_by, pods_to_evict};
use simulate::{Action, Interleaving, PodRef, Pods, State, World, run};

use super::gate::{Concerns, Objection};
use super::{DrainError, Impact, Judge, Outcome, Request, Scenario, order};
use crate::plan::disruption::max_unavailable;
use crate::plan::{self, Move, PlanContext};
use crate::traffic::Loss;
use crate::{ObjectRef, Survey, Warning, WorkloadName};

#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct MovePlan {
    pub nodes: Vec<Text>,
    /// Those of the nodes that are not cordoned yet.
    pub cordons: Vec<Text>,
    pub steps: Vec<DrainStep>,
    /// What these steps do to each workload. Worst first.
    pub workloads: Vec<Impact>,
    /// What answers today, and not afterwards.
    pub traffic: Vec<Loss>,
    /// Where requests can fail while these steps replace pods, one for each cause.
    pub traffic_warnings: Vec<Warning>,
    /// Why nothing would be written.
    pub refusals: Vec<String>,
    /// The values of `--accept` that would lift every refusal; null where none would, or there is none.
    pub goes_ahead_accepting: Option<BTreeSet<WorkloadName>>,
    pub warnings: Vec<String>,
    /// The last of the refusals: those that are about a workload.
    #[serde(skip)]
    pub objections: Vec<Objection>,
    /// The pods that are to leave, each as `namespace/name` under its UID.
    #[serde(skip)]
    pub pods: BTreeMap<Text, String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "action", rename_all = "camelCase")]
pub enum DrainStep {
    /// A rolling restart that starts each new pod before it stops an old one.
    Restart(Move),
    Evict(Eviction),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Eviction {
    pub workload: ObjectRef,
    /// The built-in controller, where it has one.
    pub target: Option<ObjectRef>,
    pub pod: Text,
    pub uid: Text,
    /// How many ready pods of the workload the next step waits for.
    pub ready_after: usize,
}

/// Like kubectl, a run lists the pods once. It would otherwise chase for ever a pod that tolerates the cordon.
pub enum PodsToMove {
    All,
    /// By UID.
    Only(BTreeSet<Text>),
}

impl DrainStep {
    pub fn workload(&self) -> &ObjectRef {
        match self {
            Self::Restart(moving) => &moving.workload,
            Self::Evict(eviction) => &eviction.workload,
        }
    }
}

impl MovePlan {
    pub fn has_nothing_to_do(&self) -> bool {
        self.cordons.is_empty() && self.steps.is_empty()
    }

    pub fn pod_names(&self) -> Vec<String> {
        self.pods.values().cloned().sorted().collect()
    }

    pub fn refuse(&mut self, reason: String) {
        self.refusals.insert(0, reason);
        self.goes_ahead_accepting = None;
    }

    pub fn impact_on(&self, workload: &ObjectRef) -> Option<&Impact> {
        self.workloads.iter().find(|it| it.workload == *workload)
    }

    /// The workloads that block `kubectl drain` or have a gap in it, and that these steps move with neither.
    pub fn spares<'a>(&'a self, plain: &'a Scenario) -> impl Iterator<Item = &'a Impact> {
        let just_moves = |it: &&Impact| self.impact_on(&it.workload).is_some_and(|own| own.outcome == Outcome::Moves);
        plain.workloads.iter().filter(|it| it.outcome != Outcome::Moves).filter(just_moves)
    }

    /// The refusals, and what the remaining steps now cost that `agreed` did not.
    pub fn objections_since(&self, agreed: &Self, request: &Request) -> Vec<String> {
        let is_worse = |it: &&Impact| {
            // A Job comes and goes by itself, and serves nobody while it runs.
            !matches!(it.workload.kind.as_str(), "Job" | "CronJob")
                && it.is_worse_than(agreed.impact_on(&it.workload))
                && !request.accepts(&it.workload)
        };
        let worse = self.workloads.iter().filter(is_worse).map(|it| {
            let (path, Impact { ready_before, ready_lowest, ready_after, .. }) = (it.workload.path(), it);
            let why = it.reasons.first().map(|why| format!(": {why}")).unwrap_or_default();
            format!("{path} would now fall from {ready_before} ready to {ready_lowest} and end with {ready_after}, which the plan did not show{why}")
        });
        if self.refusals.is_empty() { worse.collect() } else { self.refusals.clone() }
    }
}

pub fn plan_moves(survey: &Survey, request: &Request, pods: &PodsToMove) -> Result<MovePlan, DrainError> {
    Ok(plan(&Judge::new(survey, request)?, request, &request.nodes(survey)?, pods))
}

pub(super) fn plan(judge: &Judge, request: &Request, nodes: &NodeSet, which: &PodsToMove) -> MovePlan {
    let (survey, cluster) = (judge.survey, judge.survey.cluster);
    let mut pods: Vec<_> =
        pods_to_evict(&judge.today, nodes).into_iter().filter_map(|it| judge.today.id_of(it)).collect();
    if let PodsToMove::Only(uids) = which {
        pods.retain(|&pod| uids.contains(&cluster[pod].metadata.uid));
    }
    let context = PlanContext::new(survey, nodes.clone(), None);
    let mut planner = Planner { context: &context, world: judge.today.clone(), script: Vec::new(), steps: Vec::new() };
    planner.act(Action::Cordon(nodes.clone()));
    planner.move_all(&pods);
    let Planner { world, mut script, mut steps, .. } = planner;

    let refs = pods.iter().map(|&pod| PodRef::from(pod)).collect_vec();
    // Asking once more records why the others stay.
    script
        .push(Action::Evict(Pods::These(refs.iter().copied().filter(|&pod| world.state(pod).is_running()).collect())));
    let mut world = judge.today.clone();
    let drained = drain_by(&mut world, &refs, &script);
    let (_, workloads) = judge.verdict(&world, nodes, &drained);

    let mut concerns = Concerns::of(judge, request, nodes, &workloads);
    for impact in &workloads {
        if let Some(data) = &impact.leaves_data {
            concerns.object(request, impact, &format!("would start on another node without its data in {data}"));
        }
        if impact.moves_to.iter().filter_map(|name| cluster.node_named(name)).any(|node| nodes.contains(node)) {
            let path = impact.workload.path();
            concerns.warnings.push(format!("{path} tolerates the cordon, and its new pod may come back"));
        }
    }
    // Of an accepted workload, the run waits only for the pods that are certain to come.
    for step in &mut steps {
        if let DrainStep::Evict(eviction) = step
            && request.accepts(&eviction.workload)
            && let Some(impact) = workloads.iter().find(|it| it.workload == eviction.workload)
        {
            eviction.ready_after = eviction.ready_after.min(impact.ready_after);
        }
    }
    let to_accept = |Objection { workload, can_be_accepted, .. }: &Objection| {
        let id = cluster.workload_named(&workload.kind, &workload.namespace, &workload.name)?;
        can_be_accepted.then(|| WorkloadName::of(cluster, id))
    };
    let names: Option<BTreeSet<_>> = concerns.objections.iter().map(to_accept).collect();
    let mut open = nodes.clone();
    open.remove_all(judge.today.cordoned());
    MovePlan {
        nodes: judge.names(nodes),
        cordons: judge.names(&open),
        steps,
        traffic_warnings: judge.backends.warnings(workloads.iter().filter_map(Impact::restart)),
        workloads,
        traffic: judge.traffic.losses(&world, nodes),
        refusals: concerns.reasons(),
        goes_ahead_accepting: names.filter(|names| !names.is_empty() && concerns.general.is_empty()),
        warnings: concerns.warnings,
        objections: concerns.objections,
        pods: pods.iter().map(|&pod| (cluster[pod].metadata.uid.clone(), cluster[pod].metadata.path())).collect(),
    }
}

/// Finds the steps in one order of scheduling. The script that it leaves is then judged in many.
struct Planner<'a> {
    context: &'a PlanContext<'a>,
    world: World<'a>,
    script: Vec<Action>,
    steps: Vec<DrainStep>,
}

impl Planner<'_> {
    fn act(&mut self, action: Action) {
        run(&mut self.world, std::slice::from_ref(&action), &Interleaving::nth(0));
        self.script.push(action);
    }

    /// A pod that is refused is asked for again after the others, whose leaving may free it.
    fn move_all(&mut self, pods: &[PodId]) {
        let (cluster, layer) = (self.context.survey.cluster, order::layers(self.context.survey));
        let by_workload = pods.iter().copied().into_group_map_by(|&pod| cluster.workload_of(pod));
        let mut waiting = by_workload.into_iter().sorted_by_cached_key(|&(id, _)| (layer(id), id)).collect_vec();
        for (_, pods) in &mut waiting {
            // An ordered StatefulSet creates no pod while a lower ordinal is missing.
            pods.sort_by_key(|&pod| (cluster[pod].is_ready(), Reverse(cluster[pod].ordinal())));
        }
        loop {
            let steps = self.steps.len();
            for (id, pods) in &mut waiting {
                self.surge(*id, pods);
                pods.retain(|&pod| !self.evict(*id, pod));
            }
            if steps == self.steps.len() {
                return;
            }
        }
    }

    /// Restarts the workload if it is a Deployment whose rollout stops no pod before the new one is ready. Any other
    /// rollout would take pods down without asking their budget.
    fn surge(&mut self, id: WorkloadId, pods: &[PodId]) {
        let cluster = self.context.survey.cluster;
        let running = pods.iter().copied().filter(|&pod| self.world.state(pod.into()).is_running()).collect_vec();
        let Some(controller) = cluster[id].controller.as_deref() else { return };
        let spec = &controller.template().spec;
        if cluster[id].r#type != WorkloadType::Deployment
            || running.is_empty()
            || max_unavailable(controller, controller.replicas() as usize) > 0
            || spec.tolerates(&Taint::new(keys::UNSCHEDULABLE, "", Effect::NoSchedule))
        {
            return;
        }
        // A restart replaces the pods of other nodes too. That is not worth their emptyDirs where an eviction will do.
        let has_others = self.world.ready_pods(id) > running.len();
        if has_others && spec.empty_dirs().next().is_some() && self.world.may_evict(running[0].into()).is_ok() {
            return;
        }
        let Ok(step) = plan::choose(self.context, id, &running, false) else { return };
        if let plan::Step::Restart(moving) = &step
            && plan::rehearse(&mut self.world, id, &step, &running).is_ok()
        {
            self.script.push(Action::Rollout(id));
            self.steps.push(DrainStep::Restart(moving.clone()));
        }
    }

    /// Whether the pod is dealt with.
    fn evict(&mut self, id: WorkloadId, pod: PodId) -> bool {
        let (cluster, ready_before) = (self.context.survey.cluster, self.world.ready_pods(id));
        if self.world.state(pod.into()) == State::Gone {
            return true;
        }
        let action = Action::Evict(Pods::These(vec![pod.into()]));
        let is_let_go = self.world.with_rollback(|world| {
            run(world, std::slice::from_ref(&action), &Interleaving::nth(0));
            !world.state(pod.into()).is_running()
        });
        if is_let_go {
            self.act(action);
            let is_a_run = matches!(cluster[id].r#type, WorkloadType::Job | WorkloadType::CronJob);
            self.steps.push(DrainStep::Evict(Eviction {
                workload: (&cluster[id]).into(),
                target: cluster[id].controller.as_ref().map(|own| ObjectRef::new(own.kind, &own.metadata)),
                pod: cluster[pod].metadata.name.clone(),
                uid: cluster[pod].metadata.uid.clone(),
                // A Job's new pod may finish before it is seen ready.
                ready_after: if is_a_run { 0 } else { self.world.ready_pods(id).min(ready_before) },
            }));
        }
        is_let_go
    }
}
