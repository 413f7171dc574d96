use crate::check::context::{CheckContext, is_lasting};
use crate::check::notes::{Notes, Words};
use crate::check::{Rule, Severity};
use crate::words::some_of;

pub const RULE: Rule = Rule {
    code: "control-plane-untainted",
    severity: Severity::Error,
    title: "The control plane is not tainted",
    why: "The cluster has workers, yet no control-plane node has a taint, so the scheduler treats those nodes like \
          any other. An application that takes their memory or disk can stall the datastore and the API server.",
    remedy: "Run `quarterdeck plan` to see what a taint would break, then `quarterdeck apply`. `quarterdeck export` \
             prints the setting that makes the taint last.",
    run,
};

fn run(context: &CheckContext, notes: &mut Notes) {
    if !context.can_isolate() {
        return;
    }
    if context.open_control_plane().is_empty() {
        return notes.passed(format!("The control plane is tainted {}.", some_of(context.control_plane_taints())));
    }
    if !context.control_plane.iter().any(|node| context.cluster[node].spec.taints.iter().any(is_lasting)) {
        let message = format!(
            "The control plane is not tainted: any pod may be placed on {}.",
            context.names(context.control_plane)
        );
        let fix = "See what a taint would break with `quarterdeck plan`, then set it with `quarterdeck apply`.";
        notes.whole(Severity::Error, context.node_refs(context.control_plane), Words::new(message, fix));
    }
}

#[cfg(test)]
mod tests {
    use sketch::Sketch;

    use super::*;
    use crate::check::testing::isolated;

    #[test]
    fn a_taint_that_only_reflects_the_state_of_a_node_does_not_count() {
        let cordoned = Sketch::with_nodes(1, 1).tainted("cp-", &["node.kubernetes.io/unschedulable:NoSchedule"]);
        RULE.finds(&cordoned, Severity::Error, &["cp-1"]).says("quarterdeck plan");
    }

    #[test]
    fn a_tainted_control_plane_passes_and_one_without_workers_is_not_told_to_taint() {
        assert_eq!(RULE.spares(&isolated()).passed.len(), 1);
        RULE.spares(&Sketch::with_nodes(1, 0));
        RULE.spares(&Sketch::with_nodes(3, 0));
    }
}
