//! Says in words and figures why a datastore survives what it does.

use super::compare::{layout_of, spelled};
use super::majority::{Layout, majority};
use super::{Datastore, DatastoreKind, Group, Size, ZoneVerdict};
use crate::words::{count, some_of};

/// etcd's own guidance.
const MOST_ADVISED: usize = 7;

pub(super) fn datastore(datastore: &Datastore, zones: &[ZoneVerdict]) -> Vec<String> {
    let Some(group) = datastore.weakest_group() else {
        return without_voters(datastore).into_iter().chain(api_servers(datastore)).collect();
    };
    let size = match datastore.kind {
        DatastoreKind::Dqlite => Some(dqlite(group)),
        DatastoreKind::Sqlite => Some(
            "SQLite lives on the one server and has no replica: if that fails, the API is down until it is back or \
             restored. Embedded etcd on 3 servers survives one failure."
                .to_owned(),
        ),
        _ => parity(group.voters),
    };
    let parts = [already_down(group), size, placement(group, zones), too_many(group.voters), api_servers(datastore)];
    parts.into_iter().flatten().chain(capacity(datastore.kind)).collect()
}

fn without_voters(datastore: &Datastore) -> Option<String> {
    let text = match datastore.kind {
        DatastoreKind::Managed => "The provider runs the control plane: there are no members to count or to place.",
        DatastoreKind::External => {
            "The datastore is outside the cluster, and the API is only as available as it is. The servers do not vote, \
             so any number from 2 up will do, odd or even."
        }
        DatastoreKind::ExternalEtcd => {
            "The API servers reach etcd at one address, which may be one member or a load balancer. Name the members \
             with --voters NAME=ZONE,..."
        }
        _ => "No control-plane node is visible. Name the voters with --voters, or describe them with --layout.",
    };
    Some(text.to_owned())
}

fn already_down(group: &Group) -> Option<String> {
    let down = group.down().next().map(|_| format!("Down now: {}", some_of(group.down().map(|member| &member.name))));
    let facts: Vec<_> = down.into_iter().chain(group.doubts()).collect();
    facts.first()?;
    let margin = match group.spare() {
        None => "the quorum is gone".to_owned(),
        Some(0) if group.doubts().is_some() => "count on no margin: one more failure may lose the quorum".to_owned(),
        Some(0) => "no margin is left: one more failure loses the quorum".to_owned(),
        Some(spare) => format!("{spare} more may fail"),
    };
    Some(format!("{}. So {margin}.", facts.join(". ")))
}

fn parity(voters: usize) -> Option<String> {
    if voters == 1 {
        return Some("With 1 member, any failure or reboot of it stops the API. Running pods carry on.".to_owned());
    }
    let (even, odd) = (Size::of(voters), Size::of(voters.checked_sub(1)?));
    voters.is_multiple_of(2).then(|| {
        format!(
            "An even member adds nothing: {voters} members need {} and tolerate {}, just as {} need {} and \
             tolerate {}. It is only one more machine that can fail.",
            even.quorum, even.tolerates, odd.voters, odd.quorum, odd.tolerates
        )
    })
}

fn dqlite(group: &Group) -> String {
    match group.members.len() {
        1 | 2 => "dqlite has 1 voter until there are 3 nodes: if that one fails, the API stops.".to_owned(),
        3 => "dqlite has 3 voters from 3 nodes on, and never more. It places them by the failure-domain number in \
              each node's args/ha-conf, not by zone labels."
            .to_owned(),
        nodes => format!(
            "Of {nodes} nodes, dqlite lets 3 vote, so it tolerates 1 failure at a time; then another node is promoted. \
             An even number of nodes does no harm. It places voters by the failure-domain number in each node's \
             args/ha-conf, not by zone labels."
        ),
    }
}

fn placement(group: &Group, zones: &[ZoneVerdict]) -> Option<String> {
    let Some(layout) = layout_of(&group.members) else {
        let unplaced = group.members.iter().filter(|member| member.zone.is_none()).map(|member| &member.name);
        return Some(match zones {
            [] => "The members' zones are not known, so neither is what the loss of a zone would do.".to_owned(),
            _ => format!("The zone of {} is not known, and may be any.", some_of(unplaced)),
        });
    };
    if !group.all_vote() {
        let open: Vec<_> = zones.iter().filter(|zone| zone.survives_loss.is_none()).map(|zone| &zone.name).collect();
        return (!open.is_empty()).then(|| format!("Whether it survives {} depends on who votes.", some_of(open)));
    }
    (group.voters > 1).then(|| by_layout(&layout))
}

/// With every member up.
fn by_layout(layout: &Layout) -> String {
    let (name, voters, zones) = (spelled(layout), layout.voters(), layout.0.len());
    let largest = layout.0.first().copied().unwrap_or_default();
    let figures = format!("leaves {} of {voters}, and {} are needed", voters - largest, majority(voters));
    match zones {
        1 => format!("All {voters} members are in one zone, so the quorum goes with it."),
        2 => format!(
            "With two zones, losing the larger one (either, if equal) always loses the quorum: in {name} it {figures}. \
             More members never change that; a third zone does."
        ),
        _ if !layout.survives_any_zone() => {
            format!("In {name} one zone holds too many: losing it {figures}. Spread the members evenly.")
        }
        _ if voters > zones => format!(
            "With every member up, {name} survives any zone: losing the largest {figures}. So {voters} members do not \
             need {voters} zones."
        ),
        _ => format!("With every member up, {name} survives any zone: losing one {figures}."),
    }
}

fn too_many(voters: usize) -> Option<String> {
    (voters > MOST_ADVISED).then(|| {
        format!(
            "{voters} members work, but slow writes, and are advised against: the leader sends each write to {} others \
             and waits until {} have it on disk, where 5 members wait for 3. etcd advises at most {MOST_ADVISED}.",
            voters - 1,
            majority(voters)
        )
    })
}

/// Worth saying only where the API servers are weaker than the voters.
fn api_servers(datastore: &Datastore) -> Option<String> {
    let servers = &datastore.api_servers;
    let up: Vec<_> = servers.iter().filter(|server| !server.is_down).collect();
    let voters = datastore.weakest_group().map(|group| group.voters);
    let voter_zones = layout_of(datastore.machines()).map_or(0, |layout| layout.0.len());
    match up[..] {
        [only] if voters != Some(1) => {
            Some(format!("Only one API server is up, on {}: without it there is no API, quorum or not.", only.name))
        }
        [first, ..] if voter_zones > 1 && up.iter().all(|server| server.zone == first.zone) => Some(format!(
            "Zone {} holds all of the {} that are up: without it there is no API, quorum or not.",
            first.zone.as_ref()?,
            count(up.len(), "API server")
        )),
        _ => None,
    }
}

fn capacity(kind: DatastoreKind) -> impl Iterator<Item = String> {
    let busy = "A busy control plane needs bigger machines and faster disks, not more members: every voter stores \
                every write, so each one added makes writes slower.";
    let five = "5 members are worth it when the cluster must survive a failure while another member is down for an \
                upgrade, or when a failed machine takes long to replace.";
    [Some(busy), (kind != DatastoreKind::Dqlite).then_some(five)].into_iter().flatten().map(str::to_owned)
}
