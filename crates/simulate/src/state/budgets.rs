//! Disruption budgets over a world's pods, so that they are spent and regained as pods go and come.

use cluster::{DisruptionBudget, LabelSelector, Phase, WorkloadId, WorkloadType};
use itertools::Itertools;

use super::{PodRef, State, World};
use crate::api::eviction::{BudgetStatus, EvictionRefusal, Scale};

impl<'m> World<'m> {
    pub fn budgets_of(&self, pod: PodRef) -> impl Iterator<Item = &'m DisruptionBudget> + use<'_, 'm> {
        let pod = self.pod(pod);
        let budgets = self.model.cluster.budgets.in_namespace(pod.namespace);
        budgets.filter(move |budget| budget.spec.selector.as_ref().is_some_and(|selector| selector.matches(pod.labels)))
    }

    /// Worked out from pods, because the stored status can be stale.
    pub fn budget_status(&self, budget: &DisruptionBudget) -> BudgetStatus {
        let Some(selector) = &budget.spec.selector else { return BudgetStatus::new(budget, 0, 0, || Scale::Known(0)) };
        let (mut selected, mut healthy) = (0, 0);
        for pod in self.select(Some(&budget.metadata.namespace), selector) {
            selected += 1;
            healthy += u32::from(self.state(pod) == State::Ready);
        }
        BudgetStatus::new(budget, selected, healthy, || self.scale(budget, selector))
    }

    /// What the Eviction API would answer now.
    pub fn may_evict(&self, pod: PodRef) -> Result<(), EvictionRefusal> {
        let has_not_started = self.id_of(pod).is_some_and(|id| self.model.cluster[id].phase == Phase::Pending);
        if !self.state(pod).is_running() || (has_not_started && self.state(pod) != State::Ready) {
            return Ok(());
        }
        match &self.budgets_of(pod).collect_vec()[..] {
            [] => Ok(()),
            [budget] => {
                let status = self.budget_status(budget);
                match status.lets_go(budget, self.state(pod) == State::Ready) {
                    true => Ok(()),
                    false => Err(EvictionRefusal::Budget { name: budget.metadata.name.clone(), status }),
                }
            }
            several => {
                Err(EvictionRefusal::SeveralBudgets(several.iter().map(|it| it.metadata.name.clone()).collect()))
            }
        }
    }

    /// Pending and finished pods name their controllers too. A pod with no controller adds nothing.
    fn scale(&self, budget: &DisruptionBudget, selector: &LabelSelector) -> Scale {
        let (cluster, namespace) = (self.model.cluster, Some(&*budget.metadata.namespace));
        let stored = cluster.select_pods(namespace, selector);
        let managed = stored.filter(|&pod| cluster[pod].metadata.controlling_owner().is_some());
        let created = self.select(namespace, selector).filter(|&pod| self.id_of(pod).is_none());
        let owners = managed.map(|pod| cluster.workload_of(pod)).chain(created.map(|pod| self.pod(pod).workload));
        let (mut total, mut has_custom_owner) = (0, false);
        for id in owners.dedup().unique() {
            match cluster[id].r#type {
                WorkloadType::DaemonSet | WorkloadType::Job | WorkloadType::CronJob | WorkloadType::Static => {
                    return Scale::Missing;
                }
                WorkloadType::Bare => continue,
                WorkloadType::Custom => has_custom_owner = true,
                WorkloadType::Deployment | WorkloadType::ReplicaSet | WorkloadType::StatefulSet => {}
            }
            total = self.replicas(id).saturating_add(total);
        }
        // Only the stored status tells whether a custom resource has a `/scale`, and what that says.
        match &budget.status {
            _ if !has_custom_owner => Scale::Known(total),
            Some(status) if status.conditions.iter().any(|it| it.reason == "SyncFailed") => Scale::Missing,
            Some(status) if status.expected_pods > 0 => Scale::Known(status.expected_pods.unsigned_abs()),
            _ => Scale::Assumed(total),
        }
    }

    fn replicas(&self, id: WorkloadId) -> u32 {
        let cluster = self.model.cluster;
        let active = || cluster[id].pods.iter().filter(|&&pod| cluster[pod].is_active()).count() as u32;
        cluster[id].controller.as_ref().map_or_else(active, |controller| controller.replicas())
    }
}
