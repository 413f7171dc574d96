use crate::check::context::CheckContext;
use crate::check::notes::{Notes, Words};
use crate::check::{Rule, Severity};
use crate::spare_worker::worker_that_is_missed;
use crate::words::some_of;

pub const RULE: Rule = Rule {
    code: "no-spare-worker",
    severity: Severity::Warning,
    title: "The other nodes could not absorb the loss of a worker",
    why: "If one of the fullest workers failed or were drained, some of its pods would find no room elsewhere, in at \
          least one order of scheduling. Pods that a volume or a selector holds to that worker do not count.",
    remedy: "Add a worker, or lower requests. `quarterdeck capacity` says how many it takes.",
    run,
};

fn run(context: &CheckContext, notes: &mut Notes) {
    let Some((node, short)) = worker_that_is_missed(&context.world, &context.workers) else { return };
    let cluster = context.cluster;
    let names = some_of(short.iter().map(|&id| cluster[id].path()));
    let words = Words::new(
        format!("Losing {} would leave pods Pending for lack of room: {names}.", cluster[node].name()),
        "Add a worker, or lower requests: `quarterdeck capacity` says how many it takes.",
    );
    notes.whole(Severity::Warning, vec![context.node_ref(node)], words);
}

#[cfg(test)]
mod tests {
    use sketch::{deployment, local_volume, stateful_set};

    use super::*;
    use crate::check::testing::isolated;

    #[test]
    fn two_workers_that_are_over_half_full_cannot_spare_one() {
        let with = |cpu| isolated().with(deployment("shop/web").on(&["worker-1", "worker-2"]).requests(cpu, "1Gi"));
        RULE.finds(&with("2100m"), Severity::Warning, &["worker-1"]).says("shop/web");
        RULE.spares(&with("2"));
    }

    #[test]
    fn a_pod_that_its_volume_holds_lacks_no_room() {
        let database = stateful_set("data/db").on(&["worker-1"]).claim_template("data").requests("3", "1Gi");
        let sketch = isolated().with(database).with(local_volume("data/data-db-0", "worker-1"));
        RULE.spares(&sketch.with(deployment("shop/web").on(&["worker-2"]).requests("1", "1Gi")));
    }
}
