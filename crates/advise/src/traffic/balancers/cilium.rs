//! Cilium's L2 announcements and BGP control plane. Follows their pages in its manual.

use cluster::{CiliumAdvertisement, CiliumPolicy, Cluster, Kind, LabelSelector, Lease, Service, WorkloadId};

use super::{Balancer, Product};

pub(super) fn has_read_policies(cluster: &Cluster) -> bool {
    [Kind::CiliumL2, Kind::CiliumBgpPolicy, Kind::CiliumBgpAdvertisement].iter().any(|&kind| cluster.has_read(kind))
}

/// `None` unless a policy selects the Service.
pub(super) fn balancer(cluster: &Cluster, service: &Service, agents: &[WorkloadId]) -> Option<Balancer> {
    let (add_ons, metadata, class) = (&cluster.add_ons, &service.metadata, &service.spec.load_balancer_class);
    let labels = metadata.labels.with("io.kubernetes.service.namespace", &metadata.namespace);
    let labels = labels.with("io.kubernetes.service.name", &metadata.name);
    let selects = |selector: &Option<LabelSelector>| selector.as_ref().map(|it| it.matches(&labels));
    let may_be = |own: &str| class.is_empty() || class == own;
    let nodes = |policy: &CiliumPolicy| policy.spec.node_selector.clone().unwrap_or_default();
    let base = Balancer { product: Product::Cilium, speakers: agents.to_vec(), ..Balancer::default() };

    // No selector means every Service for L2, and none for BGP.
    let is_advertised = |it: &CiliumAdvertisement| {
        it.advertisement_type == "Service"
            && it.service.addresses.contains(&"LoadBalancerIP".into())
            && selects(&it.selector) == Some(true)
    };
    let has_advertisement =
        add_ons.cilium_bgp_advertisements.iter().any(|it| it.spec.advertisements.iter().any(is_advertised));
    let is_routed =
        |it: &&CiliumPolicy| it.spec.virtual_routers.iter().any(|it| selects(&it.service_selector) == Some(true));
    let configs = add_ons.cilium_bgp_configs.iter().filter(|_| has_advertisement);
    let mut by_bgp: Vec<_> = add_ons.cilium_bgp_policies.iter().filter(is_routed).chain(configs).map(nodes).collect();
    let assumption = match add_ons.cilium_bgp_configs.len() {
        _ if !has_advertisement => None,
        0 if !cluster.has_read(Kind::CiliumBgpConfig) => {
            by_bgp.push(LabelSelector::default());
            Some("every node is a BGP speaker of Cilium, since no CiliumBGPClusterConfig is in the input")
        }
        0 | 1 => None,
        _ => Some("the peers of every CiliumBGPClusterConfig get the Service's advertisement"),
    };
    if !by_bgp.is_empty() && may_be("io.cilium/bgp-control-plane") {
        return Some(Balancer { node_selectors: Some(by_bgp), assumptions: assumption.into_iter().collect(), ..base });
    }

    let is_announced =
        |it: &&CiliumPolicy| it.spec.load_balancer_ips && selects(&it.spec.service_selector) != Some(false);
    let by_l2: Vec<_> = add_ons.cilium_l2.iter().filter(is_announced).map(nodes).collect();
    let name = format!("{}{}-{}", Lease::CILIUM_L2, metadata.namespace, metadata.name);
    let lease = add_ons.leases.iter().find(|lease| lease.metadata.name == name.as_str());
    (!by_l2.is_empty() && may_be("io.cilium/l2-announcer")).then(|| Balancer {
        node_selectors: Some(by_l2),
        elects_blindly: true,
        holder: lease.and_then(|lease| cluster.node_named(&lease.spec.holder_identity)),
        ..base
    })
}
