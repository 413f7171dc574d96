//! Every shape of dump, and every way in which one can be bad. A snapshot shows exactly what was read.

mod folders;
mod limits;
mod no_pods;
mod refusals;
mod shapes;
mod yaml;

use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::{Value, json};

use crate::support::{Home, Ran, run_on};

/// Reads one file.
fn read(name: &str, contents: impl AsRef<[u8]>) -> Ran {
    let home = Home::new();
    home.write(name, contents);
    home.run(&format!("snapshot -f {name}"))
}

#[track_caller]
fn assert_is_the_demo(ran: Ran) -> Ran {
    let ran = ran.exits(0);
    assert_eq!(ran.stdout, run_on(&sketch::demo(), "snapshot").exits(0).stdout);
    ran
}

fn list(items: Vec<Value>) -> Value {
    json!({"apiVersion": "v1", "kind": "List", "items": items})
}

/// The demo as an API server lists it: a list for each kind, whose items name none.
fn typed_lists() -> Vec<Value> {
    let mut lists: Vec<Value> = Vec::new();
    for mut object in sketch::demo().objects() {
        let [api_version, kind] =
            ["apiVersion", "kind"].map(|key| object.as_object_mut().unwrap().remove(key).unwrap());
        let kind = format!("{}List", kind.as_str().unwrap());
        match lists.iter_mut().find(|list| list["kind"] == kind) {
            Some(list) => list["items"].as_array_mut().unwrap().push(object),
            None => lists.push(json!({"apiVersion": api_version, "kind": kind, "items": [object]})),
        }
    }
    lists
}

/// With the kind before the items, as Go's own encoder has it. `Value` sorts its keys, as kubectl does.
fn kind_first(list: &Value) -> String {
    format!("{{\"kind\": {}, \"apiVersion\": {}, \"items\": {:#}}}\n", list["kind"], list["apiVersion"], list["items"])
}

fn as_yaml(value: &Value) -> String {
    serde_saphyr::to_string(value).unwrap()
}

fn gzip(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(bytes.as_ref()).unwrap();
    encoder.finish().unwrap()
}

fn tar(files: &[(String, Vec<u8>)]) -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    for (name, contents) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(contents.len() as u64);
        archive.append_data(&mut header, name, contents.as_slice()).unwrap();
    }
    archive.into_inner().unwrap()
}
