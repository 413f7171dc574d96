use std::collections::BTreeMap;

use cluster::{PodId, WorkloadId, WorkloadType};
use simulate::PodToSchedule;
use simulate::controllers::is_tied_to_nodes;
use simulate::filters::{doubts, pinning_volumes};
use simulate::scenario::isolation::Isolated;

use crate::check::context::CheckContext;
use crate::check::notes::{Case, Notes, Words};
use crate::check::{Rule, Severity};
use crate::words::some_of;

pub const RULE: Rule = Rule {
    code: "leftover-pods",
    severity: Severity::Error,
    title: "A tainted node still runs pods that do not tolerate the taint",
    why: "A NoSchedule taint moves nothing, so its effect comes days later, at a restart or a rollout. It is an error \
          where no other node would take the pod, and a warning for a DaemonSet's pod, which is then not replaced \
          while its DaemonSet goes on looking healthy. Pods that will move, and those with no controller, are \
          information.",
    remedy: "Let what must stay tolerate the taint, or free it from the node, before its pod is next replaced. \
             `quarterdeck plan` shows each fix, and `quarterdeck apply --move` moves the rest.",
    run,
};

/// What happens when the pod is next deleted. Worst first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Outcome {
    Breaks,
    Vanishes,
    Unknown,
    Leaves,
}

fn run(context: &CheckContext, notes: &mut Notes) {
    let mut outcomes = BTreeMap::<WorkloadId, (Outcome, String)>::new();
    for isolated in context.leftovers().iter().map(|each| &each.once_replaced) {
        for (&id, pods) in &isolated.leaving {
            let outcome = outcome(context, isolated, id, pods);
            let worst = outcomes.remove(&id).into_iter().chain([outcome]).min();
            outcomes.extend(worst.map(|worst| (id, worst)));
        }
    }
    let cases = |wanted: Outcome| {
        let found = outcomes.iter().filter(move |(_, (outcome, _))| *outcome == wanted);
        found.map(|(&id, (_, detail))| Case::new(&context.cluster[id], (id, detail.as_str())))
    };
    notes.group(Severity::Error, cases(Outcome::Breaks), |cases| {
        let advice = cases.iter().find_map(|case| {
            Some(format!(" {}: {}", case.object.path(), context.survey.reverter(&context.cluster[case.detail.0])?))
        });
        Words::new(
            format!("Running on a tainted node, and stranded at the next restart: {}.", listed(cases)),
            format!(
                "Tolerate the taint, relax its placement rules, or migrate the data; `quarterdeck plan` shows which. \
                 Until then, do not evict the pod or delete a claim.{}",
                advice.unwrap_or_default()
            ),
        )
    });
    notes.group(Severity::Warning, cases(Outcome::Vanishes), |cases| {
        Words::new(
            format!("DaemonSet pods on tainted nodes will not be replaced after the next rollout or deletion: {}.", listed(cases)),
            "If a DaemonSet is needed there, add the toleration. If not, delete its pods there now, at a time you choose.",
        )
    });
    notes.group(Severity::Info, cases(Outcome::Leaves), |cases| {
        Words::new(
            format!("Still on a tainted node, until the pod is next deleted: {}.", listed(cases)),
            "`quarterdeck plan --move` shows how to clear the control plane now.",
        )
    });
    let unknown: Vec<_> = cases(Outcome::Unknown).collect();
    if !unknown.is_empty() {
        notes.unknown(format!("Whether another node takes these leftovers is unknown: {}.", listed(&unknown)));
    }
}

fn listed(cases: &[Case<(WorkloadId, &str)>]) -> String {
    some_of(cases.iter().map(|case| format!("{} ({})", case.object.path(), case.detail.1)))
}

fn outcome(context: &CheckContext, isolated: &Isolated, id: WorkloadId, pods: &[PodId]) -> (Outcome, String) {
    let (cluster, model) = (context.cluster, context.world.model);
    let on = format!("on {}", context.names(&pods.iter().filter_map(|&pod| cluster.node_of(pod)).collect()));
    let waits = cluster[id].r#type != WorkloadType::DaemonSet
        && cluster[id].pods.iter().any(|&pod| cluster[pod].is_waiting_for_a_node());
    let on = if waits { format!("a pod is Pending now; others are {on}") } else { on };
    let next = PodToSchedule::replacing(model, pods[0], None);
    let effect = isolated.effects.workloads.get(&id);
    let stuck = effect
        .into_iter()
        .flat_map(|effect| &effect.stuck)
        .find(|stuck| stuck.replaces.is_some_and(|it| pods.contains(&it)));
    match (cluster[id].r#type, stuck) {
        (WorkloadType::DaemonSet, _) => (Outcome::Vanishes, on),
        _ if is_tied_to_nodes(model, id) => (Outcome::Leaves, format!("{on}; not replaced elsewhere")),
        (WorkloadType::Bare, _) => (Outcome::Leaves, format!("{on}; nothing recreates it")),
        (WorkloadType::Job | WorkloadType::CronJob, _) => (Outcome::Leaves, format!("{on}; runs to its end")),
        _ if !doubts(&context.world, &next).is_empty() => (Outcome::Unknown, on),
        (_, Some(_)) if effect.is_some_and(|effect| effect.depends_on_order && effect.stuck_at_best == 0) => {
            (Outcome::Unknown, on)
        }
        (_, Some(stuck)) => match pinning_volumes(model, &stuck.template).first() {
            Some((claim, _)) => (Outcome::Breaks, format!("{on}; claim {} ties it there", claim.metadata.name)),
            None if effect.is_some_and(|effect| effect.ready > 0) => {
                (Outcome::Breaks, format!("{on}; not every replica finds another node"))
            }
            None => (Outcome::Breaks, format!("{on}; no other node takes it")),
        },
        (_, None) => (Outcome::Leaves, format!("{on}; then moves")),
    }
}

#[cfg(test)]
mod tests {
    use cluster::keys;
    use sketch::{daemon_set, deployment, local_volume, stateful_set, static_pod};

    use super::*;
    use crate::check::testing::{TAINT, isolated};

    #[test]
    fn each_leftover_is_told_by_how_it_leaves() {
        let database = stateful_set("data/db").on(&["cp-2"]).claim_template("data");
        let pinned = isolated().with(database).with(local_volume("data/data-db-0", "cp-2"));
        RULE.finds(&pinned, Severity::Error, &["db"]).says("claim data-db-0 ties it there");
        let spread = deployment("shop/api").on(&["cp-1", "worker-1", "worker-2"]).spread(keys::HOSTNAME);
        RULE.finds(&isolated().with(spread), Severity::Error, &["api"]).says("not every replica finds another node");
        let ingress = daemon_set("edge/proxy").on(&["cp-1", "worker-1"]);
        RULE.finds(&isolated().with(ingress), Severity::Warning, &["proxy"]).says("edge/proxy (on cp-1)");
        RULE.finds(&isolated().with(deployment("shop/web").on(&["cp-1"])), Severity::Info, &["web"]).says("then moves");
    }

    #[test]
    fn static_pods_and_those_that_tolerate_the_taint_belong_there() {
        RULE.spares(
            &isolated().with(static_pod("etcd", "cp-1")).with(deployment("a/b").on(&["cp-1"]).tolerates(TAINT)),
        );
    }

    #[test]
    fn a_claim_that_was_not_read_makes_it_unknown() {
        let report = RULE.spares(&isolated().with(deployment("data/db").on(&["cp-1"]).claim("data")));
        assert!(report.unknown[0].message.contains("data/db"));
    }
}
