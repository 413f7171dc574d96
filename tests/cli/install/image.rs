//! `cargo xtask image`, given the binary under test. `cargo xtask real-nodes` runs the same image under containerd.

use std::collections::HashMap;
use std::io::Read;
use std::process::Command;

use clap::Parser;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::support::{Home, Ran};

#[test]
fn the_image_is_whole_and_its_program_needs_nothing_else() {
    let home = Home::new();
    let path = home.path().join("image.tar");
    let flags = ["image", "--binary", env!("CARGO_BIN_EXE_quarterdeck"), "--name", "example.com/qd:1", "--out"];
    xtask::image::Args::parse_from(flags.into_iter().chain(path.to_str())).run().unwrap();
    let mut files = HashMap::new();
    for mut entry in tar::Archive::new(std::fs::File::open(path).unwrap()).entries().unwrap().flatten() {
        let name = entry.path().unwrap().display().to_string();
        entry.read_to_end(files.entry(name).or_default()).unwrap();
    }
    let blob = |descriptor: &Value| {
        let digest = descriptor["digest"].as_str().unwrap();
        let bytes: &Vec<u8> = &files[&format!("blobs/{}", digest.replace(':', "/"))];
        assert_eq!(
            (digest, &descriptor["size"]),
            (format!("sha256:{:x}", Sha256::digest(bytes)).as_str(), &json!(bytes.len()))
        );
        bytes.as_slice()
    };
    let parse = |bytes: &[u8]| serde_json::from_slice::<Value>(bytes).unwrap();
    let listed = parse(&files["index.json"])["manifests"][0].take();
    assert_eq!(listed["annotations"]["io.containerd.image.name"], "example.com/qd:1");
    let manifest = parse(blob(&listed));
    let config = parse(blob(&manifest["config"]))["config"].take();
    assert_eq!((&config["User"], &config["Entrypoint"]), (&json!("65532:65532"), &json!(["quarterdeck"])));

    let root = home.path().join("root");
    tar::Archive::new(blob(&manifest["layers"][0])).unpack(&root).unwrap();
    let program = root.join("usr/local/bin/quarterdeck");
    let loaded = Command::new("ldd").arg(program).env("LD_LIBRARY_PATH", root.join("usr/lib")).output().unwrap();
    let loaded = Ran::from(loaded).exits(0).says("libc.so").stdout;
    for line in loaded.lines().filter(|line| line.contains('/')) {
        let path = line.split_whitespace().find(|word| word.starts_with('/')).unwrap();
        assert!(path.starts_with(root.to_str().unwrap()) || root.join(&path[1..]).is_file(), "{line}");
    }
}
