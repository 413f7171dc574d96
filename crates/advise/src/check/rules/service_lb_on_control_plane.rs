use cluster::{Effect, Taint, keys};
use itertools::Itertools;

use crate::check::context::CheckContext;
use crate::check::notes::{Case, Notes, Words, names, ports};
use crate::check::{Rule, Severity};
use crate::traffic::SERVICE_LB_NAME;
use crate::words::some_of;

pub const RULE: Rule = Rule {
    code: "service-lb-on-control-plane",
    severity: Severity::Info,
    title: "What a control-plane taint means for ServiceLB",
    why: "ServiceLB, the load balancer of k3s that is also called klipper, does not need a schedulable control plane. \
          Its pods tolerate the NoSchedule role taint and `CriticalAddonsOnly`, so the servers' addresses go on \
          answering, unless a Service has `externalTrafficPolicy: Local` and no pod there. Any other hard taint keeps \
          it off those nodes, the role key with NoExecute among them.",
    remedy: "Nothing, if that is what you want. To keep traffic off the servers, label each agent \
             `svccontroller.k3s.cattle.io/enablelb=true`. Setting only `false` on the servers stops every balancer.",
    run,
};

fn run(context: &CheckContext, notes: &mut Notes) {
    let cluster = context.cluster;
    if !context.can_isolate() {
        return;
    }
    let usual = Taint::new(keys::CONTROL_PLANE, "", Effect::NoSchedule);
    let mut taints = context.control_plane_taints();
    taints.extend(taints.is_empty().then_some(&usual));
    let (mut welcome, mut shut_out) = (Vec::new(), Vec::new());
    for workload in context.daemon_sets().map(|id| &cluster[id]) {
        let Some((_, spec)) = cluster.sample_of(workload).filter(|(labels, _)| labels.has(SERVICE_LB_NAME)) else {
            continue;
        };
        let mut servers = context.world.model.nodes_selected_by(spec);
        servers.keep_only(context.control_plane);
        let against = context.taints_against(spec, &servers).iter().join(", ");
        if !against.is_empty() {
            let ports = ports(spec.host_ports().map(|port| port.host_port));
            shut_out.push(Case::new(workload, format!("{ports}; does not tolerate {against}")));
        } else if !servers.is_empty() && taints.iter().all(|taint| spec.tolerates(taint)) {
            welcome.push(Case::new(workload, ()));
        }
    }
    notes.group(Severity::Info, welcome, |cases| {
        Words::new(
            format!(
                "ServiceLB works with a tainted control plane: {} is tolerated by {}, whose pods stay on the servers.",
                some_of(&taints),
                names(cases)
            ),
            "None is needed. To keep traffic off the servers, label each agent svccontroller.k3s.cattle.io/enablelb=true.",
        )
    });
    notes.group(Severity::Info, shut_out, |cases| {
        Words::new(
            format!("ServiceLB places no pod on the tainted servers: {}.", some_of(cases)),
            "If their addresses should answer, put the toleration in the Service's annotation \
             svccontroller.k3s.cattle.io/tolerations, or use the NoSchedule role taint.",
        )
    });
}

#[cfg(test)]
mod tests {
    use sketch::{Sketch, daemon_set};

    use super::*;
    use crate::check::testing::{isolated, service_lb};

    #[test]
    fn it_works_with_the_role_taint_and_not_with_others() {
        for sketch in [isolated(), Sketch::with_nodes(1, 1)] {
            RULE.finds(&sketch.with(service_lb("web")), Severity::Info, &["svclb-web"]).says("works with a tainted");
        }
        let evicting = isolated().tainted("cp-", &["node-role.kubernetes.io/control-plane:NoExecute"]);
        RULE.finds(&evicting.with(service_lb("web")), Severity::Info, &["svclb-web"]).says("places no pod");
    }

    #[test]
    fn other_daemon_sets_and_balancers_kept_to_the_agents_are_not_mentioned() {
        RULE.spares(&isolated().with(daemon_set("edge/proxy").host_ports(&[80])));
        RULE.spares(&isolated().with(service_lb("web").selects(keys::HOSTNAME, "worker-1")));
    }
}
