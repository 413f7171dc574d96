//! A scheduler extender. The scheduler hands it the nodes that passed every built-in filter.

use anyhow::Result;
use serde_json::{Value, json};

use crate::loopback::{Server, respond};

pub struct Extender(Server);

impl Extender {
    /// `filter` gets the pod and the list of node names, and returns an `ExtenderFilterResult`.
    pub fn start(filter: impl Fn(&Value, &Value) -> Value + Send + Sync + 'static) -> Result<Self> {
        let server = Server::start(move |request, stream| {
            let arguments: Value = serde_json::from_slice(&request.body)?;
            let result = filter(&arguments["Pod"], &arguments["NodeNames"]).to_string();
            Ok(respond(stream, 200, &[("Content-Type", "application/json")], result.as_bytes())?)
        });
        server.map(Self)
    }

    /// For the scheduler's configuration.
    pub fn config(&self) -> Value {
        json!([{"urlPrefix": self.0.url(), "filterVerb": "filter", "nodeCacheCapable": true, "httpTimeout": "120s"}])
    }
}
