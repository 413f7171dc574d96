//! Words each [`Cause`], once for every command, and says what cures it.

use cluster::{NodeSet, WorkloadId, WorkloadType};
use simulate::api::eviction::{BudgetStatus, EvictionRefusal};
use simulate::filters::{self, Reason};
use simulate::{Cause, PodToSchedule, Stuck, WorkloadEffect, World};

use crate::explain::{self, Wording};
use crate::words::{count, some_of};
use crate::{operators, refusals};

const RELEASE: &str =
    "once the machine is known to be off, delete its Node, or taint it node.kubernetes.io/out-of-service:NoExecute";
const RESTORE: &str = "bring the node back, or restore the data from a backup onto another";
const ADD_A_NODE: &str = "add a node that it can use, or relax what keeps it off the others";

pub(crate) const DEPENDS_ON_ORDER: &str = "at risk: how it ends depends on the order of scheduling";

/// A clause about a workload, such as "its pod stays Terminating".
pub(crate) fn word(world: &World, id: WorkloadId, cause: &Cause) -> String {
    let cluster = world.model.cluster;
    match cause {
        Cause::Unschedulable(obstacles) => {
            match PodToSchedule::next(world.model, id, world.revision(id).fix.as_deref()) {
                Some(template) => no_node(world, &template, obstacles),
                None => "no node takes it".into(),
            }
        }
        Cause::Refused(refusal) => refusals::message(refusal, &cluster[id].namespace),
        Cause::QuotaHeldByTerminatingPod(refusal) => format!(
            "{}, until the quota controller stops counting the pods that are stuck Terminating",
            refusals::message(refusal, &cluster[id].namespace)
        ),
        Cause::WaitsForOrdinal(pod) => format!("the StatefulSet first waits for {}", cluster[*pod].metadata.name),
        Cause::OnNodeThatIsDown => "it tolerates a node that is not ready, and can land there".into(),
        Cause::EvictionRefused(refusal) => eviction_refusal(refusal),
        Cause::BudgetScaleUnknown(budget) => {
            format!(
                "disruption budget {budget} allows no eviction at all unless its pods' owner has a scale subresource"
            )
        }
        Cause::EvictionStalls => "eviction stalls, so its pods are not replaced".into(),
        Cause::ToleratesForGood => "it tolerates the node's failure for good, so it is never evicted".into(),
        Cause::TiedToItsNode if cluster[id].r#type == WorkloadType::Static => "a static pod belongs to its node".into(),
        Cause::TiedToItsNode if cluster[id].r#type == WorkloadType::Custom => "its pod belongs to its node".into(),
        Cause::TiedToItsNode => "a DaemonSet's pod belongs to its node".into(),
        Cause::NoController if cluster[id].r#type == WorkloadType::Custom => "it stays stopped".into(),
        Cause::NoController => "it has no controller, so it is deleted for good".into(),
        Cause::StaysTerminating => "its pod stays Terminating, and is not replaced until it is gone".into(),
        Cause::JobFails => "the eviction fails the Job, by its backoffLimit or podFailurePolicy".into(),
        Cause::VolumePinned(claim) => {
            format!("its pod stays Terminating, and only the lost nodes reach the volume of claim {claim}")
        }
        Cause::VolumeAttached(claim) => format!("the volume of claim {claim} stays attached to the lost node"),
        Cause::VolumeShared(claim) => format!(
            "it shares claim {claim} with another pod, and the volume attaches to one node: a pod on any other never starts"
        ),
        Cause::UnknownOperator => {
            let kind = &cluster[id].kind;
            format!(
                "how the operator of kind {kind} replaces its pods is not modelled; `operators` in a policy can say"
            )
        }
        Cause::Unmodelled(doubt) => explain::doubt(doubt),
        Cause::SearchCutShort => {
            "it has no room to spare, and too many pods compete for the search to try enough orders of scheduling"
                .into()
        }
    }
}

/// The same with no name or figure of any one workload, so that several can share it. `None` where there is no such form.
pub(crate) fn gist(cause: &Cause) -> Option<String> {
    let words = match cause {
        Cause::Unschedulable(obstacles) => return explain::gist_of_no_node(obstacles),
        Cause::Refused(refusal) | Cause::QuotaHeldByTerminatingPod(refusal) => {
            return Some(format!("the API server refuses new pods, by {}", refusal.plugin()));
        }
        Cause::EvictionRefused(EvictionRefusal::Budget { .. }) => "a disruption budget allows no eviction",
        Cause::StaysTerminating => "the old pod stays Terminating, and is not replaced until it is gone",
        Cause::VolumePinned(_) => "only the lost nodes reach the volume",
        Cause::VolumeAttached(_) => "the volume stays attached to the lost node",
        Cause::VolumeShared(_) => "a volume that attaches to one node is shared with another pod",
        Cause::WaitsForOrdinal(_) => "the StatefulSet first waits for a pod of a lower ordinal",
        Cause::UnknownOperator => "how the operator replaces pods is not modelled; `operators` in a policy can say",
        _ => return None,
    };
    Some(words.to_owned())
}

/// What somebody can do about it, short of bringing lost nodes back.
pub(crate) fn remedy(cause: &Cause, namespace: &str) -> Option<String> {
    let remedy = match cause {
        Cause::Refused(refusal)
        | Cause::QuotaHeldByTerminatingPod(refusal)
        | Cause::EvictionRefused(EvictionRefusal::Webhook(refusal)) => {
            return Some(refusals::remedy(refusal, namespace));
        }
        Cause::Unschedulable(_) => ADD_A_NODE,
        Cause::WaitsForOrdinal(_) => "get that pod running",
        Cause::OnNodeThatIsDown => "narrow the toleration",
        Cause::EvictionRefused(EvictionRefusal::SeveralBudgets(_)) => {
            "narrow their selectors, so that one covers each pod"
        }
        Cause::EvictionRefused(EvictionRefusal::Budget { status, .. })
            if status.is_sync_failed || status.expected == 0 =>
        {
            "give the budget a whole number as minAvailable"
        }
        Cause::EvictionRefused(EvictionRefusal::Operator { hold, .. }) => operators::release(hold),
        Cause::EvictionRefused(_) => "add a ready replica, or loosen the budget",
        Cause::EvictionStalls | Cause::StaysTerminating | Cause::VolumeAttached(_) => RELEASE,
        Cause::ToleratesForGood => "delete its pods there, and narrow the toleration",
        Cause::NoController => "create it again",
        Cause::JobFails => "create the Job again",
        Cause::VolumePinned(_) => RESTORE,
        Cause::VolumeShared(_) => "stop every pod that mounts it, and start them on one node",
        Cause::TiedToItsNode
        | Cause::BudgetScaleUnknown(_)
        | Cause::UnknownOperator
        | Cause::Unmodelled(_)
        | Cause::SearchCutShort => return None,
    };
    Some(remedy.to_owned())
}

/// Why one pod is never created, or has no node.
pub(crate) fn why_stuck(world: &World, stuck: &Stuck) -> String {
    match &stuck.cause {
        Cause::Unschedulable(obstacles) => no_node(world, &stuck.template, obstacles),
        other => word(world, stuck.template.workload, other),
    }
}

/// Why no node takes a pod as things are.
pub(crate) fn why_no_node(world: &World, template: &PodToSchedule) -> String {
    no_node(world, template, &filters::obstacles(world, template, &world.model.all_nodes))
}

/// Such as "no node for 2 pods", to go before [`why_stuck`].
pub(crate) fn stuck_pods(stuck: &Stuck, pods: usize) -> String {
    let pods = count(pods, "pod");
    if stuck.cause.is_a_refusal() { format!("{pods} not created") } else { format!("no node for {pods}") }
}

/// `gone` are the nodes that the pod can no longer use.
pub(crate) fn remedy_for_stuck(world: &World, stuck: &Stuck, gone: &NodeSet) -> Option<String> {
    match stuck.cause {
        Cause::Unschedulable(_) if is_pinned(world, &stuck.template, gone) => Some(RESTORE.to_owned()),
        _ => remedy(&stuck.cause, &stuck.template.namespace),
    }
}

/// Whether only these nodes reach one of the pod's volumes.
pub(crate) fn is_pinned(world: &World, template: &PodToSchedule, nodes: &NodeSet) -> bool {
    filters::pinning_volumes(world.model, template).iter().any(|(_, reaching)| reaching.is_subset_of(nodes))
}

/// The replacements of one workload that the scheduler refuses.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Unplaced {
    pub pods: usize,
    /// False where only a spread rule keeps them off nodes that may have room.
    pub lacks_room: bool,
}

pub(crate) fn without_a_node(effect: &WorkloadEffect) -> Unplaced {
    let mut unplaced = Unplaced::default();
    for stuck in effect.stuck.iter().filter(|it| it.replaces.is_some()) {
        let Cause::Unschedulable(obstacles) = &stuck.cause else { continue };
        let has = |test: fn(&Reason) -> bool| obstacles.iter().any(|(reason, _)| test(reason));
        unplaced.pods += 1;
        unplaced.lacks_room |=
            has(|it| matches!(it, Reason::Insufficient { .. })) || !has(|it| matches!(it, Reason::Skew { .. }));
    }
    unplaced
}

/// Says so where a what-if leaves a workload with more ready pods than it has.
pub(crate) fn gain(effect: &WorkloadEffect, ready_today: usize) -> Option<String> {
    let verb = if effect.ready > ready_today { "finds" } else { "may find" };
    (effect.ready_at_best > ready_today).then(|| format!("a pod of it that is Pending today {verb} a node"))
}

pub(crate) fn eviction_refusal(refusal: &EvictionRefusal) -> String {
    let (name, status) = match refusal {
        EvictionRefusal::SeveralBudgets(names) => {
            return format!("a pod under more than one disruption budget cannot be evicted: {}", some_of(names));
        }
        EvictionRefusal::Webhook(refusal) => {
            return format!("no pod can be evicted: {}", refusals::message(refusal, ""));
        }
        EvictionRefusal::Operator { budget, hold } => return operators::hold(budget.as_ref(), hold),
        EvictionRefusal::Budget { name, status } => (name, status),
    };
    let why = match *status {
        BudgetStatus { is_sync_failed: true, .. } => {
            "it counts by replicas, and its pods' owner has no scale".to_owned()
        }
        BudgetStatus { expected: 0, .. } => {
            "it sets no limit, or counts by replicas and its pods have no controller".to_owned()
        }
        BudgetStatus { desired, healthy, .. } => format!("it wants {desired} ready, and has {healthy}"),
    };
    format!("disruption budget {name} allows no eviction: {why}")
}

fn no_node(world: &World, template: &PodToSchedule, obstacles: &[(Reason, cluster::NodeId)]) -> String {
    match obstacles {
        [] if world.down().is_empty() && world.cordoned().is_empty() => "there is no worker".to_owned(),
        [] => "no node is left".to_owned(),
        _ => Wording { world, template }.no_node(obstacles),
    }
}
