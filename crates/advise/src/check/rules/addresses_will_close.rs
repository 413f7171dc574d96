use itertools::Itertools;

use crate::check::context::CheckContext;
use crate::check::notes::{Case, Notes, Words, ports};
use crate::check::{Rule, Severity};
use crate::traffic::Loss;
use crate::words::some_of;

pub const RULE: Rule = Rule {
    code: "addresses-will-close",
    severity: Severity::Warning,
    title: "Addresses of tainted nodes will stop answering",
    why: "An address answers only because of a pod that the node's taint would not let back: a host-port ingress, a \
          ServiceLB pod, a MetalLB speaker, or the backend of a Service with `externalTrafficPolicy: Local`. It stops \
          when that pod is next replaced, with no other sign. A taint never closes a NodePort with policy `Cluster`.",
    remedy: "Take those addresses out of DNS and of outside load balancers first, or add the toleration. For \
             ServiceLB it goes in the Service's annotation `svccontroller.k3s.cattle.io/tolerations`.",
    run,
};

fn run(context: &CheckContext, notes: &mut Notes) {
    let losses =
        context.leftovers().iter().flat_map(|each| context.traffic().losses(&each.once_replaced.world, &each.nodes));
    let cases = losses.filter(Loss::is_public).map(|loss| {
        let detail = format!("{} on {}", ports(loss.ports), some_of(&loss.lost_addresses));
        Case::new(loss.object, detail)
    });
    notes.group(Severity::Warning, cases.unique_by(|case| case.object.clone()), |cases| {
        Words::new(
            format!("These stop answering when the pods on tainted nodes are next replaced: {}.", some_of(cases)),
            "Move DNS and outside load balancers to the other addresses first, or add the toleration.",
        )
    });
}

#[cfg(test)]
mod tests {
    use sketch::daemon_set;

    use super::*;
    use crate::check::testing::{TAINT, isolated};

    #[test]
    fn the_addresses_and_ports_are_named() {
        let ingress = daemon_set("edge/proxy").on(&["cp-1", "worker-1"]).host_ports(&[80, 443]);
        RULE.finds(&isolated().with(ingress), Severity::Warning, &["proxy"]).says("ports 80, 443 on 192.0.2.11)");
    }

    #[test]
    fn a_pod_that_tolerates_the_taint_comes_back() {
        RULE.spares(&isolated().with(daemon_set("edge/proxy").on(&["cp-1"]).host_ports(&[80]).tolerates(TAINT)));
    }
}
