use crate::check::context::{CheckContext, is_lasting};
use crate::check::notes::{Case, Notes, Words};
use crate::check::{Rule, Severity};
use crate::words::some_of;

pub const RULE: Rule = Rule {
    code: "control-plane-softly-tainted",
    severity: Severity::Warning,
    title: "The control plane has only a PreferNoSchedule taint",
    why: "PreferNoSchedule is one score among several. It moves no pod, does not affect DaemonSets, and gives way \
          when the workers are full or a pod prefers to be spread. It breaks nothing and guarantees nothing.",
    remedy: "Run `quarterdeck plan` to see what a NoSchedule taint would break, then `quarterdeck apply`.",
    run,
};

fn run(context: &CheckContext, notes: &mut Notes) {
    if !context.can_isolate() {
        return;
    }
    let open = context.open_control_plane();
    let cases = open.iter().filter_map(|node| {
        let soft = context.cluster[node].spec.taints.iter().find(|taint| is_lasting(taint))?;
        Some(Case::new(context.node_ref(node), soft.to_string()))
    });
    notes.group(Severity::Warning, cases, |cases| {
        Words::new(
            format!(
                "PreferNoSchedule is only a preference, and moves nothing: pods may still be placed on {}.",
                some_of(cases)
            ),
            "See what a NoSchedule taint would break with `quarterdeck plan`.",
        )
    });
}

#[cfg(test)]
mod tests {
    use sketch::Sketch;

    use super::*;
    use crate::check::testing::TAINT;

    const SOFT: &str = "cp-node=true:PreferNoSchedule";

    #[test]
    fn a_preference_is_no_isolation() {
        RULE.finds(&Sketch::with_nodes(1, 1).tainted("cp-", &[SOFT]), Severity::Warning, &["cp-1"]).says(SOFT);
    }

    #[test]
    fn it_does_no_harm_next_to_a_hard_taint() {
        RULE.spares(&Sketch::with_nodes(1, 1).tainted("cp-", &[SOFT, TAINT]));
    }
}
