use itertools::Itertools;
use serde_json::json;

use super::{as_yaml, assert_is_the_demo, list, read, typed_lists};

#[test]
fn yaml_is_read_in_every_arrangement() {
    let objects = sketch::demo().objects();
    let sequence = as_yaml(&json!(objects));
    let indented = sequence.lines().map(|line| format!("    {line}\n# a comment\n\n")).join("");
    for dump in [
        as_yaml(&list(objects.clone())),
        format!("%YAML 1.2\n--- # the cluster\nkind: List\napiVersion: v1\nitems: # all\n\n{indented}...\n"),
        sequence,
        objects.iter().map(as_yaml).join("---\n---\n"),
        typed_lists().iter().map(as_yaml).join("---\n"),
        typed_lists().iter().map(as_yaml).join("Warning: appended with >>: no separator\n"),
        typed_lists().iter().map(as_yaml).join("W0105 10:00:00.0 1 warnings.go:70] deprecated\nNo resources found\n"),
        format!("{}Connection to cp-1 closed.\n", as_yaml(&list(objects.clone()))),
        format!("apiVersion: v1\nitems: {}\nkind: List\n", json!(objects)),
        format!("---\n{{\n  apiVersion: \"v1\",\n  items: {},\n  kind: \"List\",\n}}\n", json!(objects)),
    ] {
        assert_is_the_demo(read("dump", dump));
    }
}

#[test]
fn unquoted_values_keep_their_spelling() {
    let node = "kind: Node\nmetadata:\n  name: 007\n  labels: {a: 1.10, b: true, c: no, d: 1e3, e: , 5: !!str null}\n\
                status:\n  allocatable: {cpu: 0.5}\n  conditions:\n  - {type: Ready, status: True}\n";
    let node = &read("node.yaml", node).exits(0).json()["items"][0];
    let labels = json!({"a": "1.10", "b": "true", "c": "no", "d": "1e3", "e": "", "5": "null"});
    assert_eq!(node["metadata"], json!({"name": "007", "labels": labels}));
    assert_eq!(
        node["status"],
        json!({"allocatable": {"cpu": "500m"}, "conditions": [{"type": "Ready", "status": "True"}]})
    );
}

#[test]
fn aliases_and_merge_keys_reach_across_items() {
    let dump = "apiVersion: v1
items:
- kind: &kind Node
  metadata:
    name: a
    labels: &id001
      rack: r1
      disk: ssd
- kind: *kind
  metadata:
    name: b
    labels:
      rack: r2
      <<: *id001
kind: List
";
    let items = &read("dump", dump).exits(0).json()["items"];
    assert_eq!(items[0]["metadata"]["labels"], json!({"rack": "r1", "disk": "ssd"}));
    assert_eq!(items[1]["metadata"]["labels"], json!({"rack": "r2", "disk": "ssd"}));
    read("dump", dump.replace("&id001", "")).exits(2).says("line 14: invalid YAML: *id001 has no anchor");
}

#[test]
fn errors_name_the_line_of_the_yaml() {
    let dump = "apiVersion: v1\nitems:\n- kind: Node\n  metadata: {name: a}\n- kind: Node\n  metadata:\n    name: b\n\n  \
                spec:\n    unschedulable: maybe\n    taints: []\nkind: List\n";
    read("dump", dump).exits(2).says("dump, line 10, Node b: invalid type: string \"maybe\", expected a boolean");
    read("dump", dump.replace("name: b", "name: b: c")).exits(2).says("dump, line 7: invalid YAML");
}
