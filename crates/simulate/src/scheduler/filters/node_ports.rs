//! Host ports that another pod holds.
//! Follows upstream's `pkg/scheduler/framework/plugins/nodeports/node_ports.go`.

use cluster::{ContainerPort, NodeId, PodSpec, Version};

use super::Reason;
use crate::state::{PodToSchedule, World};

/// Older schedulers overlook the ports of sidecars. The fix is in 1.34, and in later patches of 1.33.
const SIDECAR_PORTS: Version = Version(33);

pub(super) fn check(world: &World, template: &PodToSchedule, node: NodeId, reasons: &mut Vec<Reason>) {
    for wanted in ports(world, &template.spec) {
        let holds_it = |&pod: &_| ports(world, world.pod(pod).spec).any(|held| clash(wanted, held));
        if let Some(holder) = world.pods_on(node).find(holds_it) {
            let (port, protocol) = (wanted.host_port, wanted.protocol.clone());
            reasons.push(Reason::HostPort { port, protocol, holder: world.name_of(holder) });
        }
    }
}

fn ports<'a>(world: &World, spec: &'a PodSpec) -> impl Iterator<Item = &'a ContainerPort> + use<'a> {
    let counts_sidecars = world.model.version >= SIDECAR_PORTS;
    spec.lasting_containers()
        .filter(move |each| counts_sidecars || !each.is_sidecar())
        .flat_map(|each| each.host_ports())
}

fn clash(a: &ContainerPort, b: &ContainerPort) -> bool {
    let is_wildcard = |port: &ContainerPort| matches!(port.host_ip.as_str(), "" | "0.0.0.0");
    a.host_port == b.host_port
        && a.protocol == b.protocol
        && (is_wildcard(a) || is_wildcard(b) || a.host_ip == b.host_ip)
}
