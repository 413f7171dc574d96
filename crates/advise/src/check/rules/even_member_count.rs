use crate::check::context::CheckContext;
use crate::check::notes::{Notes, Words};
use crate::check::{Rule, Severity};
use crate::quorum::majority::{majority, tolerance};
use crate::words::count;

pub const RULE: Rule = Rule {
    code: "even-member-count",
    severity: Severity::Warning,
    title: "etcd has an even number of voters",
    why: "A quorum is more than half of the voters, so an even member adds a machine that can fail and no tolerance: \
          4 survive one failure, as 3 do, and 2 survive none. It does not concern dqlite, which picks its own voters, \
          nor the servers of an external datastore, which do not vote.",
    remedy: "Add a member or remove one. `quarterdeck quorum` compares the layouts, and `--to N` gives the steps.",
    run,
};

fn run(context: &CheckContext, notes: &mut Notes) {
    for group in context.voting_groups().filter(|group| group.voters > 0 && group.voters.is_multiple_of(2)) {
        let voters = group.voters;
        let message = format!(
            "{} has {voters} voters and needs {}, so it survives {}: no more than with {}.{}",
            context.name_of_group(group),
            majority(voters),
            count(tolerance(voters), "failure"),
            voters - 1,
            context.assumptions(),
        );
        let target = if voters < 6 { voters + 1 } else { 5 };
        let fix = format!("Make the count odd: `quarterdeck quorum --to {target}` gives the steps.");
        notes.whole(Severity::Warning, context.member_refs(&group.members), Words::new(message, fix));
    }
}

#[cfg(test)]
mod tests {
    use cluster::keys;
    use sketch::Sketch;

    use super::*;
    use crate::check::testing::{isolated, k3s, labelled};

    #[test]
    fn the_fourth_member_adds_nothing() {
        RULE.finds(&Sketch::with_nodes(4, 1), Severity::Warning, &["cp-1", "cp-2", "cp-3", "cp-4"])
            .says("needs 3, so it survives 1 failure: no more than with 3");
    }

    #[test]
    fn parity_is_no_fault_with_dqlite_or_an_external_datastore() {
        RULE.spares(&isolated());
        RULE.spares(&labelled(Sketch::with_nodes(4, 1), "cp-", keys::MICROK8S_CONTROL_PLANE, "microk8s-controlplane"));
        RULE.spares(&k3s(Sketch::with_nodes(2, 1), &["server", "--datastore-endpoint", "********"]));
    }
}
