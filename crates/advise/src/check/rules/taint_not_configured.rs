use itertools::Itertools;

use crate::check::context::{CheckContext, closing_taints};
use crate::check::notes::{Case, Notes, Words};
use crate::check::{Rule, Severity};
use crate::distribution::{ConfiguredTaints, Distribution};
use crate::words::some_of;

pub const RULE: Rule = Rule {
    code: "taint-not-configured",
    severity: Severity::Warning,
    title: "The control plane's taint is not in its configuration",
    why: "A taint that was set through the API belongs to the Node object. A node that is replaced, or that \
          registers again, comes back without it. Only k3s, RKE2 and Talos show their configured taints in the API.",
    remedy: "Add the taint to the distribution's own setting; `quarterdeck export` prints it. If `quarterdeck \
             controller` keeps the taint in place, ignore this finding in the policy file.",
    run,
};

fn run(context: &CheckContext, notes: &mut Notes) {
    let (cluster, distribution) = (context.cluster, context.survey.distribution());
    let tainted: Vec<_> = context.control_plane.iter().filter(|&node| context.closed.contains(node)).collect();
    if !context.can_isolate() || tainted.is_empty() {
        return;
    }
    let configured: Vec<_> = tainted.iter().map(|&node| distribution.configured_taints(&cluster[node])).collect();
    let by_hand = tainted.iter().zip(&configured).filter_map(|(&node, configured)| {
        let taints =
            closing_taints(&cluster[node]).filter(|taint| configured.includes(taint) == Some(false)).join(", ");
        (!taints.is_empty()).then(|| Case::new(context.node_ref(node), taints))
    });
    let (cases, setting): (Vec<_>, _) = (by_hand.collect(), distribution.native_setting());
    // These installers taint the control plane unless they are told not to.
    let is_default =
        matches!(distribution.detected_as(), Distribution::Kubeadm | Distribution::Kops | Distribution::OpenShift)
            && context.control_plane_taints().iter().all(|taint| taint.key.starts_with("node-role.kubernetes.io/"));
    match configured.contains(&ConfiguredTaints::NotVisible) {
        true if !is_default => notes.unknown(format!(
            "Whether a new control-plane node would get the taint is unknown: the API does not show its \
             configuration. To be sure, set {setting}."
        )),
        false if cases.is_empty() => notes.passed("The taint is in the configuration of each node that has it."),
        _ => {}
    }
    notes.group(Severity::Warning, cases, |cases| {
        Words::new(
            format!("The taint would not survive the replacement of {}: it is not configured there.", some_of(cases)),
            format!("Set {setting}; `quarterdeck export` prints it."),
        )
    });
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::check::testing::{TAINT, isolated, k3s};

    #[test]
    fn a_taint_set_with_kubectl_does_not_last() {
        RULE.finds(&k3s(isolated(), &["server"]), Severity::Warning, &["cp-1", "cp-2", "cp-3"]).says("node-taint");
    }

    #[test]
    fn a_configured_taint_passes_and_an_unseen_configuration_is_unknown() {
        assert_eq!(RULE.spares(&k3s(isolated(), &["server", "--node-taint", TAINT])).passed.len(), 1);
        assert_eq!(RULE.spares(&isolated()).unknown.len(), 1);
    }
}
