//! Stands for the Lease. It only saves work and Events: the writes are safe with any number of leaders.

use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::sleep;
use tracing::{info, warn};

use super::Shared;
use crate::request::causes;
use crate::write::Lease;

const RETRY_EVERY: Duration = Duration::from_secs(1);

pub(super) async fn stand(shared: Arc<Shared>, lease: Lease) {
    let set_leader = |is_leader| {
        shared.status().is_leader = is_leader;
        shared.wake_keeper.notify_one();
    };
    let mut last_cause = String::new();
    loop {
        match lease.acquire(|leader| info!(leader, "standing by")).await {
            Ok(mut held) => {
                info!("leading");
                last_cause.clear();
                set_leader(true);
                let _lost = held.guard(pending::<()>()).await;
                set_leader(false);
                warn!("lost the Lease");
            }
            Err(error) => {
                let cause = causes(&error);
                if cause != last_cause {
                    warn!(cause, "cannot take the Lease, and will try again");
                    last_cause = cause;
                }
                sleep(RETRY_EVERY).await;
            }
        }
    }
}
