use cluster::{Effect, Taint, keys};
use simulate::PodToSchedule;
use simulate::seconds_tolerated;

use crate::check::context::CheckContext;
use crate::check::notes::{Case, Notes, Words};
use crate::check::{Rule, Severity};
use crate::words::some_of;

pub const RULE: Rule = Rule {
    code: "daemon-set-evicted",
    severity: Severity::Warning,
    title: "A DaemonSet's own toleration gets its pods evicted from a failing node",
    why: "The DaemonSet controller gives each pod unlimited tolerations of the not-ready and unreachable taints, so \
          that agents stay through an outage. It overwrites a toleration that differs only in its seconds, but one \
          with another operator or no key stays in front. Only the first match counts, so the pod is deleted when \
          those seconds run out.",
    remedy: "Remove `tolerationSeconds` from that toleration, or remove the toleration.",
    run,
};

fn run(context: &CheckContext, notes: &mut Notes) {
    let cases = context.daemon_sets().filter_map(|id| {
        let template = PodToSchedule::next(context.world.model, id, None)?;
        let limits = [(keys::NOT_READY, "not ready"), (keys::UNREACHABLE, "unreachable")].map(|(key, state)| {
            Some((seconds_tolerated(&template.spec, [&Taint::new(key, "", Effect::NoExecute)])?, state))
        });
        let (seconds, state) = limits.into_iter().flatten().min()?;
        Some(Case::new(&context.cluster[id], format!("{seconds} s after its node is tainted as {state}")))
    });
    notes.group(Severity::Warning, cases, |cases| {
        Words::new(
            format!(
                "A toleration with a time limit comes before the unlimited one that the DaemonSet controller adds, \
                 so the pod is evicted: {}.",
                some_of(cases)
            ),
            "Remove tolerationSeconds from that toleration in the pod template.",
        )
    });
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use sketch::{Sketch, daemon_set};

    use super::*;
    use crate::check::testing::isolated;

    fn tolerating(key: &str, operator: &str) -> Sketch {
        let toleration = json!({"key": key, "operator": operator, "effect": "NoExecute", "tolerationSeconds": 60});
        isolated().with(daemon_set("logs/agent").on(&["worker-1"]).toleration(toleration))
    }

    #[test]
    fn a_toleration_that_is_not_overwritten_wins() {
        RULE.finds(&tolerating("", "Exists"), Severity::Warning, &["agent"]).says("60 s");
        RULE.finds(&tolerating(keys::UNREACHABLE, "Equal"), Severity::Warning, &["agent"]).says("as unreachable");
    }

    #[test]
    fn one_that_differs_only_in_its_seconds_is_overwritten() {
        RULE.spares(&tolerating(keys::UNREACHABLE, "Exists"));
    }
}
