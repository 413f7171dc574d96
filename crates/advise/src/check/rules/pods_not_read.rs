use cluster::Kind;

use crate::check::context::CheckContext;
use crate::check::notes::{Notes, Words};
use crate::check::{Rule, Severity};

pub const RULE: Rule = Rule {
    code: "pods-not-read",
    severity: Severity::Warning,
    title: "The server refused to list pods",
    why: "Most findings are about what runs where, so without pods the lack of a finding says nothing. A dump that \
          was made with no pods gets a remark under `unknown` instead.",
    remedy: "Allow `list` on pods in all namespaces. To check only the nodes, ignore this finding in the policy file.",
    run,
};

fn run(context: &CheckContext, notes: &mut Notes) {
    let Some(cause) = context.survey.why_no_pods() else { return };
    let message = format!("Cannot tell what runs where, as {cause}: most findings could not be looked for.");
    if context.cluster.coverage.refused.contains(&Kind::Pod) {
        notes.whole(Severity::Warning, Vec::new(), Words::new(message, "Allow `list` on pods in all namespaces."));
    } else {
        notes.unknown(message);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dump_with_no_pod_gets_a_remark() {
        assert_eq!(RULE.spares(&sketch::demo().without("Pod")).unknown.len(), 1);
        assert!(RULE.spares(&sketch::demo()).unknown.is_empty());
    }
}
