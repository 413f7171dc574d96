//! Certificates and credential plugins, against a real API server, with kubectl as the judge of each kubeconfig.

use std::fs;
use std::path::PathBuf;

use anyhow::Result;
use serde_json::{Value, json};
use sketch::{Sketch, deployment};
use xtask::lab::LabOptions;

use crate::apply::bench::{Bench, JOURNAL, TAINT};

/// The server shows `NAME.crt` to a client that asks for `NAME.test`.
const SERVERS: [&str; 7] = ["signed", "p521", "self-signed", "expired", "early", "for-clients", "misnamed"];

fn sample(file: &str) -> String {
    format!("{}/tests/samples/tls/{file}", env!("CARGO_MANIFEST_DIR"))
}

fn certificate(name: &str, key: &str) -> Value {
    json!({"client-certificate": sample(&format!("{name}.crt")), "client-key": sample(&format!("{key}.key"))})
}

fn kubeconfig(bench: &Bench, server: &str, authority: &str, user: Value) -> PathBuf {
    let cluster = json!({
        "server": bench.url(),
        "tls-server-name": format!("{server}.test"),
        "certificate-authority": sample(&format!("{authority}.crt")),
    });
    let config = json!({
        "apiVersion": "v1", "kind": "Config", "current-context": "lab",
        "clusters": [{"name": "lab", "cluster": cluster}],
        "users": [{"name": "lab", "user": user}],
        "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": "lab"}}],
    });
    bench.home.write("config", config.to_string())
}

/// `refusal` is a part of our message where kubectl, too, must fail.
fn agree(bench: &Bench, server: &str, authority: &str, user: Value, refusal: Option<&str>) -> Result<()> {
    let case = format!("{server} under {authority} as {user}");
    let config = kubeconfig(bench, server, authority, user);
    let kubectl =
        bench.command("kubectl")?.env("KUBECONFIG", &config).args(["get", "--raw", "/api/v1/nodes"]).output()?;
    assert_eq!(kubectl.status.success(), refusal.is_none(), "{case}: {}", String::from_utf8_lossy(&kubectl.stderr));
    let ran = bench.run_with(&config, "quorum");
    assert_eq!(ran.status, if refusal.is_none() { 0 } else { 2 }, "{case}: {}", ran.stderr);
    ran.says(refusal.unwrap_or("cp-1"));
    Ok(())
}

#[test]
#[cfg(unix)]
fn we_connect_where_kubectl_does_and_nowhere_else() -> Result<()> {
    let serves = |name: &str| {
        let key = if name == "p521" { "p521.key" } else { "p256.key" };
        format!("--tls-sni-cert-key={},{}:{name}.test", sample(&format!("{name}.crt")), sample(key))
    };
    let mut api_server_flags = SERVERS.map(serves).to_vec();
    api_server_flags.push(format!("--client-ca-file={}", sample("ca.crt")));
    let sketch = Sketch::with_nodes(1, 2).with(deployment("shop/web").on(&["cp-1"]));
    let bench = Bench::start(LabOptions { api_server_flags, ..LabOptions::default() }, &sketch)?;

    a_version_1_certificate_is_enough_to_isolate_and_undo(&bench)?;
    clients_are_taken(&bench)?;
    servers_are_verified(&bench)?;
    a_plugin_runs_once_until_its_answer_expires(&bench)
}

fn a_version_1_certificate_is_enough_to_isolate_and_undo(bench: &Bench) -> Result<()> {
    let config = kubeconfig(bench, "signed", "ca", certificate("client-v1", "rsa"));
    bench.run_with(&config, "plan --move --exit-code -v").exits(0).says("shop/web");
    bench.run_with(&config, &format!("apply --taint {TAINT} --move --yes")).exits(0);
    assert_eq!(bench.taints("cp-1")?, [TAINT]);
    assert!(matches!(&bench.ready_on("shop/web")?[..], [node] if node.starts_with("worker-")));
    bench.run_with(&config, "undo --yes").exits(0);
    assert!(bench.taints("cp-1")?.is_empty() && !bench.exists(JOURNAL)?);
    Ok(())
}

fn clients_are_taken(bench: &Bench) -> Result<()> {
    let token_file = bench.home.write("token", format!("{}\n", bench.admin_token()));
    for (user, refusal) in [
        (certificate("client-v1", "rsa"), None),
        (certificate("client-p256", "p256"), None),
        (certificate("client-p521", "p521"), None),
        (json!({"tokenFile": token_file}), None),
        (certificate("client-v1", "p256"), Some("does not belong to the client certificate")),
        (certificate("client-p256", "p521"), Some("does not belong to the client certificate")),
        (certificate("client-v1", "missing"), Some("cannot read the client-key")),
    ] {
        agree(bench, "signed", "ca", user, refusal)?;
    }
    Ok(())
}

fn servers_are_verified(bench: &Bench) -> Result<()> {
    for (server, authority, refusal) in [
        ("signed", "signed", None),
        ("self-signed", "self-signed", None),
        ("p521", "ca-p521", None),
        ("p521", "p521", None),
        ("signed", "ca-p521", Some("UnknownIssuer")),
        // It has the same key and issuer as the server's.
        ("signed", "misnamed", Some("UnknownIssuer")),
        ("self-signed", "ca", Some("certificate")),
        ("misnamed", "ca", Some("not valid for name")),
        ("misnamed", "misnamed", Some("not valid for name")),
        ("expired", "ca", Some("expired")),
        ("expired", "expired", Some("Expired")),
        ("early", "early", Some("NotValidYet")),
        ("for-clients", "ca", Some("server authentication")),
        ("for-clients", "for-clients", Some("InvalidPurpose")),
    ] {
        agree(bench, server, authority, json!({"token": bench.admin_token()}), refusal)?;
    }
    Ok(())
}

fn a_plugin_runs_once_until_its_answer_expires(bench: &Bench) -> Result<()> {
    let version = "client.authentication.k8s.io/v1";
    let pem = |file| fs::read_to_string(sample(file));
    let certified = json!({"clientCertificateData": pem("client-v1.crt")?, "clientKeyData": pem("rsa.key")?});
    let lasting = json!({"token": bench.admin_token(), "expirationTimestamp": "2120-01-01T00:00:00Z"});
    let expired = json!({"token": "stale", "expirationTimestamp": "2020-01-01T00:00:00Z"});
    for answers in [vec![&certified], vec![&lasting], vec![&expired, &certified]] {
        let credential = |status| json!({"apiVersion": version, "kind": "ExecCredential", "status": status});
        bench.home.write("answers", answers.iter().map(|it| format!("{}\n", credential(it))).collect::<String>());
        let runs = bench.home.write("runs", "");
        let script = "echo >> runs; sed -n \"$(grep -c '' runs)p\" answers";
        let exec =
            json!({"apiVersion": version, "command": "/bin/sh", "args": ["-c", script], "interactiveMode": "Never"});
        bench.run_with(&kubeconfig(bench, "signed", "ca", json!({"exec": exec})), "quorum").exits(0);
        assert_eq!(fs::read_to_string(runs)?.len(), answers.len());
    }
    Ok(())
}
