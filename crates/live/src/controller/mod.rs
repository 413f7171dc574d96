//! Keeps the control plane closed as nodes join, rejoin and drift.
//!
//! A watch for each kind fills the `store`. The `assessor` plans from all of it, when it has changed, on a thread of
//! its own. The `keeper` alone writes: a taint that the assessor has approved to the journal, and the journal's taint
//! to the nodes. It never waits for the assessor. A standby does all the same but write.

mod assessor;
mod election;
mod events;
mod follow;
mod keeper;
mod metrics;
mod reload;
mod serve;
mod store;

use std::io;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use advise::Policy;
use advise::controller::Reason;
use tokio::net::TcpListener;
use tokio::sync::Notify;
use tokio::task::{JoinError, JoinSet};
use tracing::{info, warn};

use self::assessor::Assessed;
use self::keeper::Keeper;
use self::store::Store;
use crate::Connection;
use crate::write::Lease;

/// A dead API server must not keep the process from ending. The Lease then expires by itself.
const RELEASE_LIMIT: Duration = Duration::from_secs(5);

pub struct Settings<'a> {
    pub policy: Policy,
    /// Reads the policy again, or says why it cannot be used.
    pub reload: Option<&'a dyn Fn() -> Result<Policy, String>>,
    /// Writes nothing but Events, and so needs no Lease.
    pub is_audit: bool,
    /// Where to serve the probes and metrics: the first of these that is free.
    pub listen: &'a [SocketAddr],
    /// Names this process in the Lease and in Events.
    pub instance: String,
}

#[derive(Debug, thiserror::Error)]
pub enum ControllerError {
    #[error("cannot listen on {0}")]
    Listen(String, #[source] io::Error),
    #[error("cannot start the thread that plans")]
    Thread(#[from] rayon::ThreadPoolBuildError),
    #[error("a part of the controller has failed")]
    Failed(#[from] JoinError),
}

struct Shared {
    connection: Connection,
    is_audit: bool,
    store: Store,
    status: Mutex<Status>,
    wake_keeper: Notify,
    wake_assessor: Notify,
}

#[derive(Clone, Default)]
struct Status {
    policy: Arc<Policy>,
    is_policy_invalid: bool,
    is_leader: bool,
    assessed: Option<Arc<Assessed>>,
    waiting: Vec<Reason>,
    assessments: u64,
    taints_set: u64,
    labels_set: u64,
    write_errors: u64,
}

/// Runs until `stop` completes. Whatever goes wrong in the cluster is logged, and tried again.
pub async fn run(
    connection: &Connection,
    settings: Settings<'_>,
    stop: impl Future<Output = ()>,
) -> Result<(), ControllerError> {
    let Settings { policy, reload, is_audit, listen, instance } = settings;
    let refused = |error| ControllerError::Listen(advise::words::some_of(listen), error);
    let listener = TcpListener::bind(listen).await.map_err(refused)?;
    let address = listener.local_addr().map_err(refused)?;
    let shared = Arc::new(Shared::new(connection, policy, is_audit));
    let lease = (!is_audit).then(|| Lease::new(connection, Lease::CONTROLLER, &instance));
    let (events, sender) = events::queue(connection, &instance);
    let planner = assessor::planner()?;
    info!(version = env!("CARGO_PKG_VERSION"), cluster = connection.name(), %address, audit = is_audit, "started");

    let mut tasks = JoinSet::new();
    tasks.spawn(sender);
    tasks.spawn(serve::serve(shared.clone(), listener));
    tasks.spawn(assessor::assess_changes(shared.clone(), planner));
    for kind in store::kinds() {
        tasks.spawn(follow::follow(shared.clone(), kind));
    }
    if let Some(lease) = &lease {
        tasks.spawn(election::stand(shared.clone(), lease.clone()));
    }
    let ended = tokio::select! {
        () = stop => Ok(()),
        () = Keeper::new(&shared, events.clone()).keep() => Ok(()),
        () = reload::follow_policy(&shared, reload, &events) => Ok(()),
        Some(task) = tasks.join_next() => task.map_err(ControllerError::from),
    };
    tasks.shutdown().await;
    if let Some(lease) = lease
        && !matches!(tokio::time::timeout(RELEASE_LIMIT, lease.release()).await, Ok(Ok(())))
    {
        warn!("cannot release the Lease, which will expire by itself");
    }
    info!("stopped");
    ended
}

impl Shared {
    fn new(connection: &Connection, policy: Policy, is_audit: bool) -> Self {
        Self {
            connection: connection.clone(),
            is_audit,
            store: Store::default(),
            status: Mutex::new(Status { policy: policy.into(), ..Status::default() }),
            wake_keeper: Notify::new(),
            wake_assessor: Notify::new(),
        }
    }

    fn status(&self) -> MutexGuard<'_, Status> {
        lock(&self.status)
    }

    fn wake_both(&self) {
        self.wake_keeper.notify_one();
        self.wake_assessor.notify_one();
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
