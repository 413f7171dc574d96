use std::sync::atomic::AtomicU64;

use cluster::read::Reader;
use cluster::{Cluster, Coverage, Kind, snapshot};
use serde_json::json;
use sketch::Sketch;

use crate::support::{Home, run_on};

/// Written by the first release. It must always open, and is never regenerated.
const VERSION_1: &str = include_str!("../samples/snapshot-v1.json");

fn read(mut bytes: &[u8]) -> Cluster {
    let bytes_read = AtomicU64::default();
    let mut reader = Reader::new(&bytes_read);
    reader.stream("snapshot", &mut bytes).unwrap();
    reader.finish().unwrap().0
}

/// The demo, with values that mean something although they are empty or zero.
fn awkward() -> Sketch {
    let term = json!({"topologyKey": "zone", "labelSelector": {}, "namespaceSelector": {}});
    let spec = json!({
        "priority": 0,
        "nodeSelector": {"role": ""},
        "tolerations": [{}, {"operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 0}],
        "volumes": [{"name": "scratch", "emptyDir": {}}],
        "affinity": {
            "nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [{}]}},
            "podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]},
        },
    });
    let strategy = json!({"rollingUpdate": {"maxSurge": 0, "maxUnavailable": "0%"}});
    let labels = json!({"a": "true", "b": "1.10", "c": "null", "d": "", "e": "é\u{9b}\u{202e}🚢\n- x: y", "f": "~"});
    sketch::demo()
        .patched("Deployment", "", json!({"spec": {"replicas": 0, "strategy": strategy, "template": {"spec": spec}}}))
        .patched("Pod", "", json!({"spec": spec, "status": {"phase": "Pending"}}))
        .patched("PersistentVolumeClaim", "", json!({"spec": {"storageClassName": ""}}))
        .patched("PodDisruptionBudget", "", json!({"spec": {"selector": {"matchLabels": null}, "maxUnavailable": 0}}))
        .patched("Node", "", json!({"metadata": {"labels": labels}, "status": {"allocatable": {"gpu": "0"}}}))
}

#[test]
fn reading_it_back_gives_the_same_records_and_coverage() {
    let coverage = Coverage {
        read: [Kind::Job, Kind::ConfigMap].into(),
        refused: [Kind::CsiNode].into(),
        server_version: Some("v1.30.1+k3s1".into()),
        ..Coverage::default()
    };
    let cluster = awkward().cluster_with(coverage);
    for write in [snapshot::write_json, snapshot::write_yaml] {
        let mut bytes = Vec::new();
        write(&cluster, &mut bytes).unwrap();
        let again = read(&bytes);
        assert_eq!((again.records(), &again.coverage), (cluster.records(), &cluster.coverage));
        assert!(!String::from_utf8(bytes).unwrap().contains(['\u{9b}', '\u{202e}']));
    }
}

#[test]
fn it_is_an_ordinary_list_with_no_empty_fields() {
    let ran = Home::new().run("snapshot --demo").exits(0);
    let list = ran.json();
    assert_eq!((&list["apiVersion"], &list["kind"]), (&json!("v1"), &json!("List")));
    assert_eq!(list["items"].as_array().unwrap().len(), sketch::demo().objects().len());
    let items = list["items"].to_string();
    for empty in [":null", ":[]", ":false", "\"namespace\":\"\"", "\"annotations\":{}"] {
        assert!(!items.contains(empty), "{empty}");
    }
}

#[test]
fn no_secret_is_saved() {
    let container = json!({
        "name": "main", "env": [{"name": "PASSWORD", "value": "hunter2"}],
        "command": ["sh", "-c", "run --token=hunter2"], "args": ["--etcd-servers=https://root:hunter2@db:2379"],
    });
    let annotations = json!({
        "kubectl.kubernetes.io/last-applied-configuration": "hunter2",
        "k3s.io/node-args": r#"["server","--token","hunter2"]"#,
        "k3s.io/node-env": r#"{"K3S_DATASTORE_ENDPOINT":"db://root:hunter2@db"}"#,
    });
    let holder =
        |kind| json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": "a"}, "data": {"key": "hunter2"}});
    let sketch = sketch::demo()
        .with(vec![holder("Secret"), holder("ConfigMap")])
        .patched("Pod", "", json!({"spec": {"containers": [container]}}))
        .patched("Deployment", "", json!({"spec": {"template": {"spec": {"initContainers": [container]}}}}))
        .patched("Node", "", json!({"metadata": {"annotations": annotations}}));
    let saved = run_on(&sketch, "snapshot").exits(0).says("--etcd-servers=https://db:2379").stdout;
    assert!(!saved.contains("hunter2"), "{saved}");
}

#[test]
fn a_plan_from_it_is_the_plan_from_its_source() {
    let home = Home::new();
    let plan = |source: &str| home.run(&format!("plan -o json {source}")).exits(0).json();
    for (flags, file) in [("", "a.json"), ("", "a.json.gz"), ("-o yaml", "a.yaml")] {
        let saved = home.run(&format!("snapshot --demo {flags} --out {file}")).exits(0).says("Saved 7 nodes");
        assert_eq!(saved.stdout, "");
        assert_eq!(plan(&format!("-f {file}")), plan("--demo"));
    }
    assert!(std::fs::read(home.path().join("a.json.gz")).unwrap().starts_with(b"\x1f\x8b"));
}

#[test]
#[cfg(unix)]
fn the_file_appears_whole_or_not_at_all() {
    let home = Home::new();
    let old = home.write("out/a.json", "the old snapshot");
    home.run("snapshot -f missing --out out/a.json").exits(2);
    // As a full disk would, the limit makes a write fail halfway.
    let mut shell = std::process::Command::new("/bin/sh");
    shell.args(["-c", "trap '' XFSZ; ulimit -f 4; exec \"$0\" snapshot --demo --out out/a.json"]);
    let output = shell.arg(env!("CARGO_BIN_EXE_quarterdeck")).current_dir(home.path()).env_clear().output().unwrap();
    crate::support::Ran::from(output).exits(2).says("cannot write out/a.json");
    assert_eq!(std::fs::read_to_string(&old).unwrap(), "the old snapshot");
    assert_eq!(std::fs::read_dir(old.parent().unwrap()).unwrap().count(), 1);
}

#[test]
fn format_version_1_still_opens() {
    let cluster = read(VERSION_1.as_bytes());
    assert_eq!((cluster.nodes.len(), cluster.pods.len(), cluster.version().to_string()), (2, 1, "1.31".to_owned()));
    assert!(cluster.has_read(Kind::Job) && !cluster.has_read(Kind::Service));
    assert!(cluster.coverage.lacks_admission_fields && !cluster.has_read(Kind::ResourceQuota));
    assert_eq!(cluster.coverage.refused, [Kind::PodDisruptionBudget].into());
    let pod = cluster.pods.get("shop", "api-0").unwrap();
    assert!(pod.is_ready() && pod.node_name == "cp-1");
    assert!(pod.spec.tolerates(&cluster.nodes.named("cp-1").unwrap().spec.taints[0]));
}

#[test]
fn a_newer_format_is_refused_before_its_items_are_read() {
    let home = Home::new();
    let newer =
        VERSION_1.replace("\"formatVersion\":1", "\"formatVersion\":2").replace("\"spec\":{", "\"spec\":7,\"x\":{");
    home.write("a.json", newer);
    home.run("plan -f a.json").exits(2).says("format version 2").says("upgrade quarterdeck");
}
