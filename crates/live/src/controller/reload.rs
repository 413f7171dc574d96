//! Follows the policy file. It is read by its path each time, since a mounted ConfigMap changes by a swap of symlinks.

use std::time::Duration;

use advise::Policy;
use tracing::info;

use super::Shared;
use super::events::Events;

const READ_EVERY: Duration = Duration::from_secs(1);

pub(super) async fn follow_policy(shared: &Shared, read: Option<&dyn Fn() -> Result<Policy, String>>, events: &Events) {
    let Some(read) = read else { return std::future::pending().await };
    let mut taken = Ok(Policy::clone(&shared.status().policy));
    let mut previous = taken.clone();
    loop {
        tokio::time::sleep(READ_EVERY).await;
        let current = read();
        // Half of a file that is being written can be a valid policy, so it must read the same twice.
        if current == previous && current != taken {
            taken = current.clone();
            take(shared, &taken, events);
        }
        previous = current;
    }
}

fn take(shared: &Shared, read: &Result<Policy, String>, events: &Events) {
    shared.status().is_policy_invalid = read.is_err();
    match read {
        Ok(policy) => {
            shared.status().policy = policy.clone().into();
            shared.wake_both();
            info!("the policy has been reloaded");
        }
        Err(cause) => events.warn("InvalidPolicy", &[], &format!("keeping the last good policy: {cause}")),
    }
}
