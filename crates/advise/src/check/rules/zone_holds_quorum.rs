use cluster::Node;
use itertools::Itertools;

use crate::check::context::CheckContext;
use crate::check::notes::{Notes, Words};
use crate::check::{Rule, Severity};
use crate::quorum::majority::{Survivors, Toll, majority};
use crate::quorum::{DatastoreKind, Group};
use crate::words::some_of;

pub const RULE: Rule = Rule {
    code: "zone-holds-quorum",
    severity: Severity::Warning,
    title: "Losing one zone loses the quorum",
    why: "One zone has so many voters that the others are no majority without it. With two zones that is always so \
          of the larger one, and of either if they are equal; more members do not help, and a third zone does. Where \
          every node is in the same zone this is only information.",
    remedy: "Spread the voters over three zones, as 1+1+1 or 2+2+1. `quarterdeck quorum` draws the layout and \
             compares its neighbours.",
    run,
};

fn run(context: &CheckContext, notes: &mut Notes) {
    for group in context.voting_groups().filter(|group| group.voters > 1) {
        judge(context, group, notes);
    }
}

fn judge(context: &CheckContext, group: &Group, notes: &mut Notes) {
    let (name, members) = (context.name_of_group(group), &group.members);
    let sizes = members.iter().filter_map(|member| member.zone.as_ref()).counts().into_iter().sorted().collect_vec();
    let zones_where = |verdict: Option<bool>| {
        let survives = |lost| Survivors::of(group.voters, Toll { kept: members.len() - lost, lost, at_risk: 0 });
        sizes.iter().filter(|(_, size)| survives(*size).have_quorum() == verdict).map(|(zone, _)| *zone).collect_vec()
    };
    let (fatal, doubtful) = (zones_where(Some(false)), zones_where(None));
    let unzoned = members.iter().filter(|member| member.zone.is_none()).map(|member| &member.name).collect_vec();
    if !fatal.is_empty() {
        let layout = some_of(sizes.iter().map(|(zone, size)| format!("{size} in {zone}")));
        let message = format!(
            "Losing zone {} loses the quorum: {name} needs {} of {} voters, and its machines are {layout}.",
            fatal.iter().join(" or "),
            majority(group.voters),
            group.voters,
        );
        let fix = "Spread the voters over three zones: `quarterdeck quorum` compares the layouts.";
        let has_one_zone = context.cluster.nodes.iter().map(Node::zone).all_equal();
        let there = members.iter().filter(|member| member.zone.as_ref().is_some_and(|zone| fatal.contains(&zone)));
        let severity = if has_one_zone { Severity::Info } else { Severity::Warning };
        notes.whole(severity, context.member_refs(there), Words::new(message, fix));
    } else if !unzoned.is_empty() {
        let is_dqlite = context.datastore.kind == DatastoreKind::Dqlite;
        let own = if is_dqlite { ", and dqlite's own setting is not in the API" } else { "" };
        notes.unknown(format!("Failure domains are unknown: no zone label is on {}{own}.", some_of(unzoned)));
    } else if let Some(doubts) = group.doubts().filter(|_| !doubtful.is_empty()) {
        notes.unknown(format!(
            "The quorum may not survive the loss of zone {}: {doubts}.",
            doubtful.iter().join(" or ")
        ));
    } else if !doubtful.is_empty() {
        notes.unknown(format!(
            "Whether the quorum survives the loss of zone {} depends on which nodes vote, which the API does not show.",
            doubtful.iter().join(" or ")
        ));
    } else if group.down().next().is_none() {
        notes.passed(format!("The quorum of {name} survives the loss of any one of its {} zones.", sizes.len()));
    }
}

#[cfg(test)]
mod tests {
    use cluster::keys;
    use sketch::{Sketch, node};

    use super::*;
    use crate::check::testing::labelled;

    fn layout(zones: &[&str]) -> Sketch {
        let nodes = zones.iter().enumerate().map(|(n, zone)| node(&format!("cp-{n}")).control_plane().zone(zone));
        Sketch::default().with(nodes.collect_vec())
    }

    #[test]
    fn two_zones_never_survive_the_loss_of_the_larger() {
        RULE.finds(&layout(&["a", "a", "b"]), Severity::Warning, &["cp-0", "cp-1"]).says("Losing zone a loses");
        RULE.finds(&layout(&["a", "a", "b", "b"]), Severity::Warning, &["cp-0", "cp-1", "cp-2", "cp-3"]).says("a or b");
        RULE.finds(&layout(&["a", "a", "a"]), Severity::Info, &["cp-0", "cp-1", "cp-2"]);
    }

    #[test]
    fn two_two_and_one_survive_any_zone() {
        assert_eq!(RULE.spares(&layout(&["a", "a", "b", "b", "c"])).passed.len(), 1);
    }

    #[test]
    fn it_is_unknown_without_zones_or_where_dqlite_picks_the_voters() {
        let dqlite = labelled(layout(&["a", "a", "b", "b", "c"]), "", keys::MICROK8S_CONTROL_PLANE, "yes");
        for sketch in [dqlite, Sketch::with_nodes(3, 0)] {
            let report = RULE.spares(&sketch);
            assert_eq!((report.passed.len(), report.unknown.len()), (0, 1));
        }
    }
}
