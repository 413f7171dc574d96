use cluster::WorkloadType;

use crate::check::context::CheckContext;
use crate::check::notes::{Case, Notes, Words};
use crate::check::{Rule, Severity};
use crate::words::some_of;

pub const RULE: Rule = Rule {
    code: "shut-out-by-taint",
    severity: Severity::Error,
    title: "Taints close every node that a workload can use",
    why: "A node selector or a local volume holds a workload to nodes whose taint it does not tolerate, so its pod is \
          Pending, or its next one will be, whatever room the other nodes have.",
    remedy: "Add the toleration, or free the workload from those nodes by changing its selector or migrating its \
             data. Never delete the claim: the volume may hold the only copy.",
    run,
};

fn run(context: &CheckContext, notes: &mut Notes) {
    let cluster = context.cluster;
    // Other rules speak of Jobs, DaemonSets, near misses, pods that still run there, and a cluster with no open node.
    let cases = context.stranded().iter().filter_map(|stranded| {
        let workload = &cluster[stranded.workload];
        let is_ours = !matches!(workload.r#type, WorkloadType::Job | WorkloadType::CronJob | WorkloadType::DaemonSet);
        let is_leftover = !stranded.is_waiting && context.nodes_of(workload).overlaps(&stranded.wanted);
        let has_a_cause = stranded.is_shut_out() && stranded.wanted != context.world.model.all_nodes;
        let state = if stranded.is_waiting { "Pending now; " } else { "" };
        (is_ours && stranded.role_mismatch.is_none() && has_a_cause && !is_leftover)
            .then(|| Case::new(workload, format!("{state}{}", stranded.cause(context))))
    });
    notes.group(Severity::Error, cases, |cases| {
        Words::new(
            format!("No node takes the next pod of {}.", some_of(cases)),
            "Tolerate the taint, change the selector, or migrate the data. Do not delete a claim.",
        )
    });
}

#[cfg(test)]
mod tests {
    use sketch::{Sketch, WorkloadSketch, local_volume, stateful_set};

    use super::*;
    use crate::check::testing::{TAINT, isolated};

    fn pending(node: &str, change: fn(WorkloadSketch) -> WorkloadSketch) -> Sketch {
        let database = stateful_set("data/db").on(&[""]).claim_template("data");
        isolated().with(change(database)).with(local_volume("data/data-db-0", node))
    }

    #[test]
    fn a_volume_holds_a_pod_to_a_closed_node() {
        RULE.finds(&pending("cp-2", |it| it), Severity::Error, &["db"])
            .says("Pending now; claim data-db-0 ties it to cp-2");
    }

    #[test]
    fn a_toleration_or_an_open_node_frees_it() {
        RULE.spares(&pending("cp-2", |it| it.tolerates(TAINT)));
        RULE.spares(&pending("worker-1", |it| it));
    }
}
