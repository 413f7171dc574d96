//! Past a limit we refuse, within the memory and processor time that the shell allows.
#![cfg(target_os = "linux")]

use std::process::Command;

use serde_json::json;

use super::{gzip, tar};
use crate::support::{Home, Ran};

const MIB: usize = 1 << 20;

fn read_under_a_cap(contents: impl AsRef<[u8]>) -> Ran {
    let home = Home::new();
    home.write("dump", contents);
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", "ulimit -d 262144 && ulimit -t 60 && exec \"$0\" snapshot -f dump"]);
    shell.arg(env!("CARGO_BIN_EXE_quarterdeck")).current_dir(home.path()).env_clear().env("RAYON_NUM_THREADS", "2");
    shell.output().unwrap().into()
}

/// gzip streams may follow one another, so any size can be had without compressing it all.
fn packed(start: &str, filler: &str, mebibytes: usize) -> Vec<u8> {
    [gzip(start), gzip(filler.repeat(MIB / filler.len())).repeat(mebibytes)].concat()
}

#[test]
fn an_endless_object_is_refused() {
    for (start, filler) in [
        (r#"{"kind": "List", "items": [{"kind": "Pod", "note": ""#, "a"),
        ("kind: Pod\nnote: ", "a"),
        ("apiVersion: v1\nitems:\n- note: |\n", &format!("    {}\n", "a".repeat(1000))),
    ] {
        read_under_a_cap(packed(start, filler, 1024)).exits(2).says("larger than the limit of 32 MiB");
    }
}

#[test]
fn an_archive_that_swells_is_refused() {
    let mut header = tar::Header::new_gnu();
    header.set_path("huge.log").unwrap();
    header.set_size(4096 * MIB as u64);
    header.set_cksum();
    let archive = [gzip(header.as_bytes()), packed("", "\0", 4096)].concat();
    for contents in [gzip(&archive), archive] {
        read_under_a_cap(contents).exits(2).says("more than the limit of 500 times its size");
    }
}

#[test]
fn a_file_name_that_fills_the_archive_is_refused() {
    let mut header = tar::Header::new_gnu();
    header.set_entry_type(tar::EntryType::GNULongName);
    header.set_size(1024 * MIB as u64);
    header.set_cksum();
    let archive = [gzip(header.as_bytes()), packed("", "a", 1024)].concat();
    read_under_a_cap(archive).exits(2).says("larger than the limit of 32 MiB");
}

#[test]
fn endless_packing_is_refused() {
    let packed = (0..4).fold(sketch::demo().json().into_bytes(), |inner, _| gzip(tar(&[("inner".to_owned(), inner)])));
    read_under_a_cap(packed).exits(2).says("more than the limit of 6 layers");
}

#[test]
fn nesting_is_refused_only_past_the_limit() {
    let json = |depth| {
        format!(r#"{{"kind":"Node","metadata":{{"name":"a"}},"x":{}{}}}"#, "[".repeat(depth), "]".repeat(depth))
    };
    let yaml = |depth| format!("kind: Node\nmetadata: {{name: a}}\nx:\n{}a\n", "- ".repeat(depth));
    for spell in [&json as &dyn Fn(usize) -> String, &yaml] {
        assert_eq!(read_under_a_cap(spell(99)).exits(0).json()["items"][0]["metadata"], json!({"name": "a"}));
        for depth in [101, 1_000_000] {
            read_under_a_cap(spell(depth)).exits(2).says("deeper than the limit of 100 levels");
        }
    }
}

#[test]
fn aliases_that_multiply_are_refused() {
    let level = |n: usize| format!("l{n}: &l{n} [{}]\n", format!("*l{}, ", n - 1).repeat(9));
    let within_one = format!("kind: Node\nl0: &l0 [a]\n{}", (1..30).map(level).collect::<String>());
    let across_items = format!("- &big [{}]\n{}", "a, ".repeat(100_000), "- *big\n".repeat(100_000));
    for contents in [within_one, across_items] {
        read_under_a_cap(contents).exits(2).says("YAML aliases expand it to more than the limit");
    }
}

#[test]
fn a_dump_larger_than_the_memory_is_streamed() {
    let mut random = fastrand::Rng::with_seed(1);
    // Random enough to stay under the limit on expansion.
    let note: String = (0..MIB / 64).map(|_| random.alphanumeric()).chain(std::iter::repeat_n(' ', MIB)).collect();
    let log = format!("==== START logs for a ====\n{note}\n==== END logs for a ====\n");
    let dump = [gzip(log).repeat(300), gzip(sketch::demo().json())].concat();
    super::assert_is_the_demo(read_under_a_cap(dump));
}
