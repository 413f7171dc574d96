use crate::check::context::CheckContext;
use crate::check::notes::{Case, Notes, Words};
use crate::check::{Rule, Severity};
use crate::words::some_of;

pub const RULE: Rule = Rule {
    code: "node-name-bypass",
    severity: Severity::Warning,
    title: "An application names a control-plane node in its template",
    why: "A pod with `spec.nodeName` never meets the scheduler, so a NoSchedule taint does not keep it off. Under \
          NoExecute the kubelet rejects it, and its controller creates it again without end. A pod with no controller \
          does not show how it got its node, and is not reported.",
    remedy: "Remove `nodeName` from the template. If the application must run there, use a node selector and a \
             toleration.",
    run,
};

fn run(context: &CheckContext, notes: &mut Notes) {
    if !context.can_isolate() {
        return;
    }
    let cases = context.cluster.workloads.iter().filter_map(|workload| {
        let name = Some(&workload.controller.as_ref()?.template().spec.node_name).filter(|name| !name.is_empty())?;
        let is_control_plane = context.control_plane.contains(context.cluster.node_named(name)?);
        (is_control_plane && context.is_in_use(workload) && context.is_application(workload))
            .then(|| Case::new(workload, name.to_string()))
    });
    notes.group(Severity::Warning, cases, |cases| {
        Words::new(
            format!("nodeName skips the scheduler, and with it any NoSchedule taint: {}.", some_of(cases)),
            "Remove nodeName from the pod template, or replace it with a node selector and a toleration.",
        )
    });
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use sketch::{Sketch, deployment};

    use super::*;
    use crate::check::testing::isolated;

    fn naming(node: &str) -> Sketch {
        isolated().with(deployment("shop/api").on(&[node]).pod_spec(json!({"nodeName": node})))
    }

    #[test]
    fn naming_a_control_plane_node_gets_past_the_taint() {
        RULE.finds(&naming("cp-2"), Severity::Warning, &["api"]).says("shop/api (cp-2)");
    }

    #[test]
    fn naming_a_worker_or_being_bound_does_not() {
        RULE.spares(&naming("worker-1").with(deployment("shop/web").on(&["cp-1"])));
    }
}
