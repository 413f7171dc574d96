//! Finds and merges kubeconfig files, and lays kubectl's flags over them.

use std::env;
use std::path::{Path, PathBuf};

use kube::Config;
use kube::config::{AuthInfo, Cluster, Context, Kubeconfig};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use tower::BoxError;

use super::{ConnectError, ConnectOptions, credentials, proxy, unusable};

/// As in kubectl, the first file to set a value wins, and only the flag's file must exist.
/// The inner `Err` says where we looked in vain.
pub fn read_kubeconfigs(options: &ConnectOptions) -> Result<Result<Kubeconfig, String>, ConnectError> {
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
pub fn from_kubeconfig(
    mut all: Kubeconfig,
    options: &ConnectOptions,
) -> Result<(Config, Option<String>), ConnectError> {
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
    let user = all.auth_infos.into_iter().find(|each| Some(&each.name) == context.user.as_ref());
    let target = name.as_ref().map_or("these flags".to_owned(), |name| format!("context {name}"));
    let config = config_for(&cluster, user.and_then(|user| user.auth_info).unwrap_or_default());
    let mut config = config.map_err(|error| unusable(&target, &*error))?;
    if let Some(namespace) = context.namespace.filter(|namespace| !namespace.is_empty()) {
        config.default_namespace = namespace;
    }
    Ok((config, name))
}

/// kube's own conversion fails on a `NO_PROXY` that kubectl takes.
fn config_for(cluster: &Cluster, mut user: AuthInfo) -> Result<Config, BoxError> {
    let given = |text: &Option<String>| text.clone().filter(|text| !text.is_empty());
    let server = cluster.server.as_deref().ok_or("its cluster has no server")?;
    let mut config = Config::new(server.parse().map_err(|_| "the server's address is no URL")?);
    config.accept_invalid_certs = cluster.insecure_skip_tls_verify == Some(true);
    config.disable_compression = cluster.disable_compression == Some(true);
    config.tls_server_name = given(&cluster.tls_server_name);

    let (data, path) = (cluster.certificate_authority_data.as_deref(), &cluster.certificate_authority);
    if let Some(pem) = credentials::load("certificate-authority", data, path)? {
        if config.accept_invalid_certs {
            return Err("it has both a certificate authority and insecure-skip-tls-verify: remove one".into());
        }
        let trusted: Vec<_> = CertificateDer::pem_slice_iter(&pem).flatten().map(|der| der.to_vec()).collect();
        if trusted.is_empty() {
            return Err("the certificate authority is not PEM".into());
        }
        config.root_cert = Some(trusted);
    }
    let from_environment = || proxy::from_environment(&config.cluster_url, |name| env::var(name).ok());
    let proxy = given(&cluster.proxy_url).or_else(from_environment);
    config.proxy_url = proxy.map(|url| url.parse()).transpose().map_err(|_| "the proxy's address is no URL")?;
    if let Some(exec) = user.exec.as_mut().filter(|exec| exec.provide_cluster_info) {
        exec.cluster = Some(cluster.try_into()?);
    }
    config.auth_info = user;
    Ok(config)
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

pub fn override_user(user: &mut AuthInfo, options: &ConnectOptions) -> Result<(), ConnectError> {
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
