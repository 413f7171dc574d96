//! A cluster, a question, and what real Kubernetes answered.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use flate2::Compression;
use flate2::write::GzEncoder;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::lab::read_json;

pub const FORMAT: u32 = 1;

/// Fields that every pod has and that bear on nothing, left out of saved records.
const NOISE: [&str; 9] = [
    "resourceVersion",
    "terminationMessagePath",
    "terminationMessagePolicy",
    "imagePullPolicy",
    "dnsPolicy",
    "enableServiceLinks",
    "lastProbeTime",
    "lastUpdateTime",
    "lastHeartbeatTime",
];

/// As a file it is also a `List`, which `quarterdeck -f` and `cargo xtask lab --load` read.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    pub format: u32,
    pub kubernetes: String,
    pub seed: u64,
    /// The command that predicts what was observed.
    pub arguments: Vec<String>,
    pub observed: Observed,
    pub items: Vec<Value>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Observed {
    /// For each pending pod, the nodes that passed every filter; `None` where the scheduler never tried it.
    Fits(BTreeMap<String, Option<BTreeSet<String>>>),
    Taint(Aftermath),
    Outage(Aftermath),
    Drain(Drains),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Drains {
    pub has_ample_capacity: bool,
    /// One for a drain. For a rolling upgrade, each in turn up to the first that is stuck.
    pub batches: Vec<Batch>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Batch {
    pub nodes: Vec<String>,
    pub completes: bool,
    /// By `Kind/namespace/name`.
    pub workloads: BTreeMap<String, Drained>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Drained {
    pub ready_before: u64,
    /// With the nodes still cordoned.
    pub ready_after: u64,
    /// The pods that were never evicted.
    pub pods_left: u64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Aftermath {
    pub has_ample_capacity: bool,
    /// By `Kind/namespace/name`.
    pub workloads: BTreeMap<String, Fate>,
    /// The same from a second play of a `NoSchedule` taint, in which pods leave only as their workloads restart.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub in_place: BTreeMap<String, Fate>,
    /// For each pod of a lost node, whether it was evicted.
    pub evicted: BTreeMap<String, bool>,
    /// Whether the node controller stopped evicting, because most of a zone was lost.
    pub has_stalled: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Fate {
    pub ready_before: u64,
    pub ready_after: u64,
    pub pending_before: u64,
    pub pending_after: u64,
    pub restart: Restart,
    /// Once every workload has been restarted.
    pub pending_in_the_end: u64,
    /// Whether a copy of the cluster that has no taint leaves its pod Pending too. Tried only where the plan
    /// did not expect that pod.
    pub is_stuck_without_the_taint: bool,
    /// It was stuck, and that was not tried, because the plan of the time allowed for it.
    pub lacks_a_control: bool,
    /// Whether it lacks a pod that the API server refuses to create.
    pub is_refused_before: bool,
    pub is_refused_after: bool,
    pub is_refused_in_the_end: bool,
}

impl Fate {
    /// With a new pod that is Pending or refused.
    pub fn was_left_stuck(&self) -> bool {
        self.was_left_stuck_by_itself()
            || self.restart == Restart::StuckAmongOthers
            || self.pending_in_the_end > self.pending_before
            || (self.is_refused_in_the_end && !self.is_refused_before)
    }

    pub fn is_harmed(&self) -> bool {
        self.was_left_stuck() && !self.is_stuck_without_the_taint
    }

    /// Leaves out what may only follow from another workload's Pending pods.
    pub fn was_left_stuck_by_itself(&self) -> bool {
        self.lost_a_pod() || matches!(self.restart, Restart::Stuck | Restart::Refused)
    }

    /// Before any restart.
    pub fn lost_a_pod(&self) -> bool {
        self.pending_after > self.pending_before || (self.is_refused_after && !self.is_refused_before)
    }

    pub fn met_a_refusal(&self) -> bool {
        self.is_refused_after || self.is_refused_in_the_end || self.restart == Restart::Refused
    }
}

/// How a workload's next rollout or run went.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Restart {
    /// It has nothing to restart, or had a Pending or refused pod already.
    #[default]
    NotTried,
    LeftNoPodPending,
    Stuck,
    /// The API server refused a new pod.
    Refused,
    /// Pending pods of other workloads were competing for room, or for a quota.
    StuckAmongOthers,
}

impl Record {
    pub fn pods(&self) -> usize {
        self.items.iter().filter(|item| item["kind"] == "Pod").count()
    }

    pub fn load(path: &Path) -> Result<Self> {
        let read = || {
            let value = read_json(path)?;
            ensure!(value["format"] == FORMAT, "its format is {}, not {FORMAT}", value["format"]);
            Ok(serde_json::from_value(value)?)
        };
        read().with_context(|| format!("cannot read {}", path.display()))
    }

    /// One object to a line, and gzipped if the name ends in `.gz`.
    pub fn save(&self, path: &Path) -> Result<()> {
        let Value::Object(mut head) = serde_json::to_value(self)? else { unreachable!("a record is a map") };
        head.remove("items");
        let fields: Vec<_> = head.iter().map(|(key, value)| format!("\"{key}\": {value},\n")).collect();
        let items: Vec<_> = self.items.iter().map(|item| without_noise(item).to_string()).collect();
        let (fields, items) = (fields.concat(), items.join(",\n"));
        let json = format!("{{\"apiVersion\": \"v1\", \"kind\": \"List\",\n{fields}\"items\": [\n{items}\n]}}\n");
        let write = || {
            path.parent().map_or(Ok(()), fs::create_dir_all)?;
            if path.extension().is_none_or(|extension| extension != "gz") {
                return fs::write(path, &json);
            }
            let mut file = GzEncoder::new(File::create(path)?, Compression::default());
            file.write_all(json.as_bytes()).and_then(|()| file.try_finish())
        };
        write().with_context(|| format!("cannot write {}", path.display()))
    }
}

fn without_noise(value: &Value) -> Value {
    match value {
        Value::Array(items) => items.iter().map(without_noise).collect(),
        Value::Object(fields) => {
            let kept = fields.iter().filter(|(key, _)| !NOISE.contains(&key.as_str()));
            kept.map(|(key, value)| (key.clone(), without_noise(value))).collect()
        }
        other => other.clone(),
    }
}
