//! Puts the simulation's reasons into words, the same for every command.

use cluster::{InclusionPolicy, NodeId, Requirement, Text};
use itertools::Itertools;
use simulate::filters::{Doubt, Reason};
use simulate::{PodToSchedule, World};

use super::{near_miss, storage_class};
use crate::words::{amount_with_unit, count, some_of};

/// Words reasons for one pod.
pub struct Wording<'a> {
    pub world: &'a World<'a>,
    pub template: &'a PodToSchedule,
}

impl Wording<'_> {
    /// Why `node` refuses the pod, with the node's own figures.
    pub fn in_full(&self, reason: &Reason, node: NodeId) -> String {
        let detail = match reason {
            Reason::Insufficient { resource, free, .. } => format!("{} is free", amount_with_unit(resource, *free)),
            Reason::HostPort { holder, .. } | Reason::DiskInUse { holder, .. } => format!("{holder} has it"),
            Reason::AntiAffinity { other, .. } => format!("{other} is there"),
            Reason::Repelled { by, .. } => format!("{by} is there"),
            Reason::Skew { domain, count: pods, smallest, .. } => {
                format!("{domain} has {}, and the emptiest has {smallest}", count(*pods, "matching pod"))
            }
            _ => return self.in_general(reason, node),
        };
        format!("{}; {detail}", self.in_general(reason, node))
    }

    /// The same in words that other nodes with that reason share.
    pub fn in_general(&self, reason: &Reason, node: NodeId) -> String {
        let (spec, labels) = (&self.template.spec, self.world.model.labels(node));
        let but = |miss: Option<String>| miss.map(|miss| format!(": {miss}")).unwrap_or_default();
        match reason {
            Reason::Cordoned => "the node is cordoned".to_owned(),
            Reason::OtherNodeNamed(name) => format!("the pod is meant for node {name}"),
            Reason::Taint(taint) => {
                format!("taint {taint} is not tolerated{}", but(near_miss::of_toleration(spec, taint)))
            }
            Reason::NodeSelector { key, wanted } => {
                let is_close = near_miss::other_role_key(key).is_some() || key != cluster::keys::HOSTNAME;
                format!(
                    "nodeSelector wants {key}={wanted:?}{}",
                    but(near_miss::of_label(key, labels).filter(|_| is_close))
                )
            }
            Reason::NodeAffinity => self.unmet_affinity(node),
            Reason::HostPort { port, protocol, .. } => format!("host port {port}/{protocol} is taken"),
            Reason::Insufficient { resource, .. } if resource == "pods" => {
                "the node is at its limit of pods".to_owned()
            }
            Reason::Insufficient { resource, requested, .. } => {
                format!("not enough {resource} for a request of {}", amount_with_unit(resource, *requested))
            }
            Reason::ClaimInUse { claim, holder } => format!("ReadWriteOncePod claim {claim} is in use by {holder}"),
            Reason::DiskInUse { volume, .. } => format!("the disk of volume {volume} is in use on the node"),
            Reason::AttachLimit { driver, limit } => format!("the node attaches at most {limit} volumes of {driver}"),
            Reason::ClaimMissing(claim) => format!("claim {claim} does not exist"),
            Reason::ClaimLost(claim) => format!("claim {claim} has lost its volume"),
            Reason::ClaimDeleting(claim) => format!("claim {claim} is being deleted"),
            Reason::ClaimUnbound(claim) => self.unbound(claim),
            Reason::VolumeElsewhere { claim, volume } => {
                format!("volume {volume} of claim {claim} exists only on {}", self.home_of(volume))
            }
            Reason::ClaimPromised { claim, node } => format!("the volume of claim {claim} is being made on {node}"),
            Reason::NoVolumeToBind(claim) => format!("claim {claim} can neither bind nor be given a volume there"),
            Reason::VolumeZone { claim, key, wanted } => format!("the volume of claim {claim} is in {key}={wanted}"),
            Reason::SpreadKeyMissing(key) => format!("the node lacks the label {key}, by which the pod is spread"),
            Reason::Skew { key, max_skew, .. } => {
                format!("spread by {key} allows a skew of {max_skew}{}", self.closed_domains(key))
            }
            Reason::NoAffinePod { key } => format!("pod affinity finds no matching pod with the same {key}"),
            Reason::AntiAffinity { key, .. } => format!("anti-affinity allows no matching pod with the same {key}"),
            Reason::Repelled { key, .. } => format!("another pod's anti-affinity keeps it out of that {key}"),
        }
    }

    /// Why no node takes the pod, in one sentence.
    pub fn no_node(&self, obstacles: &[(Reason, NodeId)]) -> String {
        let mut obstacles = obstacles.to_vec();
        // A pod's anti-affinity to its own kind shows from both sides.
        if obstacles.iter().any(|(reason, _)| matches!(reason, Reason::AntiAffinity { .. })) {
            obstacles.retain(|(reason, _)| !matches!(reason, Reason::Repelled { .. }));
        }
        let sort = |(reason, _): &(Reason, NodeId)| match reason {
            Reason::Insufficient { resource, .. } => (std::mem::discriminant(reason), resource.clone()),
            _ => (std::mem::discriminant(reason), Text::default()),
        };
        obstacles.sort_by_key(|(reason, _)| is_only_a_closed_node(reason));
        obstacles.into_iter().unique_by(sort).take(3).map(|(reason, node)| self.in_general(&reason, node)).join("; ")
    }

    fn unbound(&self, claim: &str) -> String {
        let cluster = self.world.model.cluster;
        match storage_class::missing(cluster, self.template, claim) {
            Some(class) => format!(
                "claim {claim} asks for StorageClass {class}, which does not exist; {}",
                storage_class::those_that_exist(cluster)
            ),
            None => format!("claim {claim} is not bound, and does not wait for a pod to bind"),
        }
    }

    fn home_of(&self, volume: &str) -> String {
        let cluster = self.world.model.cluster;
        let nodes = cluster.volumes.named(volume).map(|volume| self.world.model.nodes_reaching(volume));
        match nodes.filter(|nodes| !nodes.is_empty()) {
            Some(nodes) => some_of(nodes.iter().map(|node| cluster[node].name())),
            None => "a node that is not in the cluster".to_owned(),
        }
    }

    fn unmet_affinity(&self, node: NodeId) -> String {
        let (name, labels) = (self.world.model.cluster[node].name(), self.world.model.labels(node));
        let terms = self.template.spec.required_nodes().into_iter().flat_map(|required| &required.node_selector_terms);
        let unmet = |term: &'_ cluster::NodeSelectorTerm| -> Vec<Requirement> {
            let by_label = term.match_expressions.iter().filter(|each| !each.matches(labels));
            by_label.chain(term.match_fields.iter().filter(|each| !each.accepts(Some(name)))).cloned().collect()
        };
        let Some(closest) = terms.map(unmet).filter(|unmet| !unmet.is_empty()).min_by_key(Vec::len) else {
            return "node affinity has no term that can match".to_owned();
        };
        let is_role = |each: &&Requirement| near_miss::other_role_key(&each.key).is_some();
        let miss = closest.iter().filter(is_role).find_map(|each| near_miss::of_label(&each.key, labels));
        format!(
            "node affinity wants {}{}",
            closest.iter().format(", "),
            miss.map(|it| format!(": {it}")).unwrap_or_default()
        )
    }

    /// Names the usual surprise: a domain that the pod cannot enter still holds the smallest count down.
    fn closed_domains(&self, key: &Text) -> &'static str {
        let (model, spec) = (self.world.model, &self.template.spec);
        let constraint =
            spec.topology_spread_constraints.iter().find(|each| each.is_hard() && each.topology_key == *key);
        let mut closed = self.world.nodes_closed_to(spec);
        closed.keep_only(&model.nodes_selected_by(spec));
        match constraint.and_then(|constraint| constraint.node_taints_policy) {
            Some(InclusionPolicy::Honor) => "",
            _ if closed.overlaps(self.world.down()) => ", and still counts the nodes that are down",
            _ if !closed.is_empty() => ", and still counts the tainted nodes",
            _ => "",
        }
    }
}

/// A node that is closed on purpose is seldom the cause: what keeps the pod off the open ones is.
fn is_only_a_closed_node(reason: &Reason) -> bool {
    matches!(reason, Reason::Taint(_) | Reason::Cordoned)
}

/// Why no node takes a pod, with no name or figure of its own.
pub(crate) fn gist_of_no_node(obstacles: &[(Reason, NodeId)]) -> Option<String> {
    let reasons = || obstacles.iter().map(|(reason, _)| reason);
    let lacking = reasons().find(|it| matches!(it, Reason::Insufficient { .. }));
    Some(match lacking.or(reasons().min_by_key(|it| is_only_a_closed_node(it)))? {
        Reason::Insufficient { resource, .. } => {
            let name = [("cpu", "CPU"), ("pods", "pod slots")].into_iter().find(|it| resource == it.0);
            format!("the other nodes lack {}", name.map_or(resource.as_str(), |it| it.1))
        }
        Reason::VolumeElsewhere { .. } | Reason::VolumeZone { .. } => "no open node reaches the volume".to_owned(),
        Reason::Skew { key, .. } => format!("a spread rule by {key} allows no other node"),
        Reason::AntiAffinity { .. } | Reason::Repelled { .. } => "anti-affinity allows no other node".to_owned(),
        Reason::NodeSelector { .. } | Reason::NodeAffinity => {
            "a node selector or affinity allows no other node".to_owned()
        }
        Reason::HostPort { .. } => "the host port is taken on the other nodes".to_owned(),
        Reason::Taint(_) | Reason::Cordoned => "every other node is tainted or cordoned".to_owned(),
        _ => return None,
    })
}

pub fn doubt(doubt: &Doubt) -> String {
    match doubt {
        Doubt::OtherScheduler(name) => format!("it is placed by scheduler {name}, which is not modelled"),
        Doubt::Gated(gate) => format!("scheduling gate {gate} holds it until something that is not modelled lifts it"),
        Doubt::DeviceClaim(claim) => format!("device claim {claim} is not modelled"),
        Doubt::Gang => "it is scheduled as one of a group, which is not modelled".to_owned(),
        Doubt::NodeFeature { node, feature } => {
            format!("node {node} does not declare feature {feature}, and whether the pod needs it is not modelled")
        }
        Doubt::NotRead { kind, name } => format!("it needs {kind} {name}, and no {kind} was read"),
        Doubt::NamespaceLabels => {
            "a pod affinity term selects namespaces by label, and no Namespace was read".to_owned()
        }
        Doubt::NodeSize(node) => format!("the input does not say how much node {node} can allocate"),
        Doubt::StorageCapacity(driver) => format!("{driver} limits new volumes by free space, which is not modelled"),
    }
}
