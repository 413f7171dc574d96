use crate::check::context::CheckContext;
use crate::check::notes::{Notes, Words, agreeing};
use crate::check::{Rule, Severity};
use crate::quorum::majority::majority;
use crate::quorum::{DatastoreKind, Group};
use crate::words::{count, some_of};

pub const RULE: Rule = Rule {
    code: "no-quorum-margin",
    severity: Severity::Error,
    title: "Members are down, and the quorum has little or no margin left",
    why: "A voter that is down still counts towards the size of the quorum. It is an error when the next failure, or \
          the next reboot, would stop the control plane, and a warning while there is some margin left, or \
          where a member only may be down.",
    remedy: "Bring the member back before any maintenance. If it is gone for good, remove it from the datastore \
             before adding its replacement: adding first raises the quorum.",
    run,
};

fn run(context: &CheckContext, notes: &mut Notes) {
    let datastore = &context.datastore;
    if datastore.groups.is_empty() && datastore.kind != DatastoreKind::Managed {
        notes.unknown(format!("The datastore's quorum is unknown.{}", context.assumptions()));
    }
    context.voting_groups().filter(|group| group.voters > 1).for_each(|group| judge(context, group, notes));
}

fn judge(context: &CheckContext, group: &Group, notes: &mut Notes) {
    let (name, voters, assumed) = (context.name_of_group(group), group.voters, context.assumptions());
    let down: Vec<_> = group.down().map(|member| &member.name).collect();
    let doubts = group.doubts().map(|doubts| format!("{doubts}. ")).unwrap_or_default();
    let is_whole = down.is_empty() && doubts.is_empty();
    let (severity, margin) = match group.spare() {
        Some(0) if is_whole => return,
        Some(spare) if is_whole => {
            return notes.passed(format!("{name} has {voters} voters, and survives losing {spare}.{assumed}"));
        }
        Some(0) if !doubts.is_empty() && (down.is_empty() || voters - down.len() > majority(voters)) => {
            (Severity::Warning, "the next failure may stop the control plane".to_owned())
        }
        Some(0) => (Severity::Error, "the next failure stops the control plane".to_owned()),
        Some(spare) => (Severity::Warning, format!("it survives {}", count(spare, "more failure"))),
        None => (Severity::Error, "too few appear to be left".to_owned()),
    };
    let known = match down.len() {
        0 => String::new(),
        number => format!("{} {} down. ", some_of(&down), agreeing(number, "is", "are")),
    };
    let message = format!("{known}{doubts}{name} needs {} of {voters} voters, so {margin}.{assumed}", majority(voters));
    let fix = "Bring it back before any maintenance. If it is gone for good, remove the member before adding another.";
    notes.whole(severity, context.member_refs(group.down().chain(group.in_doubt())), Words::new(message, fix));
}

#[cfg(test)]
mod tests {
    use sketch::{Sketch, node};

    use super::*;
    use crate::check::testing::isolated;

    fn one_down_and(up: usize) -> Sketch {
        Sketch::with_nodes(up, 1).with(node("cp-9").control_plane().unreachable())
    }

    #[test]
    fn a_dead_member_still_counts() {
        RULE.finds(&one_down_and(2), Severity::Error, &["cp-9"]).says("the next failure stops the control plane");
        RULE.finds(&one_down_and(4), Severity::Warning, &["cp-9"]).says("survives 1 more failure");
    }

    #[test]
    fn a_dead_worker_does_not() {
        let report = RULE.spares(&isolated().with(node("worker-9").unreachable()));
        assert!(report.passed[0].message.contains("3 voters, and survives losing 1"));
    }
}
