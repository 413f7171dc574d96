//! The things that can happen to a cluster. Each is logged by the world, and so can be rolled back.

use cluster::{NodeSet, Taint, WorkloadId};

use crate::state::{Failure, PodRef, TemplateFix};

#[derive(Clone, Debug)]
pub enum Action {
    Taint(NodeSet, Taint),
    Untaint(NodeSet, Taint),
    Cordon(NodeSet),
    Uncordon(NodeSet),
    /// The nodes stop running anything. Their pods turn unready, and nothing is evicted yet.
    Fail(NodeSet, Failure),
    /// The nodes are ready again, and so are the pods that they still have.
    Recover(NodeSet),
    /// Patches a pod template. The pods that exist are left to a `Rollout`.
    SetTemplate(WorkloadId, TemplateFix),
    /// Replaces the pods as their controller would, until that ends or stalls. For a Job it is the next run.
    Rollout(WorkloadId),
    /// Adds or deletes pods until it has so many, as its controller would.
    Scale(WorkloadId, usize),
    /// Deletes a workload's pods that have no node.
    DeletePending(WorkloadId),
    /// Starts only the first pod of a Job's next run.
    RunFirstPod(WorkloadId),
    /// A DaemonSet gets the pods that it lacks on these nodes.
    StartDaemonPods(WorkloadId, NodeSet),
    /// Deletes pods together, as a `NoExecute` taint does. It ignores budgets.
    Delete(Pods),
    /// The same for pods that each go in their own time: no Job fails by it, and no webhook is down while they do.
    Restart(Pods),
    /// Asks the Eviction API for each pod, and asks again while replacements turn ready. It includes `Settle`.
    Evict(Pods),
    /// Runs the controllers and the scheduler until nothing changes.
    Settle,
}

/// Earlier actions move pods, so a script names them by a rule that is applied when their turn comes.
#[derive(Clone, Debug)]
pub enum Pods {
    These(Vec<PodRef>),
    /// Those of one workload on these nodes.
    Of(WorkloadId, NodeSet),
    /// Those on these nodes that the taint sends away.
    NotTolerating(NodeSet, Taint),
    /// Those that `kubectl drain` takes from these nodes: all but static pods and those of DaemonSets.
    Drained(NodeSet),
}
