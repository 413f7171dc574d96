//! The rollouts that an earlier run started and did not see end, and when a plan waits for them.

use cluster::{Effect, Pod, Taint};
use schemars::JsonSchema;
use serde::Serialize;

use super::{Plan, Request, Step};
use crate::journal::{Cause, Rollout};
use crate::policy::Choice;
use crate::{ObjectRef, Survey, WorkloadName};

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Unfinished {
    pub cause: Cause,
    pub workload: ObjectRef,
    /// The built-in controller.
    pub target: ObjectRef,
    /// How many pods are ready at its end.
    pub ready: usize,
    /// A pod that holds it up; null where none does.
    pub holdup: Option<String>,
    /// The value for `--skip` with which a run does not wait for it.
    pub skip: WorkloadName,
    /// Whether the run waits for it before any step. Otherwise it waits just before the moves.
    pub comes_first: bool,
}

impl Unfinished {
    pub fn rollout(&self) -> Rollout {
        Rollout { cause: self.cause, workload: self.workload.clone(), target: self.target.clone(), ready: self.ready }
    }
}

impl Plan {
    pub fn has_nothing_to_do(&self) -> bool {
        self.steps.is_empty() && self.unfinished.is_empty()
    }

    /// The steps before the moves, and the moves.
    pub fn changes_and_moves(&self) -> (&[Step], &[Step]) {
        self.steps.split_at(self.steps.partition_point(|step| step.as_move().is_none()))
    }

    /// A new taint needs its fixes in place. A node that joins an isolated control plane must not wait for them.
    pub(super) fn order_the_waits(&mut self, journalled: Option<&Taint>) {
        let is_a_repair = self.safe
            && self.steps.iter().any(|step| matches!(step, Step::Taint { .. }))
            && journalled.is_some_and(|it| it.effect != Effect::NoExecute && self.taint == Some(it.to_string()));
        for each in &mut self.unfinished {
            each.comes_first = each.cause == Cause::Fix && !is_a_repair;
        }
    }
}

/// Those that this plan asks for too. Others must not hold it up, as they may be stuck.
pub(super) fn awaited(survey: &Survey, request: &Request, started: &[Rollout]) -> Vec<Unfinished> {
    let cluster = survey.cluster;
    let awaited = |Rollout { cause, workload, target, ready }: &Rollout| {
        let id = cluster.workload_named(&workload.kind, &workload.namespace, &workload.name)?;
        let is_among = |choices: &[Choice]| choices.iter().any(|it| it.workload.matches_workload(&cluster[id]));
        let is_asked_for = if *cause == Cause::Fix { is_among(&survey.choices.fixes) } else { request.move_pods };
        (is_asked_for && !is_among(&survey.choices.skips)).then(|| Unfinished {
            cause: *cause,
            workload: workload.clone(),
            target: target.clone(),
            ready: *ready,
            holdup: cluster[id].pods.iter().find_map(|&pod| holdup(&cluster[pod])),
            skip: WorkloadName::of(cluster, id),
            comes_first: false,
        })
    };
    started.iter().filter_map(awaited).collect()
}

/// How this pod keeps a rollout from ending, if it does.
pub(crate) fn holdup(pod: &Pod) -> Option<String> {
    let path = pod.metadata.path();
    if pod.is_waiting_for_a_node() {
        Some(format!("pod {path} has no node"))
    } else if pod.is_active() && !pod.is_ready() {
        Some(format!("pod {path} on {} is not ready", pod.node_name))
    } else {
        None
    }
}
