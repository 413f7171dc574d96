//! Rebuilds the cluster from the store and assesses it, when it has changed, and never too often.

use std::sync::Arc;
use std::time::Duration;

use advise::Policy;
use advise::controller::{Assessment, assess};
use cluster::{Cluster, Coverage};
use futures::FutureExt;
use rayon::{ThreadPool, ThreadPoolBuildError, ThreadPoolBuilder};
use tokio::time::{Instant, sleep};

use super::Shared;
use super::store::Snapshot;

/// Changes come in bursts.
const DEBOUNCE: Duration = Duration::from_millis(200);
/// Resting this many times as long as the work took keeps it to a tenth of a processor.
const REST: u32 = 9;
const LONGEST_REST: Duration = Duration::from_secs(60);

/// An assessment holds only under its policy, and for as long as no watch breaks.
pub(super) struct Assessed {
    pub assessment: Assessment,
    pub policy: Arc<Policy>,
    pub epoch: u64,
}

/// One thread, so that memory does not grow with the machine, and its own, so that no repair queues behind a plan.
pub(super) fn planner() -> Result<ThreadPool, ThreadPoolBuildError> {
    ThreadPoolBuilder::new().num_threads(1).build()
}

pub(super) async fn assess_changes(shared: Arc<Shared>, planner: ThreadPool) {
    loop {
        shared.wake_assessor.notified().await;
        sleep(DEBOUNCE).await;
        // Without its word, the kubelets tell the version.
        let server_version = match shared.store.epoch() {
            Some(_) => shared.connection.server_version().await.ok().flatten(),
            None => continue,
        };
        // The snapshot covers whatever has woken us since.
        shared.wake_assessor.notified().now_or_never();
        let Some(Snapshot { records, coverage, epoch }) = shared.store.snapshot() else { continue };
        let (started, policy) = (Instant::now(), shared.status().policy.clone());
        let (answer, answered) = tokio::sync::oneshot::channel();
        let owner = shared.clone();
        planner.spawn(move || {
            let assessment = assess(&Cluster::new(records, Coverage { server_version, ..coverage }), &policy);
            owner.store.pool.release_unused();
            // Nobody listens once the controller is stopping.
            let _ = answer.send(Assessed { assessment, policy, epoch });
        });
        let Ok(assessed) = answered.await else { return };
        {
            let mut status = shared.status();
            status.assessed = Some(assessed.into());
            status.assessments += 1;
        }
        shared.wake_keeper.notify_one();
        sleep((started.elapsed() * REST).min(LONGEST_REST)).await;
    }
}
