//! What one taint, with some fixes, does to every workload.

use std::collections::BTreeMap;

use cluster::{NodeSet, Taint, WorkloadId, WorkloadType};
use simulate::scenario::isolation::{Fixes, Isolated, isolate};
use simulate::{Interleaving, World};

use super::verdict::{self, Verdict};
use super::{Outcome, When};
use crate::Survey;
use crate::traffic::{Loss, Traffic};

/// What all the forecasts of one plan share.
pub(crate) struct PlanContext<'a> {
    pub survey: &'a Survey<'a>,
    /// The nodes to isolate.
    pub nodes: NodeSet,
    /// Every node that is not of the control plane.
    pub workers: NodeSet,
    pub today: World<'a>,
    /// The same, with the plan's labels.
    pub labelled: World<'a>,
    pub traffic: Traffic,
}

pub(super) struct Forecast<'a> {
    pub isolated: Isolated<'a>,
    /// Each workload that has a pod on the nodes, or whose outlook changes.
    pub verdicts: BTreeMap<WorkloadId, Verdict>,
    pub traffic: Vec<Loss>,
}

impl<'a> PlanContext<'a> {
    pub fn new(survey: &'a Survey<'a>, nodes: NodeSet, labelled: Option<&'a simulate::Model<'a>>) -> Self {
        let mut workers = survey.model().all_nodes.clone();
        workers.remove_all(&survey.control_plane.nodes);
        workers.remove_all(&nodes);
        let today = World::new(survey.model());
        let labelled = labelled.map_or_else(|| today.clone(), World::new);
        Self { survey, nodes, workers, traffic: Traffic::of(&today), today, labelled }
    }

    /// The context as it would be had these nodes never got the taint.
    pub fn without(&self, taint: &Taint) -> Self {
        let [today, labelled] = [&self.today, &self.labelled].map(|world| {
            let mut world = world.clone();
            world.untaint(&self.nodes, taint);
            world
        });
        let (nodes, workers) = (self.nodes.clone(), self.workers.clone());
        Self { survey: self.survey, nodes, workers, traffic: Traffic::of(&today), today, labelled }
    }

    pub fn has_an_open_worker(&self) -> bool {
        self.workers.iter().any(|node| self.survey.cluster[node].is_open())
    }

    pub(super) fn forecast(&self, taint: &Taint, fixes: &Fixes) -> Forecast<'a> {
        let isolated = isolate(&self.labelled, &self.nodes, taint, fixes);
        let verdicts = verdict::of_all(self, &isolated);
        let traffic = self.losses(&isolated, &verdicts);
        Forecast { isolated, verdicts, traffic }
    }

    /// A fix restarts its workload, whose pods may then land elsewhere. So with fixes, the unluckiest order counts.
    fn losses(&self, isolated: &Isolated, verdicts: &BTreeMap<WorkloadId, Verdict>) -> Vec<Loss> {
        let cluster = self.survey.cluster;
        let is_rolled =
            |id: &WorkloadId| matches!(cluster[*id].r#type, WorkloadType::Deployment | WorkloadType::StatefulSet);
        let rolled: Vec<_> = isolated.fixes.keys().copied().filter(is_rolled).collect();
        let preempted = isolated.effects.workloads.iter().filter(|(_, it)| it.preempted_by.is_some()).map(|(id, _)| id);
        let moved = preempted.chain(&rolled).flat_map(|&id| &cluster[id].pods);
        let changed: NodeSet = moved.filter_map(|&pod| cluster.node_of(pod)).chain(self.nodes.iter()).collect();
        // A pod that tolerates the taint by itself, and not by its template, takes its addresses along in the end.
        let leaving_later: Vec<_> = verdicts.values().flat_map(|verdict| &verdict.leaving_later).copied().collect();

        let orders = Interleaving::enough().take(if rolled.is_empty() { 1 } else { usize::MAX });
        let tries = orders.map(|order| self.traffic.losses(&isolated.in_the_end(&order, &leaving_later), &changed));
        let mut losses = tries
            .max_by_key(|losses| losses.iter().map(|it| it.lost_addresses.len()).sum::<usize>())
            .unwrap_or_default();
        for loss in &mut losses {
            loss.when = loss.causes.iter().filter_map(|id| verdicts.get(id)?.when).min().unwrap_or(When::Now);
        }
        losses
    }
}

impl Forecast<'_> {
    pub fn taint(&self) -> &Taint {
        &self.isolated.taint
    }

    pub fn fixes(&self) -> &Fixes {
        &self.isolated.fixes
    }

    pub fn with_outcome(&self, outcome: Outcome) -> impl Iterator<Item = WorkloadId> {
        self.verdicts.iter().filter(move |(_, verdict)| verdict.outcome == outcome).map(|(&id, _)| id)
    }

    pub fn ready_pods(&self, id: WorkloadId) -> usize {
        self.verdicts.get(&id).map_or_else(|| self.isolated.ready_pods(id), |verdict| verdict.ready_after)
    }
}
