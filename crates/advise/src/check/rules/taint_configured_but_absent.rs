use itertools::Itertools;

use crate::check::context::CheckContext;
use crate::check::notes::{Case, Notes, Words, names};
use crate::check::{Rule, Severity};
use crate::words::some_of;

pub const RULE: Rule = Rule {
    code: "taint-configured-but-absent",
    severity: Severity::Warning,
    title: "A taint is configured, but the node does not have it",
    why: "Settings such as `node-taint` of k3s and RKE2 act only when a node first registers. Adding one later does \
          nothing and logs nothing, until the node is replaced and the taint appears unannounced. The taint of the \
          policy file, or else the one that `apply` set, counts as configured for the control plane.",
    remedy: "Set the taint on the existing nodes, with `quarterdeck plan --taint` and `quarterdeck apply --taint` for \
             the control plane, and keep the setting for later ones. Do not delete a server's Node to make it register \
             again: k3s and RKE2 then remove its etcd member.",
    run,
};

fn run(context: &CheckContext, notes: &mut Notes) {
    let (cluster, distribution) = (context.cluster, context.survey.distribution());
    let cases = cluster.node_ids().filter_map(|node| {
        let absent = distribution.configured_taints(&cluster[node]).absent_from(&cluster[node]);
        (!absent.is_empty()).then(|| Case::new(context.node_ref(node), absent.iter().join(", ")))
    });
    notes.group(Severity::Warning, cases, |cases| {
        Words::new(
            format!("A taint in the node's configuration is not on the node: {}.", some_of(cases)),
            "The setting acts only when a node first registers. Keep it for replacements, and taint the existing \
             nodes now: `quarterdeck plan --taint TAINT` shows what that does to the control plane.",
        )
    });

    let Some(taint) = context.chosen_taint.as_ref().filter(|_| context.can_isolate()) else { return };
    let lacking = context.control_plane.iter().filter(|&node| !cluster[node].spec.taints.contains(taint)).collect();
    let source = if context.survey.policy.taint.is_some() { "the policy asks for" } else { "apply set" };
    notes.group(Severity::Warning, context.node_cases(&lacking), |cases| {
        Words::new(
            format!("The taint that {source}, {taint}, is missing from {}.", names(cases)),
            "Run `quarterdeck plan`, then `quarterdeck apply`.",
        )
    });
}

#[cfg(test)]
mod tests {
    use sketch::Sketch;

    use super::*;
    use crate::Policy;
    use crate::check::testing::{TAINT, isolated, k3s};

    #[test]
    fn a_setting_that_came_after_registration_did_nothing() {
        let sketch = k3s(isolated(), &["server", "--node-taint", TAINT]).tainted("cp-2", &[]);
        RULE.finds(&sketch, Severity::Warning, &["cp-2"]).says(TAINT);
    }

    #[test]
    fn the_policy_is_configuration_too() {
        let policy = Policy { taint: Some(TAINT.parse().unwrap()), ..Policy::default() };
        let sketch = isolated().tainted("cp-1", &["dedicated=cp:NoSchedule"]);
        RULE.under(&policy, &sketch).only(Severity::Warning, &["cp-1"]).says("the policy asks for");
    }

    #[test]
    fn a_start_up_taint_is_meant_to_go() {
        let arguments = ["server", "--node-taint", "node.cilium.io/agent-not-ready=true:NoExecute"];
        RULE.spares(&k3s(Sketch::with_nodes(1, 1), &arguments));
    }
}
