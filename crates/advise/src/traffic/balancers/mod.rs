//! Who announces a LoadBalancer Service, and from which nodes.

mod cilium;
mod kube_vip;
mod metal_lb;

use cluster::{Cluster, LabelSelector, Labels, NodeId, PodSpec, Service, Text, WorkloadId, keys};

pub(super) use kube_vip::control_plane_addresses;

/// A workload, with the labels and the spec of its pods.
pub(super) type Sampled<'a> = (WorkloadId, (&'a Labels, &'a PodSpec));

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Product {
    MetalLb,
    KubeVip,
    Cilium,
    /// It sends traffic to the nodes' own ports.
    #[default]
    Outside,
}

#[derive(Default)]
pub struct Balancer {
    pub product: Product,
    /// A node announces only while it has a ready pod of one of these, if there are any.
    pub speakers: Vec<WorkloadId>,
    /// A node must match one. `None` allows every node.
    pub node_selectors: Option<Vec<LabelSelector>>,
    pub skips_excluded_nodes: bool,
    /// Whether one node is elected to announce, with no regard to where the backends are.
    pub elects_blindly: bool,
    /// The node that has won that election, where the cluster shows it.
    pub holder: Option<NodeId>,
    /// Clauses that can follow "Assumed:".
    pub assumptions: Vec<&'static str>,
}

/// The balancers that run in a cluster.
pub(super) struct Balancers<'a> {
    cluster: &'a Cluster,
    metal_lb: Vec<Sampled<'a>>,
    pub kube_vip: Vec<Sampled<'a>>,
    cilium: Vec<WorkloadId>,
}

impl<'a> Balancers<'a> {
    pub fn find(cluster: &'a Cluster, workloads: &[Sampled<'a>]) -> Self {
        let those = |test: fn(&Labels, &PodSpec) -> bool| workloads.iter().filter(move |(_, it)| test(it.0, it.1));
        Self {
            cluster,
            metal_lb: those(metal_lb::is_speaker).copied().collect(),
            kube_vip: those(|_, spec| kube_vip::container(spec).is_some()).copied().collect(),
            cilium: those(|labels, _| labels.is("k8s-app", "cilium")).map(|(id, _)| *id).collect(),
        }
    }

    /// One that has left its mark on the Service goes before one that would take any.
    pub fn of(&self, service: &Service) -> Balancer {
        let cluster = self.cluster;
        let metal_lb = || metal_lb::balancer(cluster, service, &self.metal_lb);
        let kube_vip = || kube_vip::balancer(cluster, service, &self.kube_vip);
        (metal_lb::pool_name(cluster, service).and_then(|_| metal_lb()))
            .or_else(|| kube_vip::holder(service).and_then(|_| kube_vip()))
            .or_else(|| cilium::balancer(cluster, service, &self.cilium))
            .or_else(|| metal_lb().filter(|_| !metal_lb::is_outside_its_pools(cluster, service)))
            .or_else(kube_vip)
            .unwrap_or_else(|| self.outside())
    }

    fn outside(&self) -> Balancer {
        let outside = "a balancer outside the cluster sends to every node that lacks the label \
                       exclude-from-external-load-balancers";
        let unread = (!self.cilium.is_empty() && !cilium::has_read_policies(self.cluster))
            .then_some("Cilium announces nothing, since its L2 and BGP policies are not in the input");
        let assumptions = [outside].into_iter().chain(unread).collect();
        Balancer { skips_excluded_nodes: true, assumptions, ..Balancer::default() }
    }
}

impl Balancer {
    pub fn selects(&self, node: &Labels) -> bool {
        self.node_selectors.as_ref().is_none_or(|selectors| selectors.iter().any(|it| it.matches(node)))
    }

    pub fn skips(&self, node: &Labels) -> bool {
        self.skips_excluded_nodes && node.has(keys::EXCLUDE_FROM_LOAD_BALANCERS)
    }
}

pub(super) fn addresses(service: &Service) -> impl Iterator<Item = &Text> {
    service.status.load_balancer.ingress.iter().map(|it| if it.ip.is_empty() { &it.hostname } else { &it.ip })
}
