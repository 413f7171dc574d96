use crate::check::context::CheckContext;
use crate::check::notes::{Notes, Words};
use crate::check::{Rule, Severity};
use crate::distribution::Distribution;

pub const RULE: Rule = Rule {
    code: "control-plane-not-found",
    severity: Severity::Warning,
    title: "No control-plane node was found",
    why: "No node has a role label or runs the API server or etcd as a static pod, or `--control-plane-selector` \
          matches no node, so isolation and quorum were not checked. Managed services and plain k0s controllers have \
          no such node by design, and are not reported.",
    remedy: "Name the nodes with `--control-plane-selector`. If the control plane runs on machines that are not \
             nodes, it is isolated already: ignore this finding in the policy file.",
    run,
};

fn run(context: &CheckContext, notes: &mut Notes) {
    if !context.control_plane.is_empty() {
        return;
    }
    let distribution = context.survey.distribution();
    let cause = match &context.survey.policy.control_plane_selector {
        Some(selector) => format!("No node matches the control-plane selector {selector}"),
        None if distribution == Distribution::Managed => {
            return notes.not_applicable(
                "Isolation and quorum are not applicable: the provider runs the control plane, on machines that are \
                 not nodes.",
            );
        }
        None if distribution.has_no_control_plane_nodes_by_design() => {
            return notes.passed("The controllers are not nodes, so no pod can be placed on them.");
        }
        None => "No node is marked as control plane".to_owned(),
    };
    let message = format!("{cause}, so isolation and quorum were not checked.");
    let fix = "Name the nodes with --control-plane-selector; `kubectl get nodes --show-labels` shows their labels.";
    notes.whole(Severity::Warning, Vec::new(), Words::new(message, fix));
}

#[cfg(test)]
mod tests {
    use sketch::Sketch;

    use super::*;
    use crate::Policy;
    use crate::check::testing::{isolated, labelled};

    #[test]
    fn matching_no_node_is_never_silent() {
        RULE.finds(&Sketch::with_nodes(0, 2), Severity::Warning, &[]);
        let policy = Policy { control_plane_selector: Some("role=cp".parse().unwrap()), ..Policy::default() };
        RULE.under(&policy, &isolated()).only(Severity::Warning, &[]).says("selector role=cp");
    }

    #[test]
    fn a_managed_cluster_is_not_applicable() {
        let managed = labelled(Sketch::with_nodes(0, 2), "", "cloud.google.com/gke-nodepool", "default");
        assert_eq!(RULE.spares(&managed).not_applicable.len(), 1);
    }
}
