//! MetalLB. Follows `layer2_controller.go` and `bgp_controller.go` of its speaker.

use std::net::IpAddr;

use cluster::{AdvertisementSpec, Cluster, Kind, LabelSelector, Labels, PodSpec, Service, Text, keys};

use super::{Balancer, Product, Sampled, addresses};

/// The first release that heeds the label `exclude-from-external-load-balancers`.
const SKIPS_FROM: (u32, u32) = (0, 14);

pub(super) fn is_speaker(labels: &Labels, _: &PodSpec) -> bool {
    let is = |keys: [&str; 2], value| keys.iter().any(|key| labels.is(key, value));
    is(["app", "app.kubernetes.io/name"], "metallb") && is(["component", "app.kubernetes.io/component"], "speaker")
}

pub(super) fn balancer(cluster: &Cluster, service: &Service, all: &[Sampled]) -> Option<Balancer> {
    let class = &service.spec.load_balancer_class;
    // An older snapshot lacks the flag.
    let takes_it = |spec: &PodSpec| match spec.flag("--lb-class") {
        Some(own) => class == own,
        None => class.is_empty() || class.contains("metallb"),
    };
    let speakers: Vec<_> = all.iter().filter(|(_, (_, spec))| takes_it(spec)).collect();
    speakers.first()?;
    let specs = || speakers.iter().map(|(_, (_, spec))| *spec);
    let ignores_the_label = specs().any(|spec| {
        spec.flag("--ignore-exclude-lb").is_some_and(|value| value != "false")
            || version(spec).is_some_and(|version| version < SKIPS_FROM)
    });
    let node_selectors = advertised_from(cluster, service);
    let unread = node_selectors.is_none().then_some(
        "MetalLB may announce from any node with a speaker, since its pools and advertisements are not all in the input",
    );
    let is_version_in_doubt = !ignores_the_label
        && specs().any(|spec| version(spec).is_none())
        && cluster.nodes.iter().any(|node| node.metadata.labels.has(keys::EXCLUDE_FROM_LOAD_BALANCERS));
    let unversioned = is_version_in_doubt.then_some("MetalLB is 0.14 or later, since no image shows its version");
    Some(Balancer {
        product: Product::MetalLb,
        speakers: speakers.iter().map(|(id, _)| *id).collect(),
        node_selectors,
        skips_excluded_nodes: !ignores_the_label,
        assumptions: unread.into_iter().chain(unversioned).collect(),
        ..Balancer::default()
    })
}

fn version(spec: &PodSpec) -> Option<(u32, u32)> {
    let mut numbers = spec.containers.iter().find_map(|it| it.image.split_once(':'))?.1.split('.');
    Some((numbers.next()?.parse().ok()?, numbers.next()?.parse().ok()?))
}

pub(super) fn pool_name<'a>(cluster: &'a Cluster, service: &'a Service) -> Option<&'a Text> {
    let has_it = |range: &Text| addresses(service).any(|address| contains(range, address) == Some(true));
    let by_address = cluster.add_ons.metal_lb_pools.iter().find(|pool| pool.spec.addresses.iter().any(has_it));
    let keys = ["metallb.io/ip-allocated-from-pool", "metallb.universe.tf/ip-allocated-from-pool"];
    by_address
        .map(|pool| &pool.metadata.name)
        .or_else(|| keys.iter().find_map(|key| service.metadata.annotations.get(key)))
}

pub(super) fn is_outside_its_pools(cluster: &Cluster, service: &Service) -> bool {
    !cluster.add_ons.metal_lb_pools.is_empty()
        && addresses(service).next().is_some()
        && pool_name(cluster, service).is_none()
}

/// The node selectors of the Service's advertisements. `None` where the input cannot tell.
fn advertised_from(cluster: &Cluster, service: &Service) -> Option<Vec<LabelSelector>> {
    let add_ons = &cluster.add_ons;
    let name = pool_name(cluster, service);
    let pool = add_ons.metal_lb_pools.iter().find(|pool| Some(&pool.metadata.name) == name);
    let covers = |it: &&AdvertisementSpec| {
        let selects = |selector: &LabelSelector| pool.is_none_or(|pool| selector.matches(&pool.metadata.labels));
        let has_the_pool = (it.ip_address_pools.is_empty() && it.ip_address_pool_selectors.is_empty())
            || name.is_none_or(|name| it.ip_address_pools.contains(name))
            || it.ip_address_pool_selectors.iter().any(selects);
        let services = &it.service_selectors;
        has_the_pool && (services.is_empty() || services.iter().any(|it| it.matches(&service.metadata.labels)))
    };
    let advertisements = add_ons.metal_lb_l2.iter().chain(add_ons.metal_lb_bgp.iter()).map(|it| &it.spec);
    let nodes = |it: &AdvertisementSpec| match it.node_selectors.is_empty() {
        true => vec![LabelSelector::default()],
        false => it.node_selectors.to_vec(),
    };
    let selectors: Vec<_> = advertisements.filter(covers).flat_map(nodes).collect();
    // With no pool, MetalLB may be one that a ConfigMap configures.
    let has_read_all = pool.is_some() && cluster.has_read(Kind::MetalLbL2) && cluster.has_read(Kind::MetalLbBgp);
    (has_read_all || !selectors.is_empty()).then_some(selectors)
}

/// `range` is a CIDR or `FIRST-LAST`. `None` where either is malformed, or their families differ.
fn contains(range: &str, address: &str) -> Option<bool> {
    let parse = |text: &str| match text.trim().parse().ok()? {
        IpAddr::V4(address) => Some((u128::from(address.to_bits()), 32u32)),
        IpAddr::V6(address) => Some((address.to_bits(), 128)),
    };
    let (address, width) = parse(address)?;
    let bits = |text| parse(text).filter(|it| it.1 == width).map(|it| it.0);
    if let Some((first, last)) = range.split_once('-') {
        return Some((bits(first)?..=bits(last)?).contains(&address));
    }
    let (network, length) = range.split_once('/')?;
    Some((bits(network)? ^ address).checked_shr(width.checked_sub(length.trim().parse().ok()?)?).unwrap_or(0) == 0)
}

#[cfg(test)]
mod tests {
    use super::contains;

    #[test]
    fn a_pool_is_a_network_or_a_range_of_either_family() {
        let ranges = ["192.0.2.0/28", "192.0.2.16/28", "192.0.2.1 - 192.0.2.9", "0.0.0.0/0", "::/0", "192.0.2.0/33"];
        let expected = [Some(true), Some(false), Some(true), Some(true), None, None];
        assert_eq!(ranges.map(|range| contains(range, "192.0.2.9")), expected);
        assert_eq!(contains("2001:db8::/120", "2001:db8::ff"), Some(true));
    }
}
