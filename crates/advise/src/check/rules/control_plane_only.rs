use crate::check::context::CheckContext;
use crate::check::notes::{Notes, Words};
use crate::check::{Rule, Severity};

pub const RULE: Rule = Rule {
    code: "control-plane-only",
    severity: Severity::Info,
    title: "Every node is a control-plane node",
    why: "With a single node, or with control-plane nodes only, applications have nowhere else to run, and isolation \
          is no remedy. What protects the control plane there is memory that pods cannot take.",
    remedy: "Reserve memory and CPU in the kubelet's settings, and give every application a memory limit. \
             `quarterdeck export` prints the reservations.",
    run,
};

fn run(context: &CheckContext, notes: &mut Notes) {
    if !context.workers.is_empty() || context.open_control_plane().is_empty() {
        return;
    }
    let message = match context.control_plane.len() {
        1 => "This is a single node, so applications must share it with the control plane.".to_owned(),
        nodes => format!("All {nodes} nodes run the control plane, so applications must share them with it."),
    };
    let setting = context.survey.distribution().reservations();
    let fix = format!("Reserve resources for the control plane: set {setting}. Give applications memory limits.");
    notes.whole(Severity::Info, context.node_refs(context.control_plane), Words::new(message, fix));
}

#[cfg(test)]
mod tests {
    use sketch::Sketch;

    use super::*;

    #[test]
    fn a_single_node_is_told_to_reserve_resources() {
        RULE.finds(&Sketch::with_nodes(1, 0), Severity::Info, &["cp-1"]).says("Reserve resources");
    }

    #[test]
    fn one_worker_is_enough_to_isolate() {
        RULE.spares(&Sketch::with_nodes(3, 1));
    }
}
