//! kube-vip, which announces only from its own pods. Follows its `pkg/services` and `pkg/kubevip`.

use std::collections::BTreeMap;

use cluster::{Cluster, Container, PodSpec, Service, Text};

use super::{Balancer, Product, Sampled};

const DEFAULT_CLASS: &str = "kube-vip.io/kube-vip-class";

pub(super) fn container(spec: &PodSpec) -> Option<&Container> {
    spec.containers.iter().find(|it| it.is_kube_vip())
}

/// As Go's `ParseBool` reads it.
fn is_on(container: &Container, name: &str) -> bool {
    matches!(container.variable(name), Some("1" | "t" | "T" | "true" | "TRUE" | "True"))
}

pub(super) fn holder(service: &Service) -> Option<&Text> {
    service.metadata.annotations.get("kube-vip.io/vipHost")
}

pub(super) fn balancer(cluster: &Cluster, service: &Service, all: &[Sampled]) -> Option<Balancer> {
    let class = &service.spec.load_balancer_class;
    let takes_it = |own: &Container| {
        let has_its_class = match class.is_empty() {
            true => !is_on(own, "lb_class_only"),
            false => class == own.variable("lb_class_name").unwrap_or(DEFAULT_CLASS),
        };
        has_its_class && (own.env.is_empty() || is_on(own, "svc_enable"))
    };
    let speakers = all.iter().filter_map(|(id, (_, spec))| Some((*id, container(spec).filter(|it| takes_it(it))?)));
    let (speakers, containers): (Vec<_>, Vec<_>) = speakers.unzip();
    let first = containers.first().filter(|_| !service.metadata.annotations.is("kube-vip.io/ignore", "true"))?;
    let unread = first.env.is_empty().then_some("kube-vip announces Services, since its settings are not in the input");
    Some(Balancer {
        product: Product::KubeVip,
        speakers,
        // Without an election for each Service, one leader takes them all.
        elects_blindly: is_on(first, "vip_arp") && !is_on(first, "svc_election"),
        holder: holder(service).and_then(|name| cluster.node_named(name)),
        assumptions: unread.into_iter().collect(),
        ..Balancer::default()
    })
}

/// Each virtual address of the API servers, with its port and who announces it.
pub fn control_plane_addresses(all: &[Sampled]) -> impl Iterator<Item = (Text, i32, Balancer)> + use<> {
    let mut by_address = BTreeMap::<(Text, i32), Vec<_>>::new();
    for (id, (_, spec)) in all {
        let Some(own) = container(spec).filter(|it| is_on(it, "cp_enable")) else { continue };
        let address = ["address", "vip_address"].iter().find_map(|name| own.variable(name).filter(|it| !it.is_empty()));
        let port = own.variable("port").and_then(|port| port.parse().ok()).unwrap_or(6443);
        by_address.entry((address.unwrap_or("the control plane's address").into(), port)).or_default().push(*id);
    }
    let balancer = |speakers| Balancer { product: Product::KubeVip, speakers, ..Balancer::default() };
    by_address.into_iter().map(move |((address, port), speakers)| (address, port, balancer(speakers)))
}
