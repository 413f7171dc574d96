use itertools::Itertools;
use serde_json::{Value, json};

use super::{as_yaml, assert_is_the_demo, gzip, kind_first, list, read, tar, typed_lists};
use crate::support::Home;

type Files = Vec<(String, Vec<u8>)>;

fn file(name: impl Into<String>, contents: impl AsRef<[u8]>) -> (String, Vec<u8>) {
    (name.into(), contents.as_ref().to_vec())
}

fn plural(list: &Value) -> String {
    format!("{}s", list["kind"].as_str().unwrap().trim_end_matches("List"))
}

fn ghost() -> Value {
    json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "ghost"}})
}

/// What support archives hold besides objects.
fn clutter() -> Files {
    vec![
        file("version.json", r#"{"info": {"gitVersion": "v1.31.2"}}"#),
        file("errors.json", r#"["could not list"]"#),
        file("analysis.json", r#"{"name": "cut sho"#),
        file("._nodes.json", b"\0\x05\x16\x07\0\x02\0\0Mac OS X"),
        file("k8s/get-all", "NAMESPACE   NAME   READY\nshop   pod/api-0   1/1\n"),
        file("k8s/describe", format!("Name:  a\nAnnotations:  applied:\n  {}\n", ghost())),
        file("pods/a/b.log", ghost().to_string()),
        file("sys/journal", "Jan 05 10:00:00 cp-1 kubelet[1]: started\n".repeat(500)),
        file("Chart.yaml", "apiVersion: v2\nname: chart\n"),
        file("args/cni-network/cni.yaml", as_yaml(&ghost())),
        file("pods/._shop.json", b"\0\x05\x16\x07\0\x02\0\0Mac OS X"),
        file("k8s/nodes", "NAME   STATUS\ncp-1   Ready\n"),
        file("empty", ""),
    ]
}

#[track_caller]
fn assert_holds_the_demo(mut files: Files) {
    files.extend(clutter());
    let empty_lists = ["[]", r#"{"items": []}"#, r#"{"metadata": {}, "items": null}"#, "items: null\n", "items: []\n"];
    files.extend(empty_lists.iter().enumerate().map(|(index, list)| file(format!("jobs/{index}.json"), list)));
    let home = Home::new();
    files.iter().for_each(|(name, contents)| drop(home.write(&format!("bundle/{name}"), contents)));
    for ran in [home.run("snapshot -f bundle"), read("bundle", tar(&files)), read("bundle", gzip(tar(&files)))] {
        let ran = assert_is_the_demo(ran).says("Skipped 11 files with no Kubernetes").says("Skipped 2 files of logs");
        for (name, _) in clutter() {
            assert!(ran.stderr.contains(&name), "{name}: {}", ran.stderr);
        }
    }
}

#[test]
fn a_file_for_each_kind_as_from_troubleshoot_and_cluster_info_dump() {
    let of_list = |list: &Value| file(format!("resources/{}/all.json", plural(list).to_lowercase()), kind_first(list));
    assert_holds_the_demo(typed_lists().iter().map(of_list).collect());
}

#[test]
fn lists_and_their_objects_again_one_by_one_as_from_must_gather() {
    let objects = sketch::demo().objects();
    let singles = objects.iter().enumerate().map(|(index, object)| file(format!("ns/{index}.yaml"), as_yaml(object)));
    let lists = typed_lists().into_iter().map(|list| file(plural(&list), gzip(format!("---\n{}", as_yaml(&list)))));
    assert_holds_the_demo(singles.chain(lists).collect());
}

#[test]
fn bare_arrays_whose_file_names_give_the_kind_as_from_sonobuoy() {
    let old = |list: &Value| file(format!("resources/{}.json", plural(list)), list["items"].to_string());
    let new = |list: &Value| {
        let version = list["apiVersion"].as_str().unwrap();
        let group = if version == "v1" { "core_v1".to_owned() } else { version.replace('/', "_") };
        file(format!("resources/{group}_{}.json", plural(list).to_lowercase()), list["items"].to_string())
    };
    assert_holds_the_demo(typed_lists().iter().map(old).collect());
    assert_holds_the_demo(typed_lists().iter().map(new).collect());
}

#[test]
fn an_archive_within_an_archive_is_read() {
    assert_holds_the_demo(vec![file(
        "inner.tar.gz",
        gzip(tar(&[file("k8s/cluster-info-dump", sketch::demo().json())])),
    )]);
}

#[test]
fn a_broken_dump_among_good_ones_is_never_skipped() {
    let pods = typed_lists().into_iter().find(|list| list["kind"] == "PodList").unwrap();
    let (json, yaml) = (kind_first(&pods), as_yaml(&pods));
    let several = sketch::demo().objects().iter().map(as_yaml).join("---\n");
    for (name, contents, cause) in [
        ("more", &json.as_bytes()[..json.len() / 2], "truncated"),
        ("more", &yaml.as_bytes()[..yaml.len() / 2], "truncated"),
        ("more", &gzip(&json)[..200], "truncated"),
        ("more", format!("{several}  a: b: c\n").as_bytes(), "invalid YAML"),
        ("more", list(vec![json!({"metadata": {"name": "a"}})]).to_string().as_bytes(), "has no kind"),
        ("pods.json", b"{\n  \"apiV", "truncated"),
        ("pods.json", b"Error from server (Forbidden): pods is forbidden\n", "pods is forbidden"),
        ("apps.json", b"Error from server (Forbidden): pods is forbidden\n", "pods is forbidden"),
        ("pods.txt", b"error: You must be logged in\n", "must be logged in"),
        ("pods/shop.json", b"", "it is empty"),
        ("pods.json", b"bash: kubectl: command not found\n", "no Kubernetes objects"),
        ("pods.json", &[0; 100], "it is not text"),
        ("cronjobs.json", b"NAME   SCHEDULE\ndump   0 3 * * *\n", "lacks most fields. It reads: NAME   SCHEDULE"),
        ("cronjobs.json", br#"{"error":"token expired"}"#, r#"It reads: {"error":"token expired"}"#),
        ("cronjobs.json", b"{\n  \"error\": \"token expired\"\n}\n", r#"It reads: {"error":"token expired"}"#),
        ("cronjobs/shop.yaml", b"message: expired\n", "It reads: message: expired"),
        ("cronjobs.json", br#"["could not list"]"#, "could not list"),
        ("cronjobs.json", b"<html>502 Bad Gateway</html>", "It reads: <html>502 Bad Gateway"),
        ("pods.json", format!("{json}{{\"error\":\"expired\"}}").as_bytes(), r#"It reads: {"error":"expired"}"#),
        ("limitranges.txt", b"NAME   CREATED AT\n", "it is named after limitranges, but it is a table"),
        ("more", json!({"type": "ADDED", "object": ghost()}).to_string().as_bytes(), "it holds watch events"),
        ("more", as_yaml(&json!({"type": "ADDED", "object": ghost()})).as_bytes(), "it holds watch events"),
        ("more", br#"{"selfLink": "/api/v1/nodes", "Items": [{"name": "a", "Spec": {}}]}"#, "the internal format"),
        ("more", br#"{"kind": "NodeList", "apiVersion": "v1", "Items": [{"name": "a"}]}"#, "the internal format"),
        ("pods.json.xz", b"\xfd7zXZ\0\0", "packed with xz"),
    ] {
        let files = [file("cluster.json", sketch::demo().json()), file(name, contents)];
        let home = Home::new();
        files.iter().for_each(|(name, contents)| drop(home.write(&format!("bundle/{name}"), contents)));
        for ran in [home.run("plan -f bundle"), read("bundle", gzip(tar(&files)))] {
            ran.exits(2).says(&format!("cannot read bundle/{name}")).says(cause);
        }
    }
}

#[test]
fn a_paged_list_needs_its_last_page() {
    let (pods, others): (Vec<_>, Vec<_>) = typed_lists().into_iter().partition(|list| list["kind"] == "PodList");
    let (first, rest) = pods[0]["items"].as_array().unwrap().split_at(5);
    let page = |name, items, token| {
        let metadata = json!({"resourceVersion": "7", "continue": token});
        file(name, json!({"apiVersion": "v1", "kind": "PodList", "metadata": metadata, "items": items}).to_string())
    };
    let mut files = vec![file("others", others.iter().map(kind_first).join("\n")), page("page-1", first, "more")];
    read("bundle", tar(&files)).exits(2).says("bundle/page-1").says("one page of a longer list of pods");
    files.push(page("page-2", rest, ""));
    assert_holds_the_demo(files);
}

#[test]
#[cfg(unix)]
fn links_are_followed_but_never_in_circles() {
    let home = Home::new();
    home.write("elsewhere/cluster.json", sketch::demo().json());
    home.write("bundle/a/empty", "");
    for (target, link) in [("../elsewhere", "real"), ("..", "a/up"), ("self", "self"), ("nowhere", "broken")] {
        std::os::unix::fs::symlink(target, home.path().join("bundle").join(link)).unwrap();
    }
    assert_is_the_demo(home.run("snapshot -f bundle")).says("Skipped 3 files");
}
