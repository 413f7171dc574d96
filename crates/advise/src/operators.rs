//! Words what the core knows of operators, once for every command.

use cluster::{Text, WorkloadId, WorkloadType};
use simulate::Model;
use simulate::api::eviction::Hold;
use simulate::controllers::operators::{self, Reaction, Recreation};

/// What an answer about this workload rests on, where its pods come from no built-in controller.
pub(crate) fn basis(model: &Model, id: WorkloadId) -> Option<String> {
    let workload = &model.cluster[id];
    let how = match operators::recreation(model, id)?.ok()? {
        Recreation::AtOnce => "a deleted pod comes back as it is",
        Recreation::OnceGone => "a pod comes back with the same claims, once the old one is gone",
        Recreation::OnItsNode => "it runs only on its own node",
        Recreation::Never => "nothing starts it again",
    };
    Some(match operators::declared(model, id) {
        Some(_) => format!("by the policy's word on kind {}, {how}", workload.kind),
        None => format!("by the profile of {}, {how}", operators::profile_of(model.cluster, id)?.name),
    })
}

/// Whether nothing is known of how the workload's pods come back.
pub(crate) fn is_unknown(model: &Model, id: WorkloadId) -> bool {
    matches!(operators::recreation(model, id), Some(Err(_)))
}

/// Whether a deleted pod is gone for good.
pub(crate) fn is_never_replaced(model: &Model, id: WorkloadId) -> bool {
    model.cluster[id].r#type == WorkloadType::Bare || operators::recreation(model, id) == Some(Ok(Recreation::Never))
}

/// What an operator does so that a pod can be evicted.
pub(crate) fn reaction(reaction: Reaction) -> &'static str {
    match reaction {
        Reaction::Switchover => "after the cordon its operator switches over to a replica, which clears its budget",
        Reaction::BudgetRemoved { has_read_replicas: true } => "Longhorn drops its budget once the volumes have left",
        Reaction::BudgetRemoved { has_read_replicas: false } => {
            "Longhorn drops its budget once the volumes have left, if each has a replica elsewhere; that is assumed, as \
             its replicas are not in the input"
        }
        Reaction::LiveMigration => "KubeVirt migrates the machine while it runs",
        Reaction::RolledByOperator => {
            "the Drain Cleaner denies the eviction and has the pod restarted, so kubectl may need a second run"
        }
        Reaction::WholeFailureDomain => "Rook lets the other OSDs of its failure domain follow",
    }
}

pub(crate) fn hold(budget: Option<&Text>, hold: &Hold) -> String {
    let why = match hold {
        Hold::NoReplica => "CloudNativePG has no replica to switch over to".to_owned(),
        Hold::SwitchoverWaits => {
            "CloudNativePG switches over only when every replica is ready on another node, and one of those is open"
                .to_owned()
        }
        Hold::SwitchoverUnknown => {
            "Zalando's operator switches over only if it has a node_readiness_label that the node lacks".to_owned()
        }
        Hold::VolumeInUse(pod) => format!("Longhorn keeps it while {pod} has a volume attached to the node"),
        Hold::LastReplica(volume) => format!("Longhorn keeps it for the last healthy replica of volume {volume}"),
        Hold::NotMigratable => "KubeVirt refuses the eviction: the machine must live-migrate, and cannot".to_owned(),
        Hold::NoNodeToMigrateTo => "KubeVirt refuses the eviction: no node can take the machine".to_owned(),
        Hold::LeftToAnother => "KubeVirt refuses the eviction, and leaves the machine to another controller".to_owned(),
        Hold::NotRead(kind) => format!("KubeVirt may refuse the eviction, and its {kind} is not in the input"),
    };
    budget.map(|name| format!("disruption budget {name} allows no eviction: {why}")).unwrap_or(why)
}

pub(crate) fn release(hold: &Hold) -> &'static str {
    match hold {
        Hold::NoReplica => "add a second instance, or set enablePDB: false and accept the downtime",
        Hold::SwitchoverWaits => "get every instance ready, with a replica on a node that stays open",
        Hold::SwitchoverUnknown => "switch over first, with patronictl switchover",
        Hold::VolumeInUse(_) => "let that pod leave first",
        Hold::LastReplica(_) => "give the volume a replica on another node",
        Hold::NotMigratable => "stop the machine, or make it migratable",
        Hold::NoNodeToMigrateTo => "make room for the machine on another node",
        Hold::LeftToAnother => "move or stop the machine first",
        Hold::NotRead(_) => "read the live cluster, or add virtualmachineinstances to the dump",
    }
}
