//! One request, tried again for as long as the fault may pass.

use std::sync::atomic::Ordering;
use std::time::Duration;

use bytes::Bytes;
use http::header::{ACCEPT, CONTENT_TYPE, RETRY_AFTER, USER_AGENT};
use http::{Method, Request, Response};
use serde_json::Value;

use crate::Connection;

/// An API server gives up on a request after 60 seconds.
const TIMEOUT: Duration = Duration::from_secs(70);
const ATTEMPTS: u32 = 10;
/// A server that has never answered is more likely down or misnamed than busy.
const FIRST_TIMEOUT: Duration = Duration::from_secs(15);
const FIRST_ATTEMPTS: u32 = 3;
const SHORTEST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(3);
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(30);

/// The body of a request.
#[derive(Clone, Copy)]
pub struct Payload<'a> {
    pub content_type: &'static str,
    pub json: &'a Value,
}

/// `target` names the context and the address.
#[derive(Debug, thiserror::Error)]
pub enum RequestError {
    #[error("cannot reach {target}: {cause}")]
    Unreachable { target: String, cause: String },
    #[error("cannot get credentials for {target}: {cause}")]
    Credentials { target: String, cause: String },
    #[error("{target} does not accept the credentials (401 Unauthorized): they may have expired")]
    Unauthorized { target: String },
    #[error("{target} answered {code} to {request}: {message}")]
    Status { target: String, request: String, code: u16, message: String },
    /// A disruption budget forbids an eviction.
    #[error("{0}")]
    Budget(String),
    #[error("cannot read the answer of {target} to {request}: {cause}")]
    Garbled { target: String, request: String, cause: String },
}

impl RequestError {
    /// The HTTP status, if the server answered with an error.
    pub fn code(&self) -> Option<u16> {
        match self {
            Self::Status { code, .. } => Some(*code),
            Self::Unauthorized { .. } => Some(401),
            _ => None,
        }
    }

    /// Whether the server may only be away for a while.
    pub fn may_pass(&self) -> bool {
        matches!(self, Self::Unreachable { .. } | Self::Status { code: 429 | 500.., .. })
    }
}

enum Failure {
    Client(kube::Error),
    Timeout(Duration),
}

impl Connection {
    /// Gives the body of a successful answer. `path` may have a query.
    ///
    /// 429, 5xx and lost connections are tried again, so a write may arrive twice and must be safe to repeat.
    pub async fn request(&self, method: Method, path: &str, body: Option<Payload<'_>>) -> Result<Bytes, RequestError> {
        let mut attempts = 0;
        loop {
            let outcome = self.attempt(&method, path, body).await;
            attempts += 1;
            match (self.pause_after(&outcome, attempts), outcome) {
                (Some(pause), _) => tokio::time::sleep(pause).await,
                (None, Ok(response)) if response.status().is_success() => return Ok(response.into_body()),
                (None, Ok(response)) => return Err(self.refusal(&method, path, &response)),
                (None, Err(failure)) => return Err(self.no_answer(failure)),
            }
        }
    }

    /// [`Connection::request`], for an answer that is small enough to hold as a `Value`.
    pub async fn request_json(
        &self,
        method: Method,
        path: &str,
        body: Option<Payload<'_>>,
    ) -> Result<Value, RequestError> {
        let answer = self.request(method.clone(), path, body).await?;
        serde_json::from_slice(&answer).map_err(|error| self.garbled(&method, path, &error))
    }

    /// `None` on any failure.
    pub(crate) async fn get_once(&self, path: &str) -> Option<Bytes> {
        let response = self.attempt(&Method::GET, path, None).await.ok()?;
        response.status().is_success().then(|| response.into_body())
    }

    pub(crate) fn garbled(&self, method: &Method, path: &str, error: &dyn std::error::Error) -> RequestError {
        RequestError::Garbled { target: self.target(), request: spelled(method, path), cause: error.to_string() }
    }

    async fn attempt(
        &self,
        method: &Method,
        path: &str,
        body: Option<Payload<'_>>,
    ) -> Result<Response<Bytes>, Failure> {
        let usual = if self.has_answered.load(Ordering::Relaxed) { TIMEOUT } else { FIRST_TIMEOUT };
        let limit = self.request_timeout.unwrap_or(usual);
        let exchange = self.exchange(method, path, body);
        let answer = match limit.is_zero() {
            true => exchange.await,
            false => tokio::time::timeout(limit, exchange).await.map_err(|_| Failure::Timeout(limit))?,
        };
        answer.map_err(Failure::Client)
    }

    async fn exchange(&self, method: &Method, path: &str, body: Option<Payload<'_>>) -> kube::Result<Response<Bytes>> {
        let mut request = Request::builder()
            .method(method)
            .uri(path)
            .header(ACCEPT, "application/json")
            .header(USER_AGENT, concat!("quarterdeck/", env!("CARGO_PKG_VERSION")));
        if let Some(body) = body {
            request = request.header(CONTENT_TYPE, body.content_type);
        }
        let bytes = body.map(|body| body.json.to_string().into_bytes()).unwrap_or_default();
        let request = request.body(bytes.into()).map_err(kube::Error::HttpError)?;
        let (head, body) = self.client.send(request).await?.into_parts();
        self.has_answered.store(true, Ordering::Relaxed);
        Ok(Response::from_parts(head, body.collect_bytes().await?))
    }

    /// `None` if the outcome is final.
    fn pause_after(&self, outcome: &Result<Response<Bytes>, Failure>, attempts: u32) -> Option<Duration> {
        let allowed = if self.has_answered.load(Ordering::Relaxed) { ATTEMPTS } else { FIRST_ATTEMPTS };
        let asked = match outcome {
            _ if attempts >= allowed => return None,
            Ok(response) if budget_refusal(response).is_some() => return None,
            Ok(response) if matches!(response.status().as_u16(), 429 | 500 | 502..) => retry_after(response),
            Err(Failure::Client(error)) if credentials_fault(error).is_none() => None,
            _ => return None,
        };
        let backoff = (SHORTEST_PAUSE * 2u32.pow(attempts - 1)).min(LONGEST_PAUSE);
        // Lists that were throttled together should not all come back together.
        Some(asked.unwrap_or(backoff) + SHORTEST_PAUSE.mul_f64(fastrand::f64()))
    }

    fn refusal(&self, method: &Method, path: &str, response: &Response<Bytes>) -> RequestError {
        let (target, code) = (self.target(), response.status().as_u16());
        if code == 401 {
            return RequestError::Unauthorized { target };
        }
        if let Some(why) = budget_refusal(response) {
            return RequestError::Budget(why);
        }
        // Throttling and proxies answer in plain text.
        let status: Value = serde_json::from_slice(response.body()).unwrap_or_default();
        let message = match status["message"].as_str() {
            Some(message) => message.to_owned(),
            None => String::from_utf8_lossy(response.body()).trim().chars().take(200).collect(),
        };
        RequestError::Status { target, request: spelled(method, path), code, message }
    }

    fn no_answer(&self, failure: Failure) -> RequestError {
        let target = self.target();
        match failure {
            Failure::Timeout(limit) => {
                RequestError::Unreachable { target, cause: format!("no answer within {limit:?} (--request-timeout)") }
            }
            Failure::Client(error) => match credentials_fault(&error) {
                Some(fault) => RequestError::Credentials { target, cause: causes(fault) },
                None => RequestError::Unreachable { target, cause: innermost(&error).to_string() },
            },
        }
    }
}

fn spelled(method: &Method, path: &str) -> String {
    format!("{method} {}", path.split('?').next().unwrap_or(path))
}

/// Budgets refuse with the codes of throttling and of failure, but asking again at once does not help.
fn budget_refusal(response: &Response<Bytes>) -> Option<String> {
    let is_suspect = matches!(response.status().as_u16(), 403 | 429 | 500);
    let status: Value = is_suspect.then(|| serde_json::from_slice(response.body()).ok())??;
    let mut causes = status["details"]["causes"].as_array().into_iter().flatten();
    let named = causes.find(|cause| cause["reason"] == "DisruptionBudget").and_then(|cause| cause["message"].as_str());
    let overlapping = status["message"].as_str().filter(|text| text.contains("more than one PodDisruptionBudget"));
    named.or(overlapping).map(str::to_owned)
}

fn retry_after(response: &Response<Bytes>) -> Option<Duration> {
    let seconds = response.headers().get(RETRY_AFTER)?.to_str().ok()?.parse().ok()?;
    Some(Duration::from_secs(seconds).min(LONGEST_RETRY_AFTER))
}

fn credentials_fault(error: &kube::Error) -> Option<&kube::client::AuthError> {
    match error {
        kube::Error::Auth(fault) => Some(fault),
        kube::Error::Service(inner) => inner.downcast_ref(),
        _ => None,
    }
}

pub(crate) fn innermost(error: &dyn std::error::Error) -> &dyn std::error::Error {
    error.source().map_or(error, |source| innermost(source))
}

/// An error and its sources, each said once.
pub(crate) fn causes(error: &dyn std::error::Error) -> String {
    let sources = std::iter::successors(error.source(), |source| source.source()).map(ToString::to_string);
    sources
        .fold(error.to_string(), |said, source| if said.contains(&source) { said } else { format!("{said}: {source}") })
}
