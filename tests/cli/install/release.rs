//! `cargo xtask dist`, given the binary under test, and the workflow that runs it.

use std::fs;
use std::process::Command;

use clap::Parser;
use serde_json::Value;

use crate::support::{Home, Ran};

fn dist(home: &Home, flags: &[&str]) -> anyhow::Result<()> {
    xtask::dist::Args::parse_from([&["dist", "--out", home.path().to_str().unwrap()], flags].concat()).run()
}

fn manifest(home: &Home) -> Value {
    serde_saphyr::from_str(&fs::read_to_string(home.path().join("quarterdeck.yaml")).unwrap()).unwrap()
}

fn run(home: &Home, program: &str, arguments: &[&str]) -> Ran {
    Command::new(program).args(arguments).current_dir(home.path()).env("HOME", home.path()).output().unwrap().into()
}

#[test]
fn the_archive_runs_by_itself_and_matches_its_checksums() {
    let home = Home::new();
    dist(&home, &["--binary", env!("CARGO_BIN_EXE_quarterdeck")]).unwrap();
    let platform = manifest(&home)["spec"]["platforms"][0].take();
    let [archive, sum, program] = ["uri", "sha256", "bin"].map(|key| platform[key].as_str().unwrap());
    run(&home, "sha256sum", &["--check", &format!("{archive}.sha256")]).exits(0);
    run(&home, "sha256sum", &[archive]).says(sum);

    run(&home, "tar", &["-xzf", archive]).exits(0);
    for file in ["LICENSE", "README.md", "docs/report.md", "man/quarterdeck-plan.1", "completions/_quarterdeck"] {
        assert!(home.path().join(file).is_file(), "{file}");
    }
    run(&home, home.path().join(program).to_str().unwrap(), &["plan", "--demo"]).exits(0).says("NOT SAFE");
}

#[test]
fn the_manifest_lists_each_archive_under_the_given_address() {
    let (home, version) = (Home::new(), env!("CARGO_PKG_VERSION"));
    assert!(dist(&home, &["--manifest-only"]).unwrap_err().to_string().contains("holds no archive"));
    let name = |platform| format!("quarterdeck-v{version}-{platform}.tar.gz");
    home.write(&name("darwin-arm64"), "");
    home.write(&name("windows-amd64"), "abc");
    assert!(dist(&home, &["--manifest-only", "--tag", "v999"]).unwrap_err().to_string().contains("the tag is v999"));
    dist(&home, &["--manifest-only", "--url", "https://example.invalid/v1/"]).unwrap();

    let spec = manifest(&home)["spec"].take();
    assert_eq!(spec["version"], format!("v{version}"));
    assert_eq!(spec["platforms"][0]["selector"]["matchLabels"], serde_json::json!({"os": "darwin", "arch": "arm64"}));
    let windows = &spec["platforms"][1];
    assert_eq!(windows["uri"], format!("https://example.invalid/v1/{}", name("windows-amd64")));
    assert_eq!(windows["sha256"], "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
    assert_eq!(windows["bin"], "quarterdeck.exe");
}

#[test]
fn actionlint_accepts_the_workflows() {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/.github/workflows");
    let workflows = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    Ran::from(Command::new(xtask::programs::actionlint().unwrap()).args(workflows).output().unwrap()).exits(0);
}
