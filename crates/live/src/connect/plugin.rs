//! Runs a credential plugin: once, and again only when what it gave has expired.

use std::io::{self, IsTerminal};
use std::process::{Command, Stdio};
use std::sync::Arc;

use jiff::Timestamp;
use kube::client::{AuthError, Body};
use kube::config::{ExecConfig, ExecInteractiveMode};
use kube::{Client, Config};
use serde::Deserialize;
use serde_json::json;
use tokio::sync::Mutex;
use tower::BoxError;

use super::tls::Identity;
use super::transport;

#[derive(Deserialize)]
struct ExecCredential {
    status: Status,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Status {
    token: Option<String>,
    client_certificate_data: Option<String>,
    client_key_data: Option<String>,
    expiration_timestamp: Option<String>,
}

/// A client with one answer of the plugin. New credentials get new sockets, since a certificate is tied to its socket.
struct Login {
    client: Client,
    expires: Timestamp,
}

/// The plugin runs now, so that its prompts come before any progress is shown, and do not count against a timeout.
pub fn client(config: Config, plugin: ExecConfig) -> Result<Client, BoxError> {
    let (login, namespace) = (Arc::new(Mutex::new(log_in(&config, &plugin)?)), config.default_namespace.clone());
    let log_in_again = move || log_in(&config, &plugin).map_err(|error| AuthError::AuthExec(error.to_string()));
    let log_in_again = Arc::new(log_in_again);
    let send = move |request: http::Request<Body>| {
        let (login, log_in_again) = (login.clone(), log_in_again.clone());
        async move {
            let mut login = login.lock().await;
            if login.expires <= Timestamp::now() {
                *login = tokio::task::spawn_blocking(move || log_in_again()).await??;
            }
            let client = login.client.clone();
            drop(login);
            client.send(request).await.map_err(BoxError::from)
        }
    };
    Ok(Client::new(tower::service_fn(send), namespace))
}

fn log_in(config: &Config, plugin: &ExecConfig) -> Result<Login, BoxError> {
    let status = run(plugin)?;
    let given = |text: Option<String>| text.filter(|text| !text.is_empty());
    let identity = given(status.client_certificate_data).zip(given(status.client_key_data));
    let identity = identity.map(|(certificate, key)| Identity { certificate: certificate.into(), key: key.into() });
    let mut config = config.clone();
    config.auth_info.token = given(status.token).map(Into::into);
    if identity.is_none() && config.auth_info.token.is_none() {
        return Err("the credential plugin gave neither a token, nor a certificate with its key".into());
    }
    let expires = status.expiration_timestamp.map_or(Ok(Timestamp::MAX), |time| time.parse())?;
    Ok(Login { client: transport::client(&config, identity.as_ref())?, expires })
}

/// No message has the plugin's arguments or output, which may hold secrets.
fn run(plugin: &ExecConfig) -> Result<Status, String> {
    let program = plugin.command.as_deref().ok_or("the credential plugin has no command")?;
    let is_interactive = plugin.interactive_mode != Some(ExecInteractiveMode::Never) && io::stdin().is_terminal();
    let mut request = json!({"apiVersion": plugin.api_version, "kind": "ExecCredential"});
    request["spec"]["interactive"] = json!(is_interactive);
    if let Some(cluster) = &plugin.cluster {
        request["spec"]["cluster"] = json!(cluster);
    }
    let variables = plugin.env.iter().flatten().filter_map(|each| each.get("name").zip(each.get("value")));
    let mut command = Command::new(program);
    command.args(plugin.args.iter().flatten()).envs(variables).env("KUBERNETES_EXEC_INFO", request.to_string());
    command.stdin(if is_interactive { Stdio::inherit() } else { Stdio::null() }).stderr(Stdio::inherit());
    let output = command.output().map_err(|error| {
        let hint = plugin.install_hint.as_deref().map(|hint| format!("\n{hint}")).unwrap_or_default();
        format!("cannot run the credential plugin {program}: {error}{hint}")
    })?;
    if !output.status.success() {
        return Err(format!("the credential plugin {program} failed ({})", output.status));
    }
    let credential: ExecCredential = serde_saphyr::from_slice(&output.stdout)
        .map_err(|_| format!("the credential plugin {program} printed no ExecCredential with a status"))?;
    Ok(credential.status)
}
