use cluster::{ContainerPort, NodeId};

use super::Reason;
use crate::{Template, World};

pub(super) fn check(world: &World, template: &Template, node: NodeId, reasons: &mut Vec<Reason>) {
    for wanted in template.spec.host_ports() {
        let holds_it = |&pod: &_| world.pod(pod).spec.host_ports().any(|held| clash(wanted, held));
        if let Some(holder) = world.pods_on(node).find(holds_it) {
            let (port, protocol) = (wanted.host_port, wanted.protocol.clone());
            reasons.push(Reason::HostPort { port, protocol, holder: world.name_of(holder) });
        }
    }
}

fn clash(a: &ContainerPort, b: &ContainerPort) -> bool {
    let is_wildcard = |port: &ContainerPort| matches!(port.host_ip.as_str(), "" | "0.0.0.0");
    a.host_port == b.host_port
        && a.protocol == b.protocol
        && (is_wildcard(a) || is_wildcard(b) || a.host_ip == b.host_ip)
}
