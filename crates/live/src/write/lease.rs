//! A Lease in kube-system: for runs to take turns, and for controllers to elect a leader.
//!
//! Clocks differ between machines, so a timestamp alone never makes a Lease free: we also watch it stand still.

use std::time::Duration;

use cluster::ConfigMap;
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep, timeout_at};

use super::objects::Race;
use super::{Address, Objects, WriteError};
use crate::Connection;

const DURATION: Duration = Duration::from_secs(15);
const RENEW_EVERY: Duration = Duration::from_secs(2);
/// How long one renewal may take before it is tried again.
const RENEWAL_LIMIT: Duration = Duration::from_secs(5);
/// How long a Lease that has run out by our clock must also stand still. A live holder renews within that time.
const STILLNESS: Duration = Duration::from_secs(6);
const LOOK_EVERY: Duration = Duration::from_millis(500);

/// One process's claim on one Lease.
#[derive(Clone)]
pub struct Lease {
    objects: Objects,
    address: Address,
    identity: String,
}

/// Renews the Lease until it is dropped. Dropping does not release it: see [`Lease::release`].
pub struct Held {
    name: String,
    renewal: JoinHandle<()>,
}

impl Lease {
    /// The Lease of `apply`, `undo` and `drain --apply`.
    pub const TURN: &str = "quarterdeck";
    pub const CONTROLLER: &str = "quarterdeck-controller";

    /// `holder` tells people who holds it. A random suffix makes it unique.
    pub fn new(connection: &Connection, name: &str, holder: &str) -> Self {
        let identity = format!("{holder}_{:08x}", fastrand::u32(..));
        Self { objects: Objects::new(connection), address: Self::address(name), identity }
    }

    pub fn address(name: &str) -> Address {
        let namespace = ConfigMap::JOURNAL_NAMESPACE.to_owned();
        Address { api_version: "coordination.k8s.io/v1", plural: "leases", namespace, name: name.to_owned() }
    }

    /// Waits for as long as it takes. `waiting` is told of each holder that is in the way.
    pub async fn acquire(&self, mut waiting: impl FnMut(&str)) -> Result<Held, WriteError> {
        let mut watch = Stillness::default();
        let mut announced = String::new();
        loop {
            let started = Instant::now();
            let current = self.objects.get(&self.address).await?;
            match current.as_ref().and_then(|lease| self.rival(lease).filter(|_| !watch.has_expired(lease))) {
                Some(rival) if rival == announced => {}
                Some(rival) => {
                    announced = rival.to_owned();
                    waiting(rival);
                }
                None if self.claim(current.clone()).await? => {
                    let renewal = tokio::spawn(self.clone().keep(started));
                    return Ok(Held { name: self.address.to_string(), renewal });
                }
                None => {}
            }
            sleep(LOOK_EVERY).await;
        }
    }

    /// Who else holds the Lease and is alive.
    pub async fn living_holder(&self) -> Result<Option<String>, WriteError> {
        let mut watch = Stillness::default();
        loop {
            let Some(lease) = self.objects.get(&self.address).await? else { return Ok(None) };
            let Some(rival) = self.rival(&lease).filter(|_| !watch.has_expired(&lease)) else { return Ok(None) };
            if watch.has_moved || !has_run_out(&lease) {
                return Ok(Some(rival.to_owned()));
            }
            sleep(LOOK_EVERY).await;
        }
    }

    /// Deletes the Lease if it is ours, so that the next holder need not wait. Drop the [`Held`] first.
    pub async fn release(&self) -> Result<(), WriteError> {
        let mut race = Race::over(&self.address);
        while let Some(lease) = self.objects.get(&self.address).await? {
            if holder(&lease) != self.identity || self.objects.delete(&self.address, &lease).await?.is_some() {
                break;
            }
            race.lost().await?;
        }
        Ok(())
    }

    fn rival<'a>(&self, lease: &'a Value) -> Option<&'a str> {
        Some(holder(lease)).filter(|holder| !holder.is_empty() && *holder != self.identity)
    }

    async fn claim(&self, current: Option<Value>) -> Result<bool, WriteError> {
        let Address { api_version, namespace, name, .. } = &self.address;
        let metadata = json!({"namespace": namespace, "name": name});
        let mut lease = current.unwrap_or(json!({"apiVersion": api_version, "kind": "Lease", "metadata": metadata}));
        let now = format!("{:.6}", Timestamp::now());
        if holder(&lease) != self.identity {
            let duration = DURATION.as_secs();
            lease["spec"] =
                json!({"holderIdentity": self.identity, "leaseDurationSeconds": duration, "acquireTime": now});
        }
        lease["spec"]["renewTime"] = now.into();
        if self.objects.put(&self.address, &lease).await?.is_some() {
            return Ok(true);
        }
        // If an answer was lost, the second try ran into the first.
        Ok(self.objects.get(&self.address).await?.is_some_and(|stored| stored["spec"] == lease["spec"]))
    }

    /// Ends once the Lease is another's, or may be.
    async fn keep(self, mut renewed: Instant) {
        let mut pause = RENEW_EVERY;
        loop {
            sleep(pause).await;
            let (started, deadline) = (Instant::now(), renewed + DURATION - 2 * LOOK_EVERY);
            if started >= deadline {
                return;
            }
            match timeout_at(deadline.min(started + RENEWAL_LIMIT), self.renew()).await {
                Ok(Ok(true)) => (renewed, pause) = (started, RENEW_EVERY),
                Ok(Err(WriteError::LeaseLost(_))) => return,
                _ => pause = LOOK_EVERY,
            }
        }
    }

    async fn renew(&self) -> Result<bool, WriteError> {
        let current = self.objects.get(&self.address).await?;
        if current.as_ref().is_some_and(|lease| self.rival(lease).is_some()) {
            return Err(WriteError::LeaseLost(self.address.to_string()));
        }
        self.claim(current).await
    }
}

impl Held {
    /// Runs `work`, and abandons it if the Lease is lost. After that this `Held` is spent.
    pub async fn guard<T>(&mut self, work: impl Future<Output = T>) -> Result<T, WriteError> {
        if self.renewal.is_finished() {
            return Err(WriteError::LeaseLost(self.name.clone()));
        }
        tokio::select! {
            biased;
            _ = &mut self.renewal => Err(WriteError::LeaseLost(self.name.clone())),
            result = work => Ok(result),
        }
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        self.renewal.abort();
    }
}

/// For how long we have seen a Lease unchanged.
#[derive(Default)]
struct Stillness {
    seen: Option<(Value, Instant)>,
    has_moved: bool,
}

impl Stillness {
    fn has_expired(&mut self, lease: &Value) -> bool {
        self.has_moved |= self.seen.take_if(|(spec, _)| *spec != lease["spec"]).is_some();
        let still = self.seen.get_or_insert_with(|| (lease["spec"].clone(), Instant::now())).1.elapsed();
        still >= duration(lease) || (still >= STILLNESS && has_run_out(lease))
    }
}

fn holder(lease: &Value) -> &str {
    lease["spec"]["holderIdentity"].as_str().unwrap_or_default()
}

fn duration(lease: &Value) -> Duration {
    lease["spec"]["leaseDurationSeconds"].as_u64().map_or(DURATION, Duration::from_secs)
}

/// By this machine's clock.
fn has_run_out(lease: &Value) -> bool {
    let renewed = lease["spec"]["renewTime"].as_str().and_then(|time| time.parse::<Timestamp>().ok());
    let duration = SignedDuration::try_from(duration(lease)).unwrap_or(SignedDuration::MAX);
    renewed.is_none_or(|renewed| Timestamp::now().duration_since(renewed) >= duration)
}
