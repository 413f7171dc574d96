use itertools::Itertools;
use serde_json::json;

use super::{as_yaml, assert_is_the_demo, list, read, typed_lists};
use crate::support::Ran;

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

/// Reads a Node, and a Pod with these lines in its metadata and its spec.
fn read_pod(metadata: &str, lines: &str) -> Ran {
    let pod = format!("kind: Pod\nmetadata:\n  name: a\n  {metadata}\nspec:\n  {lines}\n");
    read("dump", format!("{pod}---\nkind: Node\nmetadata: {{name: a}}\n"))
}

#[test]
fn booleans_numbers_and_nulls_are_read_as_kubectl_reads_them_whatever_else_the_object_has() {
    for (lines, expected) in [
        ("hostNetwork: True", json!({"hostNetwork": true})),
        ("hostNetwork: yes", json!({"hostNetwork": true})),
        ("{hostNetwork: Off, priority: 1e+09}", json!({"priority": 1_000_000_000})),
        ("priority: 3.0", json!({"priority": 3})),
        ("priority: 0x10", json!({"priority": 16})),
        ("priority: 010", json!({"priority": 8})),
        ("priority: +1_000", json!({"priority": 1000})),
        ("<<: {priority: 1e3}", json!({"priority": 1000})),
        ("nodeSelector:\n    role:", json!({"nodeSelector": {"role": ""}})),
        (
            "{priority: 1e0, nodeSelector: {a: 1.0, b: on}}",
            json!({"priority": 1, "nodeSelector": {"a": "1.0", "b": "on"}}),
        ),
    ] {
        for metadata in ["", "annotations:"] {
            assert_eq!(read_pod(metadata, lines).exits(0).json()["items"][1]["spec"], expected, "{lines} {metadata}");
        }
    }
    for lines in ["hostNetwork: 'True'", "priority: \"1\"", "priority: 1.5", "priority: 1e+12", "hostNetwork: 1"] {
        read_pod("annotations:", lines).exits(2).says("dump, line 6, Pod a: invalid");
    }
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
