use cluster::{Claim, Kind, keys};
use itertools::Itertools;

use crate::ObjectRef;
use crate::check::context::{CheckContext, closing_taints};
use crate::check::notes::{Case, Notes, Words};
use crate::check::{Rule, Severity};
use crate::words::some_of;

pub const RULE: Rule = Rule {
    code: "volume-waits-on-tainted-node",
    severity: Severity::Warning,
    title: "A claim is waiting for a volume on a tainted node",
    why: "The hostpath and local-path provisioners make a volume by starting a helper pod on the chosen node. If \
          that pod does not tolerate the node's taint, the claim stays Pending although the application tolerates it. \
          The helper is short-lived and its tolerations vary by version, so this is the likely cause, not a seen one.",
    remedy: "Give the provisioner's helper pod the toleration (local-path reads `helperPod.yaml` in the ConfigMap \
             `local-path-config`), or run the application on a worker.",
    run,
};

fn run(context: &CheckContext, notes: &mut Notes) {
    let cluster = context.cluster;
    let waiting =
        cluster.claims.iter().filter(|claim| claim.spec.volume_name.is_empty() && !claim.metadata.is_deleting());
    let cases = waiting.filter_map(|claim| {
        let node = &cluster[cluster.node_named(claim.metadata.annotations.get(keys::SELECTED_NODE)?)?];
        let taints = closing_taints(node).join(", ");
        let object = ObjectRef::new(Kind::PersistentVolumeClaim, &claim.metadata);
        (!taints.is_empty() && needs_a_helper(context, claim))
            .then(|| Case::new(object, format!("{}, tainted {taints}", node.name())))
    });
    notes.group(Severity::Warning, cases, |cases| {
        Words::new(
            format!(
                "Waiting for a volume on a tainted node: {}. The likely cause is that the provisioner's helper pod \
                 does not tolerate the taint.",
                some_of(cases)
            ),
            "Give the helper pod the toleration in the provisioner's settings, or run the application on a worker.",
        )
    });
}

/// Where the input lacks the class, its name stands for its provisioner.
fn needs_a_helper(context: &CheckContext, claim: &Claim) -> bool {
    claim.class_name().is_some_and(|name| {
        let provisioner = context.cluster.storage_classes.named(name).map_or(name, |class| &class.provisioner);
        !provisioner.contains("csi")
            && ["hostpath", "local-path", "openebs.io/local"].iter().any(|it| provisioner.contains(it))
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use sketch::Sketch;

    use super::*;
    use crate::check::testing::isolated;

    fn waiting(class: &str, node: &str) -> Sketch {
        isolated().with(json!({
            "apiVersion": "v1", "kind": "PersistentVolumeClaim", "spec": {"storageClassName": class},
            "metadata": {"namespace": "data", "name": "files", "annotations": {keys::SELECTED_NODE: node}},
        }))
    }

    #[test]
    fn the_helper_pod_is_given_as_the_likely_cause() {
        RULE.finds(&waiting("microk8s-hostpath", "cp-1"), Severity::Warning, &["files"]).says("likely cause");
    }

    #[test]
    fn an_open_node_or_a_provisioner_without_a_helper_is_just_slow() {
        RULE.spares(&waiting("local-path", "worker-1"));
        RULE.spares(&waiting("gp3", "cp-1"));
    }
}
