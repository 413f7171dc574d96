use crate::check::context::CheckContext;
use crate::check::notes::{Notes, Words};
use crate::check::{Rule, Severity};
use crate::quorum::DatastoreKind;
use crate::words::some_of;

pub const RULE: Rule = Rule {
    code: "single-member",
    severity: Severity::Warning,
    title: "The control plane depends on one machine",
    why: "The datastore has one voter, or there is one API server. While that machine is down, pods keep running, \
          but nothing is scheduled, evicted or replaced. dqlite has one voter until it has three nodes. On a cluster \
          of one node this is only information.",
    remedy: "Grow to three control-plane nodes; `quarterdeck quorum --to 3` gives the steps. With an external \
             datastore, two API servers are enough. Until then, back the datastore up.",
    run,
};

fn run(context: &CheckContext, notes: &mut Notes) {
    let severity = if context.cluster.nodes.len() == 1 { Severity::Info } else { Severity::Warning };
    let lone: Vec<_> = context.voting_groups().filter(|group| group.voters == 1).collect();
    for group in &lone {
        let (name, members) = (context.name_of_group(group), some_of(group.members.iter().map(|member| &member.name)));
        let place = if group.all_vote() { format!("on {members}") } else { format!("on one of {members}") };
        let has = if context.datastore.kind == DatastoreKind::Sqlite { "is one file" } else { "has one voter" };
        let message = format!(
            "The datastore, {name}, {has}, {place}: losing that machine stops the control plane.{}",
            context.assumptions()
        );
        let fix = "Keep backups. For high availability, `quarterdeck quorum --to 3` gives the steps.";
        notes.whole(severity, context.member_refs(&group.members), Words::new(message, fix));
    }
    // Where voters are on other nodes than the API servers, the input may just lack the others' pods.
    let is_complete =
        context.control_plane.len() == 1 || context.cluster.nodes.iter().any(|it| it.server_flags().is_some());
    if let ([server], true) = (&context.datastore.api_servers[..], lone.is_empty() && is_complete) {
        let message = format!("The only API server is on {}: losing that node stops the control plane.", server.name);
        let fix = "Add a second control-plane node, behind a shared address.";
        notes.whole(severity, context.member_refs([server]), Words::new(message, fix));
    }
}

#[cfg(test)]
mod tests {
    use cluster::keys;
    use sketch::Sketch;

    use super::*;
    use crate::check::testing::{isolated, k3s, labelled};

    const EXTERNAL: [&str; 3] = ["server", "--datastore-endpoint", "********"];

    #[test]
    fn one_voter_or_one_api_server_is_a_single_point_of_failure() {
        RULE.finds(&Sketch::with_nodes(1, 2), Severity::Warning, &["cp-1"]).says("one voter, on cp-1");
        RULE.finds(&Sketch::with_nodes(1, 0), Severity::Info, &["cp-1"]);
        RULE.finds(&k3s(Sketch::with_nodes(1, 1), &EXTERNAL), Severity::Warning, &["cp-1"]).says("only API server");
    }

    #[test]
    fn dqlite_has_one_voter_on_two_nodes() {
        let sketch = labelled(Sketch::with_nodes(2, 1), "cp-", keys::MICROK8S_CONTROL_PLANE, "microk8s-controlplane");
        RULE.finds(&sketch, Severity::Warning, &["cp-1", "cp-2"]).says("on one of cp-1, cp-2");
    }

    #[test]
    fn three_voters_or_two_servers_of_an_external_datastore_are_enough() {
        RULE.spares(&isolated());
        RULE.spares(&k3s(Sketch::with_nodes(2, 1), &EXTERNAL));
    }
}
