use crate::check::context::CheckContext;
use crate::check::notes::{Case, Notes, Words};
use crate::check::{Rule, Severity};
use crate::words::some_of;

pub const RULE: Rule = Rule {
    code: "daemon-set-has-no-node",
    severity: Severity::Warning,
    title: "A DaemonSet matches no node",
    why: "A DaemonSet with no eligible node has no Pending pod and no event: it wants 0 pods and looks healthy. It is \
          a warning where taints close the nodes that it selects. A selector that matches nothing is information, and \
          is not reported for add-ons, which ship DaemonSets for GPUs or Windows that most clusters never need.",
    remedy: "Add the toleration, or correct the selector or the labels of the nodes.",
    run,
};

fn run(context: &CheckContext, notes: &mut Notes) {
    let cluster = context.cluster;
    let stranded = context.daemon_sets().filter_map(|id| context.stranding_of(id));
    let stranded = stranded.filter(|each| each.role_mismatch.is_none());
    let (shut_out, unmatched): (Vec<_>, Vec<_>) = stranded.partition(|each| each.is_shut_out());
    let cases = shut_out.iter().map(|each| Case::new(&cluster[each.workload], each.cause(context)));
    notes.group(Severity::Warning, cases, |cases| {
        Words::new(
            format!("A DaemonSet wants no pod at all, so none shows as Pending: {}.", some_of(cases)),
            "Add the toleration to its pod template.",
        )
    });
    let cases = unmatched.iter().filter(|each| !context.survey.is_add_on(&cluster[each.workload])).map(|each| {
        let spec = &each.template.spec;
        let selector =
            if spec.required_nodes().is_some() { "node affinity".to_owned() } else { spec.node_selector.to_string() };
        Case::new(&cluster[each.workload], selector)
    });
    notes.group(Severity::Info, cases, |cases| {
        Words::new(
            format!("A DaemonSet selects no node, so it wants no pod at all: {}.", some_of(cases)),
            "If it is meant to run, correct its selector or label the nodes.",
        )
    });
}

#[cfg(test)]
mod tests {
    use cluster::keys;
    use sketch::daemon_set;

    use super::*;
    use crate::check::testing::{TAINT, isolated};

    #[test]
    fn it_is_explained_from_the_template() {
        let ingress = daemon_set("edge/proxy").selects(keys::CONTROL_PLANE, "");
        RULE.finds(&isolated().with(ingress), Severity::Warning, &["proxy"]).says("selects only cp-1, cp-2, cp-3");
        RULE.finds(&isolated().with(daemon_set("edge/proxy").selects("edge", "true")), Severity::Info, &["proxy"]);
    }

    #[test]
    fn a_toleration_opens_the_nodes_and_an_add_on_may_be_idle() {
        RULE.spares(&isolated().with(daemon_set("edge/proxy").selects(keys::CONTROL_PLANE, "").tolerates(TAINT)));
        RULE.spares(&isolated().with(daemon_set("kube-system/gpu-plugin").selects("gpu", "true")));
    }
}
