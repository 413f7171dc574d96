//! The ways in which traffic from outside reaches pods.

use cluster::{Cluster, Kind, LabelSelector, Labels, NodeId, NodeSet, Service, Text, WorkloadId, WorkloadType, keys};
use itertools::Itertools;
use simulate::{PodRef, State, World};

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
}

pub enum Route {
    HostPorts(WorkloadId),
    NodePort,
    /// k3s's own balancer: a DaemonSet that holds the Service's ports on each node's address.
    ServiceLb {
        forwarder: WorkloadId,
    },
    /// Addresses that move between nodes. `speakers` are MetalLB's; with none, a balancer outside does the job.
    Floating {
        addresses: Vec<Text>,
        speakers: Vec<WorkloadId>,
        skips_excluded_nodes: bool,
    },
    /// `externalIPs`, which somebody routes to these nodes.
    Routed {
        addresses: Vec<Text>,
        holders: NodeSet,
    },
}

pub(super) fn find_all(world: &World) -> Vec<Entrance> {
    let cluster = world.model.cluster;
    let daemon_sets = cluster.workload_ids().filter(|&id| cluster[id].r#type == WorkloadType::DaemonSet);
    let daemon_sets: Vec<_> = daemon_sets.filter_map(|id| Some((id, cluster.sample_of(&cluster[id])?))).collect();
    let services = cluster.services.iter().flat_map(|service| of_service(cluster, service, &daemon_sets));
    let mut entrances: Vec<_> =
        services.chain(cluster.workload_ids().filter_map(|id| of_workload(cluster, id))).collect();
    for entrance in &mut entrances {
        entrance.nodes = entrance.answering_nodes(world).collect();
    }
    entrances
}

fn of_workload(cluster: &Cluster, id: WorkloadId) -> Option<Entrance> {
    let workload = &cluster[id];
    let pod = workload.pods.iter().map(|&pod| &cluster[pod]).find(|pod| pod.is_ready() && !pod.is_static())?;
    let outward = pod.spec.host_ports().filter(|port| !matches!(port.host_ip.as_str(), "127.0.0.1" | "::1"));
    let ports: Vec<_> = outward.map(|port| port.host_port).sorted().dedup().collect();
    let route = Route::HostPorts(id);
    (!ports.is_empty()).then(|| Entrance {
        object: workload.into(),
        ports,
        route,
        backends: None,
        is_local: false,
        nodes: NodeSet::default(),
    })
}

type Sampled<'a> = (WorkloadId, (&'a Labels, &'a cluster::PodSpec));

/// A Service of any type may have `externalIPs` as well.
fn of_service(cluster: &Cluster, service: &Service, daemon_sets: &[Sampled]) -> Vec<Entrance> {
    let spec = &service.spec;
    let of_its_type = match spec.r#type.as_str() {
        "LoadBalancer" => Some(balancer(service, daemon_sets)),
        "NodePort" => Some(Route::NodePort),
        _ => None,
    };
    let holds_one =
        |node: &cluster::Node| node.status.addresses.iter().any(|it| spec.external_ips.contains(&it.address));
    let routed = || Route::Routed { addresses: spec.external_ips.to_vec(), holders: cluster.nodes_where(holds_one) };
    let entrance = |route: Route| {
        let ports = spec.ports.iter().map(|it| if matches!(route, Route::NodePort) { it.node_port } else { it.port });
        Entrance {
            object: ObjectRef::new(Kind::Service, &service.metadata),
            ports: ports.filter(|&port| port > 0).sorted().dedup().collect(),
            route,
            backends: (!spec.selector.is_empty()).then(|| spec.selector.clone().into()),
            is_local: spec.external_traffic_policy == "Local",
            nodes: NodeSet::default(),
        }
    };
    of_its_type.into_iter().chain((!spec.external_ips.is_empty()).then(routed)).map(entrance).collect()
}

fn balancer(service: &Service, daemon_sets: &[Sampled]) -> Route {
    let forwards_it = |(_, (labels, _)): &&Sampled| {
        labels.is(SERVICE_LB_NAME, &service.metadata.name)
            && labels.get(SERVICE_LB_NAMESPACE).is_none_or(|namespace| *namespace == service.metadata.namespace)
    };
    if let Some(&(forwarder, _)) = daemon_sets.iter().find(forwards_it) {
        return Route::ServiceLb { forwarder };
    }
    let is_speaker = |(_, (labels, _)): &&Sampled| {
        let is = |keys: [&str; 2], value| keys.iter().any(|key| labels.is(key, value));
        is(["app", "app.kubernetes.io/name"], "metallb") && is(["component", "app.kubernetes.io/component"], "speaker")
    };
    let class = &service.spec.load_balancer_class;
    let speakers: Vec<_> =
        daemon_sets.iter().filter(is_speaker).filter(|_| class.is_empty() || class.contains("metallb")).collect();
    let ignores_the_label =
        |(_, (_, spec)): &&Sampled| spec.flag("--ignore-exclude-lb").is_some_and(|value| value != "false");
    let addresses =
        service.status.load_balancer.ingress.iter().map(|it| if it.ip.is_empty() { &it.hostname } else { &it.ip });
    Route::Floating {
        addresses: addresses.cloned().collect(),
        skips_excluded_nodes: !speakers.iter().any(ignores_the_label),
        speakers: speakers.iter().map(|(id, _)| *id).collect(),
    }
}

impl Entrance {
    /// Whether the node would pass traffic on, or announce the address, given a backend to send it to.
    pub fn opens_on(&self, world: &World, node: NodeId) -> bool {
        let runs = |workload: WorkloadId| ready_on(world, node).any(|pod| world.pod(pod).workload == workload);
        let is_open = match &self.route {
            Route::HostPorts(workload) | Route::ServiceLb { forwarder: workload } => runs(*workload),
            Route::NodePort => true,
            Route::Routed { holders, .. } => holders.is_empty() || holders.contains(node),
            Route::Floating { speakers, skips_excluded_nodes, .. } => {
                let is_excluded =
                    *skips_excluded_nodes && world.model.labels(node).has(keys::EXCLUDE_FROM_LOAD_BALANCERS);
                !is_excluded && (speakers.is_empty() || speakers.iter().copied().any(runs))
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
