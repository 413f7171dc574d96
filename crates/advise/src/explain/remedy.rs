//! The smallest change that would give a pod a node.

use cluster::{NodeId, NodeSet, Text};
use itertools::Itertools;
use schemars::JsonSchema;
use serde::Serialize;
use simulate::filters::{self, Reason, Verdict};
use simulate::{PodToSchedule, TemplateFix, World};

use super::{near_miss, storage_class};
use crate::words::{amount, shell_word};

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Remedy {
    /// The node that would then take the pod.
    pub node: Text,
    /// All of them are needed.
    pub changes: Vec<String>,
}

pub(super) fn smallest(
    world: &World,
    template: &PodToSchedule,
    verdict: &Verdict,
    control_plane: &NodeSet,
) -> Option<Remedy> {
    let cluster = world.model.cluster;
    let honoring = filters::judge(world, &template.with_fix(&TemplateFix::HonorTaints));
    if let Some(node) = cluster.node_ids().find(|&node| honoring.fits(node) == Some(true)) {
        let changes = vec!["set nodeTaintsPolicy: Honor on its spread constraints".to_owned()];
        return Some(Remedy { node: cluster[node].name().clone(), changes });
    }
    // Opening the control plane to one more pod is the last resort among equals.
    let cost = |&node: &NodeId| {
        let effort: u32 = verdict.reasons[node.index()].iter().map(|reason| effort(world, reason, node)).sum();
        (effort, control_plane.contains(node))
    };
    let node = cluster.node_ids().min_by_key(cost)?;
    let changes =
        verdict.reasons[node.index()].iter().map(|reason| change(world, template, reason, node)).unique().collect();
    Some(Remedy { node: cluster[node].name().clone(), changes })
}

fn effort(world: &World, reason: &Reason, node: NodeId) -> u32 {
    match reason {
        Reason::Cordoned => 1,
        Reason::Taint(taint) if taint.key == cluster::keys::UNSCHEDULABLE => 0,
        Reason::NodeSelector { key, .. } if is_role_slip(world, key, node) => 1,
        Reason::Taint(taint) if !taint.is_automatic() => 2,
        Reason::Insufficient { .. } | Reason::HostPort { .. } | Reason::Skew { .. } | Reason::AntiAffinity { .. } => 2,
        Reason::Repelled { .. } => 1,
        Reason::VolumeElsewhere { .. } | Reason::VolumeZone { .. } | Reason::OtherNodeNamed(_) => 10,
        _ => 4,
    }
}

fn is_role_slip(world: &World, key: &str, node: NodeId) -> bool {
    near_miss::other_role_key(key).is_some() && near_miss::of_label(key, world.model.labels(node)).is_some()
}

fn change(world: &World, template: &PodToSchedule, reason: &Reason, id: NodeId) -> String {
    let node = world.model.cluster[id].name();
    let uncordon = || format!("uncordon the node: kubectl uncordon {}", shell_word(node));
    match reason {
        Reason::Cordoned => uncordon(),
        Reason::Taint(taint) if taint.key == cluster::keys::UNSCHEDULABLE => uncordon(),
        Reason::Taint(taint) if taint.is_automatic() => format!("repair {node}, which lifts the taint {}", taint.key),
        Reason::Taint(taint) => format!("tolerate {taint}"),
        Reason::OtherNodeNamed(other) => format!("stop tying the pod to {other}"),
        Reason::NodeSelector { key, .. } if is_role_slip(world, key, id) => {
            let labels = world.model.labels(id);
            let present = crate::control_plane::ROLE_LABELS.into_iter().filter(|role| labels.has(role));
            let role = present.min_by_key(|role| key != role).unwrap_or(key);
            format!("replace the nodeSelector {key} by node affinity on {role} with operator Exists")
        }
        Reason::NodeSelector { key, wanted } => {
            format!("drop {key} from the nodeSelector, or label {node} {key}={wanted}")
        }
        Reason::NodeAffinity => format!("widen the node affinity to match {node}"),
        Reason::HostPort { port, holder, .. } => format!("use a host port other than {port}, or move {holder}"),
        Reason::Insufficient { resource, .. } if resource == "pods" => format!("move one pod off {node}"),
        Reason::Insufficient { resource, requested, free } => match free {
            0 => format!("provide {} of {resource} on {node}", amount(resource, *requested)),
            _ => format!(
                "request at most {} of {resource}, or free {} on {node}",
                amount(resource, *free),
                amount(resource, requested - free)
            ),
        },
        Reason::ClaimInUse { holder, .. } | Reason::DiskInUse { holder, .. } => {
            format!("wait until {holder} has stopped")
        }
        Reason::AttachLimit { driver, .. } => format!("move a pod with a volume of {driver} off {node}"),
        Reason::ClaimMissing(claim) => format!("create claim {claim}"),
        Reason::ClaimLost(claim) | Reason::ClaimDeleting(claim) => format!("restore claim {claim} and its volume"),
        Reason::ClaimUnbound(claim) => match storage_class::missing(world.model.cluster, template, claim) {
            Some(class) => {
                format!("create StorageClass {class}, or create claim {claim} again with a class that exists")
            }
            None => format!("provide a volume for claim {claim}, or repair its provisioner"),
        },
        Reason::NoVolumeToBind(claim) => format!("provide a volume for claim {claim} that {node} can reach"),
        Reason::VolumeElsewhere { claim, .. }
        | Reason::VolumeZone { claim, .. }
        | Reason::ClaimPromised { claim, .. } => {
            format!("migrate the data of claim {claim} to a volume that {node} can reach")
        }
        Reason::SpreadKeyMissing(key) => format!("give {node} the label {key}"),
        Reason::Skew { key, count, smallest, .. } => {
            format!("raise maxSkew for {key} to {}, or use ScheduleAnyway", count + 1 - smallest)
        }
        Reason::NoAffinePod { key } => {
            format!("run a matching pod with the same {key} as {node}, or only prefer the affinity")
        }
        Reason::AntiAffinity { .. } | Reason::Repelled { .. } => {
            "make the anti-affinity preferred, or add a node".to_owned()
        }
    }
}
