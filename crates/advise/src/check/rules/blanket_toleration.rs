use cluster::{Effect, PodSpec, Taint, keys};
use simulate::withstands;

use crate::check::context::CheckContext;
use crate::check::notes::{Case, Notes, Words};
use crate::check::{Rule, Severity};
use crate::words::some_of;

pub const RULE: Rule = Rule {
    code: "blanket-toleration",
    severity: Severity::Warning,
    title: "An application tolerates every taint",
    why: "A toleration with `operator: Exists` and no key matches any taint. The application can be placed on a \
          tainted control plane, and even favours it for being empty. If the toleration covers NoExecute, its pods \
          are not evicted from a dead node either, so nothing replaces them. DaemonSets and add-ons are not reported.",
    remedy: "Replace it with tolerations of the taints that the application needs, each with its key.",
    run,
};

fn run(context: &CheckContext, notes: &mut Notes) {
    if !context.can_isolate() {
        return;
    }
    let cases = context.cluster.workloads.iter().filter_map(|workload| {
        let harm = harm(context.cluster.spec_of(workload)?)?;
        (context.is_in_use(workload) && context.is_application(workload)).then(|| Case::new(workload, harm.to_owned()))
    });
    notes.group(Severity::Warning, cases, |cases| {
        Words::new(
            format!("A toleration without a key matches every taint: {}.", some_of(cases)),
            "Tolerate only the taints that are needed, each by its key.",
        )
    });
}

fn harm(spec: &PodSpec) -> Option<&'static str> {
    let covers = |effect| {
        let mut blankets = spec.tolerations.iter().filter(|toleration| toleration.is_blanket());
        blankets.any(|toleration| toleration.effect == Effect::Any || toleration.effect == effect)
    };
    let is_stuck = covers(Effect::NoExecute) && withstands(spec, &Taint::new(keys::UNREACHABLE, "", Effect::NoExecute));
    match (covers(Effect::NoSchedule), is_stuck) {
        (true, true) => Some("no taint keeps it off, and no node failure moves it"),
        (true, false) => Some("no NoSchedule taint keeps it off"),
        (false, true) => Some("no node failure moves it"),
        (false, false) => None,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use sketch::{daemon_set, deployment};

    use super::*;
    use crate::check::testing::{TAINT, isolated};

    #[test]
    fn it_is_reported_wherever_the_pods_are_now() {
        let queue = deployment("data/queue").on(&["worker-1"]);
        RULE.finds(&isolated().with(queue.clone().tolerates_everything()), Severity::Warning, &["queue"])
            .says("no node failure moves it");
        let partial = queue.toleration(json!({"operator": "Exists", "effect": "NoSchedule"}));
        RULE.finds(&isolated().with(partial), Severity::Warning, &["queue"]).says("(no NoSchedule taint keeps it off)");
    }

    #[test]
    fn agents_named_keys_and_idle_workloads_are_spared() {
        let sketch = isolated()
            .with(daemon_set("monitoring/node-exporter").on(&["cp-1"]).tolerates_everything())
            .with(deployment("kube-system/calico-typha").on(&["cp-1"]).tolerates_everything())
            .with(deployment("data/scaled-to-zero").tolerates_everything())
            .with(deployment("data/queue").on(&["cp-1"]).tolerates(TAINT));
        RULE.spares(&sketch);
    }
}
