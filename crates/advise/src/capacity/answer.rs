use std::collections::BTreeMap;

use cluster::Text;
use schemars::JsonSchema;
use serde::Serialize;

use crate::ObjectRef;

#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Capacity {
    /// The taint that closes the control plane; null where no node is of it.
    pub taint: Option<String>,
    /// Always `isolate`, `node` and `zone`, in that order.
    pub goals: Vec<Goal>,
    pub pools: Vec<PoolLoad>,
    /// The running pods that request neither CPU nor memory, and so count only as a pod slot.
    pub pods_without_requests: usize,
    /// What the answer could not take into account.
    pub unknown: Vec<String>,
    pub warnings: Vec<crate::Warning>,
    pub assumptions: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum GoalName {
    /// The control plane is closed, and every pod and next rollout has a place.
    Isolate,
    /// After that, any one node can be lost.
    Node,
    /// After that, any one zone can be lost.
    Zone,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Goal {
    pub goal: GoalName,
    /// The fewest workers to add: 0 if the goal is met, and null if it cannot be.
    pub workers_needed: Option<usize>,
    /// Why that is null.
    pub why_not: Option<String>,
    /// How many of them go in each zone. Empty where nodes have no zone.
    pub zones: BTreeMap<Text, usize>,
    /// How many of them go in each pool.
    pub pools: BTreeMap<String, usize>,
    /// The same in words, with the size of the machines; null where none is needed.
    pub description: Option<String>,
    /// The `--add-node` flags that add them.
    pub flags: Vec<String>,
    /// What there is too little of with one worker fewer: a resource such as `cpu`, `memory` or `pods`, or
    /// `attachLimit`, `spread`, `antiAffinity`, `hostPort` or `nodes`.
    pub runs_out: Option<Text>,
    /// A workload that shows it.
    pub example: Option<Obstacle>,
    /// Where no worker is needed: what stays free on the workers, after the largest loss for `node` and `zone`.
    pub spare: Option<Amounts>,
    /// The workloads that no number of workers helps. They do not count against the goal.
    pub not_cured: Vec<Obstacle>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Obstacle {
    #[serde(flatten)]
    pub workload: ObjectRef,
    pub reason: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Amounts {
    pub cpu_millis: i64,
    pub memory_bytes: i64,
    pub pods: i64,
}

/// Workers with the same taints, and the same labels of those that workloads select by.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PoolLoad {
    pub name: String,
    /// The node that its new workers are like.
    pub like: Text,
    pub today: Load,
    /// Once the control plane is closed. The pods that find no node count too, so this can be above the room.
    pub isolated: Load,
    /// The same with the workers that `isolate` needs; null where it needs none.
    pub with_workers: Option<Load>,
    /// The largest pod that one of its nodes would still take in the end.
    pub largest_pod: Option<Amounts>,
}

/// Of the nodes that are ready and not cordoned.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Load {
    pub nodes: usize,
    pub allocatable: Amounts,
    pub requested: Amounts,
    /// What the pods really use; null without metrics.
    pub used: Option<Amounts>,
}

impl From<&simulate::Resources> for Amounts {
    fn from(it: &simulate::Resources) -> Self {
        Self { cpu_millis: it.cpu.max(0), memory_bytes: it.memory.max(0), pods: it.pods.max(0) }
    }
}
