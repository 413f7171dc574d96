use itertools::Itertools;

use crate::check::context::{CheckContext, closing_taints};
use crate::check::notes::{Case, Notes, Words};
use crate::check::{Rule, Severity};
use crate::upgrade_agents::{shut_out, unread_plans};
use crate::words::some_of;

pub const RULE: Rule = Rule {
    code: "upgrade-agent-shut-out",
    severity: Severity::Warning,
    title: "A taint keeps kured or an upgrade Plan off the control plane",
    why: "kured reboots only the nodes on which it runs, and the Jobs of a system-upgrade-controller Plan have only \
          the Plan's own tolerations. Where a taint shuts either out, the control plane stops getting updates, and \
          nothing fails to show it.",
    remedy: "Add the toleration to kured's DaemonSet, or to the Plan's `spec.tolerations`. In kured's chart, any \
             `tolerations` replace the two that it has for the role taints.",
    run,
};

fn run(context: &CheckContext, notes: &mut Notes) {
    let taints = context.control_plane_taints();
    let cases = taints.iter().flat_map(|&taint| {
        let has_it = |&node: &cluster::NodeId| closing_taints(&context.cluster[node]).contains(taint);
        let agents = shut_out(context.world.model, taint, &context.control_plane.iter().filter(has_it).collect());
        agents.into_iter().map(move |it| {
            Case::new(it.object, format!("{taint} on {}: {}", context.names(&it.nodes), it.agent.consequence()))
        })
    });
    notes.group(Severity::Warning, cases.unique_by(|case| case.object.clone()), |cases| {
        Words::new(
            format!("The control plane is closed to what updates it: {}.", some_of(cases)),
            "Add the toleration to the DaemonSet, or to the Plan's spec.tolerations.",
        )
    });
    unread_plans(context.cluster).filter(|_| !taints.is_empty()).into_iter().for_each(|why| notes.unknown(why));
}

#[cfg(test)]
mod tests {
    use sketch::{daemon_set, deployment};

    use super::*;
    use crate::check::testing::{TAINT, isolated};

    #[test]
    fn kured_must_tolerate_the_taint_on_the_nodes_that_it_selects() {
        let kured = daemon_set("kube-system/kured").on(&["worker-1"]);
        RULE.finds(&isolated().with(kured.clone()), Severity::Warning, &["kured"]).says("no reboots");
        RULE.spares(&isolated().with(kured.clone().tolerates(TAINT)));
        RULE.spares(&isolated().with(kured.selects(cluster::keys::HOSTNAME, "worker-1")));
    }

    #[test]
    fn plans_that_were_not_read_are_unknown() {
        let controller = deployment("system-upgrade/system-upgrade-controller").on(&["worker-1"]);
        assert_eq!(RULE.spares(&isolated().with(controller)).unknown.len(), 1);
    }
}
