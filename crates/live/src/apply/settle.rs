//! Waits until a workload's pods have been replaced and are ready.

use std::collections::BTreeMap;
use std::time::Duration;

use advise::apply::{Standing, WorkloadStatus};
use advise::journal::{Cause, Rollout};
use cluster::{Kind, Text};
use serde_json::json;
use tokio::time::{Instant, sleep};

use super::status;
use crate::session::{Operator, Progress, Session};
use crate::write::{Address, WriteError};

/// How long a pod may have no node, or a budget may refuse, while nothing else happens.
/// The scheduler tries again within 10 s of a change that could help.
pub(crate) const GRACE: Duration = Duration::from_secs(20);
/// Old pods hold their room until they are gone, but one may take hours to stop, or sit on a dead node.
const TERMINATION_LIMIT: Duration = Duration::from_secs(60);
/// A StatefulSet may recreate a pod from the old template while its status lags.
const REVIVALS: u32 = 3;

pub(super) const PAUSED: &str = "it has been paused in the middle of its rollout";

/// The longer nothing has happened, the less often it is worth looking.
pub(crate) async fn pause(since: Instant) {
    sleep((since.elapsed() / 4).clamp(Duration::from_millis(250), Duration::from_secs(2))).await;
}

impl<O: Operator> Session<'_, O> {
    /// Waits while the rollout is underway. `None` where the workload was deleted meanwhile.
    pub(crate) async fn settle(&self, rollout: &Rollout) -> Result<Option<(WorkloadStatus, Standing)>, WriteError> {
        self.settle_by(rollout, |status| status.standing(rollout)).await
    }

    /// The same, for a caller with its own idea of when that is.
    pub(crate) async fn settle_by(
        &self,
        rollout: &Rollout,
        standing: impl Fn(&WorkloadStatus) -> Standing,
    ) -> Result<Option<(WorkloadStatus, Standing)>, WriteError> {
        let mut clock = Clock::new();
        let mut revivals = BTreeMap::new();
        let mut shown = String::new();
        loop {
            let Some(seen) = status::read(&self.objects, &rollout.target).await? else { return Ok(None) };
            let state = seen.describe(rollout);
            if state != shown {
                self.operator.tell(Progress::Replacing { workload: &rollout.workload, state: &state });
                shown = state;
            }
            clock.note(&seen);
            let (limit, stalled) = (self.options.timeout, clock.progressed.elapsed());
            match standing(&seen) {
                Standing::Complete if seen.has_terminating_pods() && stalled <= TERMINATION_LIMIT.min(limit) => {}
                Standing::Underway => {
                    if let Some((pod, why)) = seen.unschedulable.first()
                        && clock.is_stuck(&seen, limit)
                    {
                        return Err(WriteError::Blocked(format!("pod {pod} stays Pending: {why}")));
                    }
                    if stalled > limit {
                        let cause = seen.holdup().map(|holdup| format!(": {holdup}")).unwrap_or_default();
                        let what = format!("{} ({shown}){cause}", rollout.workload);
                        return Err(WriteError::TimedOut { what, after: limit });
                    }
                }
                standing => return Ok(Some((seen, standing))),
            }
            if rollout.cause == Cause::Fix {
                self.revive(&seen, &mut revivals).await?;
            }
            pause(clock.progressed).await;
        }
    }

    /// Replaces pods that never ran. The version makes sure that none has found a node since we looked.
    async fn revive(&self, seen: &WorkloadStatus, revivals: &mut BTreeMap<Text, u32>) -> Result<(), WriteError> {
        for metadata in seen.stranded().map(|pod| &pod.metadata) {
            let count = revivals.entry(metadata.name.clone()).or_default();
            if *count < REVIVALS {
                let address = Address::new(Kind::Pod, &metadata.namespace, &metadata.name);
                let unchanged = json!({"uid": metadata.uid, "resourceVersion": metadata.resource_version});
                *count += u32::from(self.objects.evict(&address, unchanged).await?.is_some());
            }
        }
        Ok(())
    }
}

/// When a workload last made progress, so that a long rollout has time and a stalled one has not.
struct Clock {
    progressed: Instant,
    stirred: Instant,
    /// The UIDs of the pods seen ready so far. A pod that flaps counts once.
    were_ready: Vec<Text>,
}

impl Clock {
    fn new() -> Self {
        Self { progressed: Instant::now(), stirred: Instant::now(), were_ready: Vec::new() }
    }

    fn note(&mut self, seen: &WorkloadStatus) {
        for pod in seen.pods.iter().filter(|pod| pod.is_ready()) {
            if !self.were_ready.contains(&pod.metadata.uid) {
                self.were_ready.push(pod.metadata.uid.clone());
                self.progressed = Instant::now();
            }
        }
        if seen.has_pods_in_transition() || seen.unschedulable.is_empty() {
            self.stirred = Instant::now();
        }
    }

    fn is_stuck(&self, seen: &WorkloadStatus, limit: Duration) -> bool {
        let grace = GRACE + Duration::from_secs(seen.min_ready_seconds());
        self.stirred.max(self.progressed).elapsed() > grace || self.progressed.elapsed() > limit
    }
}
