use cluster::NodeSet;

use crate::check::context::{CheckContext, is_lasting};
use crate::check::notes::{Notes, Words, names};
use crate::check::{Rule, Severity};

pub const RULE: Rule = Rule {
    code: "control-plane-partly-tainted",
    severity: Severity::Error,
    title: "Only some control-plane nodes are tainted",
    why: "Some control-plane nodes have a taint and others have none. That is usually a node that joined, or was \
          replaced, after the others were tainted with kubectl. Being the emptiest, it attracts new pods.",
    remedy: "Run `quarterdeck plan` and `quarterdeck apply`, which taint the nodes that lack it. `quarterdeck export` \
             prints the setting that gives it to the next node too.",
    run,
};

fn run(context: &CheckContext, notes: &mut Notes) {
    let (tainted, bare): (Vec<_>, Vec<_>) =
        context.control_plane.iter().partition(|&node| context.cluster[node].spec.taints.iter().any(is_lasting));
    if !context.can_isolate() || tainted.is_empty() {
        return;
    }
    let tainted = context.names(&NodeSet::from_iter(tainted));
    notes.group(Severity::Error, context.node_cases(&NodeSet::from_iter(bare)), |cases| {
        Words::new(
            format!("The control plane is tainted on {tainted}, but any pod may be placed on {}.", names(cases)),
            format!(
                "Taint the rest with `quarterdeck plan` and `quarterdeck apply`. For later nodes, set {}.",
                context.survey.distribution().native_setting()
            ),
        )
    });
}

#[cfg(test)]
mod tests {
    use sketch::Sketch;

    use super::*;
    use crate::check::testing::{TAINT, isolated};

    #[test]
    fn the_node_that_lacks_the_taint_is_named() {
        RULE.finds(&isolated().tainted("cp-3", &[]), Severity::Error, &["cp-3"]).says("tainted on cp-1, cp-2");
    }

    #[test]
    fn the_open_nodes_of_a_cluster_without_workers_are_needed() {
        RULE.spares(&Sketch::with_nodes(3, 0).tainted("cp-1", &[TAINT]));
        RULE.spares(&isolated());
        RULE.spares(&Sketch::with_nodes(3, 2));
    }
}
