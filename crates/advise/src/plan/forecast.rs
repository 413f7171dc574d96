//! What one taint, with some fixes, does to every workload.

use std::collections::BTreeMap;

use cluster::{NodeSet, Taint, WorkloadId, WorkloadType};
use rayon::prelude::*;
use simulate::eviction::withstands;
use simulate::isolation::{Fixes, Isolated, isolate};
use simulate::rollout::{self, Options};
use simulate::{Template, World};

use super::judge::{Judge, Judgement};
use super::{Outcome, When};
use crate::Survey;
use crate::explain::{Wording, near_miss};
use crate::traffic::{Loss, Traffic};

/// What all the forecasts of one plan share.
pub(super) struct Stage<'a> {
    pub survey: &'a Survey<'a>,
    /// The nodes to isolate.
    pub nodes: NodeSet,
    /// Every node that is not of the control plane.
    pub workers: NodeSet,
    pub today: World<'a>,
    /// The same, with the plan's labels.
    pub labelled: World<'a>,
    traffic: Traffic,
}

pub(super) struct Forecast<'a> {
    pub isolated: Isolated<'a>,
    /// Each workload that has a pod on the nodes, or whose outlook changes.
    pub judgements: BTreeMap<WorkloadId, Judgement>,
    pub traffic: Vec<Loss>,
}

impl<'a> Stage<'a> {
    pub fn new(survey: &'a Survey<'a>, nodes: NodeSet, labelled: Option<&'a simulate::Model<'a>>) -> Self {
        let mut workers = survey.model().all_nodes.clone();
        workers.remove_all(&survey.control_plane.nodes);
        workers.remove_all(&nodes);
        let today = World::new(survey.model());
        let labelled = labelled.map_or_else(|| today.clone(), World::new);
        Self { survey, nodes, workers, traffic: Traffic::of(&today), today, labelled }
    }

    /// The stage as it would be had these nodes never got the taint.
    pub fn without(&self, taint: &Taint) -> Self {
        let [today, labelled] = [&self.today, &self.labelled].map(|world| {
            let mut world = world.clone();
            world.lift(&self.nodes, taint);
            world
        });
        let (nodes, workers) = (self.nodes.clone(), self.workers.clone());
        Self { survey: self.survey, nodes, workers, traffic: Traffic::of(&today), today, labelled }
    }

    pub fn has_an_open_worker(&self) -> bool {
        self.workers.iter().any(|node| self.survey.cluster[node].is_open())
    }

    /// The taint goes without saying, so this tells what is wrong with the other nodes.
    pub fn why_no_node(&self, taint: &Taint, world: &World, template: &Template) -> String {
        let mut among: NodeSet = world.model.all_nodes.clone();
        let is_shut_out = !withstands(&template.spec, taint);
        if is_shut_out {
            among.remove_all(&self.nodes);
        }
        let cause = if among.is_empty() {
            "there is no worker".to_owned()
        } else {
            Wording { world, template }.no_node(&among)
        };
        match near_miss::of_toleration(&template.spec, taint).filter(|_| is_shut_out && !cause.is_empty()) {
            Some(miss) => format!("{cause}; {miss}"),
            None => cause,
        }
    }

    pub fn forecast(&self, taint: &Taint, fixes: &Fixes) -> Forecast<'a> {
        /// Each batch clones the worlds that it experiments on.
        const BATCH: usize = 2048;
        let isolated = isolate(&self.labelled, &self.nodes, taint, fixes);
        let ids: Vec<_> = self.survey.cluster.workload_ids().collect();
        let judge_batch = |batch: &[WorkloadId]| {
            let mut judge = Judge::new(self, &isolated);
            batch.iter().filter_map(|&id| Some((id, judge.judge(id, fixes.get(&id))?))).collect::<Vec<_>>()
        };
        let judgements = ids.par_chunks(BATCH).flat_map_iter(judge_batch).collect();
        let traffic = self.losses(&isolated, &judgements);
        Forecast { isolated, judgements, traffic }
    }

    fn losses(&self, isolated: &Isolated, judgements: &BTreeMap<WorkloadId, Judgement>) -> Vec<Loss> {
        let (cluster, fixes) = (self.survey.cluster, &isolated.world.fixes);
        let (mut world, mut changed) = (isolated.world.clone(), self.nodes.clone());
        let pushed_out = isolated.fates.iter().filter(|(_, fate)| fate.pushed_out_by.is_some());
        pushed_out
            .flat_map(|(&id, _)| &cluster[id].pods)
            .filter_map(|&pod| cluster.node_of(pod))
            .for_each(|node| changed.insert(node));
        // A pod that tolerates the taint by itself, and not by its template, takes its addresses along in the end.
        judgements
            .values()
            .flat_map(|judgement| &judgement.leaving_later)
            .for_each(|&pod| world.set_state(pod.into(), simulate::State::Gone));
        // A fix restarts its workload, whose pods may then land elsewhere. The unluckiest of some tries counts.
        let rolls =
            |id: &WorkloadId| matches!(cluster[*id].r#type, WorkloadType::Deployment | WorkloadType::StatefulSet);
        let rolled = || fixes.iter().filter(|(id, _)| rolls(id));
        rolled()
            .flat_map(|(&id, _)| &cluster[id].pods)
            .filter_map(|&pod| cluster.node_of(pod))
            .for_each(|node| changed.insert(node));
        let attempt = |seed| {
            world.and_back(|world| {
                rolled().for_each(|(&id, fix)| {
                    _ = rollout::play(world, id, Options { fix: Some(fix), seed, ..Options::default() })
                });
                self.traffic.losses(world, &changed)
            })
        };
        let tries = (0..if fixes.is_empty() { 1 } else { 8 }).map(attempt);
        let mut losses = tries
            .max_by_key(|losses| losses.iter().map(|it| it.lost_addresses.len()).sum::<usize>())
            .unwrap_or_default();
        for loss in &mut losses {
            loss.when = loss.causes.iter().filter_map(|id| judgements.get(id)?.when).min().unwrap_or(When::Now);
        }
        losses
    }
}

impl Forecast<'_> {
    pub fn taint(&self) -> &Taint {
        &self.isolated.taint
    }

    pub fn fixes(&self) -> &Fixes {
        &self.isolated.world.fixes
    }

    pub fn with_outcome(&self, outcome: Outcome) -> impl Iterator<Item = WorkloadId> {
        self.judgements.iter().filter(move |(_, judgement)| judgement.outcome == outcome).map(|(&id, _)| id)
    }

    pub fn ready_pods(&self, id: WorkloadId) -> usize {
        self.judgements.get(&id).map_or_else(|| self.isolated.ready_pods(id), |judgement| judgement.ready_after)
    }
}
