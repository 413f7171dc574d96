//! Chooses among a kubeconfig user's credentials as kubectl does, and loads them.

use std::fs;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use kube::config::AuthInfo;
use kube::{Client, Config};
use secrecy::ExposeSecret;
use tower::BoxError;

use super::tls::Identity;
use super::{plugin, transport};

pub fn client(mut config: Config) -> Result<Client, BoxError> {
    let user = &mut config.auth_info;
    let identity = identity(user)?;
    user.token.take_if(|token| token.expose_secret().is_empty());
    // kube reads a token file again as it rotates, but cannot send one that ends with a line break.
    if let (None, Some(path)) = (&user.token, &user.token_file)
        && let Ok(token) = fs::read_to_string(path)
        && token.trim() != token
    {
        user.token = Some(token.trim().into());
    }
    let has_others = identity.is_some()
        || user.token.is_some()
        || user.token_file.is_some()
        || user.username.is_some()
        || user.auth_provider.is_some();
    match user.exec.take() {
        Some(exec) if !has_others => plugin::client(config, exec),
        _ => transport::client(&config, identity.as_ref()),
    }
}

fn identity(user: &AuthInfo) -> Result<Option<Identity>, String> {
    let certificate = load("client-certificate", user.client_certificate_data.as_deref(), &user.client_certificate)?;
    let key = load("client-key", user.client_key_data.as_ref().map(ExposeSecret::expose_secret), &user.client_key)?;
    match (certificate, key) {
        (Some(certificate), Some(key)) => Ok(Some(Identity { certificate, key })),
        (Some(_), None) => Err("the client certificate has no client key".to_owned()),
        (None, _) => Ok(None),
    }
}

/// A kubeconfig gives each PEM as `NAME-data`, or as the path `NAME`.
pub fn load(name: &str, data: Option<&str>, path: &Option<String>) -> Result<Option<Vec<u8>>, String> {
    if let Some(data) = data.filter(|data| !data.is_empty()) {
        return STANDARD
            .decode(data.replace(['\r', '\n'], ""))
            .map(Some)
            .map_err(|_| format!("{name}-data is not base64"));
    }
    let read = |path| fs::read(path).map_err(|error| format!("cannot read the {name} {path}: {error}"));
    path.as_ref().filter(|path| !path.is_empty()).map(read).transpose()
}
