//! Requests to the Eviction API, asked again for as long as anything changes.

use super::Run;
use crate::api::eviction::{EvictionRefusal, Hold};
use crate::cause::Cause;
use crate::controllers::creation::eviction_webhook_refusal;
use crate::controllers::operators::{self, Eviction, Reaction};
use crate::controllers::{self, Removal};
use crate::state::{PodRef, Waiting};

impl Run<'_, '_> {
    pub(super) fn evict(&mut self, mut pods: Vec<PodRef>) {
        fastrand::Rng::with_seed(self.order.seed).shuffle(&mut pods);
        loop {
            let mut refused = Vec::new();
            for &pod in &pods {
                if let Err(refusal) = self.try_to_evict(pod) {
                    refused.push((pod, Cause::EvictionRefused(refusal)));
                }
            }
            let has_settled = refused.len() == pods.len() && self.waiting.active.is_empty();
            let arrivals = self.trace.arrivals.len();
            self.settle();
            self.trace.has_conflicts |= !refused.is_empty();
            for &(pod, _) in &refused {
                self.trace.touch(self.world, self.world.pod(pod).workload).has_waited_for_a_budget = true;
            }
            if refused.is_empty() || (has_settled && arrivals == self.trace.arrivals.len()) {
                for (pod, cause) in refused {
                    self.trace.touch(self.world, self.world.pod(pod).workload).not_evicted.push((pod, cause));
                }
                return;
            }
            pods = refused.into_iter().map(|(pod, _)| pod).collect();
        }
    }

    /// One request to the Eviction API, with whatever the pod's operator does about it.
    fn try_to_evict(&mut self, pod: PodRef) -> Result<(), EvictionRefusal> {
        if let Some(refusal) = eviction_webhook_refusal(self.world, self.world.pod(pod).namespace) {
            return Err(EvictionRefusal::Webhook(refusal));
        }
        let Eviction::After(reaction) = operators::eviction(self.world, pod)? else {
            self.remove_by_eviction(pod);
            return Ok(());
        };
        match reaction {
            Reaction::LiveMigration => self.migrate(pod)?,
            _ => self.remove_by_eviction(pod),
        }
        self.trace.touch(self.world, self.world.pod(pod).workload).reaction = Some(reaction);
        Ok(())
    }

    /// Deletes the pod only once another runs in its place.
    fn migrate(&mut self, pod: PodRef) -> Result<(), EvictionRefusal> {
        let (id, template) = (self.world.pod(pod).workload, controllers::replacement_template(self.world, pod));
        let refusal = EvictionRefusal::Operator { budget: None, hold: Hold::NoNodeToMigrateTo };
        let (target, arrivals) = (Waiting::new(template, self.world.original_of(pod)), self.trace.arrivals.len());
        let next = self.world.next_pod();
        self.want(target);
        self.settle();
        if !self.take_waiting(|it| it.template.workload == id).is_empty() {
            // A try that changed nothing must not look like progress.
            if self.world.next_pod() == next {
                self.trace.arrivals.truncate(arrivals);
            }
            return Err(refusal);
        }
        self.delete(pod);
        self.trace.touch(self.world, id).pods_removed += 1;
        Ok(())
    }

    fn remove_by_eviction(&mut self, pod: PodRef) {
        let id = self.world.pod(pod).workload;
        let assumed = self.world.budgets_of(pod).find(|budget| !self.world.budget_status(budget).is_certain);
        let own = self.trace.touch(self.world, id);
        own.causes.extend(assumed.map(|budget| Cause::BudgetScaleUnknown(budget.metadata.name.clone())));
        let together = own.pods_removed + 1;
        self.remove(pod, Removal::Evicted { together });
        if self.order.evicts_one_by_one {
            self.settle();
        }
    }
}
