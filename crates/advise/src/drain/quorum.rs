//! Whether the control plane can spare some nodes.

use cluster::NodeSet;

use crate::Survey;
use crate::quorum::{Datastore, Member, Quorum};
use crate::words::{count, some_of};

/// With fewer members than this, none can ever be spared.
const FEWEST_WITH_A_SPARE: usize = 3;

pub(super) enum Margin {
    Kept,
    /// No waiting would help, so this is no reason to refuse.
    Warning(String),
    Lost(String),
}

/// The nodes that run an API server or vote.
pub(super) fn control_plane(survey: &Survey, datastore: &Datastore) -> NodeSet {
    let mut nodes: NodeSet = members(datastore).filter_map(|member| member.node).collect();
    nodes.add_all(&survey.control_plane.nodes);
    nodes
}

fn members(datastore: &Datastore) -> impl Iterator<Item = &Member> {
    datastore.groups.iter().flat_map(|group| &group.members).chain(&datastore.api_servers)
}

pub(super) fn margin(survey: &Survey, datastore: &Datastore, nodes: &NodeSet) -> Margin {
    let after = datastore.after_losing(nodes);
    if after.control_plane_works() {
        return match after.quorum {
            Quorum::Unknown if control_plane(survey, datastore).overlaps(nodes) => {
                let doubts = datastore.groups.iter().find_map(|group| group.doubts());
                let why = doubts.map(|doubts| format!(", as {doubts}")).unwrap_or_default();
                Margin::Lost(format!("it cannot be told whether the quorum would hold{why}; --voters names the voters"))
            }
            _ => Margin::Kept,
        };
    }
    let is_going = |member: &&Member| member.node.is_some_and(|node| nodes.contains(node));
    let mut down: Vec<_> = members(datastore).filter(|it| it.is_down && !is_going(it)).map(|it| &it.name).collect();
    down.sort();
    down.dedup();
    let going: NodeSet = members(datastore).filter(is_going).filter_map(|member| member.node).collect();
    let is_lost = after.quorum == Quorum::Lost;
    let size = if is_lost { after.voters.unwrap_or(1) } else { datastore.api_servers.len() };
    if size < FEWEST_WITH_A_SPARE && going.len() == 1 && down.is_empty() {
        let members = count(size, if is_lost { "member" } else { "API server" });
        return Margin::Warning(format!(
            "a control plane of {members} can never spare one: the API stops while the node is off, and pods keep running"
        ));
    }
    let loss = match after.voters_left.zip(after.voters).filter(|_| is_lost) {
        Some((left, all)) if going.is_empty() => format!("the quorum does not hold now, with {left} of {all} voters"),
        Some((left, all)) => format!("the quorum would be lost, with {left} of {all} voters left"),
        None => "no API server would be left".to_owned(),
    };
    Margin::Lost(if down.is_empty() { loss } else { format!("{loss}; down already: {}", some_of(down)) })
}
