//! A proxy in front of the API server that fails on demand.

use std::io;
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Result;
use serde_json::json;

use super::{Api, Lab};
use crate::loopback::{Request, Server, respond};
use crate::support::lock;

/// Headers that describe one connection, and so are not passed on.
const HOP_HEADERS: [&str; 4] = ["host", "connection", "content-length", "transfer-encoding"];

/// A request as the proxy saw it.
#[derive(Clone, Debug)]
pub struct Seen {
    /// How many requests came before it.
    pub index: usize,
    pub method: String,
    /// With the query.
    pub path: String,
    pub body: String,
}

impl Seen {
    /// Whether it would change the cluster: dry runs and access reviews would not.
    pub fn is_write(&self) -> bool {
        let is_review = ["/apis/authorization.k8s.io/", "/apis/authentication.k8s.io/"];
        self.method != "GET" && !self.path.contains("dryRun=") && !is_review.iter().any(|p| self.path.starts_with(p))
    }
}

/// What the proxy does with a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    Pass,
    /// 429 with `Retry-After: 1` and a plain-text body, as an overloaded API server answers.
    TooManyRequests,
    /// 500.
    ServerError,
    /// 410, as for a continue token or resource version that is too old.
    Expired,
    /// Closes the connection; the server never sees the request.
    DropBefore,
    /// Closes the connection once the server has acted: the write lands, and the answer is lost.
    DropAfter,
    /// Passes the request on late.
    Hold(Duration),
    /// Neither passes the request on nor answers, until the client leaves or the connection is cut.
    Hang,
}

/// Speaks plain HTTP, and passes the client's own credentials on. (kubectl and helm send none over plain HTTP.)
pub struct FaultProxy {
    server: Server,
    seen: Arc<Mutex<Vec<Seen>>>,
    kubeconfig: PathBuf,
}

impl FaultProxy {
    /// `decide` sees the requests one at a time, in order, each before it is passed on.
    pub fn start(lab: &Lab, decide: impl FnMut(&Seen) -> Fault + Send + 'static) -> Result<Self> {
        let seen = Arc::new(Mutex::new(Vec::new()));
        let (api, record, decide) = (Api::clone(lab), seen.clone(), Mutex::new(decide));
        let server = Server::start(move |request, client| {
            let fault = {
                let mut decide = lock(&decide);
                decide(&note(&record, &request))
            };
            act(fault, &api, &request, client)
        })?;
        let kubeconfig = lab.kubeconfig_for(lab.admin_token(), &server.url())?;
        Ok(Self { server, seen, kubeconfig })
    }

    pub fn url(&self) -> String {
        self.server.url()
    }

    /// Reaches the lab through the proxy, as the administrator.
    pub fn kubeconfig(&self) -> &Path {
        &self.kubeconfig
    }

    pub fn requests(&self) -> Vec<Seen> {
        lock(&self.seen).clone()
    }

    /// Breaks every open connection, watches included.
    pub fn cut_connections(&self) {
        self.server.cut_connections();
    }
}

fn note(record: &Mutex<Vec<Seen>>, request: &Request) -> Seen {
    let mut record = lock(record);
    let body = String::from_utf8_lossy(&request.body).into_owned();
    let seen = Seen { index: record.len(), method: request.method.clone(), path: request.path.clone(), body };
    record.push(seen.clone());
    seen
}

fn act(fault: Fault, api: &Api, request: &Request, mut client: &TcpStream) -> Result<()> {
    match fault {
        Fault::Pass => relay(api, request, client)?,
        Fault::TooManyRequests => {
            let headers = [("Retry-After", "1"), ("Content-Type", "text/plain; charset=utf-8")];
            respond(client, 429, &headers, b"Too many requests, please try again later.\n".as_slice())?;
        }
        Fault::ServerError => refuse(client, 500, "InternalError", "Internal error occurred: injected by the proxy")?,
        Fault::Expired => refuse(client, 410, "Expired", "The provided continue parameter is too old")?,
        Fault::DropBefore => {}
        Fault::DropAfter => drop(forward(api, request)?),
        Fault::Hold(delay) => {
            std::thread::sleep(delay);
            relay(api, request, client)?;
        }
        Fault::Hang => drop(io::copy(&mut client, &mut io::sink())?),
    }
    Ok(())
}

fn forward(api: &Api, request: &Request) -> Result<ureq::http::Response<ureq::Body>> {
    let headers = end_to_end(request.headers.iter().map(|(name, value)| (name.as_str(), value.as_str())));
    api.send(&request.method, &request.path, &headers, &request.body)
}

fn relay(api: &Api, request: &Request, client: &TcpStream) -> Result<()> {
    let (head, body) = forward(api, request)?.into_parts();
    let headers = head.headers.iter().filter_map(|(name, value)| Some((name.as_str(), value.to_str().ok()?)));
    Ok(respond(client, head.status.as_u16(), &end_to_end(headers), body.into_reader())?)
}

fn end_to_end<'a>(headers: impl Iterator<Item = (&'a str, &'a str)>) -> Vec<(&'a str, &'a str)> {
    headers.filter(|(name, _)| !HOP_HEADERS.contains(name)).collect()
}

fn refuse(client: &TcpStream, code: u16, reason: &str, message: &str) -> io::Result<()> {
    let status = json!({
        "apiVersion": "v1", "kind": "Status", "metadata": {},
        "status": "Failure", "code": code, "reason": reason, "message": message,
    });
    respond(client, code, &[("Content-Type", "application/json")], status.to_string().as_bytes())
}
