//! Damages dumps at random, with fixed seeds, and compares our readers with parsers that read a document whole.

use std::io::Write;
use std::sync::atomic::AtomicU64;

use fastrand::Rng;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::{Cause, ReadError, Reader};
use crate::{Cluster, Coverage, Pool, Record};

const ROUNDS: u64 = 4000;

fn sample() -> Value {
    let note = "{\"a\":[\"\\\\\",\"}]\"]} \\ é";
    json!({"apiVersion": "v1", "kind": "List", "items": [
        {"apiVersion": "v1", "kind": "Node", "metadata": {"name": "na", "annotations": {"note": note}},
         "spec": {"taints": [{"key": "ka", "effect": "NoSchedule"}]}},
        {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "sa"}, "data": {"key": note}},
        {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "pa", "labels": {"app": note}},
         "spec": {"nodeName": "na", "containers": [{"name": "ca", "args": ["one\n- two\n"]}]}},
    ]})
}

fn read(mut bytes: &[u8]) -> Result<Vec<Record>, ReadError> {
    let bytes_read = AtomicU64::default();
    let mut reader = Reader::new(&bytes_read);
    reader.stream("dump", &mut bytes)?;
    Ok(reader.finish()?.0.records().to_vec())
}

/// `None` if an item is malformed, or leaves out the `apiVersion` that would make it beyond doubt.
fn records_of(list: &Value) -> Option<Vec<Record>> {
    let pool = Pool::default();
    let record = |item: &Value| item["apiVersion"].as_str().and_then(|_| Record::from_value(item, &pool).ok());
    let records: Option<Vec<_>> = list["items"].as_array()?.iter().map(record).collect();
    Some(Cluster::new(records?.into_iter().flatten().collect(), Coverage::default()).records().to_vec())
}

/// Leaves both ends alone: beyond them, other documents and remarks are allowed.
fn damaged(whole: &[u8], alphabet: &[u8], seed: u64) -> Vec<u8> {
    let (mut bytes, mut random) = (whole.to_vec(), Rng::with_seed(seed));
    for _ in 0..random.usize(1..=3) {
        let (at, byte) = (random.usize(6..bytes.len() - 12), alphabet[random.usize(..alphabet.len())]);
        match random.u8(..4) {
            0 => bytes[at] = byte,
            1 => bytes.insert(at, byte),
            2 => drop(bytes.remove(at)),
            _ => drop(bytes.drain(at..at + random.usize(..10))),
        }
    }
    bytes
}

#[test]
fn damaged_json_is_read_as_serde_json_reads_it() {
    let spellings = [sample().to_string(), format!("{:#}", sample())];
    let (mut agreed, mut refused) = (0, 0);
    for seed in 0..ROUNDS {
        let bytes = damaged(spellings[seed as usize % 2].as_bytes(), b"{}[]\"\\,: \nx0\0\xff", seed);
        let (is_json, shown) = (serde_json::from_slice::<IgnoredAny>(&bytes).is_ok(), String::from_utf8_lossy(&bytes));
        match read(&bytes) {
            Ok(records) => {
                assert!(is_json, "seed {seed} was accepted: {shown}");
                if let Some(expected) = serde_json::from_slice(&bytes).ok().as_ref().and_then(records_of) {
                    assert_eq!(records, expected, "seed {seed}: {shown}");
                    agreed += 1;
                }
            }
            Err(error) => {
                let blames_the_syntax = matches!(error.cause, Cause::Syntax(_) | Cause::Truncated(_));
                let is_sound = serde_json::from_slice::<Value>(&bytes).is_ok();
                assert!(!(blames_the_syntax && is_sound), "seed {seed}: {error}: {shown}");
                refused += 1;
            }
        }
    }
    assert!(agreed > ROUNDS / 20 && refused > ROUNDS / 20, "{agreed} agreed, {refused} refused");
}

#[test]
fn damaged_yaml_is_read_as_serde_saphyr_reads_it() {
    let whole = serde_saphyr::to_string(&sample()).unwrap();
    let mut agreed = 0;
    for seed in 0..ROUNDS {
        let bytes = damaged(whole.as_bytes(), b"{}[]\"'\\,:  \n\n-#&*|x\xff", seed);
        let mut options = serde_saphyr::Options::default();
        options.strict_booleans = true;
        let expected = serde_saphyr::from_slice_with_options(&bytes, options).ok().as_ref().and_then(records_of);
        if let (Ok(records), Some(expected)) = (read(&bytes), expected) {
            assert_eq!(records, expected, "seed {seed}: {}", String::from_utf8_lossy(&bytes));
            agreed += 1;
        }
    }
    assert!(agreed > ROUNDS / 20, "{agreed} agreed");
}

fn archive_of(file: &[u8]) -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    let mut header = tar::Header::new_gnu();
    header.set_size(file.len() as u64);
    archive.append_data(&mut header, "bundle/cluster.json", file).unwrap();
    archive.into_inner().unwrap()
}

fn gzipped(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn a_dump_that_is_cut_anywhere_is_refused_or_has_lost_nothing() {
    let (json, yaml) = (format!("{:#}", sample()), serde_saphyr::to_string(&sample()).unwrap());
    let archive = archive_of(json.as_bytes());
    let expected = records_of(&sample()).unwrap();
    for whole in [json.as_bytes(), yaml.as_bytes(), &gzipped(json.as_bytes()), &archive, &gzipped(&archive)] {
        assert_eq!(read(whole).unwrap(), expected);
        for length in 0..whole.len() {
            let read = read(&whole[..length]);
            assert!(read.as_ref().map_or(true, |records| *records == expected), "cut at {length}: {read:?}");
        }
    }
}

#[test]
fn a_damaged_archive_is_refused_or_has_lost_nothing() {
    let whole = gzipped(&archive_of(sample().to_string().as_bytes()));
    let (expected, any_byte) = (records_of(&sample()).unwrap(), Vec::from_iter(0..=255));
    for seed in 0..ROUNDS {
        assert!(read(&damaged(&whole, &any_byte, seed)).map_or(true, |records| records == expected), "seed {seed}");
    }
}
