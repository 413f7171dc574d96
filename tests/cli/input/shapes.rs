use std::fs::File;

use itertools::Itertools;
use serde_json::{Value, json};
use sketch::Sketch;

use super::{as_yaml, assert_is_the_demo, gzip, kind_first, list, read, typed_lists};
use crate::support::{Home, named};

#[test]
fn a_list_gives_what_the_model_makes_of_its_objects() {
    assert_is_the_demo(Home::new().run("snapshot --demo"));
}

#[test]
fn json_is_read_in_every_arrangement() {
    let objects = sketch::demo().objects();
    let kind_last = |object: &Value| {
        let fields = object.as_object().unwrap().iter().rev().map(|(key, value)| format!("{key:?}:{value}"));
        format!("{{{}}}", fields.format(","))
    };
    for dump in [
        list(objects.clone()).to_string(),
        json!(objects).to_string(),
        json!({"items": objects}).to_string(),
        objects.iter().join("\n"),
        objects.iter().rev().join(""),
        objects.iter().map(kind_last).join("\n---\n"),
        typed_lists().iter().map(kind_first).join(""),
        typed_lists().iter().join("\n"),
        json!(typed_lists()).to_string(),
    ] {
        assert_is_the_demo(read("dump", dump));
    }
}

#[test]
fn encodings_and_line_ends_make_no_difference() {
    for text in [sketch::demo().json(), as_yaml(&list(sketch::demo().objects()))] {
        let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        let utf16 = |text: &str, bytes: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(bytes).collect_vec();
        assert_is_the_demo(read("dump", &windows));
        assert_is_the_demo(read("dump", utf16(&windows, u16::to_le_bytes)));
        assert_is_the_demo(read("dump", utf16(&windows, u16::to_be_bytes)));
        assert_is_the_demo(read("dump", gzip(utf16(&text, u16::to_le_bytes))));
    }
}

#[test]
fn warnings_before_the_document_are_passed_over() {
    let warnings = "Warning: v1 ComponentStatus is deprecated in v1.19+\n\
                    W0105 10:00:00.000000    4242 gcp.go:120] WARNING: the gcp auth plugin is deprecated\n\
                    sudo: unable to resolve host cp-1\n[sudo] password for admin: \n\n";
    for text in [sketch::demo().json(), as_yaml(&list(sketch::demo().objects()))] {
        assert_is_the_demo(read("dump", format!("{warnings}{text}")));
    }
}

#[test]
fn logs_between_the_documents_of_a_cluster_info_dump_are_never_taken_for_objects() {
    let ghost = json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "ghost"}});
    let logs = format!(
        "==== START logs for container a of pod x/y ====\n{ghost}\nerror: {{\"\n---\n\
         ==== END logs for container b of pod x/y ====\n{ghost}\nno line end\
         ==== END logs for container a of pod x/y ====\n"
    );
    let json = typed_lists().iter().map(kind_first).join(&logs);
    let yaml = typed_lists().iter().map(as_yaml).join(&format!("{logs}---\n"));
    for dump in [json, yaml] {
        assert_is_the_demo(read("dump", format!("{dump}Cluster info dumped to standard output\n")));
    }
}

#[test]
fn a_pipe_and_several_files_add_up() {
    let (nodes, others): (Vec<_>, Vec<_>) = sketch::demo().objects().into_iter().partition(|o| o["kind"] == "Node");
    let home = Home::new();
    home.write("nodes.yaml", as_yaml(&list(nodes)));
    let piped = File::open(home.write("piped", gzip(list(others).to_string()))).unwrap();
    assert_is_the_demo(home.command("snapshot -f nodes.yaml -f - -f nodes.yaml").stdin(piped).output().unwrap().into());
}

#[test]
fn null_items_are_none_and_leave_their_kind_unchecked() {
    let empty = ["null", "[]"].map(|items| format!(r#"{{"kind":"JobList","apiVersion":"batch/v1","items":{items}}}"#));
    let home = Home::new();
    home.write("dump", format!("{}\n{}", empty.join("\n"), sketch::demo().json()));
    assert_is_the_demo(home.run("snapshot -f dump"));
    let not_checked = &home.run("plan -f dump -o json").exits(0).json()["notChecked"];
    assert!(not_checked.as_array().unwrap().contains(&json!("Job")), "{not_checked}");
}

#[test]
fn of_a_repeated_object_the_newest_counts_in_either_order() {
    let node = |version: &str| json!({"kind": "Node", "metadata": {"name": "a", "resourceVersion": version}});
    for versions in [["9", "10"], ["10", "9"]] {
        let items = &read("dump", list(versions.map(node).into()).to_string()).exits(0).json()["items"];
        assert_eq!((items.as_array().unwrap().len(), &items[0]["metadata"]["resourceVersion"]), (1, &json!("10")));
    }
}

#[test]
fn a_manifest_that_loses_to_the_live_object_is_named() {
    let home = Home::new();
    home.write("cluster.json", sketch::demo().json());
    let mut manifest = sketch::demo().objects().into_iter().find(|it| it["metadata"]["name"] == "search").unwrap();
    home.write("same.yaml", as_yaml(&manifest));
    assert_eq!(assert_is_the_demo(home.run("snapshot -f cluster.json -f same.yaml")).stderr, "");
    manifest["metadata"] = json!({"name": "search", "namespace": "library"});
    for replicas in 5..9 {
        manifest["spec"]["replicas"] = json!(replicas);
        home.write("edited.yaml", as_yaml(&manifest));
        assert_is_the_demo(home.run("snapshot -f edited.yaml -f cluster.json"))
            .says("Ignored: Deployment library/search in edited.yaml. It differs from the copy in cluster.json");
    }
}

#[test]
fn kinds_that_we_do_not_keep_are_not_decoded() {
    let others = vec![
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": 7, "data": {"token": "aHVudGVyMg=="}}),
        json!({"apiVersion": "longhorn.io/v1beta2", "kind": "Node", "metadata": {"name": "disk"}, "spec": 7}),
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings"}, "data": 7}),
    ];
    let secrets = json!({"apiVersion": "v1", "kind": "SecretList", "items": [{"metadata": {"name": "a"}}]});
    assert_is_the_demo(read("dump", format!("{}\n{secrets}", sketch::demo().with(others).json())));
}

#[test]
fn the_answer_and_the_first_error_do_not_depend_on_the_number_of_threads() {
    let padding = json!({"metadata": {"annotations": {"note": "\"{[\\".repeat(2000)}}});
    let large = Sketch::with_nodes(3, 300).patched("Node", "", padding);
    let bad = json!({"spec": {"unschedulable": "maybe"}});
    let home = Home::new();
    home.write("good", large.json());
    let broken = large.patched("Node", "worker-150", bad.clone()).patched("Node", "worker-29", bad).json();
    home.write("bad", &broken[..broken.len() - 9]);
    let run = |line, threads| home.command(line).env("RAYON_NUM_THREADS", threads).output().unwrap();
    for line in ["snapshot -f good", "snapshot -f bad"] {
        assert_eq!(run(line, "1"), run(line, "7"));
    }
    home.run("snapshot -f bad").exits(2).says("Node worker-29:");
    let items = home.run("snapshot -f good").exits(0).json()["items"].take();
    let names = Value::from_iter(items.as_array().unwrap().iter().map(|item| item["metadata"].clone()));
    assert_eq!(
        (names.as_array().unwrap().len(), &named(&names, "worker-300")["uid"]),
        (303, &json!("Node/worker-300"))
    );
}
