//! Single objects as plain JSON, so that fields we do not know survive a write.

use std::fmt;
use std::time::Duration;

use advise::ObjectRef;
use advise::journal::FIELD_MANAGER;
use cluster::Kind;
use http::Method;
use serde_json::{Value, json};

use super::WriteError;
use crate::{Connection, Payload, RequestError};

const JSON: &str = "application/json";

/// Where an object lives. An empty name is the whole collection.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Address {
    pub api_version: &'static str,
    pub plural: &'static str,
    pub namespace: String,
    pub name: String,
}

impl Address {
    pub fn new(kind: Kind, namespace: &str, name: &str) -> Self {
        Self { api_version: kind.api_version(), plural: kind.plural(), namespace: namespace.into(), name: name.into() }
    }

    pub fn of(object: &ObjectRef) -> Result<Self, WriteError> {
        let kind = Kind::of("", &object.kind).ok_or_else(|| WriteError::Missing(format!("the kind of {object}")))?;
        Ok(Self::new(kind, &object.namespace, &object.name))
    }

    pub fn collection(&self) -> Self {
        Self { name: String::new(), ..self.clone() }
    }

    fn path(&self) -> String {
        let root = if self.api_version.contains('/') { "apis" } else { "api" };
        let part =
            |lead: &str, text: &str| if text.is_empty() { String::new() } else { format!("{lead}{}", encoded(text)) };
        let (namespace, name) = (part("/namespaces/", &self.namespace), part("/", &self.name));
        format!("/{root}/{}{namespace}/{}{name}", self.api_version, self.plural)
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = [self.plural, &self.namespace, &self.name];
        f.write_str(&parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("/"))
    }
}

/// Each write gives `None` where it lost a race: the object has changed, appeared or gone since it was read.
#[derive(Clone)]
pub struct Objects {
    pub connection: Connection,
    /// Whether the server only checks each write, and stores nothing.
    pub is_dry_run: bool,
    pub field_manager: &'static str,
}

impl Objects {
    pub fn new(connection: &Connection) -> Self {
        Self { connection: connection.clone(), is_dry_run: false, field_manager: FIELD_MANAGER }
    }

    pub async fn get(&self, address: &Address) -> Result<Option<Value>, WriteError> {
        match self.send(Method::GET, &address.path(), JSON, None).await {
            Err(error) if error.code() == Some(404) => Ok(None),
            other => Ok(Some(other?)),
        }
    }

    pub async fn existing(&self, address: &Address) -> Result<Value, WriteError> {
        self.get(address).await?.ok_or_else(|| WriteError::Missing(address.to_string()))
    }

    pub async fn list(&self, collection: &Address, parameter: &str, selector: &str) -> Result<Vec<Value>, WriteError> {
        let path = format!("{}?{parameter}={}", collection.path(), encoded(selector));
        let mut list = self.send(Method::GET, &path, JSON, None).await?;
        Ok(list["items"].as_array_mut().map(std::mem::take).unwrap_or_default())
    }

    /// Creates the object, or replaces it if it carries a resourceVersion.
    pub async fn put(&self, address: &Address, object: &Value) -> Result<Option<Value>, WriteError> {
        if object["metadata"]["resourceVersion"].is_string() {
            return raced(self.send(Method::PUT, &self.written(address.path()), JSON, Some(object)).await);
        }
        match self.create(&address.collection(), object).await {
            Err(error) if error.code() == Some(409) => Ok(None),
            other => Ok(Some(other?)),
        }
    }

    pub async fn create(&self, collection: &Address, object: &Value) -> Result<Value, RequestError> {
        self.send(Method::POST, &self.written(collection.path()), JSON, Some(object)).await
    }

    pub async fn patch(&self, address: &Address, patch: &Value) -> Result<Option<Value>, WriteError> {
        let path = self.written(address.path());
        raced(self.send(Method::PATCH, &path, "application/merge-patch+json", Some(patch)).await)
    }

    /// Deletes the object if it is still as it was read.
    pub async fn delete(&self, address: &Address, read: &Value) -> Result<Option<Value>, WriteError> {
        let preconditions = json!({"resourceVersion": read["metadata"]["resourceVersion"]});
        let dry_run: &[_] = if self.is_dry_run { &["All"] } else { &[] };
        let options = json!({"preconditions": preconditions, "dryRun": dry_run});
        raced(self.send(Method::DELETE, &address.path(), JSON, Some(&options)).await)
    }

    /// The preconditions must name the UID, or a second try could evict the pod's replacement.
    pub async fn evict(&self, pod: &Address, preconditions: Value) -> Result<Option<Value>, WriteError> {
        let eviction = json!({
            "apiVersion": "policy/v1", "kind": "Eviction",
            "metadata": {"namespace": pod.namespace, "name": pod.name},
            "deleteOptions": {"preconditions": preconditions},
        });
        let path = self.written(format!("{}/eviction", pod.path()));
        raced(self.send(Method::POST, &path, JSON, Some(&eviction)).await)
    }

    fn written(&self, path: String) -> String {
        format!("{path}?fieldManager={}{}", self.field_manager, if self.is_dry_run { "&dryRun=All" } else { "" })
    }

    async fn send(
        &self,
        method: Method,
        path: &str,
        content_type: &'static str,
        body: Option<&Value>,
    ) -> Result<Value, RequestError> {
        self.connection.request_json(method, path, body.map(|json| Payload { content_type, json })).await
    }
}

fn raced(result: Result<Value, RequestError>) -> Result<Option<Value>, WriteError> {
    match result {
        Err(error) if matches!(error.code(), Some(404 | 409)) => Ok(None),
        other => Ok(Some(other?)),
    }
}

/// Names come from users and from the journal, and must stay one part of the address.
fn encoded(text: &str) -> String {
    let encode = |byte: u8| match byte {
        _ if byte.is_ascii_alphanumeric() || b"-._".contains(&byte) => char::from(byte).to_string(),
        _ => format!("%{byte:02X}"),
    };
    text.bytes().map(encode).collect()
}

/// Paces the rounds of one read-and-write loop.
pub(crate) struct Race<'a> {
    address: &'a Address,
    lost: u64,
}

impl<'a> Race<'a> {
    const ROUNDS: u64 = 100;

    pub fn over(address: &'a Address) -> Self {
        Self { address, lost: 0 }
    }

    /// The pause is random, so that two writers do not stay in step.
    pub async fn lost(&mut self) -> Result<(), WriteError> {
        self.lost += 1;
        if self.lost == Self::ROUNDS {
            return Err(WriteError::Contended(self.address.to_string()));
        }
        tokio::time::sleep(Duration::from_millis(fastrand::u64(..self.lost * 10))).await;
        Ok(())
    }
}
