use serde_json::json;
use sketch::Sketch;

use super::{gzip, list, read};
use crate::support::{Home, run_on};

#[test]
fn what_is_no_dump_is_refused_with_the_cause_and_the_command_to_run() {
    let demo = sketch::demo().json();
    let status = json!({"apiVersion": "v1", "kind": "Status", "status": "Failure", "message": "nodes is forbidden"});
    for (contents, cause) in [
        (&b""[..], "it is empty"),
        (b"NAME   STATUS   ROLES   AGE\ncp-1   Ready    <none>  2d\n", "it is a table"),
        (b"The connection to the server localhost:8080 was refused\n", "localhost:8080 was refused"),
        (b"E0105 10:00:00.0 1 memcache.go:265] no API list\nerror: You must be logged in\n", "must be logged in"),
        (format!("{demo}\nError from server (Forbidden): pods is forbidden\n").as_bytes(), "pods is forbidden"),
        (status.to_string().as_bytes(), "nodes is forbidden"),
        (&demo.as_bytes()[..demo.len() / 2], "it is truncated"),
        (&demo.as_bytes()[..demo.len() - 1], "it is truncated"),
        (&gzip(&demo)[..300], "it is truncated"),
        (format!("{demo}\n==== START logs for container a of pod b/c ====\n").as_bytes(), "it is truncated"),
        (format!("{demo}}}\n").as_bytes(), "part of no JSON or YAML document"),
        (format!("{demo}\n[sudo] password: {}\n", list(sketch::demo().objects())).as_bytes(), "part of no JSON"),
        (br#"{"name": "package", "version": "1.0.0"}"#, "it holds no Kubernetes objects"),
        (br#"[{"metadata": {"name": "a"}}]"#, "an object has no kind"),
        (b"\x7fELF\x02\x01\x01\0\0\0", "it is not text"),
    ] {
        let ran = read("dump", contents).exits(2).says("cannot read dump").says(cause).says("kubectl get nodes,");
        assert_eq!(ran.stdout, "");
    }
    read("dump.zip", b"PK\x03\x04\0\0").exits(2).says("packed with zip");
    Home::new().run("plan -f missing.json").exits(2).says("cannot read missing.json: No such file");
}

#[test]
fn input_with_no_node_is_never_all_fine() {
    run_on(&sketch::demo().without("Node"), "plan")
        .exits(2)
        .says("found no Node in cluster.json, only objects of kind");
    read("dump", list(Vec::new()).to_string()).exits(2).says("found no Node");
    read("dump", "apiVersion: kops.k8s.io/v1alpha2\nkind: Cluster\nmetadata: {name: a}\n").exits(2).says("a kOps spec");
    Home::new().run("plan -f .").exits(2).says("found no Node");
}

#[test]
fn an_error_names_the_file_the_line_the_object_and_the_cause() {
    let dump =
        Sketch::with_nodes(1, 2).patched("Node", "worker-2", json!({"status": {"allocatable": {"cpu": "lots"}}}));
    let line_of = |text: &str, word| 1 + text.lines().position(|line| line.contains(word)).unwrap();
    let line = line_of(&dump.json(), "lots");
    run_on(&dump, "plan")
        .exits(2)
        .says(&format!("cluster.json, line {line}, Node worker-2: \"lots\" is not a quantity"));

    for broken in ["\"lots", "lots", "\"1\" \"lots\"", "[\"lots\"}"] {
        let dump = dump.json().replace("\"cpu\": \"lots\"", &format!("\"cpu\": \"1\", \"x\": {broken}"));
        let dump = dump.replace("\"allocatable\"", "\"unread\"");
        read("dump", dump).exits(2).says(&format!("dump, line {line}")).says("invalid JSON");
    }
}

#[test]
fn a_misspelled_kind_is_not_taken_for_one_that_we_skip() {
    for kind in ["node", "NODE", "Node.", "Ｎｏｄｅ"] {
        run_on(&sketch::demo().patched("Node", "cp-1", json!({"kind": kind})), "plan").exits(2).says("is no kind");
    }
}

#[test]
fn input_with_no_pod_is_safe_only_if_a_snapshot_says_that_there_are_none() {
    let mut dump = list(Sketch::with_nodes(3, 2).objects());
    let is_safe = |dump: &serde_json::Value| {
        let home = Home::new();
        home.write("dump", dump.to_string());
        home.run("plan -f dump -o json").exits(0).json()["safe"] == true
    };
    assert!(!is_safe(&dump));
    dump["quarterdeck"] = json!({"formatVersion": 1, "kindsRead": ["Node", "Pod"], "kindsRefused": []});
    assert!(is_safe(&dump));
}

#[test]
fn control_characters_in_a_bad_dump_do_not_reach_the_terminal() {
    let node = json!({"kind": "Node", "metadata": {"name": "a\u{1b}[2J\nerror: forged"}, "spec": 7});
    for contents in [node.to_string(), "error: \u{1b}[2J\u{9b}\n".to_owned()] {
        let stderr = read("dump", contents).exits(2).says("\\u{1b}[2J").stderr;
        assert!(!stderr.contains(['\u{1b}', '\u{9b}']) && !stderr.contains("\nerror: forged"), "{stderr}");
    }
}

#[test]
fn two_sources_are_one_too_many() {
    for line in ["plan --demo -f dump", "plan -f dump --context prod"] {
        Home::new().run(line).exits(2).says("choose one source");
    }
}
