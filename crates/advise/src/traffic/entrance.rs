//! The ways in which traffic from outside reaches pods.

use cluster::{Cluster, Kind, LabelSelector, NodeId, NodeSet, Service, Text, WorkloadId, WorkloadType};
use itertools::Itertools;
use simulate::{PodRef, State, World};

use super::balancers::{self, Balancer, Balancers, Sampled};
use crate::ObjectRef;

pub const SERVICE_LB_NAME: &str = "svccontroller.k3s.cattle.io/svcname";
pub const SERVICE_LB_NAMESPACE: &str = "svccontroller.k3s.cattle.io/svcnamespace";

/// A Service, or a workload on host ports, that can be reached from outside the cluster.
pub struct Entrance {
    pub object: ObjectRef,
    pub ports: Vec<i32>,
    pub route: Route,
    /// `None` where the pods behind it are not chosen by a selector.
    pub backends: Option<LabelSelector>,
    /// With `externalTrafficPolicy: Local`, only a node that has a ready backend answers.
    pub is_local: bool,
    /// The nodes that answer, or may announce the address, today.
    pub nodes: NodeSet,
    /// Whether nothing shows that the node which announces it today has a backend.
    pub is_left_to_chance: bool,
}

pub enum Route {
    HostPorts(WorkloadId),
    NodePort,
    /// k3s's own balancer: a DaemonSet that holds the Service's ports on each node's address.
    ServiceLb {
        forwarder: WorkloadId,
    },
    /// Addresses that move between nodes.
    Floating {
        addresses: Vec<Text>,
        balancer: Balancer,
    },
    /// `externalIPs`, which somebody routes to these nodes.
    Routed {
        addresses: Vec<Text>,
        holders: NodeSet,
    },
}

pub(super) fn find_all(world: &World) -> Vec<Entrance> {
    let cluster = world.model.cluster;
    let sampled = |types: &[WorkloadType]| -> Vec<Sampled> {
        let ids = cluster.workload_ids().filter(|&id| types.contains(&cluster[id].r#type));
        ids.filter_map(|id| Some((id, cluster.sample_of(&cluster[id])?))).collect()
    };
    let daemon_sets = sampled(&[WorkloadType::DaemonSet]);
    let balancers =
        Balancers::find(cluster, &sampled(&[WorkloadType::DaemonSet, WorkloadType::Static, WorkloadType::Deployment]));
    let services = cluster.services.iter().flat_map(|service| of_service(cluster, service, &daemon_sets, &balancers));
    let api = balancers::control_plane_addresses(&balancers.kube_vip).map(|(address, port, balancer)| {
        let object = (&cluster[balancer.speakers[0]]).into();
        Entrance::new(object, vec![port], Route::Floating { addresses: vec![address], balancer })
    });
    let mut entrances: Vec<_> =
        services.chain(api).chain(cluster.workload_ids().filter_map(|id| of_workload(cluster, id))).collect();
    for entrance in &mut entrances {
        entrance.nodes = entrance.answering_nodes(world).collect();
        entrance.is_left_to_chance = entrance.may_elect_a_node_without_a_backend(world);
    }
    entrances
}

fn of_workload(cluster: &Cluster, id: WorkloadId) -> Option<Entrance> {
    let workload = &cluster[id];
    let pod = workload.pods.iter().map(|&pod| &cluster[pod]).find(|pod| pod.is_ready() && !pod.is_static())?;
    let outward = pod.spec.host_ports().filter(|port| !matches!(port.host_ip.as_str(), "127.0.0.1" | "::1"));
    let ports: Vec<_> = outward.map(|port| port.host_port).sorted().dedup().collect();
    (!ports.is_empty()).then(|| Entrance::new(workload.into(), ports, Route::HostPorts(id)))
}

/// A Service of any type may have `externalIPs` as well.
fn of_service(cluster: &Cluster, service: &Service, daemon_sets: &[Sampled], balancers: &Balancers) -> Vec<Entrance> {
    let spec = &service.spec;
    let of_its_type = match spec.r#type.as_str() {
        "LoadBalancer" => Some(balancer(service, daemon_sets, balancers)),
        "NodePort" => Some(Route::NodePort),
        _ => None,
    };
    let is_external = |address: &Text| spec.external_ips.contains(address) && !super::is_masked(address);
    let holds_one = |node: &cluster::Node| node.status.addresses.iter().any(|it| is_external(&it.address));
    let routed = || Route::Routed { addresses: spec.external_ips.to_vec(), holders: cluster.nodes_where(holds_one) };
    let entrance = |route: Route| {
        let ports = spec.ports.iter().map(|it| if matches!(route, Route::NodePort) { it.node_port } else { it.port });
        let ports = ports.filter(|&port| port > 0).sorted().dedup().collect();
        Entrance {
            backends: (!spec.selector.is_empty()).then(|| spec.selector.clone().into()),
            is_local: spec.external_traffic_policy == "Local",
            ..Entrance::new(ObjectRef::new(Kind::Service, &service.metadata), ports, route)
        }
    };
    of_its_type.into_iter().chain((!spec.external_ips.is_empty()).then(routed)).map(entrance).collect()
}

fn balancer(service: &Service, daemon_sets: &[Sampled], balancers: &Balancers) -> Route {
    let forwards_it = |(_, (labels, _)): &&Sampled| {
        labels.is(SERVICE_LB_NAME, &service.metadata.name)
            && labels.get(SERVICE_LB_NAMESPACE).is_none_or(|namespace| *namespace == service.metadata.namespace)
    };
    if let Some(&(forwarder, _)) = daemon_sets.iter().find(forwards_it) {
        return Route::ServiceLb { forwarder };
    }
    Route::Floating { addresses: balancers::addresses(service).cloned().collect(), balancer: balancers.of(service) }
}

impl Entrance {
    fn new(object: ObjectRef, ports: Vec<i32>, route: Route) -> Self {
        let nodes = NodeSet::default();
        Self { object, ports, route, backends: None, is_local: false, nodes, is_left_to_chance: false }
    }

    pub fn balancer(&self) -> Option<&Balancer> {
        if let Route::Floating { balancer, .. } = &self.route { Some(balancer) } else { None }
    }

    /// None for a Service that has no address to lose.
    pub fn assumptions(&self) -> impl Iterator<Item = &'static str> {
        let has_an_address = matches!(&self.route, Route::Floating { addresses, .. } if !addresses.is_empty());
        let elected = self.is_left_to_chance.then_some("the node that announces it today has a backend");
        let all = self.balancer().into_iter().flat_map(|it| it.assumptions.iter().copied()).chain(elected);
        all.filter(move |_| has_an_address)
    }

    /// Whether it is the virtual address of the API servers.
    pub fn is_of_the_api(&self) -> bool {
        self.balancer().is_some() && self.object.kind != Kind::Service.name()
    }

    /// An election matters only under `Local`.
    fn blind_balancer(&self) -> Option<&Balancer> {
        self.balancer().filter(|it| it.elects_blindly && self.is_local && self.backends.is_some())
    }

    /// The one node that announces it, whether or not that has a backend, for as long as it can.
    pub fn holder(&self, world: &World) -> Option<NodeId> {
        self.blind_balancer()?.holder.filter(|&node| self.opens_on(world, node))
    }

    pub(super) fn may_elect_a_node_without_a_backend(&self, world: &World) -> bool {
        let would_drop_it = |node| self.opens_on(world, node) && !self.answers_on(world, node);
        self.blind_balancer().is_some()
            && self.holder(world).is_none()
            && world.model.cluster.node_ids().any(would_drop_it)
    }

    /// Whether the node would pass traffic on, or announce the address, given a backend to send it to.
    pub fn opens_on(&self, world: &World, node: NodeId) -> bool {
        let runs = |workload: WorkloadId| ready_on(world, node).any(|pod| world.pod(pod).workload == workload);
        let is_open = match &self.route {
            Route::HostPorts(workload) | Route::ServiceLb { forwarder: workload } => runs(*workload),
            Route::NodePort => true,
            Route::Routed { holders, .. } => holders.is_empty() || holders.contains(node),
            Route::Floating { balancer, .. } => {
                let (labels, speakers) = (world.model.labels(node), &balancer.speakers);
                balancer.selects(labels)
                    && !balancer.skips(labels)
                    && (speakers.is_empty() || speakers.iter().copied().any(runs))
            }
        };
        is_open && !world.down().contains(node)
    }

    /// Assumes that there is a backend somewhere.
    pub(super) fn answers_on(&self, world: &World, node: NodeId) -> bool {
        let is_backend = |pod: PodRef| {
            let pod = world.pod(pod);
            *pod.namespace == self.object.namespace && self.backends.as_ref().is_none_or(|it| it.matches(pod.labels))
        };
        self.opens_on(world, node)
            && self.holder(world).is_none_or(|holder| holder == node)
            && (!self.is_local || self.backends.is_none() || ready_on(world, node).any(is_backend))
    }

    pub(super) fn answering_nodes<'w>(&'w self, world: &'w World) -> impl Iterator<Item = NodeId> + 'w {
        let candidates: NodeSet = match &self.route {
            _ if !self.has_a_backend(world) => NodeSet::default(),
            _ if self.is_local && self.backends.is_some() => {
                self.ready_backends(world).filter_map(|pod| world.node_of(pod)).collect()
            }
            Route::HostPorts(workload) => world.pods_of(*workload).filter_map(|pod| world.node_of(pod)).collect(),
            _ => world.model.all_nodes.clone(),
        };
        world.model.cluster.node_ids().filter(move |&node| candidates.contains(node) && self.answers_on(world, node))
    }

    pub(super) fn has_a_backend(&self, world: &World) -> bool {
        self.backends.is_none() || self.ready_backends(world).next().is_some()
    }

    pub(super) fn ready_backends<'w>(&'w self, world: &'w World) -> impl Iterator<Item = PodRef> + 'w {
        let pods = self.backends.iter().flat_map(|selector| world.select(Some(&self.object.namespace), selector));
        pods.filter(|&pod| world.state(pod) == State::Ready)
    }
}

fn ready_on<'w>(world: &'w World, node: NodeId) -> impl Iterator<Item = PodRef> + 'w {
    world.pods_on(node).filter(|&pod| world.state(pod) == State::Ready)
}
