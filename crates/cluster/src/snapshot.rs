//! A cluster saved as an ordinary `List`, with one more key that says what the source covered.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Cluster, Coverage, Kind, Record, Text};

const FORMAT_VERSION: u64 = 1;

/// The value of the `quarterdeck` key.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Stamp {
    format_version: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    server_version: Option<Text>,
    kinds_read: Vec<Text>,
    kinds_refused: Vec<Text>,
    /// The first snapshots of this format lack the key, and those fields.
    #[serde(default)]
    has_admission_fields: bool,
    /// Likewise for readiness probes and preStop hooks.
    #[serde(default)]
    has_probes: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum SnapshotError {
    #[error(
        "it is a snapshot of format version {0}, and this release reads up to {FORMAT_VERSION}: upgrade quarterdeck"
    )]
    Newer(u64),
    #[error("its `quarterdeck` key is not that of a snapshot: {0}")]
    Malformed(serde_json::Error),
}

pub(crate) fn coverage(stamp: &Value) -> Result<Coverage, SnapshotError> {
    if let Some(version) = stamp["formatVersion"].as_u64().filter(|&version| version > FORMAT_VERSION) {
        return Err(SnapshotError::Newer(version));
    }
    let stamp = Stamp::deserialize(stamp).map_err(SnapshotError::Malformed)?;
    // A later release may read more kinds without changing the format.
    let kinds = |names: &[Text]| names.iter().filter_map(|name| Kind::of("", name)).collect();
    Ok(Coverage {
        read: kinds(&stamp.kinds_read),
        refused: kinds(&stamp.kinds_refused),
        server_version: stamp.server_version,
        lacks_admission_fields: !stamp.has_admission_fields,
        lacks_probes: !stamp.has_probes,
        supposed: Vec::new(),
    })
}

/// Writes one object on each line, in a fixed order, so that two snapshots can be compared with `diff`.
pub fn write_json(cluster: &Cluster, out: &mut dyn Write) -> io::Result<()> {
    let stamp = escaped(serde_json::to_string(&Stamp::of(&cluster.coverage))?);
    write!(out, "{{\n  \"apiVersion\": \"v1\",\n  \"kind\": \"List\",\n  \"quarterdeck\": {stamp},\n  \"items\": [")?;
    write_items(cluster, ",", out, |item| Ok(format!("\n    {}", escaped(serde_json::to_string(&item)?))))?;
    out.write_all(b"\n  ]\n}\n")
}

/// The kind comes last, as from kubectl, so that a file that was cut short is refused.
pub fn write_yaml(cluster: &Cluster, out: &mut dyn Write) -> io::Result<()> {
    let stamp = BTreeMap::from([("quarterdeck", Stamp::of(&cluster.coverage))]);
    write!(out, "apiVersion: v1\n{}items:\n", serde_saphyr::to_string(&stamp).map_err(io::Error::other)?)?;
    write_items(cluster, "", out, yaml_entry)?;
    out.write_all(b"kind: List\n")
}

impl Stamp {
    fn of(coverage: &Coverage) -> Self {
        let names = |kinds: &BTreeSet<Kind>| kinds.iter().map(|kind| kind.name().into()).collect();
        Self {
            format_version: FORMAT_VERSION,
            server_version: coverage.server_version.clone(),
            kinds_read: names(&coverage.read),
            kinds_refused: names(&coverage.refused),
            has_admission_fields: !coverage.lacks_admission_fields,
            has_probes: !coverage.lacks_probes,
        }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Item<'a> {
    api_version: &'static str,
    kind: &'static str,
    #[serde(flatten)]
    record: &'a Record,
}

fn write_items(
    cluster: &Cluster,
    separator: &str,
    out: &mut dyn Write,
    spell: impl Fn(Item) -> io::Result<String> + Sync,
) -> io::Result<()> {
    let spell =
        |record: &Record| spell(Item { api_version: record.kind().api_version(), kind: record.kind().name(), record });
    let mut before = "";
    for records in cluster.records().chunks(4096) {
        for item in records.par_iter().map(spell).collect::<io::Result<Vec<_>>>()? {
            write!(out, "{}{item}", std::mem::replace(&mut before, separator))?;
        }
    }
    Ok(())
}

fn yaml_entry(item: Item) -> io::Result<String> {
    let yaml = serde_saphyr::to_string(&vec![&item]).map_err(io::Error::other)?;
    // JSON is YAML too, and there we choose what is escaped.
    Ok(if yaml.contains(needs_escaping) { format!("- {}\n", escaped(serde_json::to_string(&item)?)) } else { yaml })
}

/// Every character that can steer a terminal is among these, and each has one escape that JSON and YAML share.
fn needs_escaping(letter: char) -> bool {
    ('\u{7f}'..='\u{ffff}').contains(&letter)
}

fn escaped(json: String) -> String {
    if !json.contains(needs_escaping) {
        return json;
    }
    json.chars().map(|c| if needs_escaping(c) { format!("\\u{:04x}", c as u32) } else { c.to_string() }).collect()
}
