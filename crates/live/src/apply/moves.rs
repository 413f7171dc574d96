//! Moves one workload off the control plane.

use std::collections::BTreeSet;
use std::sync::Arc;

use advise::journal::{Cause, Rollout};
use advise::plan::Move;
use advise::words::some_of;
use cluster::{Kind, Pod, Text};
use serde_json::json;
use tokio::time::Instant;

use super::Action;
use super::settle::{GRACE, pause};
use super::sighting::{Sighting, ordinal};
use super::steps::Executor;
use crate::RequestError;
use crate::session::{Operator, Progress};
use crate::write::{Address, WriteError};

impl<O: Operator> Executor<'_, O> {
    pub async fn relocate(&self, cause: Cause, moving: &Move, nodes: &[Text]) -> Result<(), WriteError> {
        let Move { workload, target, ready_after, .. } = moving;
        let before = Sighting::take(&self.session.objects, target).await?;
        let before = match still_movable(cause, moving, before, nodes) {
            Ok(before) => before,
            Err(reason) => {
                self.report(workload, Action::Skipped { reason });
                return Ok(());
            }
        };
        let rollout = Rollout { cause, workload: workload.clone(), target: target.clone(), ready: *ready_after };
        self.writer.start(&rollout).await?;
        let after = match cause {
            Cause::Eviction => self.evict_each(&rollout, &before, nodes).await?,
            _ => {
                self.writer.restart(&Address::of(target)?).await?;
                self.settled(&rollout).await?
            }
        };
        self.writer.journal.update(|journal| journal.finish(&rollout)).await?;

        let after = after.as_ref().unwrap_or(&before);
        let is_new = |pod: &&Arc<Pod>| before.pods.iter().all(|old| old.metadata.uid != pod.metadata.uid);
        let returned = node_names(after.active_on(nodes).filter(is_new));
        if !returned.is_empty() {
            let nodes = some_of(returned);
            return Err(WriteError::Blocked(format!(
                "the new pods of {workload} went to {nodes} in spite of the taint"
            )));
        }
        let (from, to) = (node_names(before.active_on(nodes)), node_names(after.active().filter(is_new)));
        self.report(workload, Action::Moved { ready: after.ready(), desired: after.desired(), from, to });
        Ok(())
    }

    async fn settled(&self, rollout: &Rollout) -> Result<Option<Sighting>, WriteError> {
        if self.is_dry_run() { Ok(None) } else { self.session.settle(rollout).await }
    }

    /// Highest ordinal first, as a StatefulSet's own rollout goes.
    async fn evict_each(
        &self,
        rollout: &Rollout,
        before: &Sighting,
        nodes: &[Text],
    ) -> Result<Option<Sighting>, WriteError> {
        let mut pods: Vec<_> = before.active_on(nodes).collect();
        pods.sort_by_key(|pod| std::cmp::Reverse(ordinal(pod)));
        let mut last = None;
        for pod in pods {
            self.evict(rollout, pod).await?;
            last = self.settled(rollout).await?;
        }
        Ok(last)
    }

    /// A budget's count lags the pods, so a refusal must last before it is final.
    async fn evict(&self, rollout: &Rollout, pod: &Pod) -> Result<(), WriteError> {
        let address = Address::new(Kind::Pod, &pod.metadata.namespace, &pod.metadata.name);
        let patience = if self.is_dry_run() { Default::default() } else { GRACE.min(self.session.options.timeout) };
        let (started, mut is_told) = (Instant::now(), false);
        loop {
            let refusal = match self.session.objects.evict(&address, json!({"uid": pod.metadata.uid})).await {
                Err(WriteError::Request(RequestError::Budget(refusal))) => refusal,
                other => return other.map(drop),
            };
            if started.elapsed() >= patience {
                return Err(WriteError::Blocked(format!("pod {} may not be evicted: {refusal}", pod.metadata.path())));
            }
            if !std::mem::replace(&mut is_told, true) {
                self.session.operator.tell(Progress::Replacing { workload: &rollout.workload, state: &refusal });
            }
            pause(started).await;
        }
    }
}

/// Earlier moves take time, so what the plan saw may no longer hold.
fn still_movable(
    cause: Cause,
    moving: &Move,
    seen: Option<Sighting>,
    nodes: &[Text],
) -> Result<Sighting, &'static str> {
    let seen = seen.ok_or("it has been deleted")?;
    let takes_the_last_ready_pod = seen.ready() == 1 && seen.active_on(nodes).any(|pod| pod.is_ready());
    match cause {
        _ if seen.active_on(nodes).next().is_none() => Err("its pods have already left"),
        Cause::Restart if !seen.rolls() => Err("it has been paused"),
        Cause::Restart if seen.is_observed() && !seen.is_rolled_out() => Err("it is in the middle of a rollout"),
        Cause::Eviction if takes_the_last_ready_pod && !moving.has_gap => Err("it is down to one ready pod"),
        Cause::Eviction if seen.ready() < seen.desired() => Err("not all its pods are ready"),
        _ => Ok(seen),
    }
}

fn node_names<'a>(pods: impl Iterator<Item = &'a Arc<Pod>>) -> Vec<Text> {
    let names: BTreeSet<_> = pods.map(|pod| pod.node_name.clone()).filter(|name| !name.is_empty()).collect();
    names.into_iter().collect()
}
