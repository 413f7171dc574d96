//! Choosing a cluster, and failing to reach it. Every address is a socket of the test's own.

use std::io::{BufRead, BufReader};
use std::net::TcpListener;

use serde_json::json;

use crate::support::{Home, Ran};

fn kubeconfig(context: &str, server: &str) -> String {
    json!({
        "apiVersion": "v1", "kind": "Config", "current-context": context,
        "clusters": [{"name": context, "cluster": {"server": server}}],
        "users": [{"name": context, "user": {"token": "hunter2"}}],
        "contexts": [{"name": context, "context": {"cluster": context, "user": context}}],
    })
    .to_string()
}

/// Takes connections, and never answers.
fn silent_server() -> (TcpListener, String) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}", listener.local_addr().unwrap());
    (listener, address)
}

#[test]
fn with_no_kubeconfig_the_message_says_where_distributions_keep_theirs() {
    for line in ["plan", "plan --kubeconfig missing"] {
        let ran = Home::new().run(line).exits(2).says("no kubeconfig at").says("--demo");
        ran.says("/var/snap/microk8s/current/credentials/client.config")
            .says("/etc/rancher/k3s/k3s.yaml")
            .says("/etc/rancher/rke2/rke2.yaml");
    }
}

#[test]
fn an_unreachable_cluster_is_named_with_its_context_and_address() {
    let (listener, address) = silent_server();
    let home = Home::new();
    home.write(".kube/config", kubeconfig("prod", &address));
    let target = format!("cannot reach context prod at {address}");
    home.run("plan --request-timeout 200ms").exits(2).says(&target).says("no answer within 200ms");
    std::thread::spawn(move || listener.incoming().for_each(drop));
    home.run("plan").exits(2).says(&target);
}

#[test]
fn kubeconfigs_are_merged_and_overridden_as_in_kubectl() {
    let [(_a, a), (_b, b), (_c, c)] = [(); 3].map(|()| silent_server());
    let home = Home::new();
    home.write("a", kubeconfig("first", &a));
    home.write("b", kubeconfig("second", &b));
    let list = std::env::join_paths(["missing", "a", "b"]).unwrap();
    for (flags, expected) in [
        ("", format!("context first at {a}")),
        ("--context second", format!("context second at {b}")),
        ("--cluster second", format!("context first at {b}")),
        ("--kubeconfig b", format!("context second at {b}")),
        (&format!("-s {c}"), format!("context first at {c}")),
        ("--context third", "no context called \"third\" (it has: first, second)".to_owned()),
        ("--user nobody", "no user called \"nobody\"".to_owned()),
        ("--as-group admins", "need --as".to_owned()),
    ] {
        let output = home.command(&format!("plan --request-timeout 50ms {flags}")).env("KUBECONFIG", &list).output();
        Ran::from(output.unwrap()).exits(2).says(&expected);
    }
    home.run(&format!("plan --request-timeout 50ms --server {c}")).exits(2).says(&format!("the cluster at {c}"));
}

#[test]
fn the_kubeconfigs_proxy_is_used_and_the_environments_is_not_for_loopback() {
    let [(server, address), (proxy, proxy_address)] = [(); 2].map(|()| silent_server());
    let first_line = |listener: &TcpListener| {
        listener.set_nonblocking(true).unwrap();
        BufReader::new(listener.accept().expect("a connection").0).lines().next().unwrap().unwrap()
    };
    let home = Home::new();
    let variables =
        [("HTTPS_PROXY", proxy_address.as_str()), ("HTTP_PROXY", &proxy_address), ("NO_PROXY", "<local>, ,127.0.0.1,")];
    let run = |config: String| {
        home.write(".kube/config", config);
        let output = home.command("plan --request-timeout 3s").envs(variables).output();
        Ran::from(output.unwrap()).exits(2);
    };
    let config = kubeconfig("prod", &address);
    run(config.replace("\"server\"", &format!("\"proxy-url\":\"{proxy_address}\",\"server\"")));
    assert_eq!(first_line(&proxy), format!("CONNECT {} HTTP/1.1", server.local_addr().unwrap()));
    run(config);
    assert_eq!(first_line(&server), "GET /version HTTP/1.1");
}

#[test]
fn a_broken_kubeconfig_is_named_and_not_quoted() {
    let home = Home::new();
    home.write("config", "users:\n- name: a\n  user:\n    token: hunter2\n   exec: [\n");
    let ran = home.run("plan --kubeconfig config").exits(2).says("cannot read the kubeconfig config").says("line 5");
    assert!(!ran.stderr.contains("hunter2"), "{}", ran.stderr);
}
