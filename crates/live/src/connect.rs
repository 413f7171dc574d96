//! From kubectl's flags, kubeconfig files or a pod's own account to a client.

use std::env;
use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use kube::config::{AuthInfo, Cluster, Context, Kubeconfig, NamedCluster, NamedContext};
use kube::{Client, Config};

use crate::request::causes;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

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
        config.connect_timeout = Some(CONNECT_TIMEOUT);
        config.default_retry = false;

        let (address, namespace) = (address(&config.cluster_url), config.default_namespace.clone());
        let client = Client::try_from(config).map_err(|error| unusable(&target(&context, &address), &error))?;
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

/// As in kubectl, the first file to set a value wins, and only the flag's file must exist.
/// The inner `Err` says where we looked in vain.
fn read_kubeconfigs(options: &ConnectOptions) -> Result<Result<Kubeconfig, String>, ConnectError> {
    let paths: Vec<PathBuf> = match (&options.kubeconfig, env::var_os("KUBECONFIG").filter(|list| !list.is_empty())) {
        (Some(path), _) => vec![path.clone()],
        (None, Some(list)) => env::split_paths(&list).filter(|path| path != Path::new("")).collect(),
        (None, None) => vec![env::home_dir().unwrap_or_else(|| "~".into()).join(".kube").join("config")],
    };
    let mut merged = None::<Kubeconfig>;
    for path in paths.iter().filter(|path| path.try_exists().unwrap_or(true)) {
        let mut next = Kubeconfig::read_from(path).map_err(|error| unreadable(path, &error))?;
        next.current_context.take_if(|name| name.is_empty());
        merged = Some(merged.unwrap_or_default().merge(next).map_err(|error| unreadable(path, &error))?);
    }
    let looked_at = paths.iter().map(|path| path.to_string_lossy()).collect::<Vec<_>>().join(" or ");
    match merged.filter(|merged| !merged.contexts.is_empty() || !merged.clusters.is_empty()) {
        None if options.kubeconfig.as_ref().is_some_and(|path| options.server.is_none() || !path.exists()) => {
            Err(ConnectError::NoKubeconfig(looked_at))
        }
        merged => Ok(merged.ok_or(looked_at)),
    }
}

fn unreadable(path: &Path, error: &kube::config::KubeconfigError) -> ConnectError {
    use kube::config::KubeconfigError::{Parse, ReadConfig};
    let cause = match error {
        ReadConfig(error, _) => error.to_string(),
        // The full message quotes the lines around the fault, which may hold a key.
        Parse(error) => error.without_snippet().to_string(),
        error => error.to_string(),
    };
    ConnectError::Unreadable { path: path.display().to_string(), cause }
}

/// Narrows the kubeconfig to one context, with the flags over it.
fn from_kubeconfig(mut all: Kubeconfig, options: &ConnectOptions) -> Result<(Config, Option<String>), ConnectError> {
    let name = options.context.clone().or(all.current_context.take());
    let mut context = match &name {
        Some(name) => find("context", name, &all.contexts, |each| &each.name)?.context.clone().unwrap_or_default(),
        None if options.server.is_some() || options.cluster.is_some() => Context::default(),
        None => return Err(ConnectError::NoCurrentContext(names(&all.contexts, |each| &each.name))),
    };
    context.cluster = options.cluster.clone().unwrap_or(context.cluster);
    let mut cluster = match find("cluster", &context.cluster, &all.clusters, |each| &each.name) {
        Ok(named) => named.cluster.clone().unwrap_or_default(),
        Err(_) if options.server.is_some() && options.cluster.is_none() => Cluster::default(),
        Err(unknown) => return Err(unknown),
    };
    override_cluster(&mut cluster, options);
    if let Some(user) = &options.user {
        context.user = Some(find("user", user, &all.auth_infos, |each| &each.name)?.name.clone());
    }
    context.namespace.take_if(|namespace| namespace.is_empty());
    let names_a_proxy = cluster.proxy_url.is_some();

    all.clusters = vec![NamedCluster { name: context.cluster.clone(), cluster: Some(cluster), ..Default::default() }];
    all.contexts = vec![NamedContext { context: Some(context), ..Default::default() }];
    all.current_context = Some(String::new());
    let target = name.as_ref().map_or("these flags".to_owned(), |name| format!("context {name}"));
    let mut config = Config::try_from(all).map_err(|error| unusable(&target, &error))?;
    // kubectl never sends to HTTPS_PROXY what is meant for this machine, which is where k3s's kubeconfig points.
    if !names_a_proxy && is_loopback(&config.cluster_url) {
        config.proxy_url = None;
    }
    Ok((config, name))
}

fn is_loopback(url: &http::Uri) -> bool {
    let host = url.host().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
}

fn find<'a, T>(what: &'static str, name: &str, all: &'a [T], name_of: fn(&T) -> &str) -> Result<&'a T, ConnectError> {
    let unknown = || ConnectError::Unknown { what, name: name.to_owned(), known: names(all, name_of) };
    all.iter().find(|each| name_of(each) == name).ok_or_else(unknown)
}

fn names<T>(all: &[T], name_of: fn(&T) -> &str) -> String {
    if all.is_empty() { "none".to_owned() } else { advise::words::some_of(all.iter().map(name_of)) }
}

fn override_cluster(cluster: &mut Cluster, options: &ConnectOptions) {
    if options.server.is_some() || options.tls_server_name.is_some() {
        cluster.tls_server_name = options.tls_server_name.clone();
    }
    if options.certificate_authority.is_some() || options.insecure_skip_tls_verify == Some(true) {
        cluster.certificate_authority = options.certificate_authority.clone();
        (cluster.certificate_authority_data, cluster.insecure_skip_tls_verify) = (None, None);
    }
    cluster.insecure_skip_tls_verify = options.insecure_skip_tls_verify.or(cluster.insecure_skip_tls_verify);
    let with_scheme = |server: String| if server.contains("://") { server } else { format!("https://{server}") };
    cluster.server = options.server.clone().or(cluster.server.take()).map(with_scheme);
}

fn override_user(user: &mut AuthInfo, options: &ConnectOptions) -> Result<(), ConnectError> {
    if let Some(token) = &options.token {
        user.token = Some(token.as_str().into());
        (user.token_file, user.exec, user.auth_provider, user.username) = (None, None, None, None);
    }
    if options.client_certificate.is_some() {
        (user.client_certificate, user.client_certificate_data) = (options.client_certificate.clone(), None);
    }
    if options.client_key.is_some() {
        (user.client_key, user.client_key_data) = (options.client_key.clone(), None);
    }
    user.impersonate = options.as_user.clone().or(user.impersonate.take());
    user.impersonate_uid = options.as_uid.clone().or(user.impersonate_uid.take());
    if !options.as_groups.is_empty() {
        user.impersonate_groups = Some(options.as_groups.clone());
    }
    let needs_a_user = options.as_uid.is_some() || !options.as_groups.is_empty();
    if needs_a_user && user.impersonate.is_none() { Err(ConnectError::GroupWithoutUser) } else { Ok(()) }
}
