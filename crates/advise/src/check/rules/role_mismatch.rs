use cluster::{Node, NodeSet, WorkloadType, keys};
use itertools::Itertools;

use crate::check::context::{CheckContext, closing_taints};
use crate::check::notes::{Case, Notes, Words};
use crate::check::{Rule, Severity};
use crate::explain::near_miss::{self, other_role_key};
use crate::words::some_of;

pub const RULE: Rule = Rule {
    code: "role-mismatch",
    severity: Severity::Error,
    title: "Old and new role keys, or their values, do not match",
    why: "The role `master` became `control-plane`, and its label is empty in kubeadm and `true` in k3s and RKE2. A \
          toleration of one key does not cover the other, and an empty value is no wildcard. It is an error where \
          that leaves a workload no node, and a warning where control-plane nodes differ in their taints. A workload \
          that has other nodes, and labels that differ, are information.",
    remedy: "Tolerate both keys with `operator: Exists`, and select the role by node affinity with `operator: Exists`, \
             in one term for each key.",
    run,
};

const FIX: &str = "Tolerate both role keys, and select the role by node affinity with operator: Exists.";
const ROLE_KEYS: [&str; 2] = [keys::CONTROL_PLANE, keys::MASTER];

fn run(context: &CheckContext, notes: &mut Notes) {
    let cluster = context.cluster;
    let stranded = context.stranded().iter();
    let cases = stranded.filter_map(|each| {
        let state = if each.is_waiting { "Pending now; " } else { "" };
        Some(Case::new(&cluster[each.workload], format!("{state}{}", each.role_mismatch.as_ref()?)))
    });
    notes.group(Severity::Error, cases, |cases| {
        Words::new(format!("A near miss of the role leaves no node for {}.", some_of(cases)), FIX)
    });
    notes.group(Severity::Info, kept_off(context), |cases| {
        Words::new(format!("Meant for the control plane too, but kept off it: {}.", some_of(cases)), FIX)
    });
    if let Some((nodes, kinds)) = differences(context, role_taints) {
        let message = format!("The control-plane nodes differ in their role taints: {kinds}.");
        let fix = "Give them all the same taint. Until then, a pod must tolerate both keys to run on all of them.";
        notes.whole(Severity::Warning, context.node_refs(&nodes), Words::new(message, fix));
    }
    if let Some((nodes, kinds)) = differences(context, role_labels) {
        let message =
            format!("The control-plane nodes differ in their role labels, so a selector may miss some: {kinds}.");
        notes.whole(Severity::Info, context.node_refs(&nodes), Words::new(message, FIX));
    }
}

/// The workloads that nearly tolerate the control plane's taint, and have other nodes to run on.
fn kept_off(context: &CheckContext) -> Vec<Case> {
    let cluster = context.cluster;
    let taints =
        context.control_plane_taints().into_iter().filter(|it| other_role_key(&it.key).is_some()).collect_vec();
    let case = |id| {
        let workload: &cluster::Workload = &cluster[id];
        let spec = cluster.spec_of(workload).filter(|_| workload.r#type != WorkloadType::Static)?;
        let mut missed = taints.iter().filter(|taint| !spec.tolerates(taint));
        let miss = missed.find_map(|taint| near_miss::of_toleration(spec, taint))?;
        let is_meant = context.world.model.nodes_selected_by(spec).overlaps(context.control_plane);
        (is_meant && context.is_in_use(workload) && context.stranding_of(id).is_none())
            .then(|| Case::new(workload, miss))
    };
    cluster.workload_ids().filter_map(case).collect()
}

/// The control-plane nodes that have a role, and who has which, where they do not all have the same.
fn differences(context: &CheckContext, role_of: fn(&Node) -> String) -> Option<(NodeSet, String)> {
    let roles = context.control_plane.iter().map(|node| (role_of(&context.cluster[node]), node));
    let kinds = roles.filter(|(role, _)| !role.is_empty()).into_group_map().into_iter().sorted().collect_vec();
    let listed =
        kinds.iter().map(|(role, nodes)| format!("{role} on {}", context.names(&nodes.iter().copied().collect())));
    (kinds.len() > 1).then(|| (kinds.iter().flat_map(|(_, nodes)| nodes).copied().collect(), listed.take(4).join("; ")))
}

fn role_taints(node: &Node) -> String {
    closing_taints(node)
        .filter(|taint| ROLE_KEYS.contains(&&*taint.key))
        .map(ToString::to_string)
        .sorted()
        .join(" and ")
}

fn role_labels(node: &Node) -> String {
    ROLE_KEYS.iter().filter_map(|key| Some(format!("{key}={:?}", node.metadata.labels.get(key)?))).join(" and ")
}

#[cfg(test)]
mod tests {
    use sketch::{daemon_set, deployment};

    use super::*;
    use crate::check::testing::{TAINT, isolated, labelled};

    const OLD_TAINT: &str = "node-role.kubernetes.io/master:NoSchedule";

    #[test]
    fn a_near_miss_is_named() {
        let pinned = deployment("csi/controller").on(&[""]).selects(keys::CONTROL_PLANE, "");
        RULE.finds(&isolated().with(pinned.clone().tolerates(OLD_TAINT)), Severity::Error, &["controller"])
            .says("only the old key");
        let k3s = labelled(isolated(), "cp-", keys::CONTROL_PLANE, "true").with(pinned.tolerates(TAINT));
        RULE.finds(&k3s, Severity::Error, &["controller"]).says(r#"control-plane="", and the node has"#);
        let agent = daemon_set("logs/agent").on(&["worker-1"]).tolerates(OLD_TAINT);
        RULE.finds(&isolated().with(agent), Severity::Info, &["agent"]);
    }

    #[test]
    fn nodes_that_differ_are_named() {
        let all = ["cp-1", "cp-2", "cp-3"];
        RULE.finds(&isolated().tainted("cp-3", &[OLD_TAINT]), Severity::Warning, &all)
            .says("master:NoSchedule on cp-3");
        RULE.finds(&labelled(isolated(), "cp-1", keys::MASTER, "true"), Severity::Info, &all);
    }

    #[test]
    fn tolerating_both_keys_is_right_and_another_label_is_no_role() {
        let pinned = deployment("csi/controller").on(&["cp-1"]).selects(keys::CONTROL_PLANE, "");
        RULE.spares(&isolated().with(pinned.tolerates(TAINT).tolerates(OLD_TAINT)));
        RULE.spares(&isolated().with(deployment("ml/trainer").on(&[""]).selects("gpu", "true")));
    }
}
