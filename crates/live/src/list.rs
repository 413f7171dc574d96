//! Reads a cluster from its API server: every kind at once, each page by page.

use std::fmt::Write;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use cluster::read::ListPage;
use cluster::{Cluster, ConfigMap, Coverage, Kind, Lease, Listing, Pool, Record, Text};
use futures::future::{join, join_all};
use http::Method;

use crate::{Connection, RequestError};

/// Each page costs the server a fresh read of its store. This many pods are some 20 MB.
pub const PAGE_SIZE: usize = 2000;
/// A list whose token expires this often will never finish.
const RESTARTS: usize = 5;
const METRICS_TIMEOUT: std::time::Duration = std::time::Duration::from_secs(10);

/// Every object of one kind at one moment.
pub struct Listed {
    pub records: Vec<Record>,
    /// A watch from here misses nothing.
    pub resource_version: Text,
}

/// The path of a kind's objects in one namespace, or, given an empty one, in all.
pub fn collection_path(kind: Kind, namespace: &str) -> String {
    path_in_version(kind, kind.api_version(), namespace)
}

fn path_in_version(kind: Kind, api_version: &str, namespace: &str) -> String {
    let root = if kind.group().is_empty() { "api" } else { "apis" };
    let scope = if namespace.is_empty() { String::new() } else { format!("/namespaces/{namespace}") };
    format!("/{root}/{api_version}{scope}/{}", kind.plural())
}

impl Connection {
    pub async fn read_cluster(&self) -> Result<Cluster, RequestError> {
        self.read_cluster_counting(&AtomicUsize::default()).await
    }

    /// `objects_read` grows as the work goes on, for another thread to show.
    pub async fn read_cluster_counting(&self, objects_read: &AtomicUsize) -> Result<Cluster, RequestError> {
        // Asked first and alone, so that a wrong address or credential fails once, and soon.
        let mut coverage = Coverage { server_version: self.server_version().await?, ..Coverage::default() };
        let pool = &Arc::default();
        let list = |kind| async move { (kind, self.list_counting(kind, pool, objects_read).await.map(|l| l.records)) };
        let (lists, journal) = join(join_all(Kind::listed().map(list)), self.journal(pool)).await;

        let mut records = Vec::new();
        for (kind, listed) in lists.into_iter().chain([(Kind::ConfigMap, journal.map(Vec::from_iter))]) {
            match listed {
                Ok(mut listed) => {
                    records.append(&mut listed);
                    coverage.read.insert(kind);
                }
                Err(error) if kind != Kind::Node && error.code() == Some(403) => drop(coverage.refused.insert(kind)),
                Err(error) if kind.listing() == Listing::AddOn && error.code() == Some(404) => {
                    coverage.read.insert(kind);
                }
                // An add-on whose conversion webhook is down answers 500, just when its cluster needs looking at.
                Err(error) if kind.listing() == Listing::AddOn && error.code().is_some() => {}
                Err(error) if kind != Kind::Node && error.code() == Some(404) => {}
                Err(error) => return Err(error),
            }
        }
        // Each node has a Lease too, so they are read only where Cilium may hold some.
        if records.iter().any(|record| record.kind() == Kind::CiliumL2)
            && let Ok(mut leases) = self.list(Kind::Lease, pool).await
        {
            records.append(&mut leases.records);
        }
        Ok(Cluster::new(records, coverage))
    }

    /// What metrics-server has. It is often missing or down, and no answer depends on it, so it is asked only once.
    pub async fn read_metrics(&self) -> Vec<Record> {
        let read = |kind| async move {
            let json =
                tokio::time::timeout(METRICS_TIMEOUT, self.get_once(&collection_path(kind, ""))).await.ok()??;
            ListPage::decode(kind, &json, &Pool::default()).ok().map(|page| page.records)
        };
        join_all([Kind::NodeMetrics, Kind::PodMetrics].map(read)).await.into_iter().flatten().flatten().collect()
    }

    /// Who leads the controller manager and the scheduler. An answer can do without, so each is asked for only once.
    pub async fn read_leaders(&self) -> Vec<Record> {
        let read = |name| async move {
            let json = self.get_once(&format!("{}/{name}", collection_path(Kind::Lease, "kube-system"))).await?;
            // It is renewed every few seconds, which would make any two snapshots differ.
            Some(Record::decode(Kind::Lease, &json, &Pool::default()).ok()??.without_version())
        };
        join_all(Lease::OF_LEADERS.map(read)).await.into_iter().flatten().collect()
    }

    /// `None` if the server keeps it from this user.
    pub async fn server_version(&self) -> Result<Option<Text>, RequestError> {
        match self.request_json(Method::GET, "/version", None).await {
            Ok(version) => Ok(version["gitVersion"].as_str().map(Text::from)),
            Err(error) if matches!(error.code(), Some(403 | 404)) => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// The error's [code](RequestError::code) is 403 for a kind that is refused, and 404 for one that is absent.
    pub async fn list(&self, kind: Kind, pool: &Arc<Pool>) -> Result<Listed, RequestError> {
        self.list_counting(kind, pool, &AtomicUsize::default()).await
    }

    /// The only ConfigMap that we ever ask for. `None` if there is none yet.
    pub async fn journal(&self, pool: &Pool) -> Result<Option<Record>, RequestError> {
        let collection = collection_path(Kind::ConfigMap, ConfigMap::JOURNAL_NAMESPACE);
        let path = format!("{collection}/{}", ConfigMap::JOURNAL_NAME);
        match self.request(Method::GET, &path, None).await {
            Ok(json) => Record::decode(Kind::ConfigMap, &json, pool).map_err(|e| self.garbled(&Method::GET, &path, &e)),
            Err(error) if error.code() == Some(404) => Ok(None),
            Err(error) => Err(error),
        }
    }

    async fn list_counting(&self, kind: Kind, pool: &Arc<Pool>, count: &AtomicUsize) -> Result<Listed, RequestError> {
        let (mut records, mut token, mut restarts) = (Vec::new(), Text::default(), 0);
        let (mut api_version, mut older) = (kind.api_version(), kind.older_api_version());
        loop {
            match self.page(kind, api_version, &token, pool).await {
                Ok(mut page) => {
                    count.fetch_add(page.records.len(), Ordering::Relaxed);
                    records.append(&mut page.records);
                    if page.continue_token.is_empty() {
                        return Ok(Listed { records, resource_version: page.resource_version });
                    }
                    token = page.continue_token;
                }
                // The token that comes with a 410 would go on from another moment, and could miss objects.
                Err(error) if error.code() == Some(410) && restarts < RESTARTS => {
                    count.fetch_sub(records.len(), Ordering::Relaxed);
                    (records, token, restarts) = (Vec::new(), Text::default(), restarts + 1);
                }
                Err(error) => api_version = older.take().filter(|_| error.code() == Some(404)).ok_or(error)?,
            }
        }
    }

    async fn page(
        &self,
        kind: Kind,
        api_version: &str,
        token: &str,
        pool: &Arc<Pool>,
    ) -> Result<ListPage, RequestError> {
        let mut path = format!("{}?limit={PAGE_SIZE}", path_in_version(kind, api_version, ""));
        if !token.is_empty() {
            path += "&continue=";
            push_encoded(&mut path, token);
        }
        let (json, pool) = (self.request(Method::GET, &path, None).await?, pool.clone());
        let garbled = |error: &dyn std::error::Error| self.garbled(&Method::GET, &path, error);
        let decoded = tokio::task::spawn_blocking(move || ListPage::decode(kind, &json, &pool)).await;
        decoded.map_err(|error| garbled(&error))?.map_err(|error| garbled(&error))
    }
}

fn push_encoded(query: &mut String, value: &str) {
    for byte in value.bytes() {
        match byte.is_ascii_alphanumeric() || b"-_".contains(&byte) {
            true => query.push(byte.into()),
            false => drop(write!(query, "%{byte:02X}")),
        }
    }
}
