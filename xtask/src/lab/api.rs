//! A blocking client for the lab's API server, over plain JSON values.

use std::io::{BufRead, BufReader};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use ureq::tls::{PemItem, RootCerts, parse_pem};
use ureq::{Agent, Body, http};

use super::kinds::{self, DUMPED};
use crate::support;

const JSON: &str = "application/json";
pub const MERGE_PATCH: &str = "application/merge-patch+json";
pub const STRATEGIC_PATCH: &str = "application/strategic-merge-patch+json";

/// Acts as the administrator. Paths are the API's own, such as `/api/v1/nodes/a`, and may have a query.
#[derive(Clone)]
pub struct Api {
    url: String,
    authorization: String,
    agent: Agent,
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    /// A body that is not JSON is kept as a string.
    pub body: Value,
}

impl Reply {
    /// The body, or an error with the server's message.
    pub fn success(self) -> Result<Value> {
        ensure!(self.status < 300, "status {}: {}", self.status, self.body.get("message").unwrap_or(&self.body));
        Ok(self.body)
    }
}

impl Api {
    /// `timeout` is that of a whole request.
    pub(crate) fn new(url: String, certificates: &[u8], token: &str, timeout: Option<Duration>) -> Result<Self> {
        let mut roots = Vec::new();
        for item in parse_pem(certificates) {
            if let PemItem::Certificate(certificate) = item? {
                roots.push(certificate);
            }
        }
        let config = Agent::config_builder()
            .tls_config(support::tls(RootCerts::new_with_certs(&roots)))
            .proxy(None)
            .max_redirects(0)
            .http_status_as_error(false)
            .max_idle_connections(32)
            .max_idle_connections_per_host(32)
            .timeout_global(timeout)
            .timeout_connect(Some(Duration::from_secs(60)));
        Ok(Self { url, authorization: format!("Bearer {token}"), agent: config.build().new_agent() })
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    /// The same client with another user's rights.
    pub fn with_token(&self, token: &str) -> Self {
        Self { authorization: format!("Bearer {token}"), ..self.clone() }
    }

    /// Any request, with an optional content type and body. Only getting no answer is an error.
    pub fn request(&self, method: &str, path: &str, body: Option<(&str, &Value)>) -> Result<Reply> {
        let (content_type, bytes) = body.map_or((JSON, String::new()), |(kind, value)| (kind, go_json(value)));
        let headers = [("authorization", self.authorization.as_str()), ("content-type", content_type)];
        let response = self.send(method, path, &headers, bytes.as_bytes())?;
        let status = response.status().as_u16();
        let bytes = response.into_body().into_with_config().read_to_vec()?;
        let body = serde_json::from_slice(&bytes).unwrap_or_else(|_| String::from_utf8_lossy(&bytes).into());
        Ok(Reply { status, body })
    }

    pub fn get(&self, path: &str) -> Result<Value> {
        self.call("GET", path, None)
    }

    /// Every item of a collection, each with its `apiVersion` and `kind`.
    pub fn list(&self, path: &str) -> Result<Vec<Value>> {
        let mut list = self.get(path)?;
        let kind = list["kind"].as_str().and_then(|kind| kind.strip_suffix("List"));
        let kind = kind.with_context(|| format!("{path} is not a collection"))?.to_owned();
        let mut items: Vec<Value> = match list["items"].take() {
            Value::Array(items) => items,
            _ => Vec::new(),
        };
        for item in &mut items {
            item["apiVersion"] = list["apiVersion"].clone();
            item["kind"] = kind.as_str().into();
        }
        Ok(items)
    }

    /// Creates an object of any kind. One that lives in a namespace must name it.
    pub fn create(&self, object: &Value) -> Result<Value> {
        self.post(&kinds::collection_path(object), object)
    }

    pub fn post(&self, path: &str, body: &Value) -> Result<Value> {
        self.call("POST", path, Some((JSON, body)))
    }

    /// A JSON merge patch: lists are replaced whole, and `null` removes a field.
    pub fn patch(&self, path: &str, patch: &Value) -> Result<Value> {
        self.call("PATCH", path, Some((MERGE_PATCH, patch)))
    }

    pub fn delete(&self, path: &str) -> Result<Value> {
        self.call("DELETE", path, None)
    }

    /// A token for an existing ServiceAccount.
    pub fn service_account_token(&self, namespace: &str, name: &str) -> Result<String> {
        let request = json!({"apiVersion": "authentication.k8s.io/v1", "kind": "TokenRequest", "spec": {}});
        let reply = self.post(&format!("/api/v1/namespaces/{namespace}/serviceaccounts/{name}/token"), &request)?;
        Ok(reply["status"]["token"].as_str().context("the answer has no token")?.to_owned())
    }

    /// A `List` of every kind that bears on scheduling, as `kubectl get -o json` would print it.
    pub fn dump(&self) -> Result<Value> {
        let mut items = Vec::new();
        for (api_version, kind) in DUMPED {
            items.extend(self.list(&kinds::path(api_version, kind, None))?);
        }
        for metadata in items.iter_mut().filter_map(|item| item["metadata"].as_object_mut()) {
            metadata.remove("managedFields");
        }
        let mut list = json!({"apiVersion": "v1", "kind": "List"});
        list["items"] = Value::Array(items);
        Ok(list)
    }

    /// The lines of a successful answer as they arrive: the events of a watch, or one whole list.
    pub(crate) fn stream<T: DeserializeOwned>(&self, path: &str) -> Result<impl Iterator<Item = Result<T>> + use<T>> {
        let response = self.send("GET", path, &[("authorization", &self.authorization)], &[])?;
        ensure!(response.status().is_success(), "GET {path}: status {}", response.status());
        let lines = BufReader::new(response.into_body().into_reader()).lines();
        Ok(lines.map(|line| Ok(serde_json::from_str(&line?)?)))
    }

    /// Sends exactly these headers, so with no credentials of its own.
    pub(super) fn send(
        &self,
        method: &str,
        path: &str,
        headers: &[(&str, &str)],
        body: &[u8],
    ) -> Result<http::Response<Body>> {
        ensure!(path.starts_with('/'), "{path} is not a path");
        let request = http::Request::builder().method(method).uri(format!("{}{path}", self.url));
        let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
        let response =
            if body.is_empty() { self.agent.run(request.body(())?) } else { self.agent.run(request.body(body)?) };
        response.with_context(|| format!("{method} {path}"))
    }

    fn call(&self, method: &str, path: &str, body: Option<(&str, &Value)>) -> Result<Value> {
        self.request(method, path, body)?.success().with_context(|| format!("{method} {path}"))
    }
}

/// JSON with the escapes that Go uses, because controllers compare the data of a ControllerRevision byte for byte.
fn go_json(value: &Value) -> String {
    let escape = |json: String, sign: char| json.replace(sign, &format!("\\u{:04x}", u32::from(sign)));
    ['<', '>', '&', '\u{2028}', '\u{2029}'].into_iter().fold(value.to_string(), escape)
}
