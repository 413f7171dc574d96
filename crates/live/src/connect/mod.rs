//! From kubectl's flags, kubeconfig files or a pod's own account to a client.

mod credentials;
mod kubeconfig;
mod p521;
mod plugin;
mod proxy;
mod tls;
mod transport;

use std::env;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use kube::config::Kubeconfig;
use kube::{Client, Config};

use self::kubeconfig::{from_kubeconfig, override_user, read_kubeconfigs};
use crate::request::causes;

/// kubectl's global flags, with their meanings.
#[derive(Clone, Default)]
pub struct ConnectOptions {
    pub kubeconfig: Option<PathBuf>,
    pub context: Option<String>,
    pub cluster: Option<String>,
    pub user: Option<String>,
    pub as_user: Option<String>,
    pub as_groups: Vec<String>,
    pub as_uid: Option<String>,
    pub server: Option<String>,
    pub token: Option<String>,
    pub certificate_authority: Option<String>,
    pub client_certificate: Option<String>,
    pub client_key: Option<String>,
    pub insecure_skip_tls_verify: Option<bool>,
    pub tls_server_name: Option<String>,
    /// Zero means none.
    pub request_timeout: Option<Duration>,
}

/// One cluster, as one user. Clones share their sockets.
#[derive(Clone)]
pub struct Connection {
    /// It does not retry; [`Connection::request`] does.
    pub client: Client,
    /// `None` in a pod, and where flags alone name the server.
    pub context: Option<String>,
    pub address: String,
    /// That of the context or of the pod, or else `default`.
    pub namespace: String,
    pub(crate) request_timeout: Option<Duration>,
    pub(crate) has_answered: Arc<AtomicBool>,
}

#[derive(Debug, thiserror::Error)]
pub enum ConnectError {
    #[error(
        "no kubeconfig at {0}\n\
         Name one with --kubeconfig or KUBECONFIG. On a control-plane node, usually as root:\n  \
         MicroK8s  /var/snap/microk8s/current/credentials/client.config (or run: microk8s config)\n  \
         k3s       /etc/rancher/k3s/k3s.yaml\n  \
         RKE2      /etc/rancher/rke2/rke2.yaml\n  \
         kubeadm   /etc/kubernetes/admin.conf"
    )]
    NoKubeconfig(String),
    #[error("cannot read the kubeconfig {path}: {cause}")]
    Unreadable { path: String, cause: String },
    #[error("the kubeconfig has no current context: choose one with --context (it has: {0})")]
    NoCurrentContext(String),
    #[error("the kubeconfig has no {what} called {name:?} (it has: {known})")]
    Unknown { what: &'static str, name: String, known: String },
    #[error("--as-group and --as-uid need --as")]
    GroupWithoutUser,
    #[error("cannot use {target}: {cause}")]
    Unusable { target: String, cause: String },
}

impl Connection {
    /// Sends nothing yet, but may run a credential plugin. It is async because the client needs a runtime.
    pub async fn open(options: &ConnectOptions) -> Result<Self, ConnectError> {
        let (mut config, context) = match read_kubeconfigs(options)? {
            Ok(kubeconfig) => from_kubeconfig(kubeconfig, options)?,
            Err(_) if options.server.is_some() => from_kubeconfig(Kubeconfig::default(), options)?,
            Err(_) if runs_in_a_pod(options) => {
                (Config::incluster().map_err(|error| unusable("the pod's service account", &error))?, None)
            }
            Err(looked_at) => return Err(ConnectError::NoKubeconfig(looked_at)),
        };
        override_user(&mut config.auth_info, options)?;

        let (address, namespace) = (address(&config.cluster_url), config.default_namespace.clone());
        let client = credentials::client(config).map_err(|error| unusable(&target(&context, &address), &*error))?;
        let request_timeout = options.request_timeout;
        Ok(Self { client, context, address, namespace, request_timeout, has_answered: Arc::default() })
    }

    /// For headings: `context prod`, or the address.
    pub fn name(&self) -> String {
        self.context.as_ref().map_or_else(|| self.address.clone(), |context| format!("context {context}"))
    }

    /// For errors: `context prod at https://10.0.0.1:6443`.
    pub fn target(&self) -> String {
        target(&self.context, &self.address)
    }
}

fn target(context: &Option<String>, address: &str) -> String {
    match context {
        Some(context) => format!("context {context} at {address}"),
        None => format!("the cluster at {address}"),
    }
}

/// Without any login that the URL may hold.
fn address(url: &http::Uri) -> String {
    let host = url.authority().and_then(|authority| authority.as_str().rsplit('@').next()).unwrap_or_default();
    format!("{}://{host}{}", url.scheme_str().unwrap_or("https"), url.path().trim_end_matches('/'))
}

fn unusable(target: &str, error: &dyn std::error::Error) -> ConnectError {
    ConnectError::Unusable { target: target.to_owned(), cause: causes(error) }
}

fn runs_in_a_pod(options: &ConnectOptions) -> bool {
    let names_an_entry = options.context.is_some() || options.cluster.is_some() || options.user.is_some();
    !names_an_entry && env::var_os("KUBERNETES_SERVICE_HOST").is_some_and(|host| !host.is_empty())
}
