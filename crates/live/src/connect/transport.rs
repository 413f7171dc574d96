//! Puts a client together: socket, proxy, TLS and headers. kube's own builder has no place for our TLS.

use std::time::Duration;

use hyper_rustls::{FixedServerNameResolver, HttpsConnector, HttpsConnectorBuilder};
use hyper_timeout::TimeoutConnector;
use hyper_util::client::legacy::connect::proxy::{SocksV5, Tunnel};
use hyper_util::client::legacy::connect::{Connection, HttpConnector};
use hyper_util::client::proxy::matcher::Matcher;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use kube::client::{Body, ConfigExt};
use kube::{Client, Config};
use rustls::ClientConfig;
use tower::{BoxError, Service, ServiceBuilder};
use tower_http::decompression::DecompressionLayer;

use super::tls::{self, Identity};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// The client certificate is `identity`, whatever `config` says.
pub fn client(config: &Config, identity: Option<&Identity>) -> Result<Client, BoxError> {
    let mut anonymous = config.clone();
    anonymous.auth_info = Default::default();
    let tls = tls::client_config(&anonymous, identity)?;
    let mut socket = HttpConnector::new();
    socket.enforce_http(false);
    let Some(url) = &config.proxy_url else { return over(socket, config, tls) };

    let proxy = Matcher::builder().all(url.to_string()).build().intercept(&config.cluster_url);
    match proxy.as_ref().map(|proxy| (proxy, proxy.uri().scheme_str())) {
        Some((proxy, Some("socks5" | "socks5h"))) => {
            let mut socks = SocksV5::new(proxy.uri().clone(), socket);
            if let Some((user, password)) = proxy.raw_auth() {
                socks = socks.with_auth(user.to_owned(), password.to_owned());
            }
            over(socks, config, tls)
        }
        Some((proxy, Some("http" | "https"))) => {
            let mut tunnel = Tunnel::new(proxy.uri().clone(), secured(socket, config, tls.clone())?);
            if let Some(login) = proxy.basic_auth() {
                tunnel = tunnel.with_auth(login.clone());
            }
            over(tunnel, config, tls)
        }
        _ => Err("the proxy's address must start with http, https or socks5".into()),
    }
}

fn secured<C>(connector: C, config: &Config, tls: ClientConfig) -> Result<HttpsConnector<C>, BoxError> {
    let mut builder = HttpsConnectorBuilder::new().with_tls_config(tls).https_or_http();
    if let Some(name) = &config.tls_server_name {
        builder = builder.with_server_name_resolver(FixedServerNameResolver::new(name.clone().try_into()?));
    }
    Ok(builder.enable_http1().wrap_connector(connector))
}

fn over<C>(connector: C, config: &Config, tls: ClientConfig) -> Result<Client, BoxError>
where
    C: Service<http::Uri> + Clone + Send + Sync + 'static,
    C::Response: Connection + hyper::rt::Read + hyper::rt::Write + Send + Unpin + 'static,
    C::Future: Send + 'static,
    C::Error: Into<BoxError>,
{
    let mut connector = TimeoutConnector::new(secured(connector, config, tls)?);
    connector.set_connect_timeout(Some(CONNECT_TIMEOUT));
    connector.set_write_timeout(config.write_timeout);
    let mut pool = hyper_util::client::legacy::Builder::new(TokioExecutor::new());
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .layer(DecompressionLayer::new().gzip(!config.disable_compression))
        .option_layer(config.auth_layer()?)
        .layer(config.extra_headers_layer()?)
        .map_err(BoxError::from)
        .service(pool.pool_timer(TokioTimer::new()).build::<_, Body>(connector));
    Ok(Client::new(service, &config.default_namespace))
}
