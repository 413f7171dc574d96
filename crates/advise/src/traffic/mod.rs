//! Which addresses and ports stop answering.

mod balancers;
mod entrance;
mod restarts;

use cluster::{Cluster, Kind, Labels, NodeSet, Text, WorkloadId};
use itertools::Itertools;
use schemars::JsonSchema;
use serde::Serialize;
use simulate::{State, World};

pub use balancers::{Balancer, Product};
pub use entrance::{Entrance, Route, SERVICE_LB_NAME, SERVICE_LB_NAMESPACE};
pub(crate) use restarts::{Backends, Restart};

use crate::when::When;
use crate::words::some_of;
use crate::{ObjectRef, Survey};

/// A Service, or a workload on host ports, that loses entry points.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Loss {
    #[serde(flatten)]
    pub object: ObjectRef,
    pub ports: Vec<i32>,
    /// A node with no known address is given by name.
    pub lost_addresses: Vec<Text>,
    pub when: When,
    /// In an outage: whether the addresses answer again once pods are replaced.
    pub comes_back: bool,
    /// In an outage: those of the addresses that are lost only until then, where others are lost for good.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub interrupted_addresses: Vec<Text>,
    pub reason: String,
    /// The workloads whose pods take those addresses with them.
    pub caused_by: Vec<ObjectRef>,
    #[serde(skip)]
    pub(crate) causes: Vec<WorkloadId>,
    #[serde(skip)]
    pub(crate) is_of_the_api: bool,
    /// Whether it answers on no node any more.
    #[serde(skip)]
    pub(crate) is_total: bool,
}

impl Loss {
    /// Whether people are likely to notice: a Service, the API's address, or the ports of the web.
    pub fn is_public(&self) -> bool {
        self.is_of_the_api
            || self.object.kind == Kind::Service.name()
            || self.ports.iter().any(|port| matches!(port, 80 | 443))
    }
}

/// Every way into one cluster, as it is today.
pub struct Traffic {
    pub entrances: Vec<Entrance>,
    /// For each entrance, the nodes that it uses, its backends' included.
    footprints: Vec<NodeSet>,
}

impl Traffic {
    pub fn new(survey: &Survey) -> Self {
        Self::of(&World::new(survey.model()))
    }

    pub fn of(today: &World) -> Self {
        let entrances = entrance::find_all(today);
        let footprint = |entrance: &Entrance| {
            entrance.ready_backends(today).filter_map(|pod| today.node_of(pod)).chain(entrance.nodes.iter()).collect()
        };
        Self { footprints: entrances.iter().map(footprint).collect(), entrances }
    }

    /// What is assumed of the balancers whose Services use any of these nodes, each thing once.
    pub fn assumptions(&self, nodes: &NodeSet) -> Vec<String> {
        let touched = self.entrances.iter().zip(&self.footprints).filter(|(_, footprint)| footprint.overlaps(nodes));
        let of_each = touched.flat_map(|(entrance, _)| entrance.assumptions().map(|it| (it, entrance.object.path())));
        let sentence =
            |(assumption, services): (_, Vec<_>)| format!("Assumed for {}: {assumption}.", some_of(services));
        of_each.into_group_map().into_iter().sorted().map(sentence).collect()
    }

    /// What answers in `world`, but only through these nodes.
    pub fn resting_on(&self, world: &World, nodes: &NodeSet) -> Vec<ObjectRef> {
        let touched = self.entrances.iter().zip(&self.footprints).filter(|(_, footprint)| footprint.overlaps(nodes));
        let rests = |entrance: &&Entrance| {
            let mut answering = entrance.answering_nodes(world).peekable();
            answering.peek().is_some() && entrance.holder(world).is_none() && answering.all(|it| nodes.contains(it))
        };
        touched.map(|(entrance, _)| entrance).filter(rests).map(|it| it.object.clone()).dedup().collect()
    }

    /// What answers today and not in `after`, which differs from today only on the `changed` nodes.
    pub fn losses(&self, after: &World, changed: &NodeSet) -> Vec<Loss> {
        let touched = self.entrances.iter().zip(&self.footprints).filter(|(_, footprint)| footprint.overlaps(changed));
        let mut losses: Vec<_> = touched.filter_map(|(entrance, _)| loss(entrance, after, changed)).collect();
        // A Service with external IPs has two entrances, one after the other.
        losses.dedup_by(|second, first| {
            let is_same = first.object == second.object;
            if is_same {
                first.ports = first.ports.iter().chain(&second.ports).copied().sorted().dedup().collect();
                first.lost_addresses =
                    first.lost_addresses.iter().chain(&second.lost_addresses).unique().cloned().collect();
            }
            is_same
        });
        losses
    }
}

fn loss(entrance: &Entrance, after: &World, changed: &NodeSet) -> Option<Loss> {
    let (cluster, has_a_backend) = (after.model.cluster, entrance.has_a_backend(after));
    let silent: NodeSet = match has_a_backend {
        true => {
            changed.iter().filter(|&node| entrance.nodes.contains(node) && !entrance.answers_on(after, node)).collect()
        }
        false => entrance.nodes.clone(),
    };
    let example = silent.iter().next()?;
    let is_unanswered = silent == entrance.nodes && entrance.answering_nodes(after).next().is_none();
    let is_at_risk =
        !is_unanswered && !entrance.is_left_to_chance && entrance.may_elect_a_node_without_a_backend(after);
    let lost_addresses = match &entrance.route {
        Route::Floating { addresses, .. } | Route::Routed { addresses, .. } => {
            let was_on_a_silent_node = |address: &Text| {
                let holds =
                    |node: cluster::NodeId| cluster[node].status.addresses.iter().any(|it| it.address == *address);
                !is_masked(address) && silent.iter().any(holds)
            };
            addresses
                .iter()
                .filter(|address| is_unanswered || is_at_risk || was_on_a_silent_node(address))
                .map(|address| if is_masked(address) { "a masked address".into() } else { address.clone() })
                .collect()
        }
        Route::ServiceLb { .. } => advertised_addresses(cluster, entrance, &silent),
        Route::HostPorts(_) | Route::NodePort => silent.iter().flat_map(|node| addresses(&cluster[node])).collect_vec(),
    };
    lost_addresses.first()?;

    let is_closed = has_a_backend && !entrance.opens_on(after, example);
    let reason = match &entrance.route {
        _ if !has_a_backend => "no pod behind it is ready",
        _ if after.down().contains(example) && !matches!(entrance.route, Route::Floating { .. }) => "the node is down",
        Route::HostPorts(_) => "its pod leaves the node",
        Route::ServiceLb { .. } if is_closed => "the ServiceLB pod leaves the node",
        Route::Floating { .. } if entrance.is_of_the_api() => {
            "no kube-vip pod is left to announce the API servers' address"
        }
        Route::Floating { .. } if is_at_risk => {
            "with externalTrafficPolicy Local, the next node to announce it may have no ready pod"
        }
        Route::Floating { .. } if entrance.holder(after).is_some() => {
            "with externalTrafficPolicy Local, the node that announces it has no ready pod left"
        }
        Route::Floating { .. } if cluster.node_ids().any(|node| entrance.opens_on(after, node)) => {
            "with externalTrafficPolicy Local, no node is left that can announce it and has a ready pod"
        }
        Route::Floating { balancer, .. } if !working(after).any(|labels| balancer.selects(labels)) => {
            "no node is left that its advertisements or policies select"
        }
        Route::Floating { balancer, .. } if working(after).any(|labels| balancer.skips(labels)) => {
            "every node that is left has the label exclude-from-external-load-balancers, or no speaker"
        }
        Route::Floating { balancer, .. } if balancer.product == Product::KubeVip => {
            "no kube-vip pod is left to announce it"
        }
        Route::Floating { .. } => "no node is left that can announce it",
        _ => "with externalTrafficPolicy Local, a node answers only while it has a ready pod",
    };
    let causes = causes(entrance, after, &silent);
    Some(Loss {
        object: entrance.object.clone(),
        ports: entrance.ports.clone(),
        lost_addresses,
        when: When::Now,
        comes_back: false,
        interrupted_addresses: Vec::new(),
        reason: reason.to_owned(),
        caused_by: causes.iter().map(|&id| (&cluster[id]).into()).collect(),
        causes,
        is_of_the_api: entrance.is_of_the_api(),
        is_total: is_unanswered,
    })
}

/// The labels of each node that is up.
fn working<'w>(world: &'w World) -> impl Iterator<Item = &'w Labels> {
    world.model.cluster.node_ids().filter(|&node| !world.down().contains(node)).map(|node| world.model.labels(node))
}

/// Support bundles put something like `***HIDDEN***` in the place of an address or a host's name.
fn is_masked(address: &str) -> bool {
    address.contains(|letter: char| !letter.is_ascii_alphanumeric() && !".:-".contains(letter))
}

fn addresses(node: &cluster::Node) -> Vec<Text> {
    let known = node.addresses("ExternalIP").chain(node.addresses("InternalIP")).unique().cloned().collect_vec();
    if known.is_empty() { vec![node.name().clone()] } else { known }
}

/// ServiceLB lists only external addresses where any of its nodes has one, and only those of the Service's families.
fn advertised_addresses(cluster: &Cluster, entrance: &Entrance, silent: &NodeSet) -> Vec<Text> {
    let has_external = entrance.nodes.iter().any(|node| cluster[node].addresses("ExternalIP").next().is_some());
    let service = cluster.services.get(&entrance.object.namespace, &entrance.object.name);
    let families = service.map_or(&[][..], |service| &service.spec.ip_families);
    let is_served = |address: &&Text| {
        families.is_empty() || families.contains(&if address.contains(':') { "IPv6" } else { "IPv4" }.into())
    };
    let listed = |node: &cluster::Node| match node
        .addresses("ExternalIP")
        .chain(node.addresses("InternalIP"))
        .next()
        .is_none()
    {
        true => addresses(node),
        false => {
            node.addresses(if has_external { "ExternalIP" } else { "InternalIP" }).filter(is_served).cloned().collect()
        }
    };
    silent.iter().flat_map(|node| listed(&cluster[node])).collect()
}

/// The workloads that had a ready pod which this entrance needed, and no longer have it.
fn causes(entrance: &Entrance, after: &World, silent: &NodeSet) -> Vec<WorkloadId> {
    let cluster = after.model.cluster;
    let is_lost = |&pod: &cluster::PodId| cluster[pod].is_ready() && after.state(pod.into()) != State::Ready;
    let carriers = match &entrance.route {
        Route::HostPorts(workload) | Route::ServiceLb { forwarder: workload } => std::slice::from_ref(workload),
        Route::Floating { balancer, .. } => &balancer.speakers,
        Route::NodePort | Route::Routed { .. } => &[],
    };
    let on_silent_nodes = silent.iter().flat_map(|node| cluster.pods_on(node)).copied();
    let lost_carriers = on_silent_nodes.filter(|&pod| carriers.contains(&cluster.workload_of(pod)));
    let backends_matter = entrance.is_local || !entrance.has_a_backend(after);
    let backends = entrance.backends.iter().filter(|_| backends_matter);
    let backends = backends.flat_map(|selector| cluster.select_pods(Some(&entrance.object.namespace), selector));
    lost_carriers.chain(backends).filter(is_lost).map(|pod| cluster.workload_of(pod)).sorted().dedup().collect()
}
