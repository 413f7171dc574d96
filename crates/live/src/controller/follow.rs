//! Lists and watches one kind into the store, and starts again whenever that fails.

use std::borrow::Cow;
use std::convert::Infallible;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use cluster::{ConfigMap, Kind, Record};
use futures::StreamExt;
use kube::Api;
use kube::api::ObjectMeta;
use kube::core::{DynamicResourceScope, Resource};
use kube::runtime::watcher::{self, Event};
use serde::{Deserialize, Deserializer, de};
use serde_json::value::RawValue;
use tokio::time::{Instant, sleep, timeout};
use tracing::{info, warn};

use super::Shared;
use super::store::{Changed, State, is_essential};
use crate::request::causes;

/// Pages are held whole, one for each kind at once.
const PAGE_SIZE: u32 = 500;
/// An API server gives up on a page after 60 seconds.
const PAGE_LIMIT: Duration = Duration::from_secs(70);
/// A server that loses power closes no connection. The end of the watch is how we notice.
const ESSENTIAL_WATCH_SECONDS: u32 = 20;
const WATCH_SECONDS: u32 = 120;
const FIRST_PAUSE: Duration = Duration::from_millis(200);
const LONGEST_ESSENTIAL_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
/// A watch that has lasted this long was healthy.
const HEALTHY: Duration = Duration::from_secs(60);

#[derive(Debug, thiserror::Error)]
enum Failure {
    #[error(transparent)]
    Watch(#[from] watcher::Error),
    #[error("the server sent an object that cannot be read")]
    Garbled(#[from] serde_json::Error),
    #[error("the server has stopped answering")]
    Silence,
}

pub(super) async fn follow(shared: Arc<Shared>, kind: Kind) {
    let mut pause = FIRST_PAUSE;
    let mut has_failed = false;
    loop {
        let started = Instant::now();
        let Err(failure) = watch(&shared, kind, has_failed).await;
        let state = match failure.code() {
            Some(403) if !is_essential(kind) => State::Refused,
            Some(404) if !is_essential(kind) => State::Absent,
            // An add-on whose conversion webhook is down must not stop the controller.
            Some(_) if kind.listing() == cluster::Listing::AddOn => State::Refused,
            _ => State::Broken,
        };
        has_failed = true;
        if shared.store.fail(kind, state) {
            if kind.is_optional() && state != State::Broken {
                info!(resource = kind.plural(), cause = causes(&failure), "going on without an optional kind");
            } else {
                warn!(resource = kind.plural(), cause = causes(&failure), "cannot watch, and will try again");
            }
            shared.wake_both();
        }
        // Asking a server that is down costs it nothing. Listing again and again does.
        let is_urgent = is_essential(kind) && matches!(failure, Failure::Watch(_)) && failure.code().is_none();
        let longest = if is_urgent { LONGEST_ESSENTIAL_PAUSE } else { LONGEST_PAUSE };
        pause = if started.elapsed() > HEALTHY { FIRST_PAUSE } else { (pause * 2).min(longest) };
        sleep(pause.mul_f64(0.5 + fastrand::f64() / 2.0)).await;
    }
}

/// The watcher could resume after an error, but would not tell us when it had. A new list ends with a clear sign.
async fn watch(shared: &Shared, kind: Kind, has_failed: bool) -> Result<Infallible, Failure> {
    let store = &shared.store;
    let decode = |raw: Raw| Record::decode(kind, raw.json.get().as_bytes(), &store.pool);
    let mut events = pin!(events(shared.connection.client.clone(), kind));
    let mut limit = PAGE_LIMIT;
    loop {
        let event = timeout(limit, events.next()).await.ok().flatten().ok_or(Failure::Silence)??;
        let changed = match event {
            Event::Init => {
                store.start_list(kind);
                None
            }
            Event::InitApply(raw) => {
                decode(raw)?.map(|record| store.put(record));
                None
            }
            Event::InitDone => {
                store.finish_list(kind);
                if has_failed {
                    info!(resource = kind.plural(), "watching again");
                }
                limit = Duration::MAX;
                Some(Changed::Landmark)
            }
            Event::Apply(raw) => decode(raw)?.map(|record| store.put(record)),
            Event::Delete(raw) => decode(raw)?.map(|record| store.remove(&record)),
        };
        match changed {
            Some(Changed::Landmark) => shared.wake_both(),
            Some(Changed::Other) => shared.wake_assessor.notify_one(),
            Some(Changed::Nothing) | None => {}
        }
        // A flood of pods must not keep the watch of nodes from its turn.
        tokio::task::coop::consume_budget().await;
    }
}

fn events(client: kube::Client, kind: Kind) -> impl futures::Stream<Item = watcher::Result<Event<Raw>>> {
    let seconds = if is_essential(kind) { ESSENTIAL_WATCH_SECONDS } else { WATCH_SECONDS };
    let config = watcher::Config::default().page_size(PAGE_SIZE).timeout(seconds);
    if kind != Kind::ConfigMap {
        return watcher::watcher(Api::all_with(client, &kind), config);
    }
    // With this selector, a role that names the one ConfigMap is enough.
    let config = config.fields(&format!("metadata.name={}", ConfigMap::JOURNAL_NAME));
    watcher::watcher(Api::namespaced_with(client, ConfigMap::JOURNAL_NAMESPACE, &kind), config)
}

impl Failure {
    fn code(&self) -> Option<u16> {
        use watcher::Error::{InitialListFailed, WatchError, WatchFailed, WatchStartFailed};
        match self {
            Self::Watch(
                InitialListFailed(kube::Error::Api(status))
                | WatchStartFailed(kube::Error::Api(status))
                | WatchFailed(kube::Error::Api(status))
                | WatchError(status),
            ) => Some(status.code),
            _ => None,
        }
    }
}

/// An object of any kind as the server sent it, so that no tree of it is ever built.
#[derive(Clone, Debug)]
struct Raw {
    /// Only the resourceVersion, from which the watcher resumes.
    metadata: ObjectMeta,
    json: Box<RawValue>,
}

impl<'de> Deserialize<'de> for Raw {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        struct Head {
            metadata: Versioned,
        }
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Versioned {
            resource_version: Option<String>,
        }
        let json = Box::<RawValue>::deserialize(deserializer)?;
        let Head { metadata: Versioned { resource_version } } =
            serde_json::from_str(json.get()).map_err(de::Error::custom)?;
        Ok(Self { metadata: ObjectMeta { resource_version, ..ObjectMeta::default() }, json })
    }
}

impl Resource for Raw {
    type DynamicType = Kind;
    type Scope = DynamicResourceScope;

    fn kind(kind: &Kind) -> Cow<'_, str> {
        kind.name().into()
    }

    fn group(kind: &Kind) -> Cow<'_, str> {
        kind.group().into()
    }

    fn version(kind: &Kind) -> Cow<'_, str> {
        kind.api_version().rsplit('/').next().unwrap_or_default().into()
    }

    fn plural(kind: &Kind) -> Cow<'_, str> {
        kind.plural().into()
    }

    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}
