use cluster::NodeSet;

use crate::check::context::CheckContext;
use crate::check::notes::{Case, Notes, Words, names};
use crate::check::{Rule, Severity};
use crate::eviction::held_back;
use crate::words::amount;

pub const RULE: Rule = Rule {
    code: "too-little-reserved",
    severity: Severity::Warning,
    title: "Too little memory is reserved for a control plane that runs outside pods",
    why: "MicroK8s, k3s, k0s and the Salt formula run the control plane as host processes, which no pod's request \
          accounts for. The scheduler may hand out all that the kubelet does not hold back, which is the node's \
          capacity less its allocatable memory. Less than 512Mi is reported: as a warning where the node takes any \
          pod, and as information where a taint keeps applications off.",
    remedy: "Set kube-reserved and system-reserved for the kubelet of each control-plane node, and restart it. \
             `quarterdeck export` prints the setting.",
    run,
};

/// The least that Talos and kube-hetzner reserve on a control-plane node.
pub(super) const ENOUGH: i64 = 512 << 20;

fn run(context: &CheckContext, notes: &mut Notes) {
    let distribution = context.survey.distribution();
    if !distribution.runs_as_host_processes() {
        return;
    }
    let unseen: NodeSet =
        context.control_plane.iter().filter(|&node| held_back(&context.cluster[node]).is_none()).collect();
    if !unseen.is_empty() {
        notes.unknown(format!("Reservations are unknown on {}: the input lacks their memory.", context.names(&unseen)));
    }
    for (severity, is_closed) in [(Severity::Warning, false), (Severity::Info, true)] {
        let nodes = context.control_plane.iter().filter(|&node| context.closed.contains(node) == is_closed);
        let cases =
            nodes.filter_map(|node| Some(Case::new(context.node_ref(node), held_back(&context.cluster[node])?)));
        notes.group(severity, cases.filter(|case| case.detail < ENOUGH), |cases| {
            let held = match cases.iter().map(|case| case.detail).max() {
                None | Some(0) => "No memory".to_owned(),
                Some(most) => format!("No more than {} of memory", amount("memory", most)),
            };
            let message = format!(
                "{held} is held back from pods on {}, where the control plane runs outside pods and no request \
                 accounts for it.",
                names(cases)
            );
            Words::new(message, format!("Reserve resources: set {}.", distribution.reservations()))
        });
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use sketch::Sketch;

    use super::*;
    use crate::check::testing::{TAINT, k3s};

    fn allocating(memory: &str) -> Sketch {
        k3s(Sketch::with_nodes(1, 1), &[]).patched("Node", "", json!({"status": {"allocatable": {"memory": memory}}}))
    }

    #[test]
    fn an_eviction_threshold_is_no_reservation() {
        RULE.finds(&allocating("8092Mi"), Severity::Warning, &["cp-1"]).says("100Mi").says("kubelet-arg");
        RULE.finds(&allocating("8Gi").tainted("cp-", &[TAINT]), Severity::Info, &["cp-1"]).says("No memory");
    }

    #[test]
    fn enough_is_enough_and_static_pods_have_requests_of_their_own() {
        RULE.spares(&allocating("7680Mi"));
        RULE.spares(&Sketch::with_nodes(1, 1));
    }
}
