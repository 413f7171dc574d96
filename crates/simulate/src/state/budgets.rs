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
        // One pod is enough to name its workload.
        let mut last = None;
        let managed = stored.filter(move |&pod| {
            let id = Some(cluster.workload_of(pod));
            let names_another = id != last && cluster[pod].metadata.controlling_owner().is_some();
            last = if names_another { id } else { last };
            names_another
        });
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

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};
    use sketch::{Part, Sketch, budget, daemon_set, job, pod, stateful_set};

    use crate::api::eviction::EvictionRefusal;
    use crate::{Model, State, World};

    fn db(pods: usize) -> sketch::WorkloadSketch {
        stateful_set("app/db").on(&vec!["worker-1"; pods])
    }

    fn bare(count: usize) -> Vec<Value> {
        (0..count)
            .flat_map(|n| pod(&format!("app/loose-{n}")).pod_label("app", "db").on(&["worker-1"]).objects())
            .collect()
    }

    fn under(pods: impl Part, spec: Value) -> Sketch {
        let sketch = Sketch::with_nodes(0, 1).with(pods).with(budget("app/db", 0));
        let sketch = sketch.patched("PodDisruptionBudget", "", json!({"spec": {"minAvailable": null}}));
        sketch.patched("PodDisruptionBudget", "", json!({"spec": spec}))
    }

    fn unready(sketch: Sketch, pods: usize) -> Sketch {
        (0..pods).fold(sketch, |it, n| it.patched("Pod", &format!("db-{n}"), json!({"status": {"conditions": []}})))
    }

    /// `EXPECTED/DESIRED/ALLOWED`, and the HTTP status for evicting the first pod.
    fn answer(sketch: &Sketch) -> String {
        let cluster = sketch.cluster();
        let model = Model::new(&cluster);
        let (world, first) = (World::new(&model), cluster.pod_ids().next().unwrap().into());
        let status = world.budget_status(world.budgets_of(first).next().unwrap());
        let code = match world.may_evict(first) {
            Ok(()) => 201,
            Err(EvictionRefusal::SeveralBudgets(_)) => 500,
            Err(_) => 429,
        };
        match status.is_sync_failed {
            true => format!("SyncFailed {code}"),
            false => format!("{}/{}/{} {code}", status.expected, status.desired, status.disruptions_allowed()),
        }
    }

    #[test]
    fn budgets_allow_what_kubernetes_allows() {
        let (min, max) = (|it: Value| json!({"minAvailable": it}), |it: Value| json!({"maxUnavailable": it}));
        let always = json!({"minAvailable": 2, "unhealthyPodEvictionPolicy": "AlwaysAllow"});
        let second = json!({"spec": {"selector": {"matchLabels": {"app": "db"}}}});
        let two = under(db(3), min(json!(0))).with(budget("app/other", 0));
        let cases = [
            (under(db(3), min(json!("50%"))), "3/2/1 201"),
            (under(db(9), min(json!("90%"))), "9/9/0 429"),
            (under(db(1), max(json!("10%"))), "1/0/1 201"),
            (under(db(3), max(json!("34%"))), "3/1/2 201"),
            (under(db(2).patch(json!({"spec": {"replicas": 1}})), max(json!(0))), "1/1/1 201"),
            (under(db(3), json!({})), "0/0/0 429"),
            (under(bare(3), max(json!(1))), "0/0/0 429"),
            (under(bare(3), min(json!("50%"))), "0/0/0 429"),
            (under(bare(3), min(json!(2))), "3/2/1 201"),
            (under([db(2).objects(), bare(1)].concat(), max(json!(1))), "2/1/2 201"),
            (under(daemon_set("app/db").on(&["worker-1"; 3]), max(json!(1))), "SyncFailed 429"),
            (under(job("app/db").on(&["worker-1"; 3]), max(json!(1))), "SyncFailed 429"),
            (unready(under(db(3), min(json!(2))), 1), "3/2/0 201"),
            (unready(under(db(3), min(json!(2))), 2), "3/2/0 429"),
            (unready(under(db(3), always), 2), "3/2/0 201"),
            (unready(under(db(1), max(json!(1))), 1), "1/0/0 429"),
            (unready(under(db(1), min(json!(0))), 1), "1/0/0 429"),
            (under(stateful_set("app/db").on(&[""]), max(json!(0))), "1/1/0 201"),
            (two.patched("PodDisruptionBudget", "other", second), "3/0/3 500"),
        ];
        for (row, (sketch, expected)) in cases.iter().enumerate() {
            assert_eq!(answer(sketch), *expected, "row {row}");
        }
    }

    #[test]
    fn a_budget_is_spent_and_regained() {
        let cluster = under(db(3), json!({"maxUnavailable": 1})).cluster();
        let model = Model::new(&cluster);
        let (mut world, pods) = (World::new(&model), cluster.pod_ids().collect::<Vec<_>>());
        world.set_state(pods[0].into(), State::Gone);
        assert!(world.may_evict(pods[1].into()).is_err());
        world.set_state(pods[0].into(), State::Ready);
        assert!(world.may_evict(pods[1].into()).is_ok());
    }
}
